"""--ban-tokens: which of a model's tokens hold a banned string, and what to say of those."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from tokenizer_core.algorithms.model import Model
from tokenizer_core.algorithms.renumbering import named_ids
from tokenizer_core.algorithms.spelling import Spelling
from tokenizer_core.kernels.arrays import Array

_SHOWN = 5


def holds_banned(spelling: Spelling, banned: Sequence[str]) -> Array:
    """By id. The search is over bytes, each as one letter, since a token may split a character."""
    texts = pl.Series([text.decode("latin-1") for text in spelling.texts])
    return texts.str.contains_any([text.encode().decode("latin-1") for text in banned]).to_numpy()


def ban_notices(model: Model, base: Model | None, banned: Sequence[str]) -> Iterator[str]:
    """Names the tokens that hold a banned string all the same, but for the user's own."""
    if not banned:
        return
    spelling = Spelling(model)
    holding = holds_banned(spelling, banned)
    ids = sorted({*np.flatnonzero(holding).tolist()} - named_ids(model))
    if ids and not base:
        letters = sorted({spelling.texts[i].decode() for i in ids})
        yield (
            f"--ban-tokens lists characters of the alphabet: {_some(letters)}. Each stays a token "
            "alone, or text that has it would be lost, and is part of no other."
        )
    elif ids:
        way_out = " --shrink drops them, but for the alphabet and the parts of added tokens."
        yield (
            f"{len(ids):,} of the model's old tokens hold a banned string and stay: "
            f"{_some([spelling.readable[i] for i in ids])}."
            + ("" if model.traits.whole_words else way_out)
        )


def _some(tokens: list[str]) -> str:
    return ", ".join(map(repr, tokens[:_SHOWN])) + " and others" * (len(tokens) > _SHOWN)
