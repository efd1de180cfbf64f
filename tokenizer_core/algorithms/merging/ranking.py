"""Which pair to merge next.

Only pairs that score at least `bar` are queued, which keeps the heap small. When it runs dry the
bar is lowered. Counts only fall, so a queued score is checked just when it reaches the top.

A gain in likelihood also rises, when one of the pair's tokens grows rarer. So each token has chains
of its pairs, to score them again. A common token has thousands, nearly all far below the bar. It
therefore has a second chain, of the near ones: those that would reach the bar with the tokens'
counts rounded down. The others are looked at only when a rounded count changes.
"""

import math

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

# A token's chains, and a pair's links: _ALL or _NEAR, plus the side that the token is on.
_ALL, _NEAR = 0, 2
_FAR = -1  # As the score of a pair that is in no _NEAR chain.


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
def _gain(text: Text, index: Index, pair: int) -> float:
    """The rise in the corpus's unigram log-likelihood, sum(c log c) - T log T, from this merge."""
    record, total = index.pairs[pair], index.progress[0]["total"]
    left, right = record["left"], record["right"]
    a = index.tokens[left]["count"]
    if left != right:
        return _gain_between(record["count"], a, index.tokens[right]["count"], total)
    count = free = 0  # a a a holds two pairs, but only one merge.
    for at in range(record["start"], record["start"] + record["size"]):
        place = index.places[at]
        if place >= free and occurs_at(text, index, left, left, place):
            count, free = count + count_at(text, place), place + 2 * index.tokens[left]["cells"]
    return _x_log_x(count) + (_x_log_x(a - 2 * count) - _x_log_x(a)) + _shared_gain(count, total)


@inline
def _rounded_down(count: int) -> int:
    """To its first three binary digits."""
    dropped = highest_bit(count | 4) - 2
    return count >> dropped << dropped


@inline
def _is_near(index: Index, rule: Rule, pair: int) -> bool:
    record, progress = index.pairs[pair], index.progress[0]
    if not rule.by_likelihood or record["left"] == record["right"]:
        return True
    count = record["count"]
    a = max(_rounded_down(index.tokens[record["left"]]["count"]), count)
    b = max(_rounded_down(index.tokens[record["right"]]["count"]), count)
    return _gain_between(count, a, b, progress["total"]) * rule.gain_unit >= progress["bar"] - 1


@inline
def _score(text: Text, index: Index, rule: Rule, pair: int) -> int:
    if rule.by_likelihood:
        return int(_gain(text, index, pair) * rule.gain_unit)
    return index.pairs[pair]["count"]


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
def _goes_first(index: Index, ranking: Ranking, rule: Rule, score: int, pair: int, at: int) -> bool:
    """Whether the pair beats queue[at]: by score, then by its left token, then by its right."""
    if score != ranking.queue[at]["score"]:
        return score > ranking.queue[at]["score"]
    mine, other = index.pairs[pair], index.pairs[ranking.queue[at]["pair"]]
    a, b = mine["left"], other["left"]
    if a == b:
        a, b = mine["right"], other["right"]
    return _spelt_order(ranking, a, b) < 0 if rule.ties_by_spelling else a < b


@routine
def _settle(index: Index, ranking: Ranking, rule: Rule, score: int, pair: int, at: int) -> None:
    """Put the pair in the heap's hole at `at`, moving it up or down to where it belongs."""
    queue, size = ranking.queue, index.progress[0]["queued"]
    while at and _goes_first(index, ranking, rule, score, pair, at - 1 >> 1):
        queue[at] = queue[at - 1 >> 1]
        at = at - 1 >> 1
    while 2 * at + 1 < size:
        best = 2 * at + 1
        if best + 1 < size:
            rival = queue[best + 1]
            best += _goes_first(index, ranking, rule, rival["score"], rival["pair"], best)
        if _goes_first(index, ranking, rule, score, pair, best):
            break
        queue[at] = queue[best]
        at = best
    queue[at]["score"], queue[at]["pair"] = score, pair


@routine
def _offer(text: Text, index: Index, ranking: Ranking, rule: Rule, pair: int) -> None:
    """Queue the pair if it reaches the bar, and is not queued with as much already."""
    progress, score = index.progress[0], _score(text, index, rule, pair)
    if score >= progress["bar"] and score > ranking.ranked[pair]["score"]:
        ranking.ranked[pair]["score"] = score
        progress["queued"] += 1
        _settle(index, ranking, rule, score, pair, progress["queued"] - 1)


@inline
def _link(index: Index, ranking: Ranking, pair: int, chain: int) -> None:
    record, links = index.pairs[pair], ranking.ranked[pair]["next"]
    left, right = index.tokens[record["left"]]["chains"], index.tokens[record["right"]]["chains"]
    links[chain + LEFT], left[chain + LEFT] = left[chain + LEFT], pair
    links[chain + RIGHT], right[chain + RIGHT] = right[chain + RIGHT], pair


@inline
def _consider(text: Text, index: Index, ranking: Ranking, rule: Rule, pair: int) -> None:
    if ranking.ranked[pair]["score"] == _FAR:
        if not _is_near(index, rule, pair):
            return
        ranking.ranked[pair]["score"] = 0
        _link(index, ranking, pair, _NEAR)
    _offer(text, index, ranking, rule, pair)


@routine
def admit(text: Text, index: Index, ranking: Ranking, rule: Rule, first: int) -> None:
    """Consider the pairs from `first` on, which are not in the queue."""
    least = _least_hopeful_count(index, rule)
    for pair in range(first, index.progress[0]["pairs"]):
        if index.pairs[pair]["count"] >= least:
            ranking.ranked[pair]["score"] = _FAR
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
        score, pair = queue[0]["score"], queue[0]["pair"]
        progress["queued"] -= 1
        last = queue[progress["queued"]]
        _settle(index, ranking, rule, last["score"], last["pair"], 0)
        if score == ranking.ranked[pair]["score"]:
            ranking.ranked[pair]["score"] = 0
            if _score(text, index, rule, pair) >= score:
                return pair
            _offer(text, index, ranking, rule, pair)
