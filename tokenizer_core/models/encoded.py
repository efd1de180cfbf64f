"""What encoding gives, and how it may be asked to vary."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from tokenizer_core.kernels.arrays import Ids, Longs, joined_offsets
from tokenizer_core.kernels.strings import arrow_numbers, lists_of, to_series

if TYPE_CHECKING:
    import polars as pl


class Sampling(NamedTuple):
    """As in SentencePiece: `alpha` is BPE's dropout, or the power of Unigram's probabilities."""

    alpha: float = 0.1
    nbest_size: int = -1


class Encoded(NamedTuple):
    """Document d is ids[offsets[d]:offsets[d + 1]]."""

    ids: Ids
    offsets: Longs

    @staticmethod
    def concatenate(parts: Iterable[Encoded]) -> Encoded:
        ids, offsets = zip(*parts, strict=True)
        return Encoded(ids[0] if len(ids) == 1 else np.concatenate(ids), joined_offsets(offsets))

    def to_arrow(self) -> pa.Array:
        return lists_of(arrow_numbers(self.ids), self.offsets)

    def to_series(self) -> pl.Series:
        return to_series("ids", [self.to_arrow()])
