"""Dropping stop words, punctuation and short words. `is_dropped` alone decides which those are.

A segmenter asks it of each word as it cuts, a table of each of its distinct words, and a word
model of each word that it has no id for.
"""

from collections.abc import Sequence
from copy import copy
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from tokenizer_core.errors import plural
from tokenizer_core.kernels.arrays import Array, Bytes, Longs
from tokenizer_core.kernels.jit import inline, kernel
from tokenizer_core.kernels.lexicon import Lexicon, Table, find_word
from tokenizer_core.kernels.spans import bounds
from tokenizer_core.kernels.strings import Strings, Texts
from tokenizer_core.kernels.utf8 import CODE_POINTS, entry_at
from tokenizer_core.text.characters import ASCII_FORMS, WIDE_FORMS, members
from tokenizer_core.text.cleaning import Cleaning
from tokenizer_core.text.passes import Pass, PassScratch
from tokenizer_core.text.rules import Rules
from tokenizer_core.text.splitting import Splitter, splitter_for
from tokenizer_core.text.steps import ranges

_COUNTED = 1  # The character adds to a word's length.
_CONTENT = 2  # It keeps a word from being dropped as punctuation.
# The soft hyphen, zero-width spaces and joiners, marks of direction, and the byte-order mark.
_INVISIBLE = "ad-ad 200b-200f 202a-202e 2060-2064 2066-2069 feff-feff"
_MOST_NAMED = 10


class CleaningTables(NamedTuple):
    stop_words: Table
    kinds: Array
    keeps_punctuation: bool
    least_length: int


@cache
def _kinds(keep_spaces: bool) -> Array:
    """Punctuation is Unicode's, with ASCII's symbols in either width. Emoji are content."""
    kinds = np.full(CODE_POINTS, _COUNTED | _CONTENT, np.uint8)
    for codes in members("bert_punctuation"):
        kinds[codes] = _COUNTED
    kinds[WIDE_FORMS] = kinds[ASCII_FORMS]
    kinds[[*codes for codes in ranges(_INVISIBLE)]] = _COUNTED
    for codes in members("space"):
        kinds[codes] = _CONTENT * keep_spaces
    return kinds


@inline
def is_dropped(tables: CleaningTables, data: Bytes, start: int, end: int) -> bool:
    at, length, seen = start, 0, _CONTENT * tables.keeps_punctuation
    while at < end and (length < tables.least_length or not seen & _CONTENT):
        kind, at = entry_at(tables.kinds, data, at)
        length, seen = length + (kind & _COUNTED), seen | kind
    if length < tables.least_length or not seen & _CONTENT:
        return True
    return len(tables.stop_words.data) > 0 and find_word(tables.stop_words, data, start, end) >= 0


@kernel
def _keep_spans(
    tables: CleaningTables, data: Bytes, spans: Longs, count: int, out: Longs, _: PassScratch
) -> int:
    n = 0
    for packed in spans[:count]:
        start, end = bounds(packed)
        out[n], n = packed, n + (not is_dropped(tables, data, start, end))
    return n


@kernel
def _mark_kept(tables: CleaningTables, words: Strings, kept: Array) -> None:
    for i in range(len(kept)):
        kept[i] = not is_dropped(tables, words.data, words.offsets[i], words.offsets[i + 1])


class Cleaner:
    """Immutable, so that threads share one."""

    def __init__(self, cleaning: Cleaning) -> None:
        self.cleaning, lexicon = cleaning, Lexicon()
        if cleaning.stop_words:
            lexicon.add(Strings.from_texts(cleaning.stop_words))
        self.tables = CleaningTables(
            lexicon.table,
            _kinds(cleaning.keep_spaces),
            not cleaning.drop_punctuation,
            cleaning.min_length if cleaning.min_length > 1 else 0,  # A space is a word at 1.
        )
        # To follow any passes that cut words.
        self.passes = [Pass(_keep_spans, self.tables)] if cleaning.drops_any else []

    def keeps(self, words: Texts, spared: Sequence[str] = ()) -> Array:
        """For each of these distinct words, whether it stays. `spared` are reserved tokens."""
        words = Strings.from_texts(words)
        kept = np.ones(words.size, np.bool_)
        if self.cleaning.drops_any:
            _mark_kept(self.tables, words, kept)
        if spared and not kept.all():
            lexicon = Lexicon()
            lexicon.add(Strings.from_texts(spared))
            kept |= lexicon.find(words) >= 0
        return kept


@lru_cache(maxsize=8)
def cleaner_for(cleaning: Cleaning) -> Cleaner:
    return Cleaner(cleaning)


def cleaned(splitter: Splitter, cleaning: Cleaning) -> Splitter:
    """A splitter that also drops those words."""
    if not cleaning.drops_any:
        return splitter
    splitter = copy(splitter)
    splitter.passes = [*splitter.passes, *cleaner_for(cleaning).passes]
    return splitter


def stop_word_notices(rules: Rules, cleaning: Cleaning) -> list[str]:
    """Names the stop words that are cut apart, unless each of their parts is dropped anyway."""
    if not cleaning.stop_words:
        return []
    notices, splitter = [], cleaned(splitter_for(rules), cleaning)

    def surviving(lead: str) -> Array:
        texts = Strings.from_texts([lead + word for word in cleaning.stop_words])
        return np.diff(splitter.split(texts, normal=True).word_offsets) > 0

    def named(wanted: Array) -> str:
        words = [repr(cleaning.stop_words[i]) for i in np.flatnonzero(wanted)]
        more = len(words) - _MOST_NAMED
        return ", ".join(words[:_MOST_NAMED]) + f" and {more:,} more" * (more > 0)

    if (apart := surviving("")).any():
        way_out = " A user dictionary keeps a word whole." * (rules.name == "words")
        notices.append(
            f"The {rules.name} segmenter cuts inside {plural(int(apart.sum()), 'stop word')}, and "
            f"a word that is cut can never match: {named(apart)}.{way_out}"
        )
    if rules.name in ("mixed", "pattern"):
        is_latin = np.array([word.isascii() for word in cleaning.stop_words])
        if (spaced := surviving(" ") & is_latin & ~apart).any():
            notices.append(
                f"{plural(int(spaced.sum()), 'stop word')} can never match after a space, which "
                f"the {rules.name} segmenter makes a part of the word: {named(spaced)}. "
                "Use the words segmenter."
            )
    return notices
