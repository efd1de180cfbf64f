"""Cutting by a learnt segmenter: a linear model tags each unit Begin, Middle, End or Single.

A feature's row has weights for four units: the one before its own, its own, and the two after. The
four tags' weights are 16-bit lanes of one int64, so one addition sums them all. Two more rows come
after those of the features: by the tag before, and by the tag that the `words` rule gave.
"""

import numpy as np

from tokenizer_core.kernels.arrays import Array, Bytes, Ints, Longs, aligned_zeros
from tokenizer_core.kernels.jit import inline, kernel, routine
from tokenizer_core.kernels.machine import choose, wrapping_sum
from tokenizer_core.kernels.spans import WHOLE, bounds, span
from tokenizer_core.kernels.trie import NONE, exact_key
from tokenizer_core.text.features import (
    FEATURES,
    GOLD_TAG,
    RULE_TAG,
    STOP,
    TAG,
    Tagger,
    describe,
    stretch_end,
)
from tokenizer_core.text.hmm import B, E, M, S
from tokenizer_core.text.passes import UNIT, PassScratch
from tokenizer_core.text.windows import WINDOW, below, between
from tokenizer_core.text.words import cut_words

LANE = 16
BY_TAG_BEFORE, BY_RULE_TAG = 8, 4  # How far from the end of the weights these rows start.
# Makes each lane positive, so that none borrows from the next. It favours no tag.
_RAISED = 0x8000_8000_8000_8000 - (1 << 64)
_NEVER = -(1 << 40)


def in_lanes(weights: Array) -> Longs:
    packed = aligned_zeros(weights.size // 4)
    for tag in range(4):
        packed += weights[..., tag].ravel().astype(np.int64) << LANE * tag
    return packed


@inline
def _lane(packed: int, tag: int) -> int:
    return wrapping_sum(packed, _RAISED) >> LANE * tag & 0xFFFF


@inline
def _sums(weights: Longs, units: Ints, u: int) -> tuple[int, int, int, int]:
    before = own = next_ = last = 0
    for feature in range(FEATURES):
        row = units[u + feature] + 0
        before, own = before + weights[row], own + weights[row + 1]
        next_, last = next_ + weights[row + 2], last + weights[row + 3]
    return before, own, next_, last


@inline
def _better(a: int, via_a: int, b: int, via_b: int, tag: int) -> tuple[int, int]:
    return max(via_a, via_b), choose(via_b >= via_a, b, a) << 2 * tag


@inline
def find_tags(weights: Longs, units: Ints, count: int, margin: int) -> None:
    """Viterbi's search. In training, a tag must beat the others by `margin` to be the gold one."""
    steps, trust = len(weights) - BY_TAG_BEFORE, len(weights) - BY_RULE_TAG
    from_b, from_m = weights[steps + B], weights[steps + M]
    from_e, from_s = weights[steps + E], weights[steps + S]
    b, m, e, s = _NEVER, _NEVER, _NEVER, 0
    _, here, next_, later = _sums(weights, units, 0)
    for u in range(0, UNIT * count, UNIT):
        scores = here + weights[trust + units[u + RULE_TAG]]
        if u + UNIT < UNIT * count:
            back, own, ahead, last = _sums(weights, units, u + UNIT)
            scores, here, next_, later = scores + back, next_ + own, later + ahead, last
        if margin:
            scores -= margin << LANE * units[u + GOLD_TAG]
        to_b, before_b = _better(E, e + _lane(from_e, B), S, s + _lane(from_s, B), B)
        to_m, before_m = _better(B, b + _lane(from_b, M), M, m + _lane(from_m, M), M)
        to_e, before_e = _better(B, b + _lane(from_b, E), M, m + _lane(from_m, E), E)
        to_s, before_s = _better(E, e + _lane(from_e, S), S, s + _lane(from_s, S), S)
        units[u + TAG] = before_b | before_m | before_e | before_s
        b, m = to_b + _lane(scores, B), to_m + _lane(scores, M)
        e, s = to_e + _lane(scores, E), to_s + _lane(scores, S)
    tag = S if s >= e else E
    for u in range(UNIT * (count - 1), -1, -UNIT):
        units[u + TAG], tag = tag, units[u + TAG] >> 2 * tag & 3


@routine
def _part_deleted_words(tagger: Tagger, data: Bytes, start: int, units: Ints, count: int) -> None:
    jieba, first = tagger.rule.jieba, 0
    for u in range(0, UNIT * count, UNIT):
        if units[u + TAG] >= E:
            key = exact_key(jieba.trie, data, start, units[u + STOP])
            if key != NONE and jieba.forced_apart[key]:
                for part in range(first, u, UNIT):
                    units[part + TAG] = S
            first, start = u + UNIT, units[u + STOP] + 0


@inline
def _cut_again(
    tagger: Tagger, data: Bytes, first: int, last: int, units: Ints, out: Longs, n: int
) -> int:
    """Append to out[:n] the words for the stretch out[first:last]."""
    count, start = describe(tagger, data, out[first:last], units), out[first] >> 32
    if not count:
        for i in range(first, last):
            out[n], n = out[i], n + 1
        return n
    find_tags(tagger.weights, units, count, 0)
    if len(tagger.rule.jieba.forced_apart):
        _part_deleted_words(tagger, data, start, units, count)
    for u in range(0, UNIT * count, UNIT):
        ends, stop = units[u + TAG] >= E, units[u + STOP] + 0
        out[n], n, start = span(start, stop), n + ends, choose(ends, stop, start)
    return n


@inline
def _is_ascii(data: Bytes, start: int, end: int) -> bool:
    for base in range(start, end, WINDOW):
        if between(data, base, 0x80, 0xFF) & below(min(end - base, WINDOW)):
            return False
    return True


@kernel
def split_learnt(
    tagger: Tagger, data: Bytes, spans: Longs, count: int, out: Longs, work: PassScratch
) -> int:
    n = 0
    for i in range(count):
        if spans[i] & WHOLE:
            out[n], n = spans[i], n + 1
            continue
        start, end = bounds(spans[i])
        found = cut_words(tagger.rule, data, start, end, work, out, n) - n
        if _is_ascii(data, start, end):
            n += found
            continue
        # The rule's words move to the end of a place for each byte, where no new word reaches one
        # that is still unread.
        last = n + end - start
        first = last - found
        for word in range(found - 1, -1, -1):
            out[first + word] = out[n + word]
        while first < last:
            after = stretch_end(out, first, last)
            n, first = _cut_again(tagger, data, first, after, work.units, out, n), after
    return n
