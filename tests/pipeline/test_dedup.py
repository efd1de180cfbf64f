"""--dedup and the audit, in whole runs."""

import random
from collections import Counter, defaultdict
from pathlib import Path

import polars as pl
import pytest

from tests.pipeline.conftest import lines_of, outputs
from tokmill import Tokenizer, open_shards

OUT, LATEST = Path("out"), Path("out/latest")
RUN = ("run", "corpus", "--out", OUT, "--vocab-size", 600)
SPAM = "zqxjbuynowcheapwatchesvisitoursite"


def pages(count, seed):
    """Each in three versions, of which two are the same and one has a word more."""
    draw, words = random.Random(seed), Path("corpus/en.txt").read_text().split()
    texts = [" ".join(draw.choices(words, k=60)) for _ in range(count)]
    versions = [*texts, *texts, *(f"{text} indeed" for text in texts)]
    return draw.sample(versions, len(versions))


def write(name, lines):
    Path("corpus", name).write_text("".join(f"{line}\n" for line in lines), "utf-8")


def texts_in(shards):
    tokenizer = Tokenizer.load(OUT)
    return [tokenizer.decode(ids, skip_special=True) for ids in shards]


def listed():
    return pl.read_parquet(LATEST / "duplicates.parquet")


def test_exact_copies_are_counted_always_and_dropped_when_asked(tokmill):
    write("pages.txt", ["", *pages(20, 0)])
    first, copies = {}, []
    for source, row, text in lines_of(Path("corpus")):
        if first.setdefault(text, (source, row)) != (source, row):
            copies.append(("corpus", source, row, "corpus", *first[text], 1.0))
    total = len(first) + len(copies)
    assert f"{len(copies) / total:.1%} exact duplicates" in tokmill(*RUN).out
    assert len(open_shards(OUT)) == total

    told = tokmill.json(*RUN, "--dedup", "exact")
    assert told["stages"]["segment"]["computed"] == 0
    assert listed().rows() == copies and texts_in(open_shards(OUT)) == list(first)
    assert tokmill("verify", OUT).code == 0
    clean = Tokenizer.train(list(first), vocab_size=600)
    assert Tokenizer.load(OUT).model == clean.model
    assert Tokenizer.train(Path("corpus"), vocab_size=600, dedup="exact").model == clean.model


def test_no_copy_of_a_validation_document_is_trained_on_at_any_chunk_size(tokmill, monkeypatch):
    write("pages.txt", pages(60, 0))
    flags = "--dedup", "near", "--valid-fraction", 0.3
    tokmill.json(*RUN, *flags)
    shards, made, table = open_shards(OUT), outputs(OUT), listed()
    kept = [text.removesuffix(" indeed") for text in texts_in(shards) + texts_in(shards.valid)]
    assert len(table) == 120 and max(Counter(kept).values()) == 1
    assert len(kept) == len(lines_of(Path("corpus"))) - 120
    assert (table["matched_row"] > table["row"]).any()
    assert tokmill("verify", OUT).code == 0

    monkeypatch.setattr("tokmill.tasks.dedup.KEYS_A_RANGE", 100)
    tokmill.json(*RUN, *flags, "--chunk-size", 12_000, "--workers", 3)
    assert outputs(OUT) == made and listed().equals(table)


def test_new_text_is_matched_with_old_and_only_it_is_worked_on(tokmill):
    old = pages(10, 0)
    write("pages.txt", old)
    tokmill.json(*RUN, "--dedup", "near", "--keep-model")
    before = listed()
    write("zz.txt", [f"so {old[0]}", "a line that is new"])
    assert tokmill.computed("run", "corpus", "--out", OUT, "--keep-model") == [1, 1, 0, 0, 1]
    assert listed()[:-1].equals(before)
    assert listed().row(-1)[1:6] == ("zz.txt", 1, "corpus", "pages.txt", 1)
    assert tokmill("clean", OUT, "--keep", 1).code == 0
    assert tokmill.json("stage", "count", "--out", OUT)["counts"]["dropped_duplicates"] == 21


@pytest.mark.parametrize(
    "flags",
    [
        ["--tokenizer", "model", "--shard-format", "megatron", "--shuffle"],
        ["--segmenter", "pattern", "--allow-special"],
        pytest.param(["--tokenizer", "model", "--dask", "local"], marks=pytest.mark.slow),
        pytest.param(["--tokenizer", "model", "--word-tables"], marks=pytest.mark.slow),
        pytest.param(["--dask", "local"], marks=pytest.mark.slow),
    ],
)
def test_chinese_copies_go_whatever_makes_the_ids(tokmill, flags):
    Tokenizer.train([Path("corpus")], vocab_size=300).save("model")
    text = "".join(filter(str.isalpha, Path("corpus/zh.txt").read_text("utf-8")))[:300]
    write("zz.txt", [text, text[:150] + "磨坊" + text[150:]])
    write("zzz.txt", [text])
    tokmill.json("run", "corpus", "--out", OUT, "--dedup", "near", *flags)
    assert listed().select("source", "row", "matched_row").rows() == [
        ("zz.txt", 2, 1),
        ("zzz.txt", 1, 1),
    ]
    assert len(open_shards(OUT)) == len(lines_of(Path("corpus"))) - 2
    assert tokmill("verify", OUT).code == 0


def test_the_audit_shows_a_spam_token_that_dedup_keeps_out(tokmill):
    write("spam.txt", [*pages(10, 0), *[SPAM] * 200])
    told = tokmill(*RUN, "--until", "train").out
    assert "documents: " in told and f'such as "{SPAM}" (200 uses, from spam.txt:31)' in told
    (run,) = (OUT / "runs").iterdir()
    assert SPAM in (run / "report.html").read_text("utf-8").partition('id="audit"')[2]
    tokmill.json(*RUN, "--dedup", "near")
    assert not pl.read_parquet(LATEST / "audit.parquet")["token"].str.contains("zqxj").any()
    in_memory = Tokenizer.train(Path("corpus"), vocab_size=600, dedup="near")
    assert in_memory.model == Tokenizer.load(OUT).model


@pytest.mark.parametrize("algorithm", ["bpe", pytest.param("wordpiece", marks=pytest.mark.slow)])
def test_the_audit_counts_what_the_training_shards_hold(tokmill, algorithm):
    write("pages.txt", pages(3, 0))
    flags = "--algorithm", algorithm, "--valid-fraction", 0.2, "--chunk-size", 3000
    outcome = tokmill(*RUN, *flags, "--vocab-size", 1200)
    shards, uses, having, first = open_shards(OUT), Counter(), defaultdict(set), {}
    for number, ids in enumerate(map(tuple, shards)):
        uses.update(ids)
        for token in ids:
            having[token].add(ids)
            first.setdefault(token, tuple(shards.info(number).values()))
    table = pl.read_parquet(LATEST / "audit.parquet")
    assert len(table) > 300
    assert table.drop("token").rows() == [
        (i, uses[i], min(len(having[i]), 4), *first.get(i, [None] * 3)) for i in table["id"]
    ]
    assert "The vocabulary is too large for this corpus" in outcome.err
