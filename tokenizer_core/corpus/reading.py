"""A corpus as the Python calls take it: a str is text, and a Path is a file or a folder."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from tokenizer_core.errors import TokmillNotice
from tokenizer_core.kernels.arrays import Longs
from tokenizer_core.kernels.strings import Texts, batches, text_count
from tokenizer_core.reading.documents import Documents
from tokenizer_core.reading.files import read_files
from tokenizer_core.reading.sources import find_sources
from tokenizer_core.settings.datasets import plain_datasets
from tokenizer_core.settings.reading import ReadingSettings

# Paths; or texts, as a list or a polars, pandas or Arrow column; or a word/count frame or dict.
Source = Iterable[str] | Iterable[PathLike[str]] | PathLike[str] | Mapping[str, int] | Any

_MOST_LISTED = 10


def read_documents(
    paths: Iterable[str | Path], settings: ReadingSettings | None = None, workers: int | None = None
) -> Iterator[Documents]:
    """The non-empty documents of files, folders and globs, a bounded batch at a time.

    Files and records that are skipped or mended are named in a TokmillNotice.
    """
    files, skipped = find_sources(plain_datasets(paths, settings or ReadingSettings.checked()))
    if skipped:
        listed = "; ".join(f"{path} ({reason})" for path, reason in skipped[:_MOST_LISTED])
        more = "; ..." * (len(skipped) > _MOST_LISTED)
        warnings.warn(f"Files skipped, {len(skipped)}: {listed}{more}", TokmillNotice, stacklevel=2)
    for documents in read_files(files, workers):
        for account in documents.accounts:
            for line, reason, action in account.problems:
                message = f"{account.source}:{line}: {action}: {reason}."
                warnings.warn(message, TokmillNotice, stacklevel=2)
        if any(account.read or account.empty or account.problems for account in documents.accounts):
            yield documents


class TextSource:
    """The documents in parts small enough to stay in the caches, as often as they are asked for."""

    def __init__(
        self,
        source: Source,
        settings: ReadingSettings,
        workers: int | None,
        part_bytes: int = 1 << 21,
    ) -> None:
        if isinstance(source, str | PathLike):
            source = [source]
        elif not hasattr(source, "__getitem__"):
            source = list(source)
        self._paths: list[Path] = []
        if isinstance(source, list | tuple) and source and isinstance(source[0], PathLike):
            self._paths = list(map(Path, source))
        self._parts = [] if self._paths else batches(source, part_bytes)
        self._settings = settings.model_copy(update={"chunk_size": part_bytes})
        self._workers = workers

    def __iter__(self) -> Iterator[Texts]:
        return (texts for texts, _ in self.numbered())

    def numbered(self) -> Iterator[tuple[Texts, Longs]]:
        """Each part, with its documents' ordinals in their file or column."""
        for first, texts in self._parts:
            yield texts, np.arange(first, first + text_count(texts))
        if self._paths:
            for documents in read_documents(self._paths, self._settings, self._workers):
                yield documents.texts, documents.ordinal
