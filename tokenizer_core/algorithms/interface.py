"""What every algorithm provides. Its folder's `__init__.py` implements this.

Those files import their kernels on first use, so that a cached run never loads numba.
"""

from __future__ import annotations  # Or the classes' fields would load the lazy imports.

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

lazy import polars as pl

from tokenizer_core.algorithms.model import Model
from tokenizer_core.settings.tokenizing import MAX_VOCAB_SIZE, TokenizingSettings
from tokenizer_core.text.rules import Rules
lazy from tokenizer_core.algorithms.encoding.encoder import Encoder
lazy from tokenizer_core.algorithms.encoding.structure import flat_structure
lazy from tokenizer_core.algorithms.spelling import Spelling
lazy from tokenizer_core.kernels.arrays import Array, Longs
lazy from tokenizer_core.kernels.strings import Strings
lazy from tokenizer_core.text.segmented import Segmented

type VocabTable = pl.LazyFrame  # A dataclass would load polars to look the dotted name up.


@dataclass
class Training:
    """All that a trainer reads, and the notices that it leaves."""

    settings: TokenizingSettings
    rules: Rules
    stop_words: list[str]
    vocab: VocabTable | None
    total_count: int
    corpus: Iterable[Segmented | Strings] | None  # The documents, as words or as normalised text.
    workers: int | None
    notices: list[str] = field(default_factory=list)
    banned: list[str] = field(default_factory=list)  # Normalised as the model's text is.
    # For a finished subword model: the text as it cuts it, and each piece's count.
    pieces: tuple[Strings, Longs] | None = None

    def take_vocab(self) -> VocabTable:
        """Hands the table over, so that it is freed before the merges need the memory."""
        vocab, self.vocab = self.vocab, None
        assert vocab is not None
        return vocab

    def counted_pieces(self) -> tuple[Strings, Longs]:
        assert self.pieces is not None
        return self.pieces

    def room_in(self, base: Model) -> int:
        """How many tokens an extension is to learn."""
        return min(self.settings.add_tokens or 0, MAX_VOCAB_SIZE - len(base.tokens))


class Structure(NamedTuple):
    """What shrinking must know of each token."""

    parts: Longs  # The two tokens that it cannot do without, or -1 twice.
    is_alphabet: Array  # Without it, some text could not be spelt.
    is_reachable: Array  # Its own text, as one word, encodes to it.


class Algorithm(ABC):
    # Whether a token's own text, as one word, is sure to encode to that token.
    reaches_every_token = True

    @abstractmethod
    def encoder(self, spelling: Spelling) -> Encoder: ...

    @abstractmethod
    def train(self, training: Training) -> Model: ...

    def extend(self, base: Model, training: Training) -> Model:
        """For an algorithm whose traits say that it is extendable."""
        raise NotImplementedError

    def structure(self, encoder: Encoder) -> Structure:
        """For a subword model. By default no token is built from others."""
        return Structure(*flat_structure(encoder, self.reaches_every_token))

    def fault_in(self, model: Model) -> str | None:
        """Why a model from a file cannot be one of this algorithm's."""
        return None

    @abstractmethod
    def hf_section(self, spelling: Spelling) -> dict[str, Any]:
        """The `model` section of a tokenizer.json."""

    def hf_spellable(self, spelling: Spelling) -> list[str]:
        """Reserved tokens that the tokenizers library, unlike us, would find in a word."""
        return []


def hf_vocab(model: Model) -> dict[str, Any]:
    return {
        "unk_token": None if model.unk_id is None else model.tokens[model.unk_id],
        "vocab": {token: i for i, token in enumerate(model.tokens)},
    }
