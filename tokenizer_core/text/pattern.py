"""The regular expressions of `rules.PATTERNS`, matched by hand in one pass with no backtracking."""

from typing import NamedTuple

from tokenizer_core.kernels.arrays import Array, Bytes, Longs
from tokenizer_core.kernels.jit import inline, kernel
from tokenizer_core.kernels.machine import ascii_letters_in_16
from tokenizer_core.kernels.spans import END, WHOLE, bounds, span
from tokenizer_core.kernels.utf8 import bytes_at, entry_at
from tokenizer_core.text.characters import LETTER, NUMBER, SPACE, classes
from tokenizer_core.text.rules import Dialect

_BLANK, _QUOTE, _CR, _LF = b" '\r\n"
_S, _T, _M, _D = b"stmd"
_RE, _VE, _LL, _LONG_S = (int.from_bytes(s.encode(), "little") for s in ("re", "ve", "ll", "ſ"))
_NAMED = LETTER | NUMBER | SPACE


class Pattern(NamedTuple):
    classes: Array
    most_digits: int
    gpt2: bool  # Only a blank leads a piece, newlines are plain spaces, and case matters.

    @staticmethod
    def of(dialect: Dialect) -> "Pattern":
        return Pattern(classes(), {"qwen2": 1, "llama3": 3}.get(dialect, END), dialect == "gpt2")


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
def _letters_end(table: Array, data: Bytes, at: int, end: int) -> int:
    while at < end:
        if data[at] < 0x80 and at + 16 <= len(data):
            run = ascii_letters_in_16(data, at)
            at += run
            if at >= end or (run < 16 and data[at] < 0x80):
                break
        kind, after = entry_at(table, data, at)
        if not kind & LETTER:
            break
        at = after
    return min(at, end)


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
def _piece_end(pattern: Pattern, data: Bytes, start: int, end: int) -> int:
    table, first = pattern.classes, data[start]
    if first == _QUOTE:
        contraction = _contraction_end(data, start + 1, end, not pattern.gpt2)
        if contraction:
            return contraction

    # Decide what the piece is made of, stepping over a character that may lead it.
    kind, at = entry_at(table, data, start)
    if not kind & (LETTER | NUMBER) and at < end:
        following = entry_at(table, data, at)[0]
        if first == _BLANK:
            if not following & (SPACE if pattern.gpt2 else SPACE | NUMBER):
                kind = following
        elif following & LETTER and not (pattern.gpt2 | (first == _LF) | (first == _CR)):
            kind = following

    if kind & LETTER:
        return _letters_end(table, data, at, end)
    if kind & SPACE:
        return _spaces_end(pattern, data, start, end)
    room = pattern.most_digits - 1 if kind & NUMBER else END
    while at < end and room:
        following, after = entry_at(table, data, at)
        if (following ^ kind) & _NAMED:
            break
        at, room = after, room - 1
    if not (kind & NUMBER or pattern.gpt2):
        while at < end and (data[at] == _LF) | (data[at] == _CR):
            at += 1
    return at


@kernel
def split_by_pattern(
    pattern: Pattern, data: Bytes, spans: Longs, count: int, out: Longs, _work: Array
) -> int:
    n = 0
    for i in range(count):
        at, end = bounds(spans[i])
        whole = spans[i] & WHOLE
        while at < end:
            after = end if whole else _piece_end(pattern, data, at, end)
            out[n] = span(at, after) | whole
            n, at = n + 1, after
    return n
