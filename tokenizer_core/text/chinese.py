"""jieba's segmenting: the likeliest route through the dictionary's words, then the HMM."""

from typing import NamedTuple

import numpy as np

from tokenizer_core.kernels.arrays import Array, Bytes, Floats, Longs
from tokenizer_core.kernels.jit import inline, kernel, routine
from tokenizer_core.kernels.machine import choose
from tokenizer_core.kernels.spans import WHOLE, bounds, span
from tokenizer_core.kernels.trie import NONE, ROOT, Trie, child, exact_key
from tokenizer_core.kernels.utf8 import bytes_at, char_at, char_before, entry_at
from tokenizer_core.text.characters import HAN, JIEBA
from tokenizer_core.text.hmm import HAN_BYTES, mark_word_ends
from tokenizer_core.text.passes import RING, PassScratch

ABSENT = -np.inf  # The log-frequency of a deleted word.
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
def _find_route(jieba: Jieba, data: Bytes, start: int, end: int, work: PassScratch) -> None:
    """From right to left, choose each character's best first word; of equals, the longest."""
    nodes, ahead = jieba.trie.nodes, work.ahead
    here, after = 0, end
    ahead[0]["score"], ahead[0]["letter"] = 0.0, 0
    while after > start:
        at = char_before(data, after)
        code = char_at(data, at)[0]
        rest = ahead[here]["score"]
        here = here - 1 & RING - 1
        ahead[here]["end"] = after
        if jieba.classes[code] & JIEBA:
            letter = ahead[here]["letter"] = jieba.trie.letters[code]
            best, best_end = ABSENT, after
            node, last = child(nodes, ROOT, letter), here
            while node != NONE:
                following = last + 1 & RING - 1
                weight = jieba.log_frequencies[nodes[node]["key"] + 1] - jieba.log_total
                score = weight + ahead[following]["score"]
                best_end = choose(score >= best, ahead[last]["end"], best_end)
                best = score if score > best else best
                node, last = child(nodes, node, ahead[following]["letter"]), following
            if best == ABSENT:
                best, best_end = rest - jieba.log_total, after
            ahead[here]["score"] = best
            work.steps[at] = at - after if best_end == after else best_end - at
        else:
            ahead[here]["score"], ahead[here]["letter"] = 0.0, 0
            line_end = code == _CR and after < end and data[after] == _LF
            work.steps[at] = after - at + line_end
        after = at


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
