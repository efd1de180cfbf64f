"""Writes that a reader sees whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def atomic_path(target: Path) -> Iterator[Path]:
    """Yield a hidden path to create as a file, link or folder; on success it becomes `target`."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid4().hex}.partial")
    try:
        yield draft
        draft.replace(target)
    finally:
        remove(draft)


def write_atomically(target: Path, content: bytes | str) -> None:
    with atomic_path(target) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)


def flush_to_disk(path: Path) -> None:
    """Make a file, or a folder's list of names, survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Flusher:
    """Flushes files to disk in the background, each once."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._flushes: dict[Path, Future[None]] = {}

    def add(self, path: Path) -> None:
        if path not in self._flushes:
            self._flushes[path] = self._thread.submit(flush_to_disk, path)

    def wait(self) -> None:
        for flush in self._flushes.values():
            flush.result()
