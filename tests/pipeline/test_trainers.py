"""A run's shards, as other people's readers are really called on them."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from tests.conftest import ROOT, sample_lines
from tokmill import Tokenizer, open_shards

OUT, LATEST = Path("out"), Path("out/latest")
RUN = ("run", "corpus", "--out", OUT)


def as_lists(rows):
    return [list(map(int, ids)) for ids in rows]


@pytest.mark.parametrize("flags", [[], ["--shuffle"]])
def test_the_shards_folder_gives_the_training_rows_and_no_others(tokmill, flags):
    import datasets
    import pandas as pd

    tokmill.json(*RUN, "--valid-fraction", 0.3, *flags)
    shards, folder = open_shards(OUT), str(LATEST / "shards")
    assert len(shards) + len(shards.valid) == 39
    loaded = datasets.load_dataset(folder, cache_dir="cache")
    assert list(loaded) == ["train"]
    for table in pd.read_parquet(folder), pl.read_parquet(folder), loaded["train"]:
        assert as_lists(table["ids"]) == as_lists(shards)
    files = {"train": "shards/*.parquet", "validation": "valid/*.parquet"}
    both = datasets.load_dataset(str(LATEST), data_files=files, cache_dir="cache")
    assert as_lists(both["validation"]["ids"]) == as_lists(shards.valid)
    assert as_lists(open_shards(LATEST / "valid")) == as_lists(shards.valid)


def test_no_datatrove_shard_for_validation_is_below_the_training_folder(tokmill):
    tokmill.json(*RUN, "--valid-fraction", 0.3, "--shard-format", "datatrove")
    assert [path.name for path in (LATEST / "shards").rglob("*.ds")] == ["train-00000.ds"]
    assert len(open_shards(OUT).valid) and tokmill("verify", OUT).code == 0


def test_nanogpt_gets_all_that_its_trainer_opens(tokmill):
    Path("corpus/more.txt").write_text("".join(f"line {n} of many\n" for n in range(5000)))
    assert not tokmill.json(*RUN, "--shard-format", "nanogpt", "--vocab-size", 300)["notices"]
    train, val = (
        np.memmap(LATEST / f"shards/{name}.bin", np.uint16, "r") for name in ("train", "val")
    )
    assert len(train) > len(val) > 1024
    assert pickle.loads((LATEST / "shards/meta.pkl").read_bytes()) == {"vocab_size": 300}
    assert (
        "val.bin has 0 ids" in tokmill(*RUN, "--shard-format", "nanogpt", "--valid-fraction", 0).err
    )


def test_megatron_gets_a_list_of_every_shard_that_a_later_run_does_not_repoint(tokmill):
    megatron = (*RUN, "--shard-format", "megatron", "--shard-size", 300, "--valid-fraction", 0.3)
    told, run = tokmill(*megatron).out, LATEST.resolve()
    assert f"--data-path $(cat {run / 'data-path.txt'})" in told
    for name, folder in ("data-path.txt", "shards"), ("valid-data-path.txt", "shards/valid"):
        shards = sorted(str(path.with_suffix("")) for path in (run / folder).glob("*.bin"))
        assert (run / name).read_text().split() == shards and len(shards) > 1
    tokmill.json(*megatron, "--shuffle")
    assert str(run) not in (LATEST / "data-path.txt").read_text()
    tokmill("clean", OUT, "--keep", 1)
    assert not run.exists()


def test_an_output_folder_of_version_1_opens_verifies_and_goes_on(tokmill):
    shutil.copytree(ROOT / "tests/stored/1/out", OUT, symlinks=True)
    lines = (ROOT / "tests/stored/1/text.txt").read_text("utf-8")
    old = open_shards(OUT)
    before, model = (as_lists(old), as_lists(old.valid)), Tokenizer.load(OUT).model
    assert tuple(map(len, before)) == (5, 3) and old.info(0)["source"] == "text.txt"
    assert "8 documents decoded" in tokmill("verify", OUT).out

    Path("text.txt").write_text(lines[: len(lines) // 3], "utf-8")
    assert "has lost" in tokmill.refused("run", "text.txt", "--out", OUT, "--keep-model")
    Path("text.txt").write_text(lines, "utf-8")
    assert not tokmill.json("run", "text.txt", "--out", OUT, "--keep-model")["ids_changed"]
    new = open_shards(OUT)
    assert (as_lists(new), as_lists(new.valid)) == before and Tokenizer.load(OUT).model == model
    assert new.folder != old.folder


@pytest.mark.parametrize("shares", ["", "tokenizer_share = 0.7"])
def test_a_corpus_that_is_sampled_by_tasks_trains_as_a_whole_one(tokmill, monkeypatch, shares):
    for language in "zh", "en":
        Path(f"{language}.txt").write_text("\n".join(sample_lines(language, 20_000)), "utf-8")
    Path("mix.toml").write_text(
        f'inputs = "en.txt"\n[[datasets]]\nname = "zh"\ninputs = "zh.txt"\n{shares}'
    )
    run = "run", "--config", "mix.toml", "--memory", 16, "--vocab-size", 900, "--until", "train"
    run += "--chunk-size", 1_000_000, "--valid-fraction", 0.1
    with monkeypatch.context() as patched:
        patched.setattr("tokmill.tasks.sample._LARGEST_SHARE", 0)
        whole = tokmill.json(*run, "--out", "whole")["model_hash"]
    assert not list(Path("whole").rglob("texts.arrow"))
    from tokmill.tasks import sample

    reads, read = [], sample._read
    monkeypatch.setattr(sample, "_read", lambda path: reads.append(path) or read(path))
    assert tokmill.json(*run, "--out", "sampled")["model_hash"] == whole
    assert len(reads) > 3
