"""Uploading a run, and reading it back."""

import json
import logging
import os
import re
import signal
import time
from pathlib import Path
from threading import Event

import pytest

from tests.conftest import ROOT
from tests.pipeline.conftest import (
    eventually,
    outputs,
    plain_environment,
    run_id,
    start,
    tasks_of,
)
from tests.pipeline.object_storage.conftest import LATEST, SMALL, long_lines
from tests.pipeline.object_storage.servers import (
    KEY,
    SECRET,
)
from tokenizer_core.errors import TokmillError
from tokenizer_core.files import remote
from tokenizer_core.files.urls import Address
from tokmill import Tokenizer, open_shards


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


def test_an_empty_file_is_sent_and_fetched(bucket):
    address = Address.of(f"{bucket.url}/empty")
    for content in b"", b"then more":
        remote.request("put_object", address, Body=content)
        assert remote.read_range(remote.version_of(address), 0) == bucket.get("empty") == content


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
    model.export("tiktoken", tmp_path / "ranks" / "mine.tiktoken")
    bucket.put_folder(tmp_path / "ranks", "ranks")
    assert Tokenizer.load(f"{bucket.url}/ranks").encode("the fox") == model.encode("the fox")
    assert "m/weights.bin" not in {request.key for request in proxy.seen}
    for load in Tokenizer.load, open_shards:
        with pytest.raises(TokmillError, match="finished run"):
            load(f"{bucket.url}/nothing")
        with pytest.raises(TokmillError, match="no such bucket"):
            load("s3://no-such-bucket/out")


def test_a_stage_extends_the_model_that_the_run_did(tokmill, bucket):
    url = f"{bucket.url}/out"
    tokmill.json("run", "corpus", "--out", "base", "--publish", url, *SMALL)
    extend = "--extend", url, "--add-tokens", 10
    tokmill.json("run", "corpus", "--out", "out", "--publish", url, *extend)
    assert Tokenizer.load(url).vocab_size == 410
    tokmill.json("stage", "encode", "--out", "out")
    assert Tokenizer.load("out").vocab_size == 410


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


@pytest.mark.slow
def test_ctrl_c_ends_an_upload_that_hangs(tokmill, bucket, proxy):
    reached, ended = Event(), Event()

    def hang(request):
        if request.method == "PUT":
            reached.set()
            ended.wait()

    proxy.spoil = hang
    command = "run", "corpus", "--out", "out", "--publish", bucket.url, *SMALL
    process = start(*command, env=os.environ | plain_environment())
    try:
        assert reached.wait(180)
        time.sleep(1)  # The harder case is a process that has nothing left to do but wait.
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 128 + signal.SIGINT
    finally:
        process.kill()
        ended.set()
