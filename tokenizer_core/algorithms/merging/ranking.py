"""Which pair to merge next.

Only pairs that score at least `bar` are queued, which keeps the heap small. When it runs dry the
bar is lowered. Counts only fall, so a queued score is checked just when it reaches the top.

A gain in likelihood also rises, when one of the pair's tokens grows rarer. So each token has chains
of its pairs, to score them again. A common token has thousands, nearly all far below the bar. It
therefore has a second chain, of the near ones: those that would reach the bar with the tokens'
counts rounded down. The others are looked at only when a rounded count changes.
"""

import math
from typing import Any

from numba import int32

from tokenizer_core.algorithms.merging.state import (
    LEFT,
    NO_PAIR,
    RIGHT,
    Index,
    Ranking,
    Rule,
    Text,
    count_at,
    occurs_at,
)
from tokenizer_core.kernels.jit import inline, routine
from tokenizer_core.kernels.machine import highest_bit

_Entry = tuple[int, int, int, int]  # The fields of QUEUED.
# A token's chains, and a pair's links: _ALL or _NEAR, plus the side that the token is on.
_ALL, _NEAR = 0, 2
_WAITING, _FAR = -1, -2  # As the place of a pair that is not queued: in a _NEAR chain, or not.


@inline
def _x_log_x(x: int) -> float:
    return x * math.log(x) if x > 0 else 0.0


@inline
def _shared_gain(count: int, total: int) -> float:
    return _x_log_x(total) - _x_log_x(total - count)


@routine
def _gain_between(count: int, a: int, b: int, total: int) -> float:
    """For two different tokens, which occur a and b times."""
    parts = (_x_log_x(a - count) - _x_log_x(a)) + (_x_log_x(b - count) - _x_log_x(b))
    return _x_log_x(count) + parts + _shared_gain(count, total)


@routine
def _gain_of_repeat(text: Text, index: Index, pair: int) -> float:
    """For a token and itself. a a a holds two pairs, but only one merge."""
    record, total = index.pairs[pair], index.progress[0]["total"]
    token = record["left"]
    a, count, free = index.tokens[token]["count"], 0, 0
    for at in range(record["start"], record["start"] + record["size"]):
        place = index.places[at]
        if place >= free and occurs_at(text, index, token, token, place):
            count, free = count + count_at(text, place), place + 2 * index.tokens[token]["cells"]
    return _x_log_x(count) + (_x_log_x(a - 2 * count) - _x_log_x(a)) + _shared_gain(count, total)


@inline
def _rounded_down(count: int) -> int:
    """To its first three binary digits."""
    dropped = highest_bit(count | 4) - 2
    return count >> dropped << dropped


@inline
def _is_near(index: Index, rule: Rule, pair: int) -> bool:
    record, progress = index.pairs[pair], index.progress[0]
    if record["left"] == record["right"]:
        return True
    count = record["count"]
    a = max(_rounded_down(index.tokens[record["left"]]["count"]), count)
    b = max(_rounded_down(index.tokens[record["right"]]["count"]), count)
    return _gain_between(count, a, b, progress["total"]) * rule.gain_unit >= progress["bar"] - 1


@inline
def _score(text: Text, index: Index, rule: Rule, pair: int) -> int:
    """The pair's count, or what it adds to the unigram log-likelihood, sum(c log c) - T log T."""
    record, total = index.pairs[pair], index.progress[0]["total"]
    if not rule.by_likelihood:
        return record["count"]
    if record["left"] == record["right"]:
        return int(_gain_of_repeat(text, index, pair) * rule.gain_unit)
    a, b = index.tokens[record["left"]]["count"], index.tokens[record["right"]]["count"]
    return int(_gain_between(record["count"], a, b, total) * rule.gain_unit)


@inline
def _least_hopeful_count(index: Index, rule: Rule) -> int:
    """No pair with a lower count reaches the bar: n merges gain at most n (log T + 1)."""
    progress = index.progress[0]
    if rule.by_likelihood:
        most = (math.log(max(progress["total"], 1)) + 1) * rule.gain_unit
        return max(int(progress["bar"] / most), 1)
    return progress["bar"]


@routine
def _spelt_order(ranking: Ranking, a: int, b: int) -> int:
    offsets = ranking.spelling_offsets
    a_size, b_size = offsets[a + 1] - offsets[a], offsets[b + 1] - offsets[b]
    for i in range(min(a_size, b_size)):
        x, y = ranking.spellings[offsets[a] + i], ranking.spellings[offsets[b] + i]
        if x != y:
            return -1 if x < y else 1
    return a_size - b_size


@inline
def _goes_first(ranking: Ranking, by_spelling: bool, mine: _Entry, other: _Entry) -> bool:
    """By score, then by the left token, then by the right."""
    if mine[0] != other[0]:
        return mine[0] > other[0]
    a, b = (mine[2], other[2]) if mine[1] == other[1] else (mine[1], other[1])
    return _spelt_order(ranking, a, b) < 0 if by_spelling else a < b


@inline
def _entry(ranking: Ranking, at: int) -> _Entry:
    found = ranking.queue[at]
    return found["score"], found["left"], found["right"], found["pair"]


@inline
def _put(ranking: Ranking, entry: _Entry, at: int) -> None:
    hole = ranking.queue[at]
    hole["score"], hole["left"], hole["right"], hole["pair"] = entry
    ranking.ranked[entry[3]]["at"] = at


@routine
def _settle(ranking: Ranking, by_spelling: bool, size: int, entry: _Entry, at: int) -> None:
    """Put the entry in the heap's hole at `at`, moving it up or down to where it belongs."""
    while at and _goes_first(ranking, by_spelling, entry, _entry(ranking, at - 1 >> 1)):
        _put(ranking, _entry(ranking, at - 1 >> 1), at)
        at = at - 1 >> 1
    while 2 * at + 1 < size:
        best = 2 * at + 1
        if best + 1 < size:
            rival = _entry(ranking, best + 1)
            best += _goes_first(ranking, by_spelling, rival, _entry(ranking, best))
        if _goes_first(ranking, by_spelling, entry, _entry(ranking, best)):
            break
        _put(ranking, _entry(ranking, best), at)
        at = best
    _put(ranking, entry, at)


@inline
def _queue_at(index: Index, ranking: Ranking, rule: Rule, score: int, pair: int, at: int) -> None:
    record, size = index.pairs[pair], index.progress[0]["queued"]
    entry: Any = score, record["left"], record["right"], int32(pair)
    _settle(ranking, rule.ties_by_spelling, size, entry, at)


@inline
def _link(index: Index, ranking: Ranking, pair: int, chain: int) -> None:
    record, links = index.pairs[pair], ranking.ranked[pair]["next"]
    left, right = index.tokens[record["left"]]["chains"], index.tokens[record["right"]]["chains"]
    links[chain + LEFT], left[chain + LEFT] = left[chain + LEFT], pair
    links[chain + RIGHT], right[chain + RIGHT] = right[chain + RIGHT], pair


@inline
def _consider(text: Text, index: Index, ranking: Ranking, rule: Rule, pair: int) -> None:
    """Queue the pair if it reaches the bar, or raise it if it is queued with less."""
    progress, ranked = index.progress[0], ranking.ranked[pair]
    if ranked["at"] == _FAR:
        if not _is_near(index, rule, pair):
            return
        ranked["at"] = _WAITING
        _link(index, ranking, pair, _NEAR)
    score, at = _score(text, index, rule, pair), ranked["at"]
    if at == _WAITING and score >= progress["bar"]:
        progress["queued"] += 1
        _queue_at(index, ranking, rule, score, pair, progress["queued"] - 1)
    elif at != _WAITING and score > ranking.queue[at]["score"]:
        _queue_at(index, ranking, rule, score, pair, at)


@routine
def admit(text: Text, index: Index, ranking: Ranking, rule: Rule, first: int) -> None:
    """Consider the pairs from `first` on, which are not in the queue."""
    least = _least_hopeful_count(index, rule)
    for pair in range(first, index.progress[0]["pairs"]):
        if index.pairs[pair]["count"] >= least:
            ranking.ranked[pair]["at"] = _FAR if rule.by_likelihood else _WAITING
            if rule.by_likelihood:
                _link(index, ranking, pair, _ALL)
            _consider(text, index, ranking, rule, pair)


@routine
def requeue(text: Text, index: Index, ranking: Ranking, rule: Rule) -> None:
    index.progress[0]["queued"] = 0
    for token in index.tokens:
        for chain in range(4):
            token["chains"][chain] = NO_PAIR
    admit(text, index, ranking, rule, 0)


@routine
def rescore_around(
    text: Text, index: Index, ranking: Ranking, rule: Rule, token: int, lost: int
) -> None:
    """A token has lost occurrences, which raises the gain of each pair that holds it."""
    least, count = _least_hopeful_count(index, rule), index.tokens[token]["count"]
    first = _NEAR if _rounded_down(count) == _rounded_down(count + lost) else _ALL
    for chain in first + LEFT, first + RIGHT:
        pair = index.tokens[token]["chains"][chain]
        while pair != NO_PAIR:
            if index.pairs[pair]["count"] >= least:
                _consider(text, index, ranking, rule, pair)
            pair = ranking.ranked[pair]["next"][chain]


@routine
def take_best(text: Text, index: Index, ranking: Ranking, rule: Rule) -> int:
    """Remove the best pair from the queue, or return NO_PAIR if none scores enough."""
    progress, queue = index.progress[0], ranking.queue
    while True:
        if progress["queued"] == 0:
            if progress["bar"] == rule.least_score:
                return NO_PAIR
            # Queued gains are scored again and again, so few are let in at a time.
            lower = progress["bar"] // 3 * (2 if rule.by_likelihood else 1)
            progress["bar"] = max(lower, rule.least_score)
            requeue(text, index, ranking, rule)
            continue
        pair = queue[0]["pair"]
        score = _score(text, index, rule, pair)
        is_best = score >= queue[0]["score"]
        if not is_best and score >= progress["bar"]:
            _queue_at(index, ranking, rule, score, pair, 0)
            continue
        progress["queued"] -= 1
        size = progress["queued"]
        _settle(ranking, rule.ties_by_spelling, size, _entry(ranking, size), 0)
        ranking.ranked[pair]["at"] = _WAITING
        if is_best:
            return pair
