"""What encoding gives, and how it may be asked to vary."""

from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
lazy import polars as pl

from tokenizer_core.errors import TokmillError
from tokenizer_core.kernels.arrays import Array, Ids, Ints, Longs, joined_offsets, read_only
from tokenizer_core.kernels.jit import inline, kernel
from tokenizer_core.kernels.machine import copy_64_bytes
from tokenizer_core.kernels.strings import arrow_numbers, gathered_size, lists_of, to_series

NO_ID = -1
ID_SLACK = 16  # `copy_ids` may read and spoil this many ids past the end.


class Sampling(NamedTuple):
    """As in SentencePiece: `alpha` is BPE's dropout, or the power of Unigram's probabilities."""

    alpha: float = 0.1
    nbest_size: int = -1

    @staticmethod
    def checked(alpha: Any, nbest_size: Any, seed: Any) -> Sampling:
        whole_numbers = nbest_size, 0 if seed is None else seed
        if not isinstance(alpha, Real) or not all(isinstance(n, Integral) for n in whole_numbers):
            raise TokmillError("alpha is a number, and nbest_size and seed are whole numbers.")
        return Sampling(float(alpha), int(nbest_size))


@inline
def copy_ids(source: Ids | Ints, start: int, end: int, target: Ids | Ints, at: int) -> int:
    """Returns where the copy ends."""
    copy_64_bytes(source, start, target, at)
    for done in range(ID_SLACK, end - start, ID_SLACK):
        copy_64_bytes(source, start + done, target, at + done)
    return at + end - start


@kernel
def frame(ids: Ids, offsets: Longs, begin_id: int, end_id: int, framed: Ids) -> int:
    """Copy each document between the two ids, unless they are NO_ID, and move its offset."""
    n = start = 0
    for document in range(1, len(offsets)):
        framed[n] = begin_id
        n = copy_ids(ids, start, offsets[document], framed, n + (begin_id != NO_ID))
        framed[n], start = end_id, offsets[document]
        n = offsets[document] = n + (end_id != NO_ID)
    return n


@kernel
def any_marked(marks: Array, references: Ints) -> bool:
    found = False
    for word in references:
        found |= marks[word]
    return found


@kernel
def _gather(
    known: Ids,
    starts: Longs,
    references: Ints,
    begin_id: int,
    end_id: int,
    ids: Ids,
    offsets: Longs,
) -> int:
    """`offsets` come as those of the documents' words, and become those of their ids."""
    n = word = 0
    for document in range(1, len(offsets)):
        ids[n], n = begin_id, n + (begin_id != NO_ID)
        for reference in references[word : offsets[document]]:
            n = copy_ids(known, starts[reference], starts[reference + 1], ids, n)
        ids[n], word = end_id, offsets[document]
        n = offsets[document] = n + (end_id != NO_ID)
    return n


def from_known_words(
    by_word: Encoded, references: Ints, word_offsets: Longs, begin_id: int, end_id: int
) -> Encoded:
    """Documents of words that are encoded already, whose ids have ID_SLACK to spare."""
    (known, starts), offsets = by_word, word_offsets.copy()
    size = gathered_size(read_only(starts), read_only(references)) + 2 * len(offsets)
    ids = np.empty(size + ID_SLACK, np.uint32)
    return Encoded(
        ids[: _gather(known, starts, read_only(references), begin_id, end_id, ids, offsets)],
        offsets,
    )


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
