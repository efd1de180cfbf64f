"""One piece of a text, matched a character at a time as its dialect's pattern would match it.

The dialects differ in a few switches, and in the kinds that a table gives each character.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from tokenizer_core.kernels.arrays import Array, Bytes
from tokenizer_core.kernels.jit import inline, routine
from tokenizer_core.kernels.utf8 import CODE_POINTS, bytes_at, entry_at
from tokenizer_core.text.characters import members
from tokenizer_core.text.dialects import Dialect

LETTER, NUMBER, SPACE, SYMBOL = 1, 2, 4, 8
UPPER, LOWER = 16, 32  # Only where case matters. Many letters are neither.
APART = 64  # Kimi's Han; DeepSeek's Han and kana.
LEADS = 128  # May come before the letters of a word.
TRAILS = 256  # May come after a run of symbols.
ODD = 512  # Beyond what the masks of a window can tell.

BLANK, QUOTE, CR, LF, SLASH = b" '\r\n/"
_S, _T, _M, _D = b"stmd"
_RE, _VE, _LL, _LONG_S = (int.from_bytes(s.encode(), "little") for s in ("re", "ve", "ll", "ſ"))
_ANY_NUMBER = 1 << 31


class Pattern(NamedTuple):
    kinds: Array
    digits: int = 1  # The most in a piece, or 0 for any number of them after a blank.
    gpt2: bool = False  # Only a blank leads a word, and a line end is a plain space.
    lone_contractions: bool = False  # 's is a piece,
    word_contractions: bool = False  # or the end of a word's.
    cased: bool = False  # A capital after a small letter starts a word.
    slashes: bool = False  # They trail symbols, as line ends do.
    han_runs: bool = False  # APART characters make pieces of their own.
    ascii_leads: bool = False  # Of symbols, only ASCII ones lead, and only ASCII letters.
    walls: int = 0  # Where these kinds start or stop, it is as if the text ended.

    @staticmethod
    def of(dialect: Dialect) -> Pattern:
        table = _kinds(dialect)
        return {
            "qwen2": Pattern(table, lone_contractions=True),
            "qwen3.5": Pattern(table, lone_contractions=True),
            "llama3": Pattern(table, 3, lone_contractions=True),
            "gpt2": Pattern(table, 0, gpt2=True, lone_contractions=True),
            "smollm": Pattern(table, gpt2=True, lone_contractions=True, walls=NUMBER),
            "o200k": Pattern(table, 3, word_contractions=True, cased=True, slashes=True),
            "tekken": Pattern(table, cased=True, slashes=True),
            "kimi": Pattern(table, 3, word_contractions=True, cased=True, han_runs=True),
            "deepseek": Pattern(table, 3, ascii_leads=True, walls=NUMBER | APART),
            "superword": Pattern(table),
            "superword3": Pattern(table, 3),
        }[dialect]


@cache
def _kinds(dialect: Dialect) -> Array:
    gpt2, deepseek = dialect in ("gpt2", "smollm"), dialect == "deepseek"
    leads, trails = (0, 0) if gpt2 else (LEADS, TRAILS)
    table = np.full(CODE_POINTS, LEADS | ODD if deepseek else SYMBOL | leads, np.uint16)

    def assign(name: str, kind: int) -> None:
        for codes in members(name):
            table[codes] = kind

    assign("letter", LETTER)
    assign("digit" if dialect == "smollm" else "number", NUMBER | ODD)
    assign("space", SPACE | leads | ODD)
    if dialect in ("qwen3.5", "deepseek"):
        assign("mark", LETTER)
    if dialect in ("o200k", "tekken", "kimi"):
        assign("upper", LETTER | UPPER)
        assign("lower", LETTER | LOWER)
        assign("mark", LETTER | SYMBOL | ODD)
    if deepseek:
        assign("symbol", SYMBOL)
        table[0x3040:0x3100] |= APART
        table[0x4E00:0x9FA6] |= APART
    for codes in members("han") if dialect == "kimi" else ():
        others = table[codes] & (NUMBER | SYMBOL)
        table[codes] = np.where(others, others | APART | ODD, APART)
    table[[CR, LF]], table[BLANK] = SPACE | trails, SPACE | LEADS
    table[SLASH] |= TRAILS if dialect in ("o200k", "tekken") else 0
    table[:0x80] &= ~np.uint16(ODD)
    return table


@inline
def contraction_end(pattern: Pattern, data: Bytes, at: int, end: int) -> int:
    """The end of the s, t, re, ve, m, ll or d at `at`, or 0."""
    two = bytes_at(data, at, min(end - at, 2))
    if not pattern.gpt2:
        if two == _LONG_S:
            return at + 2
        two |= 0x2020
    one = two & 0xFF
    if (one == _S) | (one == _T) | (one == _M) | (one == _D):
        return at + 1
    return at + 2 if (two == _RE) | (two == _VE) | (two == _LL) else 0


@inline
def _kind_at(pattern: Pattern, data: Bytes, at: int, end: int, side: int) -> tuple[int, int]:
    """The character's kind, or 0 at the end or past a wall; and where the next one starts."""
    if at == end:
        return 0, at
    kind, after = entry_at(pattern.kinds, data, at)
    return kind if kind & pattern.walls == side else 0, after


@inline
def run_end(
    pattern: Pattern, data: Bytes, at: int, end: int, side: int, wanted: int, most: int
) -> int:
    for _ in range(most):
        kind, after = _kind_at(pattern, data, at, end, side)
        if not kind & wanted:
            break
        at = after
    return at


@inline
def _word_end(pattern: Pattern, data: Bytes, at: int, end: int, side: int) -> int:
    """Letters that are not small, then some that are no capitals, if the word has any such."""
    seen = after_caseless = 0
    while True:
        kind, after = _kind_at(pattern, data, at, end, side)
        if not kind & LETTER or (seen & LOWER and kind & UPPER):
            break
        at, seen = after, seen | kind
        after_caseless = after_caseless if kind & UPPER else at
    at = after_caseless or at
    if pattern.word_contractions and at < end and data[at] == QUOTE:
        return contraction_end(pattern, data, at + 1, end) or at
    return at


@inline
def _spaces_end(pattern: Pattern, data: Bytes, start: int, end: int) -> int:
    """Up to the run's last line end; or else all but the space that leads the next piece."""
    at = last = after_newline = start
    while True:
        kind, after = _kind_at(pattern, data, at, end, 0)
        if not kind & SPACE:
            break
        after_newline = after if kind & TRAILS else after_newline
        last, at = at, after
    if after_newline > start:
        return after_newline
    return at if kind == 0 or last == start else last


@inline
def _unmatched_end(pattern: Pattern, data: Bytes, start: int, end: int, side: int) -> int:
    """DeepSeek's pattern has no place for control characters, unless one leads a word."""
    at = last = start
    while True:
        kind, after = _kind_at(pattern, data, at, end, side)
        if not kind or kind & (LETTER | SPACE | SYMBOL):
            return last if kind & LETTER else at
        last, at = at, after


@inline
def _is_ascii_letter(data: Bytes, at: int, end: int) -> bool:
    return at < end and 0x61 <= data[at] | 0x20 <= 0x7A


@routine
def piece_end(pattern: Pattern, data: Bytes, start: int, end: int) -> int:
    """The end of the piece that starts here, in a text that ends at `end`."""
    kind, second = entry_at(pattern.kinds, data, start)
    side = kind & pattern.walls
    following = _kind_at(pattern, data, second, end, side)[0]
    if pattern.lone_contractions and data[start] == QUOTE:
        after = contraction_end(pattern, data, second, end)
        if after:
            return after
    if pattern.ascii_leads and kind & SYMBOL and second == start + 1:
        while _is_ascii_letter(data, second, end):
            second += 1
        if second > start + 1:
            return second
    wanted, most = SYMBOL, _ANY_NUMBER
    if pattern.han_runs and kind & APART:
        wanted = APART
    elif kind & LETTER or (kind & LEADS and following & LETTER):
        return _word_end(pattern, data, start if kind & LETTER else second, end, side)
    else:
        if data[start] == BLANK and following & (SYMBOL if pattern.digits else SYMBOL | NUMBER):
            kind, start = following, second
        if kind & SPACE:
            return _spaces_end(pattern, data, start, end)
        if kind & NUMBER:
            wanted, most = NUMBER, pattern.digits or most
        elif not kind & SYMBOL:
            return _unmatched_end(pattern, data, start, end, side)
    at = run_end(pattern, data, start, end, side, wanted, most)
    while wanted == SYMBOL and not side and at < end and data[at] < 0x80:
        if not pattern.kinds[data[at]] & TRAILS:
            break
        at += 1
    return at
