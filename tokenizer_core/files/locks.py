"""Locks that the operating system drops when their process dies, so none is ever stale."""

import fcntl
import os
from pathlib import Path
from typing import Self


class Lock:
    """Held on a file from construction until `close` or collection. A shared one only reads it.

    With wait=False, a lock that someone else holds raises BlockingIOError.
    """

    _descriptor: int | None = None

    def __init__(self, path: Path, *, shared: bool = False, wait: bool = True) -> None:
        self._descriptor = os.open(path, os.O_RDONLY if shared else os.O_RDWR | os.O_CREAT, 0o666)
        mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        try:
            fcntl.flock(self._descriptor, mode if wait else mode | fcntl.LOCK_NB)
        except BaseException:
            self.close()
            raise

    def fileno(self) -> int:
        """A child that inherits this descriptor shares the lock, and keeps it after we close."""
        assert self._descriptor is not None
        return self._descriptor

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    __del__ = close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def try_lock(path: Path) -> Lock | None:
    """The exclusive lock, or None while anyone else holds the file."""
    try:
        return Lock(path, wait=False)
    except BlockingIOError:
        return None
