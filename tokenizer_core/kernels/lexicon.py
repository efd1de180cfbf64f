"""The hash table that numbers distinct words in order of first appearance, and counts them."""

from typing import NamedTuple

import numpy as np

from tokenizer_core.kernels.arrays import Bytes, Ints, Longs, aligned_zeros, with_room
from tokenizer_core.kernels.hashing import hash_bytes, mix
from tokenizer_core.kernels.jit import inline, kernel, routine
from tokenizer_core.kernels.machine import prefetch
from tokenizer_core.kernels.spans import END, bounds, spans_between
from tokenizer_core.kernels.strings import Strings, batch_ranges
from tokenizer_core.kernels.utf8 import bytes_at, copy_bytes, short_text

_INLINE = 11  # A word of up to this many bytes is compared in its slot, with no second cache miss.
_LONG = _INLINE + 1 << 24  # The tail of any longer word.
_AHEAD = 128  # Slots are prefetched this many words at a time.
_STEP = 1 << 15  # Words per kernel call: the table always has room for this many new ones.
_ONES = np.empty(0, np.int64)


class Table(NamedTuple):
    """A slot is two numbers: a word's head, then its tail << 32 | its id + 1.

    Head and tail are the word's bytes and length, or for a long word its hash.
    """

    slots: Longs
    data: Bytes
    offsets: Longs
    counts: Longs


@inline
def _home(slots: Longs, head: int, tail: int) -> int:
    return mix(head, tail) & len(slots) - 2


@inline
def _holds(table: Table, word: int, data: Bytes, start: int, end: int) -> bool:
    at = table.offsets[word]
    same = table.offsets[word + 1] - at == end - start
    while same and start < end:
        same = bytes_at(table.data, at, end - start) == bytes_at(data, start, end - start)
        at, start = at + 8, start + 8
    return same


@inline
def _key(data: Bytes, start: int, end: int) -> tuple[int, int]:
    size = end - start
    if size > _INLINE:
        return hash_bytes(data, start, end), _LONG
    head, tail = short_text(data, start, size)
    return head, tail | size << 24


@inline
def _probe(
    table: Table, slot: int, head: int, tail: int, data: Bytes, start: int, end: int
) -> tuple[int, int]:
    """The word's id and slot; or -1 and the free slot where it would go."""
    slots = table.slots
    while True:
        word = (slots[slot + 1] & END) - 1
        alike = (slots[slot] ^ head) | (slots[slot + 1] >> 32 ^ tail) == 0
        if word < 0 or (
            alike and (end - start <= _INLINE or _holds(table, word, data, start, end))
        ):
            return word, slot
        slot = slot + 2 & len(slots) - 1


@inline
def find_word(table: Table, data: Bytes, start: int, end: int) -> int:
    head, tail = _key(data, start, end)
    return _probe(table, _home(table.slots, head, tail), head, tail, data, start, end)[0]


@routine
def _find_keys(
    slots: Longs, data: Bytes, spans: Longs, first: int, count: int, keys: Longs
) -> None:
    for i in range(count):
        head, tail = _key(data, *bounds(spans[first + i]))
        slot = _home(slots, head, tail)
        keys[3 * i], keys[3 * i + 1], keys[3 * i + 2] = head, tail, slot
        prefetch(slots, slot)


@routine
def _at_home(slots: Longs, keys: Longs, count: int, ids: Ints, first: int, others: Longs) -> int:
    """Give ids to the short words that are in their first slot, with no branch; list the others."""
    rest = 0
    for i in range(count):
        head, tail, slot = keys[3 * i], keys[3 * i + 1], keys[3 * i + 2]
        ids[first + i], others[rest] = (slots[slot + 1] & END) - 1, i
        differs = (slots[slot] ^ head) | (slots[slot + 1] >> 32 ^ tail)
        rest += (differs != 0) | (tail == _LONG) | (slots[slot + 1] == 0)
    return rest


@kernel
def _look_up(
    table: Table,
    size: int,
    data: Bytes,
    spans: Longs,
    weights: Longs,
    adding: bool,
    keys: Longs,
    ids: Ints,
) -> int:
    """Give each span its id, or -1 if it is new and not to be added. Returns the new size."""
    slots, others = table.slots, keys[3 * _AHEAD :]
    for first in range(0, len(spans), _AHEAD):
        count = min(_AHEAD, len(spans) - first)
        _find_keys(slots, data, spans, first, count, keys)
        for i in others[: _at_home(slots, keys, count, ids, first, others)]:
            head, tail, (start, end) = keys[3 * i], keys[3 * i + 1], bounds(spans[first + i])
            word, slot = _probe(table, keys[3 * i + 2], head, tail, data, start, end)
            if adding and word < 0:
                word, size = size, size + 1
                slots[slot], slots[slot + 1] = head, tail << 32 | size
                table.offsets[size] = copy_bytes(data, start, end, table.data, table.offsets[word])
            ids[first + i] = word
        for i in range(first, first + count if adding else first):
            table.counts[ids[i]] += weights[i] if len(weights) else 1
    return size


@kernel
def _move_slots(old: Longs, new: Longs) -> None:
    for at in range(0, len(old), 2):
        if old[at + 1]:
            slot = _home(new, old[at], old[at + 1] >> 32)
            while new[slot + 1]:
                slot = slot + 2 & len(new) - 1
            new[slot], new[slot + 1] = old[at], old[at + 1]


class Lexicon:
    def __init__(self) -> None:
        self.size = 0
        self.table = Table(
            aligned_zeros(4), np.zeros(0, np.uint8), np.zeros(1, np.int64), np.zeros(0, np.int64)
        )

    @property
    def words(self) -> Strings:
        return Strings.of(self.table.data, self.table.offsets[: self.size + 1])

    @property
    def counts(self) -> Longs:
        return self.table.counts[: self.size]

    def add_spans(self, data: Bytes, spans: Longs, weights: Longs = _ONES) -> Ints:
        """Count the words, which lie in order in the data, and return their ids."""
        ids, keys = np.empty(len(spans), np.int32), np.empty(4 * _AHEAD, np.int64)
        for first in range(0, len(spans), _STEP):
            step = slice(first, first + _STEP)
            some = spans[step]
            self._make_room(len(some), int((some[-1] & END) - (some[0] >> 32)))
            self.size = _look_up(
                self.table, self.size, data, some, weights[step], True, keys, ids[step]
            )
        return ids

    def add(self, words: Strings, weights: Longs = _ONES) -> Ints:
        weights = np.array(weights, np.int64)
        return np.concatenate(
            [
                self.add_spans(*_spanned(words, first, last), weights[first:last])
                for first, last in batch_ranges(words.offsets, END // 4)
            ]
        )

    def find(self, words: Strings) -> Ints:
        """Each word's id, or -1. Safe on several threads at once."""
        ids, keys = np.empty(words.size, np.int32), np.empty(4 * _AHEAD, np.int64)
        for first, last in batch_ranges(words.offsets, END // 4):
            data, spans = _spanned(words, first, last)
            _look_up(self.table, self.size, data, spans, _ONES, False, keys, ids[first:last])
        return ids

    def _make_room(self, words: int, letters: int) -> None:
        slots, data, offsets, counts = self.table
        needed, used = self.size + words, int(offsets[self.size])
        if 4 * needed > len(slots):  # At most half full.
            slots = aligned_zeros(1 << (4 * needed).bit_length())
            _move_slots(self.table.slots, slots)
        self.table = Table(
            slots,
            with_room(data, used, used + letters + 16),
            with_room(offsets, self.size + 1, needed + 1),
            with_room(counts, self.size, needed),
        )


def _spanned(words: Strings, first: int, last: int) -> tuple[Bytes, Longs]:
    some = words.rows(first, last)
    return some.data, spans_between(some.offsets)
