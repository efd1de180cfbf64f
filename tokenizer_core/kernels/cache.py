"""The user's cache folder for compiled kernels and built tables, keyed by the sources."""

import os
import pickle
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import platformdirs
import xxhash

from tokenizer_core.files.code import code_hash

_CHECKSUM_BYTES = 8


@cache
def cache_folder() -> Path:
    """A new Python, or a new way of compiling, starts a new folder."""
    root = os.environ.get("TOKMILL_CACHE") or platformdirs.user_cache_dir("tokmill")
    key = sys.version + code_hash("tokenizer_core.kernels.jit")
    return Path(root) / xxhash.xxh3_64_hexdigest(key.encode())


def compiled_before() -> bool:
    return any(cache_folder().glob("kernel-*"))


def load(name: str) -> Any:
    """What `store` kept under the name, or None if that is missing or damaged."""
    with suppress(OSError):
        stored = memoryview((cache_folder() / name).read_bytes())
        if stored[:_CHECKSUM_BYTES] == xxhash.xxh3_64_digest(stored[_CHECKSUM_BYTES:]):
            return pickle.loads(stored[_CHECKSUM_BYTES:])
    return None


def store(name: str, pickled: bytes) -> None:
    # A read-only or full disk costs time on the next start, and nothing else.
    with suppress(OSError):
        cache_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=cache_folder()) as draft:
            draft.write(xxhash.xxh3_64_digest(pickled) + pickled)
            draft.flush()
            (cache_folder() / name).unlink(missing_ok=True)
            os.link(draft.name, cache_folder() / name)


def remembered[T](name: str, build: Callable[[], T]) -> T:
    """What `build` gave when it last ran with this code."""
    name = f"{name}-{code_hash(build.__module__)}"
    value = load(name)
    if value is None:
        value = build()
        store(name, pickle.dumps(value))
    return value
