"""A corpus as the Python calls take it: a list of str is texts, and a Path a file or folder."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from reprlib import repr as brief
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tokenizer_core.corpus.frames import read_frame
from tokenizer_core.errors import TokmillError, TokmillNotice
from tokenizer_core.files.urls import Address, is_url
from tokenizer_core.kernels.arrays import Longs
from tokenizer_core.kernels.columns import is_table, missing_as_empty
from tokenizer_core.kernels.strings import Strings, Texts, batches, text_count
from tokenizer_core.kernels.threads import thread_count
from tokenizer_core.reading.documents import Documents
from tokenizer_core.reading.fields import settings_used_by
from tokenizer_core.reading.files import read_files
from tokenizer_core.reading.opening import SourceFile
from tokenizer_core.reading.sources import find_sources, passed_over
from tokenizer_core.settings.calls import refuse_changed, refuse_unread
from tokenizer_core.settings.datasets import plain_datasets
from tokenizer_core.settings.reading import ReadingKeywords, ReadingSettings
from tokenizer_core.settings.run import SourceSettings

# Paths; or texts, as a list or as a column or frame of polars, pandas or Arrow; or a word/count
# frame or dict.
Source = Iterable[str] | Iterable[PathLike[str]] | PathLike[str] | Mapping[str, int] | Any


def read_documents(
    paths: Iterable[str | Path], settings: ReadingSettings | None = None, workers: int | None = None
) -> Iterator[Documents]:
    """The non-empty documents of files, folders and globs, a bounded batch at a time.

    Files and records that are skipped or mended are named in a TokmillNotice.
    """
    paths = [paths] if isinstance(paths, str | PathLike) else paths
    yield from _read(_files_in(paths, settings or ReadingSettings.checked()), workers, False)


def _files_in(paths: Iterable[str | Path], settings: ReadingSettings) -> list[SourceFile]:
    files, skipped = find_sources(plain_datasets(paths, settings))
    if skipped:
        warnings.warn(passed_over(skipped), TokmillNotice, stacklevel=2)
    idle = sorted(ReadingKeywords.__annotations__.keys() - settings_used_by(files))
    refuse_changed(settings, idle if files else [], "no file is of a kind that it is for")
    return files


def _read(files: list[SourceFile], workers: int | None, every_record: bool) -> Iterator[Documents]:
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


class TextSource:
    """The documents in parts small enough to stay in the caches, as often as they are asked for."""

    def __init__(
        self,
        source: Source,
        settings: SourceSettings,
        workers: int | None,
        part_bytes: int = 1 << 21,
    ) -> None:
        if isinstance(source, str):
            if is_url(source):
                Address.of(source)  # Refuses a URL with a secret, before a message can show it.
            raise TokmillError(
                f"{brief(source)} could be a file's name or a text. For a file or folder, write "
                f"Path({brief(source)}); for a text, write [{brief(source)}]."
            )
        self.kept: dict[str, pa.Array] = {}
        unread = set(ReadingKeywords.__annotations__)
        if is_table(source) and not isinstance(source, Mapping):
            source, self.kept = read_frame(source, settings)
            unread -= {"text_field", "keep_fields"}
        column = [source] if isinstance(source, PathLike) else missing_as_empty(source)
        self._parts: list[tuple[int, Texts]] = []
        self._files: list[SourceFile] = []
        self._keeps_fields = bool(settings.keep_fields)
        if isinstance(column, list) and column and isinstance(column[0], PathLike):
            reading = settings.reading.model_copy(update={"chunk_size": part_bytes})
            self._files = _files_in(map(_as_path, column), reading)
            refuse_unread(settings)
        else:
            refuse_unread(settings, sorted(unread))
            self._parts = batches(column, part_bytes)
            if isinstance(column, list) and column and all(map(names_a_file, column)):
                told = f"{brief(column[0])} is taken as a text, and is also a file's name."
                warnings.warn(f"{told} To read a file, give a Path.", TokmillNotice, stacklevel=2)
        self._workers = thread_count(workers)

    def __iter__(self) -> Iterator[Texts]:
        return (part.texts for part in self.parts())

    def parts(self, origins: list[Documents] | None = None) -> Iterator[Part]:
        """Given `origins`, every record of a table is a document, and its place is put there."""
        if origins is None and self._keeps_fields:
            raise TokmillError("keep_fields would do nothing here. It is for id_corpus and run.")
        for first, texts in self._parts:
            yield Part(texts, np.arange(first, first + text_count(texts)))
        for read in _read(self._files, self._workers, every_record=origins is not None):
            if origins is not None:
                origins.append(replace(read, texts=pa.nulls(0, pa.large_string())))
            yield Part(Strings.trusted(read.texts), read.ordinal)


def document_places(origins: list[Documents], count: int, kept: dict[str, pa.Array]) -> pa.Table:
    """Texts that were in memory have a row and a frame's `kept` columns, but no source."""
    if origins:
        return pa.concat_tables(documents.places for documents in origins)
    nowhere = pa.nulls(count, pa.string())
    return pa.table({"dataset": nowhere, "source": nowhere, "row": np.arange(1, count + 1)} | kept)


def names_a_file(item: Any) -> bool:
    try:
        return Path(item).is_file()
    except TypeError, OSError:
        return False


def _as_path(value: Any) -> Path:
    if not isinstance(value, str | PathLike):
        raise TokmillError(f"{brief(value)} is among the Paths, and is not one.")
    return Path(value)
