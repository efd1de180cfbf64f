"""What each released format version wrote must open, whole, for ever."""

import polars as pl
import pytest

from tests.conftest import ROOT
from tokenizer_core import Tokenizer, TokmillError, Vocab, open_shards
from tokenizer_core.counting.selection import shuffle_keys
from tokenizer_core.kernels.hashing import document_seeds, hash_texts
from tokenizer_core.runs.manifest import read_manifest
from tokenizer_core.runs.verifying import verify_run
from tokmill import open_run

STORED = ROOT / "tests" / "stored" / "1"


@pytest.mark.parametrize("kind", ["bpe", "unigram", "word"])
def test_a_stored_model_still_gives_its_stored_shards(kind):
    tokenizer, shards = (
        Tokenizer.load(STORED / kind / "model"),
        open_shards(STORED / kind / "shards"),
    )
    lines = (STORED / "text.txt").read_text("utf-8").splitlines()
    expected = tokenizer.encode_batch(lines, eos=kind != "word").to_list()
    assert [shards[i].tolist() for i in range(len(shards))] == expected


def test_a_stored_vocab_still_matches_its_model():
    tokens = Tokenizer.load(STORED / "word" / "model").model.tokens
    assert Vocab.load(STORED / "word" / "vocab.parquet").idx_to_token == tokens


def test_hashes_never_change():
    """The validation split and every random draw depend on them."""
    hashes = hash_texts(["a", "在纽约生活 and somewhat more"])
    assert hashes.tolist() == [16890844741258749079, 1215682110781190548]
    assert document_seeds(7, hashes, [0, 1]).tolist() == [
        15821683676256325794,
        11873445298440260388,
    ]
    assert shuffle_keys(7, 3, 5).tolist() == [17670481865470212032, 1966980010436751403]


def test_a_newer_vocab_or_manifest_asks_for_an_upgrade(tmp_path):
    table = pl.read_parquet(STORED / "word" / "vocab.parquet")
    table.write_parquet(tmp_path / "vocab.parquet", metadata={"tokmill.format_version": "2"})
    (tmp_path / "manifest.json").write_text('{"format_version": 3}')
    with pytest.raises(TokmillError, match=r"vocab\.parquet: format version '2' .* Upgrade"):
        Vocab.load(tmp_path / "vocab.parquet")
    with pytest.raises(TokmillError, match=r"manifest\.json: format version 3 .* Upgrade"):
        read_manifest(tmp_path)


@pytest.mark.parametrize("name", ["superwords", "words"])
def test_a_run_of_version_2_opens_whole(name):
    run = open_run(STORED.with_name("2") / name)
    lines = (STORED / "text.txt").read_text("utf-8").splitlines()
    lines.append(lines[0])
    rows = []
    for split, shards in ("train", run.shards), ("valid", run.shards.valid):
        own = run.documents(split)["row"].to_list()
        expected = run.tokenizer.encode_batch([lines[row - 1] for row in own], eos=name != "words")
        assert [ids.tolist() for ids in shards] == expected.to_list()
        rows += own
    assert len({*rows}) == len(lines) - run.manifest.counts.dropped_duplicates
    assert verify_run(run.folder)[1] == []
