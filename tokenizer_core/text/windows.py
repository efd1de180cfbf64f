"""Classifies 64 bytes of text at once, into masks with a bit for each byte.

Every byte of a character has its class, so `mask << 1` tells of the character before. A window
runs on from one span into the next, since most documents are too short to fill their last one.
"""

import numpy as np

from tokenizer_core.kernels.arrays import Array, Bytes, Longs
from tokenizer_core.kernels.jit import inline
from tokenizer_core.kernels.machine import (
    bit_count,
    bytes_between,
    shift_right,
    trailing_zeros,
    wrapping_sum,
)
from tokenizer_core.kernels.spans import END, WHOLE
from tokenizer_core.kernels.utf8 import entry_at
from tokenizer_core.text.characters import ANY, BERT_ALONE, BLANK, PYTHON_SPACE, SPACE, WORD

WINDOW = 64
FIRST_HAN = 0x4E00


def padded(data: Bytes) -> Bytes:
    """Kernels that read windows need data that is at least one long."""
    return data if len(data) >= WINDOW else np.frombuffer(data.tobytes().ljust(WINDOW), np.uint8)


@inline
def below(bit: int) -> int:
    """The bits before this one, which may be from 0 to 64."""
    return ~(-1 << (bit >> 1) << (bit + 1 >> 1))


@inline
def without_lowest_bit(mask: int) -> int:
    return mask & wrapping_sum(mask, -1)


@inline
def list_bits(mask: int, base: int, out: Array, n: int) -> int:
    """Append base + each set bit's number, and spoil up to 16 more entries.

    Sixteen at a time, since a loop that ends after each word's own count would be mispredicted.
    """
    end = n + bit_count(mask)
    while n < end:
        for i in range(16):
            out[n + i], mask = base + trailing_zeros(mask), without_lowest_bit(mask)
        n += 16
    return end


@inline
def join_spans(spans: Longs, first: int, count: int, cuts: Longs) -> int:
    """Mark where each span starts, up to a gap or a WHOLE one, and return that one's index."""
    start = end = spans[first] >> 32
    last = first
    while last < count and spans[last] >> 32 == end and not spans[last] & WHOLE:
        last, end = last + 1, spans[last] & END
    for block in range(start >> 6, (end >> 6) + 2):
        cuts[block] = 0
    for packed in spans[first:last]:
        cuts[packed >> 38] |= 1 << (packed >> 32 & 63)
    return last


@inline
def cuts_from(cuts: Longs, base: int) -> int:
    block, bit = base >> 6, base & 63
    return shift_right(cuts[block], bit) | cuts[block + 1] << 1 << 63 - bit


@inline
def between(data: Bytes, base: int, first: int, last: int) -> int:
    """The bytes of the window whose value is from `first` to `last`."""
    at = min(base, len(data) - WINDOW)
    return shift_right(bytes_between(data, at, first, last), base - at)


@inline
def common_han(data: Bytes, base: int) -> int:
    """The first bytes of U+4E00 to U+9F7F, which no rule of splitting tells apart."""
    from_4e00 = between(data, base, 0xE4, 0xE4) & shift_right(between(data, base, 0xB8, 0xBF), 1)
    to_9f7f = between(data, base, 0xE9, 0xE9) & shift_right(between(data, base, 0x80, 0xBD), 1)
    return (from_4e00 | between(data, base, 0xE5, 0xE8) | to_9f7f) & below(WINDOW - 2)


@inline
def _ascii_members(data: Bytes, base: int, wanted: int) -> int:
    """As `characters.classes` has them, spelt out so that unwanted groups are compiled away."""
    letters = between(data, base, 0x41, 0x5A) | between(data, base, 0x61, 0x7A)
    digits, underscores = between(data, base, 0x30, 0x39), between(data, base, 0x5F, 0x5F)
    symbols = between(data, base, 0x21, 0x7E) & ~(letters | digits)
    return (
        (letters | digits | underscores if wanted & WORD else 0)
        | (symbols if wanted & BERT_ALONE else 0)
        | (between(data, base, 0x20, 0x20) if wanted & (SPACE | PYTHON_SPACE | BLANK) else 0)
        | (between(data, base, 0x09, 0x0D) if wanted & (SPACE | PYTHON_SPACE) else 0)
        | (between(data, base, 0x1C, 0x1F) if wanted & PYTHON_SPACE else 0)
        | (between(data, base, 0, 0x7F) if wanted & ANY else 0)
    )


@inline
def classify(
    table: Array, data: Bytes, base: int, end: int, first: int, second: int, third: int
) -> tuple[int, int, int, int, int]:
    """The window's size in whole characters; their first bytes; the members of three classes."""
    size = min(end - base, WINDOW)
    a = _ascii_members(data, base, first)
    b = _ascii_members(data, base, second)
    c = _ascii_members(data, base, third)
    leads = between(data, base, 0xC0, 0xFF) & below(size)
    if first | second | third == BLANK:  # Then only a character that the window cuts matters.
        leads &= ~below(WINDOW - 3)
    elif leads:
        han, kind = common_han(data, base) & leads, table[FIRST_HAN]
        leads, han = leads ^ han, han | han << 1 | han << 2
        a |= han if kind & first else 0
        b |= han if kind & second else 0
        c |= han if kind & third else 0
    while leads:
        bit = trailing_zeros(leads)
        kind, after = entry_at(table, data, base + bit)
        if after - base > WINDOW:
            size = bit
            break
        bits = (1 << after - base - bit) - 1 << bit
        a |= bits if kind & first else 0
        b |= bits if kind & second else 0
        c |= bits if kind & third else 0
        leads = without_lowest_bit(leads)
    inside = below(size)
    return size, ~between(data, base, 0x80, 0xBF) & inside, a & inside, b & inside, c & inside
