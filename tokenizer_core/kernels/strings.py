"""A column of strings as two flat arrays, and the ways to and from Arrow and polars."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import pairwise
from operator import length_hint
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from tokenizer_core.errors import TokmillError
from tokenizer_core.kernels.arrays import Array, Bytes, Ints, Longs, read_only, running_total
from tokenizer_core.kernels.jit import kernel
from tokenizer_core.kernels.utf8 import copy_bytes

if TYPE_CHECKING:
    import polars as pl

Texts = Any  # A pl.Series, an Arrow array or a list of str; or Strings.

BATCH_BYTES = 1 << 20  # Enough to outweigh Python, and little enough for the caches.
_LEAST_BATCHES = 8


class Strings(NamedTuple):
    """String i is data[offsets[i]:offsets[i + 1]]. Offsets start at 0."""

    data: Bytes
    offsets: Longs

    @staticmethod
    def of(data: Array, offsets: Longs) -> Strings:
        return Strings(read_only(data[offsets[0] : offsets[-1]]), read_only(offsets - offsets[0]))

    @staticmethod
    def from_bytes(items: Sequence[bytes]) -> Strings:
        sizes = np.fromiter(map(len, items), np.int64, len(items))
        return Strings.of(np.frombuffer(b"".join(items), np.uint8), running_total(sizes))

    @staticmethod
    def from_texts(texts: Texts) -> Strings:
        if isinstance(texts, Strings):
            return texts
        array = _column(texts)
        array = array.to_arrow() if _is_series(array) else array
        if isinstance(array, pa.ChunkedArray):
            array = array.combine_chunks()
        if array.type != pa.large_string():
            array = array.cast(pa.large_string())
        if not len(array):
            return Strings.from_bytes([])
        _, offsets, data = array.buffers()
        offsets = np.frombuffer(offsets, np.int64, len(array) + 1, 8 * array.offset)
        return Strings.of(np.frombuffer(data or b"", np.uint8), offsets)

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    def rows(self, first: int, last: int) -> Strings:
        return Strings.of(self.data, self.offsets[first : last + 1])

    def take(self, rows: Ints, groups: Longs | None = None) -> Strings:
        """The given rows, which must exist; or rows[groups[i]:groups[i + 1]] joined as string i."""
        rows = read_only(rows)
        groups = read_only(np.arange(len(rows) + 1) if groups is None else groups)
        size = _gathered_size(self, rows)
        data, offsets = np.empty(size + 16, np.uint8), np.zeros(len(groups), np.int64)
        _gather(self, rows, groups, data, offsets)
        return Strings(read_only(data[:size]), read_only(offsets))

    def to_arrow(self) -> pa.Array:
        buffers = [None, pa.py_buffer(self.offsets), pa.py_buffer(self.data)]
        return pa.Array.from_buffers(pa.large_string(), self.size, buffers)

    def to_bytes(self) -> list[bytes]:
        data = self.data.tobytes()
        return [data[start:end] for start, end in pairwise(self.offsets.tolist())]


@kernel
def _gathered_size(strings: Strings, rows: Ints) -> int:
    size = 0
    for row in rows:
        size += strings.offsets[row + 1] - strings.offsets[row]
    return size


@kernel
def _gather(strings: Strings, rows: Ints, groups: Longs, data: Bytes, offsets: Longs) -> None:
    at = 0
    for group in range(1, len(groups)):
        for i in range(groups[group - 1], groups[group]):
            start, end = strings.offsets[rows[i]], strings.offsets[rows[i] + 1]
            at = copy_bytes(strings.data, start, end, data, at)
        offsets[group] = at


def _is_series(value: Any) -> bool:
    # By name, so that work on Arrow arrays and lists never imports polars.
    return type(value).__module__.startswith("polars")


def _column(texts: Texts) -> Any:
    """The texts as a Series or an Arrow array, with none missing."""
    if isinstance(texts, str):
        raise TypeError("expected several texts, not one str: put it in a list.")
    if _is_series(texts):
        missing = texts.null_count()
        if len(texts) > missing and str(texts.dtype) != "String":
            raise TypeError(f"expected a column of strings, not of {texts.dtype}.")
    else:
        if not isinstance(texts, pa.Array | pa.ChunkedArray):
            texts = pa.array(texts, pa.large_string())
        missing = texts.null_count
    if missing:
        raise TokmillError(f"{missing} of the texts are null. Drop or fill them first.")
    return texts


def batch_ranges(offsets: Longs, size: int) -> list[tuple[int, int]]:
    """Ranges of rows that hold about `size` items each. There is always at least one."""
    cuts = np.searchsorted(offsets[:-1], np.arange(offsets[0] + size, offsets[-1], size))
    rows = len(offsets) - 1
    return list(pairwise([0, *sorted(set(cuts.tolist()) - {rows}), rows]))


def batches(texts: Texts, size: int | None = None) -> list[tuple[int, Texts]]:
    """Slices of about `size` bytes, each with its first row.

    With no size, a small input is cut finer, so that it too keeps several threads busy.
    A Series or a list stays one, so that the copy into flat form happens on the worker's thread.
    """
    if _is_series(texts) and len(_column(texts)):
        offsets = running_total(texts.str.len_bytes().to_numpy())
    elif isinstance(texts, list) and texts and isinstance(texts[0], str):
        # A character has 1 to 3 bytes. A missing text has no length, and is refused with its batch.
        offsets = 2 * running_total(np.fromiter(map(length_hint, texts), np.int64, len(texts)))
    else:
        texts = Strings.from_texts(texts)
        offsets = texts.offsets
    even = int(offsets[-1]) // _LEAST_BATCHES
    size = size or min(max(even, BATCH_BYTES // _LEAST_BATCHES), BATCH_BYTES)
    return [
        (first, texts.rows(first, last) if isinstance(texts, Strings) else texts[first:last])
        for first, last in batch_ranges(offsets, size)
    ]


def text_count(texts: Texts) -> int:
    return texts.size if isinstance(texts, Strings) else len(texts)


def one_text(text: str) -> Strings:
    return Strings.from_bytes([text.encode()])


def lists_of(values: pa.Array, offsets: Longs) -> pa.Array:
    return pa.Array.from_buffers(
        pa.large_list(values.type), len(offsets) - 1, [None, pa.py_buffer(offsets)], 0, 0, [values]
    )


def arrow_numbers(array: Array) -> pa.Array:
    """Unlike pa.array, never tries to import pandas."""
    kind = pa.from_numpy_dtype(array.dtype)
    return pa.Array.from_buffers(kind, len(array), [None, pa.py_buffer(array)])


def to_series(name: str, chunks: Iterable[Any]) -> pl.Series:
    """One Series over Arrow arrays or Series, without copying them together."""
    import polars as pl

    return pl.concat([pl.Series(name, chunk) for chunk in chunks], rechunk=False)
