"""`Tokenizer`: train or load a model, use it, and save it."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Unpack

from tokenizer_core.algorithms.codec import Codec
from tokenizer_core.algorithms.model import Model
from tokenizer_core.api.options import warn
from tokenizer_core.errors import TokmillError
from tokenizer_core.files.home import with_home
from tokenizer_core.formats.exporting import export_model, save_model
from tokenizer_core.formats.library import LibraryTokenizer
from tokenizer_core.formats.loading import open_tokenizer
from tokenizer_core.kernels.forking import refuse_if_forked
from tokenizer_core.settings.keywords import AnyPath, TrainingKeywords, shows_keywords
from tokenizer_core.settings.run import Dedup
lazy from tokenizer_core.api.corpus import train_in_memory
lazy from tokenizer_core.corpus.reading import Source
lazy from tokenizer_core.formats import ExportFormat
lazy from tokenizer_core.formats.weights.embeddings import rewrite_embeddings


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
        shrink: Tokenizer | AnyPath | None = None,
        reserved_tokens: Sequence[str] | None = None,
        dedup: Dedup = "none",
        workers: int | None = None,
        **settings: Unpack[TrainingKeywords],
    ) -> Tokenizer:
        """Train on a list of Paths, a column, list or frame of texts, or a table of counts.

        `extend` is a model to add `add_tokens` tokens to, keeping its ids. `shrink` is one to
        cut down to `vocab_size`, which then counts any tokens that are added.
        `reserved_tokens` is Vocab's name for `special_tokens`. `dedup` leaves out documents that
        are exact, or also near, copies of earlier ones.
        """
        refuse_if_forked()
        given = {"extend": extend, "shrink": shrink}
        bases = {name: _model_of(one) for name, one in given.items() if one is not None}
        base = next(iter(bases.values()), None)
        if any(other != base for other in bases.values()):
            raise TokmillError("extend and shrink name two models, and one call changes one.")
        options = {"reserved_tokens": reserved_tokens, **settings}
        model, notices = train_in_memory(source, options, base, list(bases), dedup, workers)
        warn(notices)
        return cls(model)

    @classmethod
    def load(cls, path: AnyPath) -> Tokenizer | LibraryTokenizer:
        """Open a model's folder or file, a run's output, a tokenizer.json, or a hub name."""
        opened = open_tokenizer(path)
        if isinstance(opened, Codec):
            return cls(opened.model)
        warn(opened.notices)
        return opened

    def save(self, folder: AnyPath) -> None:
        """Write tokmill.json, and Hugging Face's files whenever they give the same ids.

        An earlier model that tokmill wrote there is replaced. Anyone else's is refused.
        """
        warn(save_model(self.model, with_home(folder)))

    def export(self, format: ExportFormat, path: AnyPath) -> list[Path]:
        """Write another tool's files that give the same ids, or refuse."""
        files, notices = export_model(self.model, format, with_home(path))
        warn(notices)
        return files

    def write_embeddings(
        self, weights: AnyPath, to: AnyPath, *, tokenizer: AnyPath | None = None
    ) -> Path:
        """Write a new model folder, with `weights` fitted to this extended or shrunk tokenizer.

        `weights` is a folder of safetensors, or a hub name. `tokenizer` is the one that they were
        trained with, if their folder does not hold it.
        """
        done = rewrite_embeddings(self.model, weights, to, tokenizer)
        warn(done.notices)
        return done.folder


def _model_of(given: Tokenizer | AnyPath) -> Model:
    if not isinstance(given, str | PathLike | Codec | LibraryTokenizer):
        raise TokmillError(f"give a Tokenizer, a path or a hub name, not a {type(given).__name__}.")
    return (open_tokenizer(given) if isinstance(given, str | PathLike) else given).model
