"""A corpus as the Python calls take it: a list of str is texts, and a Path a file or folder."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from reprlib import repr as brief
from typing import Any, NamedTuple

import numpy as np

from tokenizer_core.errors import TokmillError, TokmillNotice
from tokenizer_core.kernels.arrays import Longs
from tokenizer_core.kernels.columns import as_column
from tokenizer_core.kernels.strings import Strings, Texts, batches, text_count
from tokenizer_core.kernels.threads import thread_count
from tokenizer_core.reading.documents import Documents
from tokenizer_core.reading.files import read_files
from tokenizer_core.reading.sources import find_sources
from tokenizer_core.settings.calls import refuse_unread
from tokenizer_core.settings.datasets import plain_datasets
from tokenizer_core.settings.reading import ReadingKeywords, ReadingSettings

# Paths; or texts, as a list or a polars, pandas or Arrow column; or a word/count frame or dict.
Source = Iterable[str] | Iterable[PathLike[str]] | PathLike[str] | Mapping[str, int] | Any

_MOST_LISTED = 10


def read_documents(
    paths: Iterable[str | Path],
    settings: ReadingSettings | None = None,
    workers: int | None = None,
    every_record: bool = False,
) -> Iterator[Documents]:
    """The non-empty documents of files, folders and globs, a bounded batch at a time.

    With `every_record`, an empty or skipped record of a table is a document too, with no text.
    Files and records that are skipped or mended are named in a TokmillNotice.
    """
    paths = [paths] if isinstance(paths, str | PathLike) else paths
    files, skipped = find_sources(plain_datasets(paths, settings or ReadingSettings.checked()))
    if skipped:
        listed = "; ".join(f"{path} ({reason})" for path, reason in skipped[:_MOST_LISTED])
        more = "; ..." * (len(skipped) > _MOST_LISTED)
        warnings.warn(f"Files skipped, {len(skipped)}: {listed}{more}", TokmillNotice, stacklevel=2)
    for documents in read_files(files, workers, every_record):
        for account in documents.accounts:
            for line, reason, action in account.problems:
                message = f"{account.source}:{line}: {action}: {reason}."
                warnings.warn(message, TokmillNotice, stacklevel=2)
        if any(account.read or account.empty or account.problems for account in documents.accounts):
            yield documents


class Part(NamedTuple):
    texts: Texts
    ordinals: Longs  # Of its documents, in their file or column.
    documents: Documents | None = None  # If they were read from files.


class TextSource:
    """The documents in parts small enough to stay in the caches, as often as they are asked for."""

    def __init__(
        self,
        source: Source,
        settings: ReadingSettings,
        workers: int | None,
        part_bytes: int = 1 << 21,
    ) -> None:
        if isinstance(source, str):
            raise TokmillError(
                f"{brief(source)} could be a file's name or a text. For a file or folder, write "
                f"Path({brief(source)}); for a text, write [{brief(source)}]."
            )
        column = [source] if isinstance(source, PathLike) else as_column(source)
        self._paths: list[Path] = []
        if isinstance(column, list) and column and isinstance(column[0], PathLike):
            self._paths = list(map(_as_path, column))
        refuse_unread(settings, () if self._paths else ReadingKeywords.__annotations__)
        self._parts = [] if self._paths else batches(column, part_bytes)
        self._settings = settings.model_copy(update={"chunk_size": part_bytes})
        self._workers = thread_count(workers)

    def __iter__(self) -> Iterator[Texts]:
        return (part.texts for part in self.parts())

    def parts(self, every_record: bool = False) -> Iterator[Part]:
        for first, texts in self._parts:
            yield Part(texts, np.arange(first, first + text_count(texts)))
        if self._paths:
            for read in read_documents(self._paths, self._settings, self._workers, every_record):
                yield Part(Strings.trusted(read.texts), read.ordinal, read)


def _as_path(value: Any) -> Path:
    if not isinstance(value, str | PathLike):
        raise TokmillError(f"{brief(value)} is among the Paths, and is not one.")
    return Path(value)
