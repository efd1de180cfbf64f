"""Bad places and keys, and URLs that hold a secret."""

import traceback
from pathlib import Path

import pytest

from tests.pipeline.object_storage.conftest import LATEST, found
from tests.pipeline.object_storage.servers import (
    KEY,
    READER,
    SECRET,
)
from tokenizer_core.errors import TokmillError
from tokenizer_core.files import remote
from tokenizer_core.reading.files import read_stream
from tokmill import Tokenizer, open_shards


def use_keys(monkeypatch, key, secret):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", key)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", secret)
    remote._file_system.cache_clear()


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
