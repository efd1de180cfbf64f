import json
import pickle
import random
import shutil
import struct
from itertools import product
from types import SimpleNamespace

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tokenizer_core.counting.selection import is_validation
from tokenizer_core.errors import TokmillError
from tokenizer_core.files.locks import Lock
from tokenizer_core.formats.shards import shuffling
from tokenizer_core.formats.shards.binary import SUFFIXES, shard_stem, write_catalogue
from tokenizer_core.formats.shards.layout import ShardSize, Stamp, end_token_id, ids_table
from tokenizer_core.formats.shards.packing import (
    Piece,
    cut_to_size,
    joined_if_small,
    write_piece,
    write_shards,
)
from tokenizer_core.runs.shards import open_shards
from tokenizer_core.settings.sharding import ShardingSettings

FORMATS = ["parquet", "megatron", "nanogpt", "datatrove"]


def random_documents(count, vocab_size=1000, seed=0):
    draw = random.Random(seed)
    return [
        [*draw.choices(range(vocab_size), k=draw.randrange(30)), vocab_size - 1]
        for _ in range(count)
    ]


def write_chunks(
    folder, documents, per_chunk=40, vocab_size=1000, model_hash="abc", kind="parquet"
):
    folder.mkdir(parents=True)
    pieces, stamp = [], Stamp(model_hash=model_hash, vocab_size=vocab_size)
    for start in range(0, len(documents), per_chunk):
        part = documents[start : start + per_chunk]
        ids, offsets = np.array(flat(part), np.uint32), np.cumsum([0, *map(len, part)])
        names, rows = ["a.txt"] * len(part), np.arange(len(part)) + start + 1
        places = pa.table({"dataset": names, "source": names, "row": rows})
        table = ids_table(places, ids, offsets, vocab_size)
        pieces.append(write_piece(folder / f"{start:06}", [table], kind, stamp))
    return sorted(folder.iterdir()) if kind == "parquet" else pieces


def shuffled_pieces(pieces, folder, seed, ranges, stamp):
    groups = list(shuffling.scatter_groups(pieces)) if ranges == 1 else []
    groups = groups or [
        ([piece], sum(p.documents for p in pieces[:n])) for n, piece in enumerate(pieces)
    ]
    files = [folder / f"scattered-{n}" for n in range(len(groups))]
    for group, file in zip(groups, files, strict=True):
        shuffling.scatter(*group, seed, stamp, file)
    gathered = (
        shuffling.gather(files, n, ranges, "megatron", stamp, folder / f"range-{n}")
        for n in range(ranges)
    )
    return list(filter(None, gathered))


def packed(root, train, valid=(), per_chunk=40, vocab_size=1000, seed=0, ranges=1, **given):
    """The steps that the flow's tasks take, with no cache."""
    settings, stamp = ShardingSettings(**given), Stamp(model_hash="abc", vocab_size=vocab_size)
    kind, folder, sizes = settings.shard_format, root / "shards", []
    for split, documents in ("train", train), ("valid", valid):
        work = root / f"{split}-pieces"
        pieces = write_chunks(work, documents, per_chunk, vocab_size, kind=settings.working_format)
        if settings.shuffle and pieces:
            pieces = shuffled_pieces(pieces, work, seed, ranges, stamp)
        plan = cut_to_size(pieces, settings.shard_size or 2**62, stamp)
        shards = write_shards(plan, pieces, kind, stamp, work)
        for (number, shard), suffix in product(enumerate(shards), SUFFIXES[kind]):
            target = folder / (shard_stem(kind, split, number) + suffix)
            target.parent.mkdir(parents=True, exist_ok=True)
            shard.stem.with_suffix(suffix).rename(target)
        sizes.append([ShardSize(documents=s.documents, ids=s.ids) for s in shards])
    if kind != "parquet":
        write_catalogue(folder, kind, stamp, *sizes)
    return folder


def as_lists(sequence):
    return [ids.tolist() for ids in sequence]


def flat(documents):
    return [i for document in documents for i in document]


@pytest.mark.parametrize("shard_format", FORMATS)
def test_documents_and_windows_come_back(tmp_path, shard_format):
    train = [[], *random_documents(150), [], [7] * 900, []]
    valid = random_documents(9, seed=1)
    size = None if shard_format == "nanogpt" else 500
    shards = open_shards(packed(tmp_path, train, valid, shard_format=shard_format, shard_size=size))

    assert as_lists(shards) == train
    assert as_lists(shards.valid) == as_lists(open_shards(tmp_path, "valid")) == valid
    assert (shards.model_hash, shards.vocab_size) == ("abc", 1000)
    assert shards[-2].tolist() == [7] * 900
    ids = flat(train)
    expected = [ids[i : i + 700] for i in range(0, len(ids) - 699, 64)]
    assert as_lists(pickle.loads(pickle.dumps(shards.windows(700, 64)))) == expected
    assert len(shards.windows(len(ids))) == 1
    assert len(shards.windows(len(ids) + 1)) == 0


def test_a_large_parquet_shard_has_many_row_groups(tmp_path):
    documents = [[n] * 50_000 for n in range(12)]
    (path,) = write_chunks(tmp_path / "shards", documents)
    assert pq.read_metadata(path).num_row_groups > 1
    assert as_lists(open_shards(tmp_path)) == pl.read_parquet(path)["ids"].to_list() == documents


def test_shards_are_as_full_as_their_size_allows(tmp_path):
    documents = [[1] * n for n in (4, 6, 1, 25, 3, 3, 3, 3)]
    folder = packed(tmp_path, documents, per_chunk=3, shard_size=10)
    lengths = [pl.read_parquet(p)["ids"].list.len().to_list() for p in sorted(folder.iterdir())]
    assert lengths == [[4, 6], [1], [25], [3, 3, 3], [3]]


def test_a_shuffle_depends_on_the_seed_alone(tmp_path):
    documents = random_documents(300)

    def shuffled(name, **options):
        folder = packed(tmp_path / name, documents, shuffle=True, shard_size=900, **options)
        return pl.read_parquet(folder / "*.parquet").select("row", "ids").rows()

    first = shuffled("a")
    assert sorted(first) == list(enumerate(documents, 1))
    assert abs(np.corrcoef([row for row, _ in first], range(300))[0, 1]) < 0.2
    assert shuffled("b", per_chunk=7, ranges=9) == first
    assert shuffled("c", seed=1) != first


@pytest.mark.parametrize(
    ("shard_format", "vocab_size", "dtype"),
    [("megatron", 65536, "uint16"), ("megatron", 65537, "int32"), ("datatrove", 65537, "uint32")],
)
def test_width_follows_the_largest_id(tmp_path, shard_format, vocab_size, dtype):
    documents = [[0, vocab_size - 1]]
    folder = packed(tmp_path, documents, vocab_size=vocab_size, shard_format=shard_format)
    assert json.loads((folder / "shards.json").read_text())["dtype"] == dtype
    (path,) = [*folder.glob("*.bin"), *folder.glob("*.ds")]
    assert np.fromfile(path, dtype).tolist() == documents[0]
    write_chunks(tmp_path / "train-ids", documents, vocab_size=vocab_size)
    assert (
        as_lists(open_shards(folder)) == as_lists(open_shards(tmp_path / "train-ids")) == documents
    )


def test_nanogpt_has_its_two_files_and_refuses_wide_ids(tmp_path):
    folder = packed(tmp_path / "a", [[1, 2], [3]], [[4]], shard_format="nanogpt")
    assert np.fromfile(folder / "train.bin", np.uint16).tolist() == [1, 2, 3]
    assert np.fromfile(folder / "val.bin", np.uint16).tolist() == [4]
    with pytest.raises(TokmillError, match="ids up to 65536"):
        packed(tmp_path / "b", [[65536]], vocab_size=65537, shard_format="nanogpt")
    assert not (tmp_path / "b/shards").exists()
    with pytest.raises(TokmillError, match=r"one train\.bin"):
        ShardingSettings.checked(shard_format="nanogpt", shard_size=5)


def test_the_megatron_index_byte_for_byte(tmp_path):
    folder = packed(tmp_path, [[1, 2, 3], [4]], per_chunk=1, shard_format="megatron")
    expected = b"MMIDIDX\0\0" + struct.pack("<QBQQ2i2q3q", 1, 8, 2, 3, 3, 1, 0, 6, 0, 1, 2)
    assert (folder / "train-00000.idx").read_bytes() == expected


def test_the_end_token_is_the_tokenizers_own_or_a_real_one():
    tokens = ["a", "</s>", "[SEP]"]
    ids = {token: i for i, token in enumerate(tokens)}
    named = SimpleNamespace(eos_id=1, token_to_id=ids.get, id_to_token=tokens.__getitem__)
    nameless = SimpleNamespace(**vars(named) | {"eos_id": None})
    assert end_token_id(named, None, required=True) == 1
    assert end_token_id(nameless, "[SEP]", required=True) == 2
    assert end_token_id(nameless, None, required=False) is None
    with pytest.raises(TokmillError, match="names no end-of-text token"):
        end_token_id(nameless, None, required=True)
    with pytest.raises(TokmillError, match=r"'\[sep\]' is not a token.*'</s>'"):
        end_token_id(named, "[sep]", required=True)


def test_the_validation_share_is_met_and_only_grows():
    hashes = np.random.default_rng(0).integers(0, 2**64, 100_000, np.uint64)
    small, large = is_validation(hashes, 0.01), is_validation(hashes, 0.5)
    assert not is_validation(hashes, 0).any()
    assert small.mean() == pytest.approx(0.01, abs=0.002)
    assert large.mean() == pytest.approx(0.5, abs=0.01)
    assert large[small].all()
    assert (is_validation(hashes[::-7], 0.5) == large[::-7]).all()


@pytest.mark.parametrize("shard_format", FORMATS)
def test_any_file_cut_short_is_named(tmp_path, shard_format):
    folder = packed(tmp_path, random_documents(20), shard_format=shard_format)
    for path in [
        path
        for path in folder.iterdir()
        if path.suffix not in (".metadata", ".pkl") and ".info." not in path.name
    ]:
        whole = path.read_bytes()
        path.write_bytes(whole[:-2])
        with pytest.raises(TokmillError, match=f"{path.name}: damaged"):
            open_shards(folder)
        path.write_bytes(whole)


@pytest.mark.parametrize("shard_format", FORMATS)
def test_a_changed_byte_gives_ids_in_range_or_a_clear_error(tmp_path, shard_format):
    folder = packed(tmp_path, random_documents(4), shard_format=shard_format)
    draw, refused = random.Random(0), 0
    for _ in range(150):
        path = draw.choice(sorted(folder.iterdir()))
        whole = path.read_bytes()
        at = draw.randrange(len(whole))
        path.write_bytes(whole[:at] + draw.randbytes(1) + whole[at + 1 :])
        try:
            shards = open_shards(folder)
            ids = flat([*shards, *shards.windows(9)])
            assert 0 <= min(ids) <= max(ids) < shards.vocab_size
        except TokmillError:
            refused += 1
        path.write_bytes(whole)
    assert refused


def test_newer_foreign_and_mixed_files_are_refused(tmp_path):
    folder = packed(tmp_path, [[1]], shard_format="megatron")
    catalogue = json.loads((folder / "shards.json").read_text())
    (folder / "shards.json").write_text(json.dumps(catalogue | {"format_version": 3}))
    with pytest.raises(TokmillError, match=r"format version 3 .* Upgrade"):
        open_shards(folder)
    (other,) = write_chunks(tmp_path / "other", [[1]], model_hash="xyz")
    write_chunks(tmp_path / "train-ids", [[1]])
    shutil.copy(other, tmp_path / "train-ids/000001.parquet")
    with pytest.raises(TokmillError, match="another model"):
        open_shards(tmp_path / "train-ids")
    pl.DataFrame({"ids": [[1]]}).write_parquet(other)
    with pytest.raises(TokmillError, match="did not write"):
        open_shards(other.parent)
    with pytest.raises(TokmillError, match="no shards here"):
        open_shards(tmp_path / "nowhere")


def test_a_parquet_shard_gone_from_its_run_is_named(tmp_path):
    paths = write_chunks(tmp_path / "shards", random_documents(100))
    files = {f"shards/{path.name}": {} for path in paths} | {"vocab.parquet": {}}
    (tmp_path / "manifest.json").write_text(json.dumps({"files": files}))
    assert len(open_shards(tmp_path)) == 100
    paths[-1].unlink()
    with pytest.raises(TokmillError, match=f"{paths[-1].name}.*missing"):
        open_shards(tmp_path)


def test_a_reader_keeps_its_run_when_latest_moves(tmp_path):
    for name, train in (("old", [[1]]), ("new", [[2]])):
        packed(tmp_path / name, train, train, shard_format="datatrove")
        (tmp_path / name / "manifest.json").write_text("{}")
    (tmp_path / "latest").symlink_to("old")
    readers = [open_shards(tmp_path / way) for way in ("", "latest", "latest/shards")]
    (tmp_path / "latest").unlink()
    (tmp_path / "latest").symlink_to("new")

    assert [as_lists(pickle.loads(pickle.dumps(r)).valid) for r in readers] == [[[1]]] * 3
    with pytest.raises(BlockingIOError):
        Lock(tmp_path / "old/manifest.json", wait=False)
    readers.clear()
    Lock(tmp_path / "old/manifest.json", wait=False).close()


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ([9, 5, 7], [[0], [1], [2]]),
        ([1, 1], [[0, 1]]),
        ([1, 9, 1, 9, 1], [[0, 1, 2], [3, 4]]),
        ([9, 2, 2, 2, 1], [[0], [1, 2, 3, 4]]),
        ([], []),
    ],
)
def test_small_pieces_join_and_a_new_large_one_moves_no_cut(sizes, expected):
    def shards(sizes):
        pieces = [Piece(None, "megatron", 1, size) for size in sizes]
        return [[span.piece for span in spans] for spans in joined_if_small(pieces, 5)]

    assert shards(sizes) == expected
    if sum(sizes) >= 5:
        assert shards([*sizes, 9]) == [*expected, [len(sizes)]]
