"""What a learnt segmenter sees: the words of the `words` rule, as units with hashed features.

A unit is one Han character, or all that the rule kept together between them: a number, an address,
a mark. So 售价5999元 has four. A stretch is a run of words with no whitespace between them.

Stored segmenters depend on every detail here. A change needs a new version of their file.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from tokenizer_core.kernels.arrays import Array, Bytes, Ints, Longs
from tokenizer_core.kernels.cache import remembered
from tokenizer_core.kernels.jit import inline, routine
from tokenizer_core.kernels.machine import choose, folded_product, prefetch
from tokenizer_core.kernels.spans import END, bounds
from tokenizer_core.kernels.trie import NONE, ROOT, child
from tokenizer_core.kernels.utf8 import CODE_POINTS, char_at
from tokenizer_core.text.characters import ASCII_FORMS, WIDE_FORMS
from tokenizer_core.text.chinese import Jieba
from tokenizer_core.text.hmm import B, E, M, S
from tokenizer_core.text.jieba_tables import own_words, simplified_forms
from tokenizer_core.text.passes import STRETCH_BYTES, UNIT
from tokenizer_core.text.word_shapes import (
    ANY_HAN,
    ATTACHES,
    DIGIT,
    LETTER,
    NOUGHT,
    kind_at,
    kinds,
    skip,
)
from tokenizer_core.text.words import WordRule

# A unit is UNIT numbers: each feature's row in the weights, and then these.
FEATURES = 8
STOP, RULE_TAG, TAG, GOLD_TAG = range(FEATURES, UNIT)
# Until the rows are known, their places hold what they are made from.
_SYMBOL, _PLACE, _PAIR, _WORD, _ENTRY = range(5)

# A symbol is a code point, or a number's length, with one of these types in its low bits.
_HAN, _NUMERAL, _DATE, _NUMBER, _LETTERS, _MARK = range(1, 7)
_TYPE_BITS = _BAND_BITS = 3
_LOW = 7
_LONGEST = 5  # Longer words and numbers are not told apart.
_MIXER = 0x1E37_79B9_7F4A_7C15


class Tagger(NamedTuple):
    rule: WordRule
    symbols: Ints  # By code point.
    entries: Array  # By key + 1: a word's part of speech, and the band of its frequency.
    weights: Longs  # Four to a row.
    last_row: int  # Of the features: all ones.

    @staticmethod
    def of(jieba: Jieba, weights: Longs, rows: int) -> Tagger:
        """`jieba` is its own dictionary, perhaps with user words after it."""
        entries = _entries()
        entries = np.pad(entries, (0, len(jieba.log_frequencies) - len(entries)))
        return Tagger(WordRule(jieba, kinds()), _symbols(), entries, weights, rows - 1)


@cache
def _entries() -> Array:
    def build() -> Array:
        words = own_words()
        parts = {part: i for i, part in enumerate(sorted({part for _, part in words}), 1)}
        bands = (min((frequency.bit_length() + 1) // 2, _LOW) for frequency, _ in words)
        entries = (
            parts[part] << _BAND_BITS | band for (_, part), band in zip(words, bands, strict=True)
        )
        return np.array([0, *entries], np.uint16)

    return remembered("jieba-entries", build)


@cache
def _symbols() -> Ints:
    codes, known = np.arange(CODE_POINTS, dtype=np.int32), kinds()
    types = np.full(CODE_POINTS, _MARK, np.int32)
    for kind, members in (
        (_HAN, known & ANY_HAN != 0),
        (_LETTERS, known & LETTER != 0),
        (_NUMBER, known & DIGIT != 0),
        (_NUMERAL, list(map(ord, "〇○零一二三四五六七八九十百千万亿两几"))),
        (_DATE, list(map(ord, "年月日时分"))),
    ):
        types[members] = kind
    codes[(types == _LETTERS) | (types == _NUMBER)] = 0
    symbols = codes << _TYPE_BITS | types
    symbols[WIDE_FORMS] = symbols[ASCII_FORMS]
    symbols[list(simplified_forms())] = symbols[list(simplified_forms().values())]
    return symbols


@inline
def stretch_end(words: Longs, first: int, last: int) -> int:
    """The index after the stretch's last word. Only a single word can exceed STRETCH_BYTES."""
    limit, i = (words[first] >> 32) + STRETCH_BYTES, first + 1
    while i < last and words[i] >> 32 == words[i - 1] & END and words[i] & END <= limit:
        i += 1
    return i


@routine
def _other_unit(tagger: Tagger, data: Bytes, start: int, end: int) -> tuple[int, int]:
    """The symbol and the end of a unit that is not Han."""
    kinds = tagger.rule.kinds
    code, second = char_at(data, start)
    at, symbol = second, tagger.symbols[code] + 0
    while (
        at < end
        and not kind_at(kinds, data, at, end) & (ANY_HAN | NOUGHT)
        and not kinds[code] & NOUGHT
    ):
        at = char_at(data, at)[1]
    if symbol == _NUMBER and skip(kinds, data, start, at, DIGIT) == at:
        symbol |= min((at - start) // (second - start), _LONGEST) << _TYPE_BITS
    return symbol, at


@inline
def _read_units(tagger: Tagger, data: Bytes, words: Longs, units: Ints) -> int:
    """Fill in what the features are made from. Returns the number of units, or 0 if none is Han."""
    kinds, (nodes, letters) = tagger.rule.kinds, tagger.rule.jieba.trie
    u = seen = 0
    opening = NONE  # The trie's node for the unit before, as the start of a word.
    for packed in words:
        at, end = bounds(packed)
        node, place, spelling = ROOT, 0, 0
        while at < end:
            code, after = char_at(data, at)
            kind, symbol, letter = kinds[code], tagger.symbols[code] + 0, letters[code] + 0
            if not kind & ANY_HAN:
                letter = 0
                if after < end or kind & DIGIT:
                    symbol, after = _other_unit(tagger, data, at, end)
            if kind & ATTACHES and place:
                units[u - UNIT + STOP] = at = after
                continue
            pair = child(nodes, max(opening, ROOT), letter)
            pair_key = choose((opening | pair) < 0, NONE, nodes[max(pair, ROOT)]["key"])
            node = choose(node < 0, NONE, child(nodes, max(node, ROOT), letter))
            opening = child(nodes, ROOT, letter)
            spelling = folded_product(spelling ^ symbol, _MIXER)
            units[u + _SYMBOL], units[u + _PLACE] = symbol, min(place, _LONGEST)
            units[u + _PAIR] = tagger.entries[pair_key + 1] & _LOW
            units[u + STOP], units[u + RULE_TAG] = after, choose(place > 0, M, B)
            u, at, place, seen = u + UNIT, after, place + 1, seen | kind
        last = u - UNIT
        units[last + RULE_TAG], units[last + _WORD] = choose(place > 1, E, S), spelling
        units[last + _ENTRY] = tagger.entries[nodes[max(node, ROOT)]["key"] + 1]
    return u // UNIT if seen & ANY_HAN else 0


@inline
def _put(tagger: Tagger, units: Ints, u: int, feature: int, value: int) -> None:
    row = 4 * (folded_product(value << 3 | feature, _MIXER) >> 8 & tagger.last_row)
    units[u + feature] = row
    prefetch(tagger.weights, row)


@routine
def describe(tagger: Tagger, data: Bytes, words: Longs, units: Ints) -> int:
    """Write the units of a stretch, and return their number. It is 0 where the rule's words stand:
    with no Han, or in one word too long for a stretch.
    """
    if (words[0] & END) - (words[0] >> 32) > STRETCH_BYTES:
        return 0
    count = _read_units(tagger, data, words, units)
    following = next_pair = word = entry = length = 0
    # Backwards, since a word is known at its last unit.
    for u in range(UNIT * (count - 1), -1, -UNIT):
        symbol, place, pair = units[u + _SYMBOL] + 0, units[u + _PLACE] + 0, units[u + _PAIR] + 0
        tag, before = units[u + RULE_TAG] + 0, units[u - UNIT + _SYMBOL] + 0 if u else 0
        word = choose(tag >= E, units[u + _WORD], word)
        entry = choose(tag >= E, units[u + _ENTRY], entry)
        length = choose(tag >= E, place, length)
        shape, pairs = length << 2 | tag, pair << _BAND_BITS | next_pair
        _put(tagger, units, u, 0, symbol)
        _put(tagger, units, u, 1, symbol << 24 | following)
        _put(tagger, units, u, 2, (before & _LOW) << 6 | (symbol & _LOW) << 3 | following & _LOW)
        _put(tagger, units, u, 3, entry >> _BAND_BITS << 5 | shape)
        _put(tagger, units, u, 4, (entry & _LOW) << 8 | place << 5 | shape)
        _put(tagger, units, u, 5, word << 3 | place)
        _put(tagger, units, u, 6, pairs << 2 | tag)
        _put(tagger, units, u, 7, symbol << 6 | pairs)
        following, next_pair = symbol, pair
    return count
