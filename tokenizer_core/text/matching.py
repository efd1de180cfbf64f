"""Finds strings that must stay whole, leftmost and longest first."""

from collections.abc import Sequence
from typing import NamedTuple

from tokenizer_core.kernels.arrays import Array, Bytes, Longs
from tokenizer_core.kernels.jit import inline, kernel
from tokenizer_core.kernels.spans import WHOLE, bounds, span
from tokenizer_core.kernels.trie import NONE, ROOT, Trie, build_trie, longest_key
from tokenizer_core.kernels.utf8 import char_at, char_before, entry_at
from tokenizer_core.text.characters import HAN, WORD, classes


class Matcher(NamedTuple):
    trie: Trie
    classes: Array
    whole_words: bool  # AI is not found in FAIL.

    @staticmethod
    def of(strings: Sequence[str], whole_words: bool = False) -> "Matcher":
        return Matcher(build_trie(strings), classes(), whole_words)


@inline
def _inside_word(matcher: Matcher, data: Bytes, start: int, at: int, end: int) -> bool:
    """Han is written without spaces, so a word may start or end at any Han character."""
    if not (matcher.whole_words and start < at < end):
        return False
    before = entry_at(matcher.classes, data, char_before(data, at))[0]
    after = entry_at(matcher.classes, data, at)[0]
    return before & after & WORD != 0 and (before | after) & HAN == 0


@kernel
def split_at_matches(
    matcher: Matcher, data: Bytes, spans: Longs, count: int, out: Longs, _scratch: Array
) -> int:
    n = 0
    for i in range(count):
        start, end = bounds(spans[i])
        done = start
        at = end if spans[i] & WHOLE else start
        while at < end:
            limit = end
            while True:
                key, after = longest_key(matcher.trie, ROOT, data, at, limit)
                if key == NONE or not _inside_word(matcher, data, start, after, end):
                    break
                limit = char_before(data, after)
            if key == NONE or _inside_word(matcher, data, start, at, end):
                at = char_at(data, at)[1]
                continue
            if done < at:
                out[n], n = span(done, at), n + 1
            out[n], n = span(at, after) | WHOLE, n + 1
            at = done = after
        if done < end:
            out[n], n = span(done, end) | spans[i] & WHOLE, n + 1
    return n
