"""What the Python API takes as a corpus: a str is text, and a Path is a file."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from tokenizer_core.kernels.arrays import Longs
from tokenizer_core.kernels.strings import Texts, batches, text_count
from tokenizer_core.settings.reading import ReadingSettings
from tokenizer_core.settings.source import SourceSettings


def source_settings(options: dict[str, Any]) -> SourceSettings:
    """A single file or token may stand for a list of one."""
    for name in ("stop_words", "special_tokens", "added_tokens"):
        if isinstance(options.get(name), str | PathLike):
            options = {**options, name: [options[name]]}
    return SourceSettings.checked(**options)


class TextSource:
    """The documents in parts small enough to stay in the caches, as often as they are asked for."""

    def __init__(
        self, source: Any, settings: ReadingSettings, workers: int | None, part_bytes: int = 1 << 21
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
            from tokenizer_core.corpus.reading import read_documents

            for documents in read_documents(self._paths, self._settings, self._workers):
                yield documents.texts, documents.ordinal
