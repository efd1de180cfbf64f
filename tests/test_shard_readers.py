"""Our shards in the trainers' own readers. Each test skips unless its reader is installed."""

import os
import runpy
import shutil
import subprocess
import sys

import polars as pl
import pytest

from tests.conftest import ROOT
from tests.pipeline.conftest import COMMAND, plain_environment
from tests.pipeline.test_docs import blocks
from tests.test_shards import as_lists, flat, packed, random_documents, write_chunks
from tokenizer_core.runs.shards import open_shards

both_widths = pytest.mark.parametrize("vocab_size", [65536, 70000])


@both_widths
def test_megatron_reads_its_shards(tmp_path, vocab_size):
    megatron = pytest.importorskip("megatron.core.datasets.indexed_dataset")
    documents = random_documents(200, vocab_size)
    folder = packed(
        tmp_path, documents, [], 40, vocab_size, shard_format="megatron", shard_size=999
    )
    prefixes = [str(path.with_suffix("")) for path in sorted(folder.glob("*.idx"))]
    shards = [megatron.IndexedDataset(prefix) for prefix in prefixes]
    assert [shard[i].tolist() for shard in shards for i in range(len(shard))] == documents
    assert shards[0].document_indices.tolist() == list(range(len(shards[0]) + 1))


@both_widths
def test_datatrove_reads_its_shards(tmp_path, vocab_size):
    pytest.importorskip("torch")
    datatrove = pytest.importorskip("datatrove.utils.dataset")
    documents = random_documents(200, vocab_size)
    folder = packed(tmp_path, documents, vocab_size=vocab_size, shard_format="datatrove")
    name, count, _ = (folder / "train-00000.ds.metadata").read_text().splitlines()
    width = int(name.split("|")[1])
    dataset = datatrove.DatatroveFolderDataset(
        str(folder), seq_len=int(count) - 1, token_size=width, return_positions=True
    )
    assert dataset[0]["input_ids"].tolist() == flat(documents)
    assert dataset[0]["positions"].tolist() == flat(range(len(ids)) for ids in documents)


@both_widths
def test_datasets_reads_parquet_shards(tmp_path, vocab_size):
    datasets = pytest.importorskip("datasets")
    train, valid = random_documents(200, vocab_size), random_documents(9, vocab_size, seed=1)
    write_chunks(tmp_path / "shards", train, vocab_size=vocab_size)
    write_chunks(tmp_path / "shards/valid", valid, vocab_size=vocab_size)
    patterns = {"train": "shards/*.parquet", "valid": "shards/valid/*.parquet"}
    files = {split: str(tmp_path / pattern) for split, pattern in patterns.items()}
    loaded = datasets.DatasetDict.from_parquet(files, cache_dir=str(tmp_path / "cache"))
    assert list(loaded["train"]["ids"]) == train
    assert list(loaded["valid"]["ids"]) == valid


@pytest.mark.parametrize(
    ("shard_format", "vocab_size", "start"),
    [("parquet", 1000, "fork"), ("megatron", 70000, "spawn")],
)
def test_a_data_loader_with_workers(tmp_path, vocab_size, shard_format, start):
    data = pytest.importorskip("torch.utils.data")
    documents = random_documents(200, vocab_size)
    folder = packed(tmp_path, documents, vocab_size=vocab_size, shard_format=shard_format)
    windows = open_shards(folder).windows(32)
    loader = data.DataLoader(windows, 8, num_workers=2, multiprocessing_context=start)
    ids = flat(documents)
    assert flat(flat(as_lists(loader))) == ids[: len(ids) // 32 * 32]


def test_the_example_learns(tmp_path, capsys):
    pytest.importorskip("torch")
    prose = (ROOT / "docs/shards.md").read_bytes().splitlines()
    folder = packed(tmp_path, [list(line) for line in prose], vocab_size=256)
    runpy.run_path(str(ROOT / "examples/train_tiny_model.py"))["main"](folder)
    losses = [float(line.split()[-1]) for line in capsys.readouterr().out.splitlines()]
    assert losses[-1] < losses[0] / 2


def test_gensim_trains_on_the_words_as_the_manual_says(tmp_path):
    if not (python := os.environ.get("TOKMILL_GENSIM")):
        pytest.skip("set TOKMILL_GENSIM to a python that has gensim")
    page = ROOT / "docs/tensors.md"
    (writing,) = (block for block in blocks(page, "python") if "words.txt" in block)
    (shell,) = blocks(page, "sh")
    training = shell.partition("<<'END'\n")[2].removesuffix("END\n")
    shutil.copytree(ROOT / "data", tmp_path / "data")
    environment = plain_environment() | {"TOKMILL_HOME": str(tmp_path / "home")}
    try:
        subprocess.run([sys.executable, "-c", writing], cwd=tmp_path, env=environment, check=True)
    finally:
        subprocess.run([*COMMAND, "dashboard", "--stop"], env=environment, check=True)
    subprocess.run([python, "-I", "-c", training], cwd=tmp_path, check=True)

    _, *rows = (tmp_path / "vectors.txt").read_text(encoding="utf-8").splitlines()
    sizes = {word: len(vector) for word, *vector in map(str.split, rows)}
    (vocab,) = tmp_path.glob("corpus-words/runs/*/vocab.parquet")
    common = pl.read_parquet(vocab).filter(pl.col("count") >= 2)["word"]
    assert sizes == dict.fromkeys(common, 16)
    assert {"the", "小麦"} <= sizes.keys()
