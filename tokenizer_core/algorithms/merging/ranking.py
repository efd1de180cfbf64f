"""Which pair to merge next.

Only pairs that score at least `bar` are queued, which keeps the heap small. When it runs dry the
bar is lowered. Counts only fall, so a queued score is checked just when it reaches the top.
"""

import math

from tokenizer_core.algorithms.merging.state import (
    NO_PAIR,
    Index,
    Ranking,
    Rule,
    Text,
    count_at,
    occurs_at,
)
from tokenizer_core.kernels.jit import inline, routine


@inline
def _x_log_x(x: int) -> float:
    return x * math.log(x) if x > 0 else 0.0


@routine
def _gain(text: Text, index: Index, pair: int) -> float:
    """The rise in the corpus's unigram log-likelihood, sum(c log c) - T log T, from this merge."""
    record, total = index.pairs[pair], index.progress[0]["total"]
    left, right, count = record["left"], record["right"], record["count"]
    a, b = index.tokens[left]["count"], index.tokens[right]["count"]
    if left == right:
        count = free = 0  # a a a holds two pairs, but only one merge.
        for at in range(record["start"], record["start"] + record["size"]):
            place = index.places[at]
            if place >= free and occurs_at(text, index, left, left, place):
                count, free = count + count_at(text, place), place + 2 * index.tokens[left]["cells"]
        parts = _x_log_x(a - 2 * count) - _x_log_x(a)
    else:
        parts = (_x_log_x(a - count) - _x_log_x(a)) + (_x_log_x(b - count) - _x_log_x(b))
    return _x_log_x(count) + parts + (_x_log_x(total) - _x_log_x(total - count))


@inline
def _score(text: Text, index: Index, rule: Rule, pair: int) -> int:
    if rule.by_likelihood:
        return int(_gain(text, index, pair) * rule.gain_unit)
    return index.pairs[pair]["count"]


@inline
def least_hopeful_count(index: Index, rule: Rule) -> int:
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


@routine
def admit(text: Text, index: Index, ranking: Ranking, rule: Rule, first: int) -> None:
    """Consider the pairs from `first` on, which are not in the queue."""
    least = least_hopeful_count(index, rule)
    for pair in range(first, index.progress[0]["pairs"]):
        record = index.pairs[pair]
        if record["count"] >= least:
            ranked = ranking.ranked[pair]
            left, right = index.tokens[record["left"]], index.tokens[record["right"]]
            ranked["next_left"], left["chain_left"] = left["chain_left"], pair
            ranked["next_right"], right["chain_right"] = right["chain_right"], pair
            ranked["score"] = 0
            _offer(text, index, ranking, rule, pair)


@routine
def requeue(text: Text, index: Index, ranking: Ranking, rule: Rule) -> None:
    index.progress[0]["queued"] = 0
    for token in index.tokens:
        token["chain_left"] = token["chain_right"] = NO_PAIR
    admit(text, index, ranking, rule, 0)


@routine
def rescore_around(text: Text, index: Index, ranking: Ranking, rule: Rule, token: int) -> None:
    """A token has grown rarer, which raises the gain of each pair that holds it."""
    least = least_hopeful_count(index, rule)
    for on_left in (True, False):
        pair = index.tokens[token]["chain_left"] if on_left else index.tokens[token]["chain_right"]
        while pair != NO_PAIR:
            if index.pairs[pair]["count"] >= least:
                _offer(text, index, ranking, rule, pair)
            ranked = ranking.ranked[pair]
            pair = ranked["next_left"] if on_left else ranked["next_right"]


@routine
def take_best(text: Text, index: Index, ranking: Ranking, rule: Rule) -> int:
    """Remove the best pair from the queue, or return NO_PAIR if none scores enough."""
    progress, queue = index.progress[0], ranking.queue
    while True:
        if progress["queued"] == 0:
            if progress["bar"] == rule.least_score:
                return NO_PAIR
            progress["bar"] = max(progress["bar"] // 3, rule.least_score)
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
