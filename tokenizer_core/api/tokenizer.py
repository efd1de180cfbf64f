"""`Tokenizer`: train or load a model, use it, and save it."""

from __future__ import annotations

import warnings
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from tokenizer_core.algorithms.codec import Codec
from tokenizer_core.errors import TokmillNotice
from tokenizer_core.formats.exporting import export_model, save_model
from tokenizer_core.formats.library import LibraryTokenizer
from tokenizer_core.formats.loading import open_tokenizer
from tokenizer_core.kernels.forking import refuse_if_forked
from tokenizer_core.settings.keywords import AnyPath, TrainingKeywords, shows_keywords

if TYPE_CHECKING:
    from tokenizer_core.corpus.reading import Source
    from tokenizer_core.formats import ExportFormat


class Tokenizer(Codec):
    """Text to ids and back. It never changes, is safe on several threads, and pickles.

    Every way to encode takes these options: `bos` and `eos` add those tokens; `allow_special` lets
    text spell a special token; `enable_sampling`, `alpha`, `nbest_size` and `seed` draw a
    segmentation as SentencePiece does.
    """

    @classmethod
    @shows_keywords(TrainingKeywords)
    def train(
        cls,
        source: Source,
        *,
        extend: Tokenizer | AnyPath | None = None,
        workers: int | None = None,
        **settings: Unpack[TrainingKeywords],
    ) -> Tokenizer:
        """Train on a list of Paths, a column or list of texts, or a word/count frame or dict.

        `extend` is a model to add `add_tokens` tokens to, keeping its ids.
        """
        refuse_if_forked()
        from tokenizer_core.api.corpus import train_in_memory

        opened = open_tokenizer(extend) if isinstance(extend, str | PathLike) else extend
        base = opened.model if opened else None
        model, notices = train_in_memory(source, dict(settings), base, workers)
        _warn(notices)
        return cls(model)

    @classmethod
    def load(cls, path: AnyPath) -> Tokenizer | LibraryTokenizer:
        """Open a model's folder or file, a run's output, a tokenizer.json, or a hub name."""
        opened = open_tokenizer(path)
        if isinstance(opened, Codec):
            return cls(opened.model)
        _warn(opened.notices)
        return opened

    def save(self, folder: AnyPath) -> None:
        """Write tokmill.json, and Hugging Face's files whenever they give the same ids.

        An earlier model that tokmill wrote there is replaced. Anyone else's is refused.
        """
        save_model(self.model, Path(folder))

    def export(self, format: ExportFormat, path: AnyPath) -> list[Path]:
        """Write another tool's files that give the same ids, or refuse."""
        files, notices = export_model(self.model, format, Path(path))
        _warn(notices)
        return files


def _warn(notices: list[str]) -> None:
    for notice in notices:
        warnings.warn(notice, TokmillNotice, stacklevel=3)
