"""How often each token is used, and whether more than a few distinct documents have it."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tokenizer_core.counting.audit_limits import FEW_DOCUMENTS
from tokenizer_core.kernels.arrays import Array, Ids, Ints, Longs, read_only
from tokenizer_core.kernels.jit import inline, kernel

_KEPT = FEW_DOCUMENTS + 1


class Witnesses(NamedTuple):
    """A document's mark is 32 bits of its hash, and never 0. Copies have one mark."""

    uses: Longs
    first: Longs  # The number of the first document that has the token.
    marks: Ints  # For each token, those of the first few documents that have it.

    @classmethod
    def of(cls, vocab_size: int) -> Witnesses:
        uses, first = np.zeros((2, vocab_size), np.int64)
        return cls(uses, first, np.zeros(vocab_size * _KEPT, np.int32))

    @property
    def documents(self) -> Array:
        return np.count_nonzero(self.marks.reshape(-1, _KEPT), axis=1)

    def add(self, ids: Ids, offsets: Longs, hashes: Array, wanted: Array, first: int) -> None:
        """Some documents, of which the first has this number."""
        marks = (hashes.astype(np.int32) | 1) * wanted
        _add_documents(self, read_only(ids), read_only(offsets), marks, first)

    def to_arrow(self) -> pa.Table:
        """Of one chunk, without the tokens that it does not use."""
        used = np.flatnonzero(self.uses)
        narrow = {"token": used, "uses": self.uses[used], "first": self.first[used]}
        marks = pa.FixedSizeListArray.from_arrays(
            self.marks.reshape(-1, _KEPT)[used].ravel(), _KEPT
        )
        return pa.table({n: a.astype(np.uint32) for n, a in narrow.items()} | {"marks": marks})

    def add_chunk(self, table: pa.Table, number: int) -> None:
        tokens, uses, first = (column.to_numpy().astype(np.int64) for column in table.columns[:3])
        is_new = self.uses[tokens] == 0
        self.first[tokens[is_new]] = number << 32 | first[is_new]
        self.uses[tokens] += uses
        _add_marks(self.marks, tokens, table["marks"].combine_chunks().flatten().to_numpy())


@inline
def _note(marks: Ints, token: int, mark: int) -> None:
    if not marks[token * _KEPT + FEW_DOCUMENTS]:
        at = token * _KEPT
        while marks[at] and marks[at] != mark:
            at += 1
        marks[at] = mark


@kernel
def _add_documents(into: Witnesses, ids: Ids, offsets: Longs, marks: Ints, first: int) -> None:
    for document in range(len(marks)):
        if marks[document]:
            for at in range(offsets[document], offsets[document + 1]):
                token = ids[at]
                if not into.uses[token]:
                    into.first[token] = first + document
                into.uses[token] += 1
                _note(into.marks, token, marks[document])


@kernel
def _add_marks(into: Ints, tokens: Longs, marks: Ints) -> None:
    for at in range(len(marks)):
        _note(into, tokens[at // _KEPT], marks[at])
