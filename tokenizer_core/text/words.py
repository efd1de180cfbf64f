"""The `words` rule: jieba's route through Han, and `word_shapes` for the rest. Whitespace goes.

Plain ASCII is cut 64 bytes at a time. Whatever might hold a mark inside a word is read a character
at a time, up to the next space.
"""

from typing import NamedTuple

from tokenizer_core.kernels.arrays import Array, Bytes, Longs
from tokenizer_core.kernels.jit import inline, kernel, routine
from tokenizer_core.kernels.machine import bit_count, highest_bit, shift_right, trailing_zeros
from tokenizer_core.kernels.spans import END, WHOLE, bounds, span
from tokenizer_core.kernels.trie import ROOT, longest_key
from tokenizer_core.kernels.utf8 import entry_at
from tokenizer_core.text.chinese import Jieba, cut_by_route
from tokenizer_core.text.hmm import HAN_BYTES
from tokenizer_core.text.passes import PassScratch
from tokenizer_core.text.windows import WINDOW, below, between, without_lowest_bit
from tokenizer_core.text.word_shapes import (
    ALPHANUMERIC,
    ATTACHES,
    GAP,
    LOOKED_UP,
    NOUGHT,
    NUMERAL,
    attached_end,
    kind_at,
    skip,
    word_end,
)

_HASH, _AND, _APOSTROPHE, _PLUS, _DOT, _SLASH, _LESS, _UNDERSCORE = b"#&'+./<_"
_MOST_HAN_BEFORE = 3  # In a dictionary word that goes on in Latin letters, such as 江南style.


class WordRule(NamedTuple):
    jieba: Jieba
    kinds: Array


@inline
def _places(data: Bytes, base: int, byte: int) -> int:
    return between(data, base, byte, byte)


@inline
def _cut_plain(data: Bytes, base: int, end: int, out: Longs, n: int) -> tuple[int, int, bool]:
    """Cut one window, up to its last space before any doubt.

    Returns where it stopped, the number of words, and whether a doubt stopped it.
    """
    size = min(end - base, WINDOW)
    inside = below(size)
    letters = (between(data, base, 0x41, 0x5A) | between(data, base, 0x61, 0x7A)) & inside
    digits, apostrophes = between(data, base, 0x30, 0x39) & inside, _places(data, base, _APOSTROPHE)
    before_letter, before_digit = shift_right(letters, 1), shift_right(digits, 1)
    in_word = letters | digits
    in_word |= apostrophes & in_word << 1 & before_letter
    gaps = between(data, base, 0x1C, 0x20) | between(data, base, 0x09, 0x0D) | ~inside
    marks = ~(in_word | gaps)
    # Each other shape in `word_shapes` has one of these.
    doubts = between(data, base, 0x80, 0xFF) | between(data, base, _HASH, _AND)
    doubts |= _places(data, base, _PLUS) | _places(data, base, _SLASH)
    doubts |= _places(data, base, _LESS) | _places(data, base, _UNDERSCORE)
    doubts |= marks & (before_digit | (apostrophes | _places(data, base, _DOT)) & before_letter)
    doubts &= inside
    clear = gaps & below(trailing_zeros(doubts))
    if not clear:
        return base, n, True
    done = highest_bit(clear)
    in_word, marks = in_word & below(done), marks & below(done)
    starts, ends = marks | in_word & ~(in_word << 1), marks << 1 | in_word << 1 & ~in_word
    total = n + bit_count(starts)
    while n < total:  # Sixteen at a time, as in `list_bits`.
        for i in range(16):
            out[n + i] = span(base + trailing_zeros(starts), base + trailing_zeros(ends))
            starts, ends = without_lowest_bit(starts), without_lowest_bit(ends)
        n += 16
    return base + done + 1, total, doubts != 0


@routine
def _is_in_entry(jieba: Jieba, data: Bytes, first: int, start: int, stop: int, end: int) -> bool:
    """Whether a dictionary word holds all of data[start:stop], and some Han beside it."""
    if longest_key(jieba.trie, ROOT, data, start, end)[1] > stop:
        return True
    for _ in range(_MOST_HAN_BEFORE):
        start -= HAN_BYTES
        if start < first:
            break
        if longest_key(jieba.trie, ROOT, data, start, end)[1] >= stop:
            return True
    return False


@inline
def _cut_slowly(
    rule: WordRule, data: Bytes, at: int, end: int, work: PassScratch, out: Longs, n: int
) -> tuple[int, int]:
    """Cut up to an ASCII space that ASCII follows. data[pending:at] waits for jieba's route."""
    jieba, kinds = rule
    first = pending = at
    while at < end:
        han, at = at, skip(kinds, data, at, end, LOOKED_UP)
        kind = after = 0
        if at < end:
            kind, after = entry_at(kinds, data, at)
        if kind & NOUGHT:  # 二〇二四
            while at > han and kind_at(kinds, data, at - HAN_BYTES, end) & NUMERAL:
                at -= HAN_BYTES
            if at + HAN_BYTES < after:
                after = skip(kinds, data, after, end, NUMERAL | NOUGHT)
        elif pending < at and kind & ATTACHES:
            n = cut_by_route(jieba, data, pending, at, work, out, n)
            pending = at = attached_end(kinds, data, at, end)
            out[n - 1] = out[n - 1] & ~END | at
            continue
        elif at < end and not kind & GAP:
            after = word_end(kinds, data, first, at, end)
            is_beside_han = han < at or kind_at(kinds, data, after, end) & LOOKED_UP
            is_latin = kind & ALPHANUMERIC and data[at] < 0x80
            if is_latin and is_beside_han and _is_in_entry(jieba, data, han, at, after, end):
                at = after
                continue
        if pending < at:
            n = cut_by_route(jieba, data, pending, at, work, out, n)
        if at == end:
            return at, n
        if not kind & GAP:
            out[n], n = span(at, after), n + 1
        elif after < end and data[at] | data[after] < 0x80:
            return after, n
        pending = at = after
    if pending < at:
        n = cut_by_route(jieba, data, pending, at, work, out, n)
    return at, n


@inline
def cut_words(
    rule: WordRule, data: Bytes, at: int, end: int, work: PassScratch, out: Longs, n: int
) -> int:
    """Append the words of data[at:end] to out[:n], and return their new number.

    It is inlined, as is the route: as calls, the two made cutting Chinese take 50% longer.
    """
    while at < end:
        is_doubtful = data[at] >= 0x80
        if not is_doubtful:
            at, n, is_doubtful = _cut_plain(data, at, end, out, n)
        if is_doubtful:
            at, n = _cut_slowly(rule, data, at, end, work, out, n)
    return n


@kernel
def split_words(
    rule: WordRule, data: Bytes, spans: Longs, count: int, out: Longs, work: PassScratch
) -> int:
    n = 0
    for i in range(count):
        if spans[i] & WHOLE:
            out[n], n = spans[i], n + 1
        else:
            start, end = bounds(spans[i])
            n = cut_words(rule, data, start, end, work, out, n)
    return n
