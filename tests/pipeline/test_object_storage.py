"""Inputs by URL and published runs, against a real S3 server."""

import gzip
import io
import json
import logging
import os
import pickle
import random
import re
import signal
import tarfile
import traceback
import zipfile
from collections import Counter
from pathlib import Path
from uuid import uuid4

import polars as pl
import pytest

from tests.conftest import ROOT
from tests.object_storage import (
    KEY,
    PUBLIC,
    READER,
    SECRET,
    Bucket,
    Proxy,
    client_settings,
    seaweed,
)
from tests.pipeline.conftest import (
    eventually,
    finished,
    outputs,
    plain_environment,
    run_id,
    start,
    tasks_of,
)
from tokenizer_core.errors import TokmillError
from tokenizer_core.files import remote
from tokenizer_core.reading.chunks import plan_chunks, read_chunk
from tokenizer_core.reading.files import read_files, read_stream
from tokenizer_core.reading.objects import download
from tokenizer_core.reading.sources import find_sources
from tokenizer_core.settings.datasets import plain_datasets
from tokenizer_core.settings.reading import ReadingSettings
from tokmill import Tokenizer, count_words, open_shards

SMALL = ("--vocab-size", 400, "--valid-fraction", 0.2)
LATEST = "out/latest/manifest.json"


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with seaweed(tmp_path_factory.mktemp("s3")) as started:
        yield started


@pytest.fixture
def proxy(s3, monkeypatch):
    """All of tokmill's requests pass through it."""
    with Proxy(s3[0]) as proxy:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
            monkeypatch.delenv(name)
        for name, value in client_settings(proxy.port).items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(remote, "_WAITS", (0,) * len(remote._WAITS))
        remote._file_system.cache_clear()
        yield proxy
        proxy.shutdown()


@pytest.fixture
def bucket(s3, proxy):
    s3[1].create_bucket(Bucket=(name := uuid4().hex))
    return Bucket(s3[1], name)


def use_keys(monkeypatch, key, secret):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", key)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", secret)
    remote._file_system.cache_clear()


def found(*inputs, downloads=None):
    return find_sources(plain_datasets(inputs, ReadingSettings.checked()), (), downloads)


def texts_of(batches):
    return [text for documents in batches for text in documents.texts.to_pylist()]


def as_a_run_reads(url, folder):
    files = found(url, downloads=folder / "downloads").files
    download((file.archive or file.path for file in files), folder / "downloads")
    chunks = pickle.loads(pickle.dumps(plan_chunks(files, folder / "parts")))
    return texts_of(map(read_chunk, chunks))


def long_lines(megabytes, seed=0):
    draw = random.Random(seed)
    return [draw.randbytes(512).hex() for _ in range(1024 * megabytes)]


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


def documents_of(place):
    return [[ids.tolist() for ids in open_shards(place, split)] for split in ("train", "valid")]


def listed_files(out="out"):
    return json.loads(Path(out, "latest/manifest.json").read_bytes())["files"]


def told_to_prefect(client, run):
    from prefect.client.schemas.filters import LogFilter
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all()
    logs = client.read_logs(LogFilter(flow_run_id={"any_": [run]}))
    return repr([client.read_flow_run(run), tasks_of(client, run), logs, client.read_artifacts()])


def test_a_run_from_a_bucket_to_a_bucket_is_the_local_run(tokmill, client, bucket, proxy, caplog):
    bucket.put_folder(Path("corpus"), "corpus")
    url = f"{bucket.url}/corpus/out"  # Inside the input, which must not come to include it.
    command = "run", f"{bucket.url}/corpus/", "--out", "out", "--publish", url, *SMALL
    with caplog.at_level(logging.DEBUG):
        first = tokmill(*command)
    assert first.code == 0 and f"Published: {url}" in first.out, first.err
    tokmill.json("run", "corpus", "--out", "local", *SMALL)
    assert outputs(Path("out")) == outputs(Path("local"))

    *files, report, manifest, latest = [request.key for request in proxy.uploads()]
    folder = manifest.removesuffix("/manifest.json")
    assert (report, latest) == (f"{folder}/report.html", f"corpus/{LATEST}")
    assert sorted(files) == sorted(f"{folder}/{name}" for name in listed_files())
    for key in *files, report, manifest:
        assert bucket.get(key) == Path("out/latest", key.removeprefix(f"{folder}/")).read_bytes()
    assert not bucket.unfinished()

    run = run_id(first.err)
    eventually(lambda: (task := tasks_of(client, run).get(f"upload to {url}")) and task.end_time)
    on_disk = [path.read_bytes() for path in Path("out").rglob("*") if path.is_file()]
    told = f"{first}{caplog.text}{told_to_prefect(client, run)}{on_disk}"
    assert [part in told for part in (f"Sent {len(files)} files", KEY, SECRET)] == [1, 0, 0]

    proxy.reset()
    assert not any(tokmill.computed(*command))
    assert proxy.downloads() == proxy.uploads() == []

    text, model = "你好, world", Tokenizer.load("local")
    for place in url, f"{url}/latest/", f"{url}/latest/shards", f"{bucket.url}/{folder}":
        assert documents_of(place) == documents_of("local")
    for place in url, f"{url}/latest/model", f"{bucket.url}/{folder}/model/tokenizer.json":
        assert Tokenizer.load(place).encode(text) == model.encode(text)
    fetched = [request.key for request in proxy.downloads()]
    assert len(fetched) == len(set(fetched)) and not any("segmented" in key for key in fetched)
    tokmill.json("run", "corpus", "--out", "again", "--tokenizer", url, *SMALL[2:])
    assert documents_of("again") == documents_of("local")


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


def test_a_failed_upload_leaves_the_old_run_and_is_resumed(tokmill, client, bucket, proxy):
    url = f"{bucket.url}/out"
    command = "run", "corpus", "--out", "out", "--publish", url, *SMALL
    bucket.put("out/notes.txt", "someone else's")
    tokmill.json(*command)
    old, old_keys = documents_of("out"), bucket.names()

    Path("corpus/more.txt").write_text("More text makes another run.\n" * 9)
    command += "--shard-format", "megatron"
    proxy.reset()
    proxy.spoil = lambda request: request.method == "PUT" and request.key.endswith(".bin") and 500
    failed = tokmill(*command)
    assert failed.code == 1 and f"The run is whole in {Path('out/latest').resolve()}" in failed.err
    told = f"{failed}{told_to_prefect(client, run_id(failed.err))}"
    assert KEY not in told and client.read_flow_run(run_id(failed.err)).state.is_failed()
    assert documents_of(url) == old != documents_of("out")

    sent = {request.key for request in proxy.uploads()}
    proxy.reset()
    assert not any(tokmill.computed(*command))
    rest = {request.key for request in proxy.uploads()}
    assert sent and not sent & rest and len(sent | rest) == len(listed_files()) + 3
    assert documents_of(url) == documents_of("out")
    assert bucket.names() == old_keys | sent | rest


def test_a_published_file_that_was_replaced_is_refused_and_then_mended(tokmill, bucket):
    url = f"{bucket.url}/out"
    command = "run", "corpus", "--out", "out", "--publish", url, "--vocab-size", 333
    tokmill.json(*command)
    shard = min(key for key in bucket.names() if "/shards/" in key)
    bucket.put(shard, bucket.get(shard)[::-1])
    with pytest.raises(TokmillError, match="not the file that its manifest lists"):
        open_shards(url)
    tokmill.json(*command)
    assert open_shards(url).token_count == open_shards("out").token_count

    manifest = json.loads(bucket.get(LATEST))
    manifest["files"]["shards/../../../escaped"] = next(iter(manifest["files"].values()))
    bucket.put(LATEST, json.dumps(manifest))
    with pytest.raises(TokmillError, match="not a file of its run"):
        open_shards(url)


def test_a_tokenizer_that_no_run_made_is_loaded(bucket, proxy, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKMILL_HOME", str(tmp_path))
    for size in 300, 310:
        model = Tokenizer.train([ROOT / "data/en.txt"], vocab_size=size)
        model.save(tmp_path / "model")
        bucket.put_folder(tmp_path / "model", "m")
        bucket.put("m/weights.bin", "large")
        for place in "m", "m/tokmill.json", "m/tokenizer.json":
            loaded = Tokenizer.load(f"{bucket.url}/{place}")
            assert (loaded.vocab_size, loaded.eos_id) == (size, model.eos_id)
    assert "m/weights.bin" not in {request.key for request in proxy.seen}
    for load in Tokenizer.load, open_shards:
        with pytest.raises(TokmillError, match="finished run"):
            load(f"{bucket.url}/nothing")
        with pytest.raises(TokmillError, match="no such bucket"):
            load("s3://no-such-bucket/out")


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


def test_a_stage_extends_the_model_that_the_run_did(tokmill, bucket):
    url = f"{bucket.url}/out"
    tokmill.json("run", "corpus", "--out", "base", "--publish", url, *SMALL)
    extend = "--extend", url, "--add-tokens", 10
    tokmill.json("run", "corpus", "--out", "out", "--publish", url, *extend)
    assert Tokenizer.load(url).vocab_size == 410
    tokmill.json("stage", "encode", "--out", "out")
    assert Tokenizer.load("out").vocab_size == 410


def test_a_bad_place_is_refused_before_any_work(tokmill, bucket, proxy, monkeypatch):
    def refusal(*arguments):
        told = tokmill.refused("run", *arguments, "--out", "out")
        assert not Path("out").exists() and not any(part in told for part in (KEY, READER, SECRET))
        return told

    bucket.put(LATEST, '{"files": "of another tool"}')
    bucket.put("c/a.jsonl", '{"content": "text"}')
    publish = "corpus", "--publish"
    assert "no such bucket" in refusal("s3://no-such-bucket/c")
    assert "no such bucket" in refusal(*publish, "s3://no-such-bucket/out")
    assert "no such object or prefix" in refusal(f"{bucket.url}/c/a")
    assert "no object matches" in refusal(f"{bucket.url}/c/*.txt")
    assert "content" in refusal(f"{bucket.url}/c")
    assert "is not replaced" in refusal(*publish, f"{bucket.url}/out")
    assert "takes a URL" in refusal(*publish, "folder")
    assert "s3://BUCKET/PATH" in refusal(*publish, "s3:///")
    assert "gs:// URLs are not supported" in refusal(*publish, "gs://bucket/out")
    assert "makes shards" in refusal(*publish, bucket.url, "--until", "train")
    use_keys(monkeypatch, READER, SECRET)
    assert "access is denied" in refusal(*publish, f"{bucket.url}/free")
    use_keys(monkeypatch, KEY, "wrong")
    assert "access is denied" in refusal(f"{bucket.url}/c")
    use_keys(monkeypatch, f"{KEY}\npasted", SECRET)  # The client's own message quotes this header.
    assert "keys" in refusal(f"{bucket.url}/c")
    use_keys(monkeypatch, KEY, SECRET)
    proxy.spoil = lambda request: "drop"
    assert "AWS_ENDPOINT_URL" in refusal(*publish, f"{bucket.url}/free")
    assert bucket.names() == {LATEST, "c/a.jsonl"}


@pytest.mark.parametrize(
    "url",
    [
        "s3://AKID:hush@bucket/out",
        "s3://AKID:hush/slashed@bucket/out",
        "s3://hush@bucket/out",
        "s3://bucket/out?X-Amz-Signature=hush",
        "https://AKID:hush@127.0.0.1/out",
    ],
)
def test_a_url_with_a_secret_is_refused_without_being_repeated(tokmill, proxy, url):
    for flag in [], ["--publish"], ["--tokenizer"], ["--extend"]:
        told = tokmill.refused("run", "corpus", *flag, url, "--out", "out")
        assert "password" in told and "hush" not in told
    for call in open_shards, Tokenizer.load, found, lambda url: list(read_stream(url)):
        with pytest.raises(TokmillError, match="password") as caught:
            call(url)
        assert "hush" not in "".join(traceback.format_exception(caught.value))
    assert proxy.seen == []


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


@pytest.mark.slow
def test_a_killed_upload_goes_on_from_the_part_that_it_had_reached(tokmill, bucket, proxy):
    url = f"{bucket.url}/out"
    tokmill.json("run", "corpus", "--out", "old", "--publish", url, *SMALL)
    Path("big.txt").write_text("\n".join(long_lines(12)))
    command = "run", "big.txt", "--out", "out", "--publish", url, "--tokenizer", "old"
    command += "--shard-format", "megatron", "--valid-fraction", 0.01

    def kill(request):
        if "partNumber=2" in request.query:
            process.kill()
            return "drop"

    proxy.reset()
    proxy.spoil = kill
    process = start(*command, env=os.environ | plain_environment())
    assert process.wait(600) == -signal.SIGKILL, process.communicate()
    assert bucket.unfinished() and documents_of(url) == documents_of("old")

    there = bucket.names() - {LATEST}
    proxy.reset()
    # The answer to the last step is lost too, though the server has taken that step.
    lost = ["mute"]
    proxy.spoil = lambda sent: (
        sent.method == "POST" and "uploadId" in sent.query and lost and lost.pop()
    )
    assert not any(tokmill.computed(*command))
    assert not lost and not there & {request.key for request in proxy.uploads()}
    parts = re.findall(r"partNumber=(\d+)", "&".join(request.query for request in proxy.uploads()))
    assert parts[0] == "2" and not bucket.unfinished()
    assert documents_of(url) == documents_of("out")
