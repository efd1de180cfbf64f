"""Words and ids as lines of text with one space between them, and such lines back to ids."""

import re
from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import pyarrow as pa

from tokenizer_core.kernels.arrays import Array, Bytes, Ids, Longs
from tokenizer_core.kernels.jit import kernel
from tokenizer_core.kernels.spans import WHOLE, bounds, find_word_offsets, spans_between
from tokenizer_core.kernels.strings import (
    BATCH_BYTES,
    Strings,
    Texts,
    arrow_numbers,
    batch_ranges,
    batches,
    lists_of,
)
from tokenizer_core.kernels.threads import ordered_map
from tokenizer_core.kernels.utf8 import copy_bytes, entry_at
from tokenizer_core.text.characters import SPACE, classes
from tokenizer_core.text.passes import Pass
from tokenizer_core.text.runs import NO_BYTES, Runs, split_runs
from tokenizer_core.text.splitting import Splitter

_BLANK, _LF, _ZERO, _COMMA, _OPEN, _CLOSE = b" \n0,[]"
_ALL_READ = -1


class NotAnIdError(ValueError):
    def __init__(self, line: int, field: str) -> None:
        self.line, self.field = line, field


@kernel
def _write_lines(data: Bytes, spans: Longs, word_offsets: Longs, out: Bytes) -> int:
    at = 0
    for line in range(len(word_offsets) - 1):
        for packed in spans[word_offsets[line] : word_offsets[line + 1]]:
            start, end = bounds(packed)
            at = copy_bytes(data, start, end, out, at)
            out[at], at = _BLANK, at + 1
        at += word_offsets[line] == word_offsets[line + 1]
        out[at - 1] = _LF
    return at


def _lines(data: Bytes, spans: Longs, word_offsets: Longs, most_bytes: int) -> Bytes:
    out = np.empty(most_bytes + len(spans) + len(word_offsets), np.uint8)
    return out[: _write_lines(data, spans, word_offsets, out)]


def word_lines(splitter: Splitter, texts: Texts) -> Iterator[Bytes]:
    """A line for each text. Whitespace is never written as a word, and splits one that has it."""
    without_spaces = Pass(split_runs, Runs(classes(), NO_BYTES, dropped=SPACE))

    def write(batch: tuple[int, Texts]) -> Bytes:
        data, spans, word_offsets, _ = splitter.split(Strings.from_texts(batch[1]))
        starts = np.append(spans >> 32, len(data))[word_offsets]
        spans = without_spaces(data, spans & ~WHOLE)
        return _lines(data, spans, find_word_offsets(spans, starts), len(data))

    return ordered_map(write, batches(texts), None)


@lru_cache(1)
def _numerals(count: int) -> tuple[Bytes, Longs]:
    numerals = Strings.trusted(arrow_numbers(np.arange(count)).cast(pa.large_string()))
    return numerals.data, spans_between(numerals.offsets)


def id_lines(ids: Ids, offsets: Longs, vocab_size: int) -> Iterator[Bytes]:
    data, spans = _numerals(vocab_size)

    def write(rows: tuple[int, int]) -> Bytes:
        word_offsets = offsets[rows[0] : rows[1] + 1]
        some = spans.take(ids[word_offsets[0] : word_offsets[-1]])
        return _lines(data, some, word_offsets - word_offsets[0], len(some) * len(str(vocab_size)))

    return ordered_map(write, batch_ranges(offsets, BATCH_BYTES // 4), None)


@kernel
def _read_ids(table: Array, lines: Strings, vocab_size: int, ids: Ids, offsets: Longs) -> int:
    """Returns where the first field that is not an id starts, or _ALL_READ."""
    data, n = lines.data, 0
    for line in range(len(offsets) - 1):
        at, end = lines.offsets[line], lines.offsets[line + 1]
        while at < end:
            start, value = at, 0
            while at < end and 0 <= data[at] - _ZERO < 10 and value < vocab_size:
                at, value = at + 1, 10 * value + data[at] - _ZERO
            ids[n], n = value, n + (at > start)
            if value >= vocab_size:
                return start
            if at < end:
                byte, (kind, at) = data[at], entry_at(table, data, at)
                if not (kind & SPACE or byte in (_COMMA, _OPEN, _CLOSE)):
                    return start
        offsets[line + 1] = n
    return _ALL_READ


def read_id_lines(texts: Texts, vocab_size: int) -> pa.Array:
    """A list of ids for each line. Commas and square brackets count as spaces."""
    lines = Strings.from_texts(texts)
    ids = np.empty(len(lines.data) // 2 + lines.size + 1, np.uint32)
    offsets = np.zeros(lines.size + 1, np.int64)
    stopped = _read_ids(classes(), lines, vocab_size, ids, offsets)
    if stopped != _ALL_READ:
        line = int(np.searchsorted(lines.offsets, stopped, side="right")) - 1
        rest = lines.data[stopped : lines.offsets[line + 1]].tobytes().decode()
        raise NotAnIdError(line, re.split(r"(?<=.)[\s,\[\]]", rest, maxsplit=1)[0])
    return lists_of(arrow_numbers(ids[: offsets[-1]]), offsets)
