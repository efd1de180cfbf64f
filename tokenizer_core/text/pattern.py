"""The regular expressions of `rules.PATTERNS`, matched 64 bytes at a time, with no backtracking.

Runs of letters, digits, symbols and spaces, and what may lead them, follow from bit masks. A closer
look goes to contractions, groups of three digits, and runs with line ends or spaces outside ASCII.
A new window then starts after them.
"""

from typing import NamedTuple

from tokenizer_core.kernels.arrays import Array, Bytes, Longs
from tokenizer_core.kernels.jit import inline, kernel
from tokenizer_core.kernels.machine import highest_bit, shift_right, trailing_zeros, wrapping_sum
from tokenizer_core.kernels.spans import END, WHOLE, span
from tokenizer_core.kernels.utf8 import bytes_at, char_at, char_before, entry_at
from tokenizer_core.text.characters import LETTER, NUMBER, SPACE, classes
from tokenizer_core.text.passes import PassScratch
from tokenizer_core.text.rules import Dialect
from tokenizer_core.text.windows import (
    below,
    between,
    classify,
    cuts_from,
    join_spans,
    list_bits,
    without_lowest_bit,
)

_BLANK, _QUOTE, _CR, _LF = b" '\r\n"
_S, _T, _M, _D = b"stmd"
_RE, _VE, _LL, _LONG_S = (int.from_bytes(s.encode(), "little") for s in ("re", "ve", "ll", "ſ"))


class Pattern(NamedTuple):
    classes: Array
    threes: bool  # Digits go in groups of three.
    gpt2: bool  # Only a blank leads a piece, newlines are plain spaces, and case matters.

    @staticmethod
    def of(dialect: Dialect) -> "Pattern":
        return Pattern(classes(), dialect == "llama3", dialect == "gpt2")


@inline
def _contraction_end(data: Bytes, at: int, end: int, any_case: bool) -> int:
    """The end of the s, t, re, ve, m, ll or d at `at`, or 0."""
    two = bytes_at(data, at, min(end - at, 2))
    if any_case:
        if two == _LONG_S:
            return at + 2
        two |= 0x2020
    one = two & 0xFF
    if (one == _S) | (one == _T) | (one == _M) | (one == _D):
        return at + 1
    return at + 2 if (two == _RE) | (two == _VE) | (two == _LL) else 0


@inline
def _spaces_end(pattern: Pattern, data: Bytes, start: int, end: int) -> int:
    """Up to the run's last newline; or else all but the space that leads the next piece."""
    at = last = after_newline = start
    while at < end:
        kind, after = entry_at(pattern.classes, data, at)
        if not kind & SPACE:
            break
        if (data[at] == _LF) | (data[at] == _CR) and not pattern.gpt2:
            after_newline = after
        last, at = at, after
    if after_newline > start:
        return after_newline
    return at if at == end or last == start else last


@inline
def _starts(
    pattern: Pattern, data: Bytes, base: int, end: int, fresh: int, all_cuts: Longs
) -> tuple[int, int, int]:
    """Where pieces start in a window; where one needs a closer look; and how far this is sure.

    `fresh` is 1 if a piece starts at the window's first character, and else 0.
    """
    size, lead_bytes, letters, numbers, spaces = classify(
        pattern.classes, data, base, end, LETTER, NUMBER, SPACE
    )
    cuts = cuts_from(all_cuts, base)
    symbols = below(size) & ~(letters | numbers | spaces)
    blanks = between(data, base, _BLANK, _BLANK)
    newlines = (between(data, base, _LF, _LF) | between(data, base, _CR, _CR)) & spaces
    new_symbols = symbols & (~((symbols | blanks) << 1) & (-2 | fresh) | cuts)
    odd_spaces = spaces & between(data, base, 0x80, 0xFF)
    if pattern.gpt2:
        led, new_numbers = blanks << 1, numbers & ~((numbers | blanks) << 1)
        looks = 0
    else:
        # The sum carries each bit over its character's other bytes, to the next character.
        led, new_numbers = (
            (spaces & ~newlines) << 1 | wrapping_sum(new_symbols << 1, ~lead_bytes),
            numbers,
        )
        odd_spaces |= newlines
        looks = newlines & symbols << 1 | (numbers & numbers << 1 if pattern.threes else 0)
    new_letters = letters & ~(letters << 1 | led)
    starts = (new_letters | new_numbers | new_symbols | spaces & ~(spaces << 1)) & -2
    last_spaces = spaces & ~odd_spaces & shift_right(lead_bytes & ~spaces & ~cuts, 1)
    starts = (starts | last_spaces | cuts) & lead_bytes | fresh
    looks = (looks | odd_spaces & spaces << 1 | spaces & odd_spaces << 1) & lead_bytes & ~cuts

    quotes = between(data, base, _QUOTE, _QUOTE) & new_symbols
    while quotes:
        bit = trailing_zeros(quotes)
        at = base + bit + 1
        limit = min(at + trailing_zeros(cuts_from(all_cuts, at)), end)
        looks |= (_contraction_end(data, at, limit, not pattern.gpt2) != 0) << bit
        quotes = without_lowest_bit(quotes)
    return starts, looks, size if base + size == end else highest_bit(lead_bytes)


@inline
def _closer_look(pattern: Pattern, data: Bytes, at: int, end: int) -> int:
    """The end of the piece that has this quote, newline after symbols, second space or digit."""
    if data[at] == _QUOTE:
        return _contraction_end(data, at + 1, end, not pattern.gpt2)
    before = char_before(data, at)
    kind = entry_at(pattern.classes, data, before)[0]
    if kind & SPACE:
        return _spaces_end(pattern, data, before, end)
    if kind & NUMBER:
        at = char_at(data, at)[1]
        if at < end and entry_at(pattern.classes, data, at)[0] & NUMBER:
            at = char_at(data, at)[1]
        return at
    while at < end and (data[at] == _LF) | (data[at] == _CR):
        at += 1
    return at


@kernel
def split_by_pattern(
    pattern: Pattern, data: Bytes, spans: Longs, count: int, out: Longs, work: PassScratch
) -> int:
    n = i = 0
    while i < count:
        if spans[i] & WHOLE:
            out[n], n, i = spans[i], n + 1, i + 1
            continue
        document, base, first, fresh = i, spans[i] >> 32, n, 1
        i = join_spans(spans, i, count, work.cuts)
        end = spans[i - 1] & END
        while base < end:
            starts, looks, sure = _starts(pattern, data, base, end, fresh, work.cuts)
            if looks:
                sure = trailing_zeros(looks)
                n = list_bits(starts & below(sure + (data[base + sure] == _QUOTE)), base, out, n)
                while spans[document] & END <= base + sure:
                    document += 1
                base, fresh = _closer_look(pattern, data, base + sure, spans[document] & END), 1
            else:
                n = list_bits(starts & below(sure), base, out, n)
                base, fresh = base + sure, starts >> (sure & 63) & 1
        out[n] = end
        for piece in range(first, n):
            out[piece] = span(out[piece], out[piece + 1])
    return n
