"""An existing tokenizer encodes straight from the input, and each id is written once."""

import json
import os
import re
import shutil
from pathlib import Path

import polars as pl
import pytest
import tokenizers

from tests.pipeline.conftest import lines_of
from tokenizer_core import Tokenizer, open_shards

CORPUS, OUT, LATEST = Path("corpus"), Path("out"), Path("out/latest")
RUN = ("run", CORPUS, "--out", OUT, "--tokenizer", "model")


@pytest.fixture
def peer(tokmill):
    Tokenizer.train([CORPUS], vocab_size=400, bos_token="<s>").save("model")
    return tokenizers.Tokenizer.from_file("model/tokenizer.json")


def ids_of(peer, text):
    return [*peer.encode(text, add_special_tokens=False).ids, peer.token_to_id("<|endoftext|>")]


def documents(shards):
    return [(*shards.info(i).values(), ids.tolist()) for i, ids in enumerate(shards)]


def shard_files(run=LATEST):
    return {path.stat().st_ino for path in run.glob("shards/train-*")}


@pytest.mark.parametrize("shard_format", ["parquet", "megatron", "datatrove", "nanogpt"])
def test_shards_have_the_librarys_ids_and_nothing_else_is_made(tokmill, peer, shard_format):
    flags = "--shard-format", shard_format, "--valid-fraction", 0.2, "--chunk-size", 400
    assert list(tokmill.json(*RUN, *flags)["stages"]) == ["train", "encode"]
    shards = open_shards(OUT)
    expected = [("corpus", *place, ids_of(peer, text)) for *place, text in lines_of(CORPUS)]
    train, valid = documents(shards), documents(shards.valid)
    assert valid and train == sorted(train) and sorted(train + valid) == expected
    assert not [*LATEST.glob("segmented"), *LATEST.glob("*.parquet")]
    assert re.search(r" [1-9]\d documents decoded", tokmill("verify", OUT).out)
    assert "39" in (LATEST / "report.html").read_text("utf-8")
    assert tokmill.computed(*RUN, *flags) == [0, 0]


def test_words_come_when_asked_for_and_change_no_id(tokmill, peer):
    flags = "--enable-sampling", "--alpha", 0.5, "--shuffle"
    tokmill.json(*RUN, *flags)
    direct = documents(open_shards(OUT))
    assert "--word-tables" in tokmill.refused("stage", "count", "--out", OUT)
    assert "--word-tables" in tokmill.refused(*RUN, "--no-hmm")
    for more in ["--word-tables"], ["--chunk-size", 300]:
        tokmill.json(*RUN, *flags, *more)
        assert documents(open_shards(OUT)) == direct
        assert (LATEST / "frequencies.parquet").exists() == (more == ["--word-tables"])
    chunks = tokmill.computed("stage", "encode", "--out", OUT)[1]
    assert chunks > 8 and documents(open_shards(OUT)) == direct


@pytest.mark.parametrize("flags", [[], ["--shard-size", 300]])
def test_a_growing_corpus_rewrites_only_its_new_shards(tokmill, peer, flags):
    keep = *RUN, "--keep-model", "--shard-format", "megatron", "--chunk-size", 200, *flags
    chunks = tokmill.computed(*keep)[1]
    before = shard_files()
    (CORPUS / "zz.txt").write_text("Zebras graze by the old quay, far from any mill.\n")
    outcome = tokmill(*keep)
    assert f"encode     1 computed {chunks:>4} cached" in outcome.out
    assert "Drift: new text has" in outcome.err
    assert len(before - shard_files()) <= 3 * bool(flags) < len(before)  # The last was not full.
    assert [ids.tolist() for ids in open_shards(OUT)] == [
        ids_of(peer, text) for *_, text in lines_of(CORPUS)
    ]

    text = CORPUS / "en.txt"
    status = text.stat()
    text.write_bytes(text.read_bytes().replace(b"miller", b"rillem", 1))
    os.utime(text, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert tokmill.computed(*keep) == [0, 1]
    (CORPUS / "zh.txt").unlink()
    assert "lost 20 documents" in tokmill.refused(*keep)


def test_a_damaged_shard_among_many_is_made_again(tokmill, peer):
    run = *RUN, "--chunk-size", 200
    tokmill.json(*run)
    whole = documents(open_shards(OUT))
    os.truncate(LATEST / "shards/train-000003.parquet", 9)
    assert tokmill.computed(*run) == [0, 1] and documents(open_shards(OUT)) == whole


def test_verify_finds_shards_that_are_not_the_text(tokmill, peer):
    tokmill.json(*RUN)
    record = json.loads((LATEST / "manifest.json").read_bytes())
    names = [f"shards/train-00000{n}.parquet" for n in (0, 1)]
    for old, new in (names[0], "spare"), (names[1], names[0]), ("spare", names[1]):
        (LATEST / old).rename(LATEST / new)
        record["files"][new] = record["files"].pop(old)
    (LATEST / "manifest.json").write_text(json.dumps(record))
    assert "does not decode to en.txt:1" in tokmill.refused("verify", OUT)
    shutil.rmtree(OUT / ".tokmill")
    assert " 0 documents decoded" in tokmill("verify", OUT).out


@pytest.mark.parametrize("model", [["--tokenizer", "model"], ["--bos-token", "<s>"]])
def test_a_first_token_and_special_tokens_in_the_text(tokmill, peer, model):
    Path("chat.txt").write_text("one<|endoftext|>two\n")
    run = "run", "chat.txt", "--out", OUT, *model
    for flags, ends in ([], 1), (["--allow-special"], 2):
        assert "each document as <s>…<|endoftext|>" in tokmill(*run, "--bos", *flags).out
        tokenizer, (ids,) = Tokenizer.load(OUT), open_shards(OUT)
        assert ids[0] == tokenizer.bos_id and (ids == tokenizer.eos_id).sum() == ends
        assert tokenizer.decode(ids) == "<s>one<|endoftext|>two<|endoftext|>"
        assert "1 document decoded" in tokmill("verify", OUT).out
    assert "--bos-token" in tokmill.refused("run", CORPUS, "--out", "other", "--bos")


def test_a_shuffle_of_many_ranges_has_the_order_of_one(tokmill, peer, monkeypatch):
    run = *RUN, "--shuffle", "--shard-format", "megatron", "--valid-fraction", 0.2
    tokmill.json(*run)
    one = documents(open_shards(OUT))
    assert one != sorted(one)
    monkeypatch.setattr("tokenizer_core.formats.shards.shuffling.LEAST_IDS", 400)
    for more in [], ["--shard-size", 500]:
        tokmill.json(*run, "--chunk-size", 500, *more)
        assert documents(open_shards(OUT)) == one and len(shard_files()) > 6
        assert tokmill("verify", OUT).code == 0
        assert not list((OUT / ".tokmill/scratch").iterdir())


def test_new_text_is_added_to_the_last_sums(tokmill, monkeypatch):
    monkeypatch.setattr("tokmill.tasks.count.ROWS_A_RANGE", 400)
    run = "run", CORPUS, "--chunk-size", 500, "--vocab-size", 300
    tokmill.json(*run, "--out", OUT)
    with (CORPUS / "en.txt").open("a") as file:
        file.write("The zebra.\n")
    tokmill.json(*run, "--out", OUT, "--keep-model")
    sums = json.loads((LATEST / "manifest.json").read_bytes())["cache"]["summing"]["ranges"]
    assert len(sums) > 1 and {one["facts"]["chunks_read"] for one in sums} <= {1, 2, 3}
    tokmill.json(*run, "--out", "fresh")
    tables = [pl.read_parquet(f"{out}/latest/frequencies.parquet") for out in (OUT, "fresh")]
    assert tables[0].equals(tables[1])
