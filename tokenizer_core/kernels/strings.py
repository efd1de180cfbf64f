"""A column of strings as two flat arrays, and the ways to and from Arrow and polars."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from operator import length_hint
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
lazy import polars as pl

from tokenizer_core.kernels.arrays import Array, Bytes, Ints, Longs, read_only, running_total
from tokenizer_core.kernels.columns import Rows, as_column, checked, is_series, not_text
from tokenizer_core.kernels.jit import kernel
from tokenizer_core.kernels.utf8 import copy_bytes

Texts = Any  # Any column or iterable of str; or Strings, or Rows.

BATCH_BYTES = 1 << 20  # Enough to outweigh Python, and little enough for the caches.
_LEAST_BYTES, _BATCHES = BATCH_BYTES // 8, 32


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
        """Checks the texts, unless they are Strings already."""
        if isinstance(texts, Strings):
            return texts
        return Strings.trusted(checked(_rows_of(texts)))

    @staticmethod
    def trusted(array: pa.LargeStringArray) -> Strings:
        """For text that is known to be valid and complete, such as the readers' documents."""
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
        size = gathered_size(read_only(self.offsets), rows)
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
def gathered_size(offsets: Longs, rows: Ints) -> int:
    size = 0
    for row in rows:
        size += offsets[row + 1] - offsets[row]
    return size


@kernel
def _gather(strings: Strings, rows: Ints, groups: Longs, data: Bytes, offsets: Longs) -> None:
    at = 0
    for group in range(1, len(groups)):
        for i in range(groups[group - 1], groups[group]):
            start, end = strings.offsets[rows[i]], strings.offsets[rows[i] + 1]
            at = copy_bytes(strings.data, start, end, data, at)
        offsets[group] = at


def _rows_of(texts: Texts) -> Rows:
    if isinstance(texts, Rows):
        return texts
    column = as_column(texts)
    return Rows(column, 0, len(column))


def held(texts: Texts) -> Texts:
    """The texts in a form that can be counted and read twice, which a generator cannot."""
    return texts if isinstance(texts, Strings) else _rows_of(texts)


def batch_ranges(offsets: Longs, size: int) -> list[tuple[int, int]]:
    """Ranges of rows that hold about `size` items each. There is always at least one."""
    cuts = np.searchsorted(offsets[:-1], np.arange(offsets[0] + size, offsets[-1], size))
    rows = len(offsets) - 1
    return list(pairwise([0, *sorted(set(cuts.tolist()) - {rows}), rows]))


def batches(texts: Texts, size: int | None = None) -> list[tuple[int, Texts]]:
    """Slices of about `size` bytes, each with its first row.

    With no size, a small input is cut finer, to keep several threads busy and to touch little
    fresh memory.
    The copy into flat form, and the check, are left to the thread that takes the slice.
    """
    texts = held(texts)
    offsets = texts.offsets if isinstance(texts, Strings) else _rough_offsets(texts)
    even = int(offsets[-1] - offsets[0]) // _BATCHES
    size = size or min(max(even, _LEAST_BYTES), BATCH_BYTES)
    ranges = batch_ranges(offsets, size)
    if isinstance(texts, Strings):
        return [(first, texts.rows(first, last)) for first, last in ranges]
    column, before, _ = texts
    return [(first, Rows(column, before + first, before + last)) for first, last in ranges]


def _rough_offsets(rows: Rows) -> Longs:
    """A missing text has no length, and is refused with its batch."""
    column, first, last = rows
    if first == last:
        return np.zeros(1, np.int64)
    some = column if last - first == len(column) else column[first:last]
    if isinstance(some, list):  # A character has 1 to 3 bytes.
        return 2 * running_total(np.fromiter(map(length_hint, some), np.int64, len(some)))
    if is_series(some):
        if some.null_count():
            checked(rows)
        return running_total(some.str.len_bytes().to_numpy())
    return np.frombuffer(some.buffers()[1], np.int64, len(some) + 1, 8 * some.offset)


def text_count(texts: Texts) -> int:
    if isinstance(texts, Rows):
        return texts.last - texts.first
    return texts.size if isinstance(texts, Strings) else len(texts)


def one_text(text: str) -> Strings:
    try:
        return Strings.from_bytes([str.encode(text)])
    except TypeError, UnicodeEncodeError:
        raise not_text(text) from None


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
    return pl.concat([pl.Series(name, chunk) for chunk in chunks], rechunk=False)
