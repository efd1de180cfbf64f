"""Inputs by URL."""

import gzip
import io
import json
import os
import pickle
import re
import tarfile
import zipfile
from collections import Counter
from pathlib import Path

import polars as pl
import pytest

from tests.pipeline.conftest import (
    finished,
    outputs,
)
from tests.pipeline.object_storage.conftest import SMALL, found, long_lines
from tests.pipeline.object_storage.servers import (
    PUBLIC,
    Bucket,
)
from tokenizer_core.errors import TokmillError
from tokenizer_core.files import remote
from tokenizer_core.reading.chunks import plan_chunks, read_chunks
from tokenizer_core.reading.files import read_files
from tokenizer_core.reading.objects import download
from tokenizer_core.reading.sources import find_sources
from tokenizer_core.settings.datasets import plain_datasets
from tokenizer_core.settings.reading import ReadingSettings
from tokmill import Tokenizer, count_words, open_shards


def texts_of(batches):
    return [text for documents in batches for text in documents.texts.to_pylist()]


def as_a_run_reads(url, folder):
    files = found(url, downloads=folder / "downloads").files
    download((file.archive or file.path for file in files), folder / "downloads")
    chunks = pickle.loads(pickle.dumps(plan_chunks(files, folder / "parts")))
    return texts_of(read_chunks(chunks))


def every_form(folder):
    def record(text):
        return json.dumps({"text": text})

    files = {
        "a.txt": "one\ntwo\n",
        "a/b.txt": "in a folder that sorts before its namesake\n",
        "a-b.txt": "hyphen\n",
        "新闻 1+1%20#.txt": "名字\n",
        "empty.txt": "",
        "deep/er/c.jsonl": record("deep"),
        "deep/d.json": f"[{record('array')}]",
        "deep/e.csv": "id,text\n1,cell\n",
        "deep/README.md": "About the data.\n",
        "deep/.hidden.txt": "hidden\n",
        ".git/f.txt": "hidden too\n",
        "picture.png": "no",
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    (folder / "g.jsonl.gz").write_bytes(gzip.compress(record("packed").encode()))
    pl.DataFrame({"text": long_lines(1)}).write_parquet(folder / "h.parquet", row_group_size=300)
    with zipfile.ZipFile(folder / "i.zip", "w") as packed:
        packed.writestr("member.txt", "zipped\n")
    with tarfile.open(folder / "j.tar.gz", "w:gz") as packed:
        (member := tarfile.TarInfo("member.txt")).size = 7
        packed.addfile(member, io.BytesIO(b"tarred\n"))


def test_objects_are_found_and_read_as_the_same_files_in_a_folder_are(bucket, tmp_path):
    every_form(tmp_path / "c")
    bucket.put_folder(tmp_path / "c", "c")
    bucket.put("c/marked/", "")
    bucket.put("c2/neighbour.txt", "not under c/")
    inputs = [
        "c",
        "c/",
        "c/a.txt",
        "c/i.zip",
        "c/*.txt",
        "c/**/*.jsonl",
        "c/d*",
        "c/[ag]*",
        "c/.git/*",
    ]
    for names in [*([name] for name in inputs), ["c/deep", "c/a.txt", "c/a*"]]:
        theirs = found(*(f"{tmp_path}/{name}" for name in names))
        ours = found(*(f"{bucket.url}/{name}" for name in names))
        assert [file[1:6] for file in ours.files] == [file[1:6] for file in theirs.files], names
        assert repr(ours.skipped).replace(bucket.url, str(tmp_path)) == repr(theirs.skipped)
    expected = texts_of(read_files(found(tmp_path / "c").files, 1))
    assert {"名字", "array", "cell", "packed", "zipped", "tarred"} < set(expected)
    assert texts_of(read_files(found(f"{bucket.url}/c").files, 1)) == expected
    assert as_a_run_reads(f"{bucket.url}/c", tmp_path) == expected


@pytest.mark.slow
def test_over_a_thousand_objects_are_each_downloaded_once(bucket, proxy, tmp_path):
    texts = {f"c/{number:04}.txt": f"text {number:04}" for number in range(1003)}
    for key, text in texts.items():
        bucket.put(key, text)
    assert as_a_run_reads(f"{bucket.url}/c", tmp_path) == list(texts.values())
    assert sorted(request.key for request in proxy.downloads()) == list(texts)

    proxy.reset()
    texts["c/1001.txt"] = "same size"
    bucket.put("c/1001.txt", "same size")
    bucket.delete("c/0005.txt")
    del texts["c/0005.txt"]
    assert as_a_run_reads(f"{bucket.url}/c", tmp_path) == list(texts.values())
    assert [request.key for request in proxy.downloads()] == ["c/1001.txt"]
    assert len(list((tmp_path / "downloads").iterdir())) == len(texts)


def test_a_dropped_connection_costs_one_range_and_so_does_a_damaged_copy(bucket, proxy, tmp_path):
    lines = long_lines(9)
    bucket.put("big.txt", content := "\n".join(lines))
    faults = ["cut", "drop", 503, "cut"]
    second = f"bytes={remote.RANGE_BYTES}-{len(content) - 1}"
    proxy.spoil = lambda request: request.range == second and faults and faults.pop()
    assert as_a_run_reads(f"{bucket.url}/big.txt", tmp_path) == lines
    asked = Counter(request.range for request in proxy.downloads())
    assert not faults and asked == {f"bytes=0-{remote.RANGE_BYTES - 1}": 1, second: 3}

    proxy.reset()
    with max((tmp_path / "downloads").iterdir()).open("r+b") as kept:
        kept.seek(5000)
        kept.write(b"rot")
    assert as_a_run_reads(f"{bucket.url}/big.txt", tmp_path) == lines
    starts = [int(request.range[6:].partition("-")[0]) for request in proxy.downloads()]
    assert min(starts) == remote.RANGE_BYTES


@pytest.mark.parametrize("name", ["a.txt", "a.jsonl.gz", "a.parquet", "a.zip"])
def test_an_outage_is_never_taken_for_damage_that_may_be_skipped(bucket, proxy, tmp_path, name):
    table = pl.DataFrame({"text": long_lines(2)})
    table.write_parquet(tmp_path / "a.parquet", row_group_size=300)
    (tmp_path / "a.txt").write_text("\n".join(table["text"]))
    (tmp_path / "a.jsonl.gz").write_bytes(gzip.compress(table.write_ndjson().encode(), 1))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as packed:
        packed.write(tmp_path / "a.txt", "a.txt")
    bucket.put(name, (tmp_path / name).read_bytes())
    settings = ReadingSettings.checked(on_error="skip")
    files = find_sources(plain_datasets([f"{bucket.url}/{name}"], settings)).files
    proxy.spoil = lambda request: "drop"
    with pytest.raises(TokmillError, match="no whole answer in 7 tries"):
        list(read_files(files, 1))


def test_an_object_that_changes_during_a_run_stops_it(tokmill, bucket, proxy):
    bucket.put_folder(Path("corpus"), "corpus")
    changed = Path("corpus/en.txt").read_bytes().swapcase()

    def change(request):
        if request.range and request.key == "corpus/en.txt":
            bucket.put(request.key, changed)

    proxy.spoil = change
    command = "run", f"{bucket.url}/corpus", "--out", "out", *SMALL
    assert f"{bucket.url}/corpus/en.txt: changed while" in tokmill.refused(*command)
    assert not Path("out/latest").exists()
    proxy.reset()
    tokmill.json(*command)
    assert [request.key for request in proxy.downloads()] == ["corpus/en.txt"]
    shards, model = open_shards("out"), Tokenizer.load("out")
    texts = {model.decode(ids[:-1].tolist()) for ids in [*shards, *shards.valid]}
    assert set(changed.decode().splitlines()) - {""} <= texts


def test_two_versions_of_an_object_are_never_joined(bucket, proxy, tmp_path):
    bucket.put("big.txt", "\n".join(long_lines(1)))
    (file,) = found(f"{bucket.url}/big.txt").files
    with file.path.open() as opened:
        opened.read(100)
        bucket.put("big.txt", "\n".join(long_lines(1, seed=1)))
        with pytest.raises(TokmillError, match="changed while it was being read"):
            opened.read()


def test_the_filters_and_python_calls_take_urls(tokmill, bucket):
    bucket.put_folder(Path("corpus"), "corpus")
    filtered = tokmill("segment", f"{bucket.url}/corpus/zh.txt")
    assert filtered.out and filtered.out == tokmill("segment", "corpus/zh.txt").out
    assert count_words([Path(f"{bucket.url}/corpus")]).equals(count_words([Path("corpus")]))


@pytest.mark.slow
def test_a_comparison_takes_urls(tokmill, bucket):
    bucket.put_folder(Path("corpus"), "corpus")
    tokmill.json("run", "corpus", "--out", "out", "--publish", f"{bucket.url}/out", *SMALL)
    scores = []
    for number, root in enumerate([bucket.url, "."]):
        texts = f"{root}/corpus/zh.txt", "--held-out", f"{root}/corpus/en.txt"
        models = "--tokenizer", f"{root}/out", "--vocab-size", 300
        rows = tokmill.json("compare", *texts, *models, "--out", number)
        scores.append(re.findall(r"'tokens': (\d+)", repr(rows)))
    assert scores[0] == scores[1] != []


@pytest.mark.slow
def test_a_public_bucket_is_read_with_no_keys_on_dask(tokmill, s3, proxy):
    Bucket(s3[1], PUBLIC).put_folder(Path("corpus"), "corpus")
    keys = "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"
    plain = {name: value for name, value in os.environ.items() if name not in keys}
    command = "run", f"s3://{PUBLIC}/corpus", "--out", "out", "--dask", "local", *SMALL
    assert "FSSPEC_S3_ANON=true" in finished(*command, env=plain).err
    assert finished(*command, env=plain | {"FSSPEC_S3_ANON": "true"}).code == 0
    assert len(proxy.downloads()) == len(list(Path("corpus").iterdir()))
    tokmill.json("run", "corpus", "--out", "local", *SMALL)
    assert outputs(Path("out")) == outputs(Path("local"))
