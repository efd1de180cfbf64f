"""A real S3 server, a new bucket for each test, and a proxy between it and tokmill."""

import os
import random
from uuid import uuid4

import pytest

from tests.pipeline.object_storage.servers import (
    Bucket,
    Proxy,
    client_settings,
    made,
    seaweed,
)
from tokenizer_core.files import remote
from tokenizer_core.reading.sources import find_sources
from tokenizer_core.settings.datasets import plain_datasets
from tokenizer_core.settings.reading import ReadingSettings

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
    name = uuid4().hex
    assert made(s3[1], name)
    return Bucket(s3[1], name)


def found(*inputs, downloads=None):
    return find_sources(plain_datasets(inputs, ReadingSettings.checked()), (), downloads)


def long_lines(megabytes, seed=0):
    draw = random.Random(seed)
    return [draw.randbytes(512).hex() for _ in range(1024 * megabytes)]
