"""jieba's segmenting: the likeliest route through the dictionary's words, then the HMM."""

from typing import Any, NamedTuple

import numpy as np

from tokenizer_core.kernels.arrays import Array, Bytes, Floats, Longs
from tokenizer_core.kernels.jit import inline, kernel, routine
from tokenizer_core.kernels.machine import choose, prefetch
from tokenizer_core.kernels.spans import WHOLE, bounds, span
from tokenizer_core.kernels.trie import NONE, ROOT, STUCK, Trie, arrive, exact_key, slot_after
from tokenizer_core.kernels.utf8 import bytes_at, char_at, char_before, entry_at
from tokenizer_core.text.characters import HAN, JIEBA
from tokenizer_core.text.hmm import HAN_BYTES, mark_word_ends
from tokenizer_core.text.passes import PassScratch
from tokenizer_core.text.rules import MAX_WORD_LENGTH

ABSENT = -np.inf  # The log-frequency of a deleted word.
_STRETCH = 128  # Characters whose reads of the trie are under way together.
_PAST_END = 3  # A route starts with this many characters that are in no word.
_REACH = MAX_WORD_LENGTH + _PAST_END  # A character's choice reads no further along the route.
_HIGH = ~0x7F7F_7F7F_7F7F_7F7F
_CR, _LF, _DOT, _PERCENT, _ZERO, _A = b"\r\n.%0a"


class Jieba(NamedTuple):
    trie: Trie
    log_frequencies: Floats  # By key + 1, so that the first, ABSENT, is for no word.
    log_total: float
    forced_apart: Array  # By key: deleted words, which the HMM may not join. May be empty.
    hmm_table: Floats
    classes: Array
    hmm: bool
    han_only: bool  # Cut inside runs of Han, and leave the text between them as it is.


@inline
def _prepare_step(nodes: Array, character: Any, node: int, letter: int) -> None:
    character["node"], character["slot"] = node, slot_after(nodes, node, letter)
    prefetch(nodes, character["slot"])


@inline
def _settle(
    jieba: Jieba, character: Any, following: Any, best: float, best_end: int, steps: Array
) -> None:
    """Take the character's best word, or leave it alone if that is ABSENT."""
    at, alone = character["start"], following["score"] - jieba.log_total
    is_single = (best == ABSENT) | (best_end == following["start"])
    steps[at] = choose(is_single, character["step"], best_end - at)
    # A character that is not cut ends a route, so the score starts again from 0.
    character["score"] = (alone if best == ABSENT else best) * (character["step"] < 0)


@inline
def _read_back(
    jieba: Jieba, data: Bytes, start: int, after: int, end: int, work: PassScratch, first: int
) -> tuple[int, int, int]:
    """Put a stretch of the characters before data[after] on the route, the nearest at `first`.

    Returns where they start in the data, and the range of the route that is not settled.
    """
    nodes, route, here, full = jieba.trie.nodes, work.route, first, first + _STRETCH
    following = route[first - 1]["letter"]
    while after > start and here < full:
        at = char_before(data, after)
        code, character = char_at(data, at)[0], route[here]
        is_cut = jieba.classes[code] & JIEBA != 0
        letter = choose(is_cut, jieba.trie.letters[code], 0)
        line_end = code == _CR and after < end and data[after] == _LF
        character["letter"], character["start"] = letter, at
        character["step"] = choose(is_cut, at - after, after - at + line_end)
        node, character["key of one"] = arrive(nodes, ROOT, letter)
        _prepare_step(nodes, character, node, following)
        if here == first and code < 0x80:  # English starts few words, and needs no more than this.
            is_stuck = arrive(nodes, node, character["slot"])[0] == STUCK
            if is_stuck & (character["key of one"] == NONE):
                _settle(jieba, character, route[here - 1], ABSENT, 0, work.steps)
                first += 1
        here, after, following = here + 1, at, letter
    return after, first, here


@inline
def _walk_on(jieba: Jieba, route: Array, first: int, last: int) -> None:
    for here in range(first, last):
        character = route[here]
        node, key = arrive(jieba.trie.nodes, character["node"], character["slot"])
        _prepare_step(jieba.trie.nodes, character, node, route[here - 2]["letter"])
        prefetch(jieba.log_frequencies, key + 1)
        character["key of two"] = key


@inline
def _better(jieba: Jieba, key: int, rest: Any, best: float, best_end: int) -> tuple[float, int]:
    """The best score and word end, given a longer word, which the character `rest` follows."""
    score = jieba.log_frequencies[key + 1] - jieba.log_total + rest["score"]
    return score if score > best else best, choose(score >= best, rest["start"], best_end)


@inline
def _choose_words(jieba: Jieba, route: Array, first: int, last: int, steps: Array) -> None:
    nodes = jieba.trie.nodes
    for here in range(first, last):
        character, following, rest = route[here], route[here - 1], here - 3
        best, best_end = _better(jieba, character["key of one"], following, ABSENT, 0)
        best, best_end = _better(jieba, character["key of two"], route[here - 2], best, best_end)
        node, key = arrive(nodes, character["node"], character["slot"])
        while node != STUCK:
            best, best_end = _better(jieba, key, route[rest], best, best_end)
            node, key = arrive(nodes, node, slot_after(nodes, node, route[rest]["letter"]))
            rest -= 1
        _settle(jieba, character, following, best, best_end, steps)


@inline
def _find_route(jieba: Jieba, data: Bytes, start: int, end: int, work: PassScratch) -> None:
    """From right to left, choose each character's best first word; of equals, the longest.

    The trie is too large for the caches. So a stretch of characters takes the first steps of its
    walks together, with no branch, and each loop starts fetching what the next one reads.
    """
    route, first, after = work.route, _PAST_END, end
    for here in range(_PAST_END):
        route[here]["score"], route[here]["letter"], route[here]["start"] = 0.0, 0, end
    while after > start:
        if first + _STRETCH > len(route):
            for here in range(_REACH):
                route[here] = route[first - _REACH + here]
            first = _REACH
        after, first, last = _read_back(jieba, data, start, after, end, work, first)
        _walk_on(jieba, route, first, last)
        _choose_words(jieba, route, first, last, work.steps)
        first = last


@inline
def _is_digit(byte: int) -> bool:
    return 0 <= byte - _ZERO < 10


@inline
def _is_alphanumeric(byte: int) -> bool:
    return (0 <= (byte | 0x20) - _A < 26) | _is_digit(byte)


@inline
def _ascii_word_end(data: Bytes, at: int, end: int, hmm: bool) -> int:
    """Letters and digits stay together. The HMM's step also joins 3.14%, and runs of symbols."""
    alphanumeric = _is_alphanumeric(data[at])
    at += 1
    if alphanumeric or hmm:
        while at < end and data[at] < 0x80 and _is_alphanumeric(data[at]) == alphanumeric:
            at += 1
    if alphanumeric and hmm:
        if at + 1 < end and data[at] == _DOT and _is_digit(data[at + 1]):
            at += 2
            while at < end and _is_digit(data[at]):
                at += 1
        if at < end and data[at] == _PERCENT:
            at += 1
    return at


@inline
def _each_character(data: Bytes, at: int, end: int, out: Longs, n: int) -> int:
    while at < end:
        after = char_at(data, at)[1]
        out[n], n, at = span(at, after), n + 1, after
    return n


@inline
def _cut_unknown_han(
    jieba: Jieba, data: Bytes, start: int, end: int, marks: Array, out: Longs, n: int
) -> int:
    mark_word_ends(jieba.hmm_table, data, start, end, marks)
    for at in range(start, end, HAN_BYTES):
        if marks[at]:
            after = at + HAN_BYTES
            key = exact_key(jieba.trie, data, start, after) if len(jieba.forced_apart) else NONE
            if key != NONE and jieba.forced_apart[key]:
                n = _each_character(data, start, after, out, n)
            else:
                out[n], n = span(start, after), n + 1
            start = after
    return n


@inline
def _cut_singles(
    jieba: Jieba, data: Bytes, at: int, end: int, marks: Array, out: Longs, n: int
) -> int:
    """Cut a run of characters that the route left as words of their own."""
    key = exact_key(jieba.trie, data, at, end) if jieba.hmm else NONE
    if jieba.log_frequencies[key + 1] != ABSENT:
        return _each_character(data, at, end, out, n)  # The route chose against this word.
    while at < end:
        after = _ascii_word_end(data, at, end, jieba.hmm) if data[at] < 0x80 else at + HAN_BYTES
        if jieba.hmm and data[at] >= 0x80:
            while after < end and data[after] >= 0x80:
                after += HAN_BYTES
            n = _cut_unknown_han(jieba, data, at, after, marks, out, n)
        else:
            out[n], n = span(at, after), n + 1
        at = after
    return n


@inline
def cut_by_route(
    jieba: Jieba, data: Bytes, at: int, end: int, work: PassScratch, out: Longs, n: int
) -> int:
    _find_route(jieba, data, at, end, work)
    steps = work.steps
    while at < end:
        after = at + abs(steps[at])
        if after < end and steps[at] & steps[after] < 0:
            while after < end and steps[after] < 0:
                after -= steps[after]
            n = _cut_singles(jieba, data, at, after, steps, out, n)
        else:
            out[n], n = span(at, after), n + 1
        at = after
    return n


@inline
def _run_end(table: Array, data: Bytes, at: int, end: int) -> tuple[int, bool]:
    """Where the run of Han, or of other characters, ends; and whether it is Han."""
    first, at = entry_at(table, data, at)
    while at < end:
        kind, after = entry_at(table, data, at)
        if (kind ^ first) & HAN:
            break
        at = after
    return at, first & HAN != 0


@routine
def _copy_ascii(data: Bytes, spans: Longs, first: int, count: int, out: Longs, n: int) -> int:
    """Hand on short spans that have no Han, and return the index of the first other."""
    for i in range(first, count):
        start, end = bounds(spans[i])
        size = end - start
        if (bytes_at(data, start, size) | bytes_at(data, start + 8, size - 8)) & _HIGH or size > 16:
            return i
        out[n + i - first] = spans[i]
    return count


@kernel
def split_chinese(
    jieba: Jieba, data: Bytes, spans: Longs, count: int, out: Longs, work: PassScratch
) -> int:
    n = i = 0
    while i < count:
        if jieba.han_only:
            copied = _copy_ascii(data, spans, i, count, out, n) - i
            i, n = i + copied, n + copied
            if i == count:
                break
        (at, end), whole, i = bounds(spans[i]), spans[i] & WHOLE, i + 1
        while at < end:
            after, cutting = end, not whole
            if jieba.han_only and cutting:
                after, cutting = _run_end(jieba.classes, data, at, end)
            if cutting:
                n = cut_by_route(jieba, data, at, after, work, out, n)
            else:
                out[n], n = span(at, after) | whole, n + 1
            at = after
    return n
