"""An input file, and the one way to its bytes."""

import os
from functools import lru_cache
from threading import Lock
from typing import Any, NamedTuple

from tokenizer_core.errors import TokmillError
from tokenizer_core.reading.objects import ObjectPath
from tokenizer_core.settings.reading import ReadingSettings
lazy from tokenizer_core.reading.archives import Archive

READ_OUT_OF_ORDER = ("parquet", "arrow", "xlsx")
_OPEN_ARCHIVES = 4
_opening = Lock()  # So that side-by-side chunks do not each unpack one archive.


class SourceFile(NamedTuple):
    """`path` is an absolute str, since a Path costs more to make than a small file to read.

    A member of an archive has the path `archive`/its name. Readers fill in the last two fields.
    """

    path: str
    source: str
    kind: str
    compression: str | None
    size: int
    dataset: str
    reading: ReadingSettings
    archive: str | None = None
    is_alone: bool = True  # Whether it is all the input, so that a setting affects no other file.
    unit: str = ""  # What one document is: a line, paragraph, file, record, or running text.
    kept: Any = None  # The Arrow schema of the run's kept fields, if it has any.


def open_file(file: SourceFile, buffering: int = -1) -> Any:
    """A seekable binary file of the stored bytes."""
    if file.archive is None:
        return open_path(file.path, buffering)
    name = file.path[len(file.archive) + 1 :]
    return archive_at(file.archive).open(name, needs_seeks=file.kind in READ_OUT_OF_ORDER)


def open_path(path: str, buffering: int = -1) -> Any:
    """Other faults of the disk stay OSErrors, since trying again may cure them."""
    if isinstance(path, ObjectPath):
        return path.open()
    try:
        return open(path, "rb", buffering)  # noqa: PTH123
    except (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError) as error:
        raise TokmillError(f"{path}: cannot be read: {error.strerror}.") from None


def stamp(path: str) -> tuple[object, ...]:
    """Something that changes whenever a file's content does."""
    if isinstance(path, ObjectPath):
        return path.version, path.downloads
    with open_path(path, 0) as opened:
        status = os.fstat(opened.fileno())
    return status.st_ino, status.st_size, status.st_ctime_ns


def archive_at(path: str) -> Archive:
    with _opening:
        return _archive_at(path, stamp(path))


@lru_cache(_OPEN_ARCHIVES)
def _archive_at(path: str, _stamp: tuple[object, ...]) -> Archive:
    """Kept open, since finding one member costs as much as listing them all."""
    return Archive(open_path(path), path)


# A child would share each open file's position with its parent.
os.register_at_fork(after_in_child=_archive_at.cache_clear)
