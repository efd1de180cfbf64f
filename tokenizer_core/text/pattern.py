"""The patterns of `dialects`, matched 64 bytes at a time, with no backtracking.

A window begins where a piece does. Where the later pieces start follows from bit masks of its
letters, digits, symbols and spaces, and the next window begins at the last of them. What masks
cannot tell goes to `piece_end`: a piece that fills a window, or one with an odd character.
"""

from typing import NamedTuple

from tokenizer_core.kernels.arrays import Bytes, Longs
from tokenizer_core.kernels.jit import inline, kernel
from tokenizer_core.kernels.machine import highest_bit, shift_right, trailing_zeros, wrapping_sum
from tokenizer_core.kernels.spans import END, WHOLE, span
from tokenizer_core.kernels.utf8 import entry_at
from tokenizer_core.text.dialects import SUPERWORD_DIALECTS, Dialect
from tokenizer_core.text.long_pieces import split_at_numbers_and_lines
from tokenizer_core.text.passes import Pass, PassScratch
from tokenizer_core.text.pieces import (
    APART,
    BLANK,
    CR,
    LETTER,
    LF,
    LOWER,
    ODD,
    QUOTE,
    SLASH,
    UPPER,
    Pattern,
    contraction_end,
    piece_end,
)
from tokenizer_core.text.windows import (
    FIRST_HAN,
    WINDOW,
    below,
    between,
    common_han,
    cuts_from,
    join_spans,
    list_bits,
    without_lowest_bit,
)


class _Letters(NamedTuple):
    """Masks of a window. They hold up to its first odd character, which is at bit `odd`."""

    all: int
    upper: int
    lower: int
    apart: int
    inner: int  # The bytes of a character after its first.
    size: int  # In bytes of whole characters.
    odd: int


@inline
def _letters(pattern: Pattern, data: Bytes, base: int, size: int) -> _Letters:
    upper, lower = between(data, base, 0x41, 0x5A), between(data, base, 0x61, 0x7A)
    letters, apart, odd = upper | lower, 0, WINDOW
    if pattern.ascii_leads:
        controls = ~(between(data, base, 0x20, 0x7E) | between(data, base, 0x09, 0x0D))
        odd = trailing_zeros(controls & between(data, base, 0, 0x7F))
    leads = inner = between(data, base, 0x80, 0xFF)
    if leads:
        inner = between(data, base, 0x80, 0xBF)
        leads = (leads ^ inner) & below(size)
        han, kind = common_han(data, base) & leads, pattern.kinds[FIRST_HAN]
        leads, han = leads ^ han, han | han << 1 | han << 2
        letters, apart = letters | (han if kind & LETTER else 0), han if kind & APART else 0
    while leads:
        bit = trailing_zeros(leads)
        kind, after = entry_at(pattern.kinds, data, base + bit)
        if after - base > WINDOW:
            size = bit
            break
        bits = (1 << after - base - bit) - 1 << bit
        if kind & (UPPER | LOWER | APART | ODD):
            if kind & ODD and not (kind & LETTER and letters << 1 & bits & 1 << bit):
                odd = min(odd, bit)  # A mark is odd unless it follows a letter.
                break
            upper |= bits if kind & UPPER else 0
            lower |= bits if kind & LOWER else 0
            apart |= bits if kind & APART else 0
        letters |= bits if kind & LETTER else 0
        leads = without_lowest_bit(leads)
    if pattern.cased:  # Whether such a capital starts a word depends on all the rest of it.
        odd = min(odd, trailing_zeros(upper & (letters & ~(upper | lower)) << 1))
    return _Letters(letters, upper, lower, apart, inner, min(size, odd), odd if odd < size else -1)


@inline
def _runs_from(firsts: int, members: int) -> int:
    """The members from each of the firsts to the end of its run. The carry of a sum finds them."""
    return (wrapping_sum(members, firsts) ^ members) & members | firsts


@inline
def _number_starts(pattern: Pattern, numbers: int, blanks: int, cuts: int) -> int:
    if pattern.digits == 1:
        return numbers
    inner = numbers & numbers << 1 & ~cuts
    starts = groups = numbers & ~inner
    if pattern.digits == 0:
        return starts & ~(blanks << 1)
    fourths = inner & inner << 1 & inner << 2
    while groups:
        groups = groups << 3 & fourths
        starts |= groups
    return starts


@inline
def _indents(plain: int, newlines: int, cuts: int) -> int:
    """Where spaces start after the last line end of their run."""
    starts = unsure = plain & newlines << 1
    while unsure:
        first = unsure & ~without_lowest_bit(unsure)
        after = wrapping_sum(plain & ~cuts | first, first) & ~(plain & ~cuts)
        starts ^= first if after & newlines & ~cuts or not after else 0
        unsure ^= first
    return starts


@inline
def _with_contractions(
    pattern: Pattern, data: Bytes, base: int, end: int, quotes: int, cuts: Longs, starts: int
) -> int:
    while quotes:
        bit = trailing_zeros(quotes)
        at, quotes = base + bit + 1, without_lowest_bit(quotes)
        after = contraction_end(
            pattern, data, at, min(at + trailing_zeros(cuts_from(cuts, at)), end)
        )
        if after:
            following = 1 << after - at + 1 << bit
            inside = wrapping_sum(following, -1) & ~below(bit + pattern.lone_contractions)
            starts = starts & ~inside | following
            quotes &= ~following if pattern.word_contractions else -1
    return starts


@inline
def _starts(pattern: Pattern, data: Bytes, base: int, end: int, all_cuts: Longs) -> tuple[int, int]:
    """Where pieces start in a window, with `end` for one of them; and its first odd bit, or -1."""
    masks = _letters(pattern, data, base, min(end - base, WINDOW))
    letters, upper, lower, apart, inner, size, odd = masks
    known, cuts = below(size), cuts_from(all_cuts, base)
    first_bytes = ~inner & known
    if base + size == end and size < WINDOW:
        cuts, first_bytes = cuts | 1 << size, first_bytes | 1 << size
    numbers, blanks = between(data, base, 0x30, 0x39), between(data, base, BLANK, BLANK)
    spaces = blanks | between(data, base, 0x09, 0x0D)
    symbols = ~(letters | numbers | spaces) & known
    starts = 1
    if pattern.walls:
        cuts |= numbers ^ numbers << 1 | apart ^ apart << 1
    elif pattern.han_runs:
        symbols, starts = symbols & ~apart, starts | apart & ~(apart << 1)

    newlines = 0
    if not pattern.gpt2:
        newlines = between(data, base, LF, LF) | between(data, base, CR, CR)
        trailing = newlines | between(data, base, SLASH, SLASH) if pattern.slashes else newlines
        rest = ~_runs_from(newlines & symbols << 1 & ~cuts, trailing & ~cuts)
        spaces, newlines, symbols = spaces & rest, newlines & rest, symbols & rest
    plain = spaces & ~newlines
    starts |= spaces & ~(spaces << 1) | plain & shift_right(known & ~spaces & ~cuts, 1)
    if plain & newlines << 1:
        # A run that reaches past what is known may yet hold a line end.
        starts |= _indents(plain, newlines | ~first_bytes, cuts & first_bytes)

    new_symbols = symbols & (~((symbols | blanks) << 1) | cuts) & first_bytes
    led = blanks << 1 if pattern.gpt2 else plain << 1
    if pattern.ascii_leads:
        roman = (upper | lower) & ~cuts
        short_words = _runs_from(new_symbols << 1 & roman, roman)
        led, starts = led | short_words, starts | short_words << 1 & ~short_words
    elif not pattern.gpt2:  # The sum carries each bit over its character's other bytes.
        led |= wrapping_sum(new_symbols << 1, ~first_bytes)
    starts |= letters & ~(letters << 1 | led) | new_symbols | cuts
    starts |= _number_starts(pattern, numbers, blanks, cuts)
    if pattern.cased:
        starts |= upper & lower << 1

    quotes = between(data, base, QUOTE, QUOTE) & new_symbols
    if quotes and pattern.lone_contractions | pattern.word_contractions:
        quotes &= letters << 1 & ~cuts if pattern.word_contractions else -1
        starts = _with_contractions(pattern, data, base, end, quotes, all_cuts, starts)
    return starts & first_bytes | 1, odd


@kernel
def split_by_pattern(
    pattern: Pattern, data: Bytes, spans: Longs, count: int, out: Longs, work: PassScratch
) -> int:
    n = i = 0
    while i < count:
        if spans[i] & WHOLE:
            out[n], n, i = spans[i], n + 1, i + 1
            continue
        document, base, first = i, spans[i] >> 32, n
        i = join_spans(spans, i, count, work.cuts)
        end = spans[i - 1] & END
        while base < end:
            starts, odd = _starts(pattern, data, base, end, work.cuts)
            n = list_bits(starts, base, out, n) - 1
            unsure = base + (odd if starts != 1 else max(odd, 0))
            base += highest_bit(starts)
            while base <= unsure:
                while spans[document] & END <= base:
                    document += 1
                out[n], n = base, n + 1
                base = piece_end(pattern, data, base, spans[document] & END)
                if base < end and entry_at(pattern.kinds, data, base)[0] & ODD:
                    unsure = max(unsure, base)
        out[n] = end
        for piece in range(first, n):
            out[piece] = span(out[piece], out[piece + 1])
    return n


def pattern_pass(dialect: Dialect) -> Pass:
    split = split_at_numbers_and_lines if dialect in SUPERWORD_DIALECTS else split_by_pattern
    return Pass(split, Pattern.of(dialect))
