"""A bounded, repeatable sample of documents."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from tokenizer_core.kernels.arrays import Array
from tokenizer_core.kernels.hashing import document_seeds
from tokenizer_core.kernels.strings import Texts

_SCHEMA = {"draw": pl.UInt64, "text": pl.String}


def with_draws(texts: Texts, hashes: Array, ordinals: Array, seed: int) -> pl.DataFrame:
    return pl.DataFrame({"draw": document_seeds(seed, hashes, ordinals), "text": pl.Series(texts)})


def sample(frames: Iterable[pl.DataFrame], size: int) -> pl.DataFrame:
    """The documents with the lowest draws, until they fill `size` bytes.

    A sample of samples equals a sample of all, so chunks may be sampled apart.
    """
    kept = pl.DataFrame(schema=_SCHEMA)
    for frame in frames:
        kept = pl.concat([kept, frame]).sort("draw", maintain_order=True)
        ends = np.cumsum(kept["text"].str.len_bytes().to_numpy(), dtype=np.int64)
        kept = kept.head(int(np.searchsorted(ends, size)) + 1)
    return kept


def cut_to(texts: pl.Series, size: int) -> pl.Series:
    """A sample's texts, with the last one shortened so that they hold at most `size` bytes."""
    room = size - int(texts[:-1].str.len_bytes().sum())
    last = [text.encode()[:room].decode(errors="ignore") for text in texts[-1:]]
    return pl.concat([texts[:-1], pl.Series(texts.name, last, pl.String)])
