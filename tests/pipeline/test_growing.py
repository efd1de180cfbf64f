"""A corpus that grows: kept models, extension, drift, and cleaning up."""

import gc
import gzip
import os
import shutil
from pathlib import Path

import polars as pl
import pytest

from tests.pipeline.conftest import lines_of, outputs
from tokenizer_core import Tokenizer, open_shards

CORPUS, OUT, LATEST = Path("corpus"), Path("out"), Path("out/latest")
RUN = ("run", CORPUS, "--out", OUT)
KEEP = (*RUN, "--keep-model")
NEW = "Ψυχή καὶ σῶμα"


def add_text(name="new.txt", text=NEW):
    with (CORPUS / name).open("a", encoding="utf-8") as file:
        file.write(text + "\n")


def test_a_kept_model_encodes_only_new_text_as_a_fresh_run_would(tokmill):
    tokmill.json(*KEEP, "--vocab-size", 400)
    add_text()
    grown = tokmill.json(*KEEP)
    assert [stage["computed"] for stage in grown["stages"].values()] == [1, 1, 0, 0, 1]
    assert not grown["ids_changed"]
    size, tokens = len(NEW.encode()), len(Tokenizer.load(OUT).encode(NEW))
    assert grown["drift"]["new"] == {"documents": 1, "bytes": size, "tokens": tokens, "unknown": 0}

    add_text("en.txt", "One more line.")
    drift = tokmill.json(*KEEP)["drift"]
    assert (drift["old"]["documents"], drift["new"]["documents"]) == (40, 1)
    tokmill.json("run", CORPUS, "--out", "fresh", "--tokenizer", OUT, "--word-tables")
    kept, fresh = outputs(OUT), outputs(Path("fresh"))
    assert kept | {"vocab.parquet": None} == fresh | {"vocab.parquet": None}

    assert "ids differ from the previous run's" in tokmill(*KEEP, "--retrain").err


def test_a_kept_word_model_keeps_its_vocab_and_draws_through_an_upgrade(tokmill, monkeypatch):
    tokmill.json(*RUN, "--algorithm", "word", "--lowercase", "--subsample", 0.005)
    before = outputs(OUT)
    add_text("zz.txt", "the " * 500 + "zebra")
    monkeypatch.setattr("tokmill.tasks.cached.code_hash", lambda _: "another version")
    result = tokmill.json(*KEEP)
    assert [stage["computed"] for stage in result["stages"].values()] == [3, 3, 0, 0, 3]
    assert result["drift"]["new"]["unknown"] == 1
    after = outputs(OUT)
    assert after["shards/*.parquet"][:-1] == before["shards/*.parquet"]
    assert all(after[name] == before[name] for name in ("vocab.parquet", "tokmill.json"))


def test_a_kept_model_refuses_what_conflicts_with_it(tokmill):
    words = Path("words.dict")
    words.write_text("老磨坊主\n", "utf-8")
    tokmill.json(*RUN, "--user-dict", words)
    tokmill.json(*KEEP, "--vocab-size", 32000, "--segmenter", "mixed", "--shuffle")
    for flags in ["--vocab-size", 300], ["--algorithm", "word"], ["--valid-fraction", 0.1]:
        assert tokmill.refused(*KEEP, *flags).startswith(flags[0])
    assert "--retrain" in tokmill.refused("stage", "vocab", "--out", OUT)
    words.write_text("小麦收成\n", "utf-8")
    assert "--user-dict does not hold" in tokmill.refused(*KEEP)


def test_a_kept_model_survives_the_loss_of_one_copy_and_is_never_replaced_in_silence(tokmill):
    tokmill.json(*RUN)
    model = (LATEST / "model/tokmill.json").read_bytes()
    add_text()
    for lose, copy in (
        (Path.unlink, LATEST / "model/tokmill.json"),
        (shutil.rmtree, OUT / ".tokmill"),
    ):
        lose(copy)
        tokmill.json(*KEEP)
        assert (LATEST / "model/tokmill.json").read_bytes() == model
    shutil.rmtree(OUT / ".tokmill")
    os.truncate(LATEST / "model/tokmill.json", 9)
    assert "kept model is damaged" in tokmill.refused(*KEEP)
    os.truncate(LATEST / "manifest.json", 9)
    assert "no model can be kept" in tokmill.refused(*KEEP)


@pytest.mark.parametrize("settings", [["--vocab-size", 300], ["--algorithm", "word"]])
def test_extending_keeps_old_ids_and_happens_once(tokmill, settings):
    tokmill.json(*RUN, "--lowercase", *settings)
    old = Tokenizer.load(OUT).model.tokens
    add_text(text="Zebra Quagga Okapi " * 9)
    extend = (*KEEP, "--extend", LATEST / "model", "--add-tokens", 3)
    tokmill.json(*extend)
    tokenizer = Tokenizer.load(OUT)
    assert tokenizer.model.tokens[:-3] == old
    assert len(pl.read_parquet(LATEST / "model/new_tokens.parquet")) == 3
    end = tokenizer.eos_id is not None
    expected = [tokenizer.encode(text, eos=end) for _, _, text in lines_of(CORPUS)]
    assert [ids.tolist() for ids in open_shards(OUT)] == expected

    assert tokmill.computed("stage", "encode", "--out", OUT) == [0, 0, 0, 0, 3]
    assert tokmill.computed(*extend) == [0] * 5
    assert tokmill.computed(*KEEP, "--lowercase", *settings) == [0] * 5
    assert Tokenizer.load(OUT).model == tokenizer.model


def test_one_more_small_file_changes_one_group(tokmill):
    for number in range(200):
        add_text(f"small-{number:03}.txt", f"note {number} " * 5)
    assert tokmill.computed(*KEEP, "--chunk-size", 3000)[0] > 5
    add_text("small-100b.txt")
    groups, *later = tokmill.computed(*KEEP, "--chunk-size", 3000)
    assert groups in (1, 2) and later == [groups, 0, 0, groups]  # A full group splits in two.


def test_clean_spares_kept_runs_open_runs_and_the_users_files(tokmill):
    runs = [Path(tokmill.json(*RUN, "--vocab-size", 260)["run"])]
    reader = open_shards(OUT)
    first = reader[0].tolist()
    runs += [Path(tokmill.json(*RUN, "--vocab-size", size)["run"]) for size in (270, 280, 290)]
    mine = [runs[1] / "model/notes.txt", OUT / "runs/mine.txt", OUT / ".tokmill/objects/mine"]
    for path in mine:
        path.write_text("mine")

    assert "Removed 2 runs" in tokmill("clean", OUT, "--keep", 1).out
    assert [(run / "shards").exists() for run in runs] == [True, False, False, True]
    assert all(path.read_text() == "mine" for path in mine)
    assert reader[0].tolist() == first and tokmill("verify", runs[0]).code == 0
    assert tokmill.computed(*RUN, "--vocab-size", 290) == [0] * 5

    del reader
    gc.collect()
    assert "Removed 1 run " in tokmill("clean", OUT, "--keep", 1).out
    assert tokmill.computed(*RUN, "--vocab-size", 260) == [0, 0, 0, 1, 2]
    assert "not an output folder" in tokmill.refused("clean", CORPUS)


def test_clean_frees_old_figures_and_what_a_comparison_read(tokmill):
    def files_in(name):
        return set((OUT / ".tokmill" / name).glob("*"))

    tokmill.json(*RUN, "--vocab-size", 260)
    old_figures = files_in("figures")
    tokmill.json(*RUN, "--vocab-size", 270)
    new_figures = files_in("figures") - old_figures
    for name in "en", "zh":  # A compressed file is unpacked into the cache.
        Path(f"{name}.txt.gz").write_bytes(gzip.compress((CORPUS / f"{name}.txt").read_bytes()))
    texts = ("--held-out", "en.txt.gz", "--gold", "zh.txt.gz", "--chunk-size", 500)
    tokmill.json("compare", "--out", OUT, "--tokenizer", OUT, *texts)
    assert old_figures and new_figures and files_in("held-out") and files_in("gold")
    mine = OUT / ".tokmill/gold/mine.txt"
    mine.write_text("mine")

    assert "Removed 1 run " in tokmill("clean", OUT, "--keep", 1).out
    assert (files_in("figures"), files_in("gold")) == (new_figures, {mine})
    assert not (OUT / ".tokmill/held-out").exists()
    assert (OUT / "runs/compare/comparison.html").exists()


def test_a_standing_change_of_model_outlasts_a_later_one(tokmill):
    Tokenizer.train([CORPUS], vocab_size=400).save("base")
    nightly = *KEEP, "--shrink", "base", "--vocab-size", 350
    tokmill.json(*nightly)
    assert "--extend" in tokmill.refused(*KEEP, "--pad-token", "<pad>")
    told = tokmill(*KEEP, "--extend", LATEST / "model", "--pad-token", "<pad>").err
    assert "Every old id is kept" in told
    extended = Tokenizer.load(OUT).model
    add_text()
    assert not tokmill.json(*nightly)["ids_changed"] and Tokenizer.load(OUT).model == extended
    other = *KEEP, "--shrink", "base", "--vocab-size", 340
    assert "not the kept model" in tokmill.refused(*other)
    assert tokmill.json(*other, "--retrain")["ids_changed"]


def test_more_text_does_not_change_what_a_document_is(tokmill):
    add_text("log.txt", "One line.\nAnother.")
    before = tokmill.json(*KEEP)["counts"]["documents"]
    add_text("log.txt", "def f():\n    x = 1\n    return x\n" * 30)
    assert tokmill.json(*KEEP)["counts"]["documents"] == before + 90
    assert tokmill.json("run", CORPUS, "--out", "fresh")["counts"]["documents"] == before - 1


def test_a_dataset_inherits_what_it_leaves_out_and_a_shard_size_can_go(tokmill):
    Path("a.jsonl").write_text('{"text": "one two", "id": 7}\n')
    plain = 'out = "out"\n[[datasets]]\nname = "web"\ninputs = "a.jsonl"\n'
    Path("a.toml").write_text(plain + 'keep_fields = "id"\nrepeat = 2\n')
    tokmill.json("run", "--config", "a.toml", "--shard-size", 1)
    Path("a.toml").write_text(plain)
    told = tokmill("run", "--config", "a.toml", "--keep-model", "--shard-size", 0).err
    assert "As in the previous run: web.keep_fields web.repeat." in told
    assert pl.read_parquet(LATEST / "shards/train-00000?.parquet")["id"].to_list() == [7, 7]
