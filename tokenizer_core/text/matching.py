"""Finds strings that must stay whole, leftmost and longest first.

Few places can start one. Their first two bytes tell which, for 64 places at once.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tokenizer_core.kernels.arrays import Array, Bytes, Longs
from tokenizer_core.kernels.jit import inline, kernel
from tokenizer_core.kernels.machine import shift_right, trailing_zeros
from tokenizer_core.kernels.spans import WHOLE, bounds, span
from tokenizer_core.kernels.trie import NONE, ROOT, Trie, build_trie, longest_key
from tokenizer_core.kernels.utf8 import char_before, entry_at
from tokenizer_core.text.characters import HAN, SPACE, WORD, classes
from tokenizer_core.text.windows import WINDOW, below, between, without_lowest_bit

# As in the tokenizers library: a match swallows the spaces before it, or those after it, or counts
# only where no letter or digit touches it.
LSTRIP, RSTRIP, SINGLE_WORD = 1, 2, 4
_MOST_OPENINGS = 8


class Matcher(NamedTuple):
    trie: Trie
    flags: Longs  # By key.
    openings: Longs  # In fours: the range of a first byte, and of the byte after it.
    classes: Array
    whole_words: bool  # AI is not found in FAIL.

    @staticmethod
    def of(strings: Sequence[str], flags: Sequence[int], whole_words: bool) -> Matcher:
        by_key = np.array(flags or [0] * len(strings), np.int64)
        return Matcher(build_trie(strings), by_key, _openings(strings), classes(), whole_words)


def _openings(strings: Sequence[str]) -> Longs:
    seconds: dict[int, list[int]] = {}
    for first, *second in {string.encode()[:2] for string in strings if string}:
        seconds.setdefault(first, []).extend(second or (0, 0xFF))
    if len(seconds) > _MOST_OPENINGS:
        return np.array([0, 0x7F, 0, 0xFF, 0xC0, 0xFF, 0, 0xFF], np.int64)
    fours = [(first, first, min(some), max(some)) for first, some in seconds.items()]
    return np.array(fours, np.int64).ravel()


@inline
def _candidates(openings: Longs, data: Bytes, base: int, size: int) -> int:
    found, last = 0, 1 << size - 1  # The byte after the last is not in sight.
    for i in range(0, len(openings), 4):
        firsts = between(data, base, openings[i], openings[i + 1])
        if firsts:
            seconds = shift_right(between(data, base, openings[i + 2], openings[i + 3]), 1)
            found |= firsts & (seconds | last)
    return found & below(size)


@inline
def _class_before(matcher: Matcher, data: Bytes, start: int, at: int) -> int:
    return entry_at(matcher.classes, data, char_before(data, at))[0] if at > start else 0


@inline
def _class_at(matcher: Matcher, data: Bytes, at: int, end: int) -> int:
    return entry_at(matcher.classes, data, at)[0] if at < end else 0


@inline
def _inside_word(matcher: Matcher, data: Bytes, start: int, at: int, end: int) -> bool:
    """Han is written without spaces, so a word may start or end at any Han character."""
    if not matcher.whole_words:
        return False
    before, after = _class_before(matcher, data, start, at), _class_at(matcher, data, at, end)
    return before & after & WORD != 0 and (before | after) & HAN == 0


@inline
def _match(matcher: Matcher, data: Bytes, start: int, at: int, end: int) -> tuple[int, int]:
    """The key that matches at `at`, or NONE; and where to search on."""
    limit = end
    while True:
        key, after = longest_key(matcher.trie, ROOT, data, at, limit)
        if key == NONE or not _inside_word(matcher, data, start, after, end):
            break
        limit = char_before(data, after)
    if key == NONE or _inside_word(matcher, data, start, at, end):
        return NONE, at
    if matcher.flags[key] & SINGLE_WORD:
        around = _class_before(matcher, data, start, at) | _class_at(matcher, data, after, end)
        return NONE if around & WORD else key, after
    return key, after


@kernel
def split_at_matches(
    matcher: Matcher, data: Bytes, spans: Longs, count: int, out: Longs, _scratch: Array
) -> int:
    n = 0
    for i in range(count):
        start, end = bounds(spans[i])
        done = searched = start
        for base in range(end if spans[i] & WHOLE else start, end, WINDOW):
            candidates = _candidates(matcher.openings, data, base, min(end - base, WINDOW))
            while candidates:
                at, candidates = base + trailing_zeros(candidates), without_lowest_bit(candidates)
                if at < searched:
                    continue
                key, searched = _match(matcher, data, start, at, end)
                if key == NONE:
                    continue
                flags, before = matcher.flags[key], at
                while flags & LSTRIP and _class_before(matcher, data, done, before) & SPACE:
                    before = char_before(data, before)
                if done < before:
                    out[n], n = span(done, before), n + 1
                out[n], n, done = span(at, searched) | WHOLE, n + 1, searched
                while flags & RSTRIP and _class_at(matcher, data, done, end) & SPACE:
                    done = searched = entry_at(matcher.classes, data, done)[1]
        if done < end:
            out[n], n = span(done, end) | spans[i] & WHOLE, n + 1
    return n
