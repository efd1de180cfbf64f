"""Inputs in object storage: finding them, downloading them once, and reading them as files.

A run keeps each object in its working folder, in ranges that are named for the object's version.
Workers read those, so they need no keys. A range that is not there is read from the server.
"""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

from xxhash import xxh3_128_digest
lazy from fsspec.utils import glob_translate

from tokenizer_core.errors import TokmillError
from tokenizer_core.files.atomic import remove, write_atomically
from tokenizer_core.files.digests import hash_json
from tokenizer_core.files.remote import (
    CONNECTIONS,
    RANGE_BYTES,
    Version,
    list_objects,
    read_range,
    side_by_side,
    version_of,
)
from tokenizer_core.files.urls import Address
from tokenizer_core.kernels.threads import ordered_map
from tokenizer_core.settings.datasets import GLOB_MAGIC

_HEAD_BYTES = 2**18
_SEAL_BYTES = 16  # A kept range starts with its hash.


class ObjectPath(str):
    """An object's URL. It goes wherever a file's path does, and carries the version to read."""

    version: Version
    downloads: Path | None

    @classmethod
    def of(cls, version: Version, downloads: Path | None) -> Self:
        path = cls(version.address)
        path.version, path.downloads = version, downloads
        return path

    def kept_range(self, start: int) -> Path | None:
        return self.downloads and self.downloads / f"{hash_json(self.version)}-{start}"

    def has_range(self, start: int) -> bool:
        kept, size = self.kept_range(start), min(self.version.size - start, RANGE_BYTES)
        return bool(kept and kept.exists() and kept.stat().st_size == _SEAL_BYTES + size)

    def open(self) -> io.BufferedReader:
        return io.BufferedReader(_ObjectFile(self))


class Found(NamedTuple):
    """`inner` is its name below the input, and empty if the input is the object itself."""

    path: ObjectPath
    inner: str
    named: bool


def root_of(url: str) -> str:
    """The object or prefix that an input names, or the prefix that its glob searches."""
    url = str(Address.of(url))
    magic = GLOB_MAGIC.search(url)
    return (url[: magic.start()].rpartition("/")[0] if magic else url).removesuffix("/")


def find_objects(url: str, downloads: Path | None, excluded: tuple[str, ...]) -> list[Found]:
    """What the same files in a folder would give: the same names, order and hidden files."""
    address = Address.of(url)
    if version := version_of(address):
        return [Found(ObjectPath.of(version, downloads), "", named=True)]
    magic = GLOB_MAGIC.search(address.key)
    listed = list(list_objects(address / ""))
    root, pattern = address.folder, ""
    if magic and not listed:
        fixed = address.key[: magic.start()]
        root = fixed[: fixed.rfind("/") + 1]
        pattern = address.key[len(root) :].removesuffix("/")
        listed = list(list_objects(Address(address.bucket, fixed)))
    found = []
    for version in listed:
        inner = version.address.key[len(root) :]
        named = _how_matched(inner, pattern)
        if named is not None and not str(version.address).startswith(excluded):
            found.append(Found(ObjectPath.of(version, downloads), inner, named))
    if not found:
        what = "no object matches this pattern" if magic else "no such object or prefix"
        raise TokmillError(f"{address}: {what}.")
    return sorted(found, key=lambda one: one.inner.split("/"))


def _how_matched(name: str, pattern: str) -> bool | None:
    """Whether a pattern names the object, or only finds it. None if it does neither."""
    parts = name.split("/")
    hidden = [part.startswith(".") for part in parts]
    if not pattern:
        return None if any(hidden) else False
    for depth in range(len(parts), 0, -1):
        is_shown = not any(hidden[depth if "/." in f"/{pattern}" else 0 :])
        if is_shown and _compiled(pattern).match("/".join(parts[:depth])):
            return depth == len(parts) and not pattern.endswith("*")
    return None


@lru_cache(1)
def _compiled(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(glob_translate(pattern))
    except (ValueError, re.error) as error:
        raise TokmillError(f"{pattern}: {error}.") from None


def looked_into(found: list[Found], needs_look: Callable[[Found], bool]) -> Iterator[Found]:
    """The same objects. Those whose first bytes will be asked for are fetched a little ahead."""

    def fetch(one: Found) -> Found:
        if needs_look(one) and not one.path.has_range(0):
            _head(one.path.version)
        return one

    return ordered_map(fetch, found, CONNECTIONS)


@lru_cache(64)
def _head(version: Version) -> bytes:
    return read_range(version, 0, _HEAD_BYTES)


def download(paths: Iterable[str], downloads: Path) -> None:
    """Fetch the ranges that `downloads` lacks, and drop those that these inputs no longer have."""
    ranges = {
        kept: (path, start)
        for path in paths
        if isinstance(path, ObjectPath)
        for start in range(0, path.version.size, RANGE_BYTES)
        if (kept := path.kept_range(start))
    }
    for left in set(downloads.glob("*")) - ranges.keys():
        remove(left)

    def fetch(kept: Path) -> None:
        path, start = ranges[kept]
        is_small = path.version.size <= _HEAD_BYTES
        data = _head(path.version) if is_small else read_range(path.version, start)
        write_atomically(kept, xxh3_128_digest(data) + data)

    side_by_side(fetch, (kept for kept, (p, start) in ranges.items() if not p.has_range(start)))


class _ObjectFile(io.RawIOBase):
    def __init__(self, path: ObjectPath) -> None:
        self._path, self._position = path, 0
        self._start, self._held = 0, memoryview(b"")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._path.version.size)[whence]
        if position < 0:
            raise OSError(f"cannot seek to {position}")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        data = self._next(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self._next(RANGE_BYTES), b""))

    def _next(self, most: int) -> memoryview:
        if self._position >= self._path.version.size:
            return memoryview(b"")
        if not 0 <= self._position - self._start < len(self._held):
            self._start, self._held = self._kept() or self._fetched()
        data = self._held[self._position - self._start :][:most]
        self._position += len(data)
        return data

    def _kept(self) -> tuple[int, memoryview] | None:
        start = self._position - self._position % RANGE_BYTES
        if kept := self._path.kept_range(start):
            with suppress(FileNotFoundError):
                sealed = memoryview(kept.read_bytes())
                if xxh3_128_digest(sealed[_SEAL_BYTES:]) == sealed[:_SEAL_BYTES]:
                    return start, sealed[_SEAL_BYTES:]
                kept.unlink()
        return None

    def _fetched(self) -> tuple[int, memoryview]:
        """The first range is small, and each is twice the last while the reading is in order."""
        version, start = self._path.version, self._position
        if start < _HEAD_BYTES:
            return 0, memoryview(_head(version))
        goes_on = start == self._start + len(self._held)
        length = min(max(2 * len(self._held) * goes_on, _HEAD_BYTES), RANGE_BYTES)
        return start, memoryview(read_range(version, start, length))
