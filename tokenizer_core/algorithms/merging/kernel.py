"""The kernel that merges pairs, touching only the places where a pair occurs.

Every occurrence of a pair arises in the one merge that makes the later of its two tokens. So each
pair's places are filed once, side by side, and neighbours are tallied in plain arrays: the hash
table is asked once for each distinct neighbour, not once for each place.
"""

from tokenizer_core.algorithms.merging.bans import Bans, is_banned
from tokenizer_core.algorithms.merging.ranking import admit, requeue, rescore_around, take_best
from tokenizer_core.algorithms.merging.state import (
    AHEAD,
    BREAK,
    LEFT,
    NO_PAIR,
    RIGHT,
    Gathering,
    Index,
    Ranking,
    Rule,
    Text,
    count_at,
    enter_pair,
    find_pair,
    home,
    occurs_at,
    prefetch_place,
)
from tokenizer_core.kernels.arrays import Longs
from tokenizer_core.kernels.hashing import hash_bytes
from tokenizer_core.kernels.jit import inline, kernel, routine
from tokenizer_core.kernels.machine import prefetch
from tokenizer_core.kernels.utf8 import copy_bytes

FINISHED, PAUSED, NEEDS_PAIRS, NEEDS_SWEEP, NEEDS_SPELLINGS = range(5)


@inline
def _tally(gathering: Gathering, side: int, neighbour: int, count: int, used: int, k: int) -> int:
    """Note the k-th place's neighbour. Returns how many tallies that side now uses."""
    at = gathering.found[3 * k + 1 + side] = 2 * (neighbour + 1) + side
    tally = gathering.tallies[at]
    gathering.touched[2 * used + side] = at
    used += tally["size"] == 0
    tally["count"] += count
    tally["size"] += 1
    return used


@inline
def _ordered(side: int, token: int, at: int) -> tuple[int, int]:
    neighbour = (at >> 1) - 1
    return (token, neighbour) if side == RIGHT else (neighbour, token)


@routine
def _file(
    index: Index,
    gathering: Gathering,
    rule: Rule,
    side: int,
    used: int,
    found: int,
    token: int,
    replaced: int,
) -> None:
    """Enter the token's pairs on one side, and take their counts from the token it replaced."""
    tallies, touched, progress = gathering.tallies, gathering.touched, index.progress[0]
    for i in range(-AHEAD, used):
        if i + AHEAD < used:
            coming = touched[2 * (i + AHEAD) + side]
            prefetch(index.slots, home(index.slots, *_ordered(side, token, coming)))
            prefetch(index.slots, home(index.slots, *_ordered(side, replaced, coming)))
        if 0 <= i + AHEAD // 2 < used:
            coming = touched[2 * (i + AHEAD // 2) + side]
            prefetch(index.pairs, index.slots[home(index.slots, *_ordered(side, replaced, coming))])
        if i < 0:
            continue
        at = touched[2 * i + side]
        count, size = tallies[at]["count"], tallies[at]["size"]
        tallies[at]["count"], tallies[at]["size"], tallies[at]["cursor"] = 0, 0, -1
        if (at >> 1) - 1 == BREAK:
            continue
        if replaced != BREAK:
            old = find_pair(index, *_ordered(side, replaced, at))
            if old != NO_PAIR:
                index.pairs[old]["count"] -= count
        left, right = _ordered(side, token, at)
        width = index.tokens[left]["width"] + index.tokens[right]["width"]
        if count >= rule.least_count and width <= rule.max_width:
            pair = index.pairs[progress["pairs"]]
            pair["left"], pair["right"], pair["count"], pair["size"] = left, right, count, size
            pair["start"] = tallies[at]["cursor"] = progress["places"]
            enter_pair(index, progress["pairs"])
            progress["pairs"] += 1
            progress["places"] += size

    for k in range(found):
        at = gathering.found[3 * k + 1 + side]
        cursor = tallies[at]["cursor"]
        if cursor >= 0:
            back = 0 if side == RIGHT else index.tokens[(at >> 1) - 1]["cells"]
            index.places[cursor], tallies[at]["cursor"] = gathering.found[3 * k] - back, cursor + 1


@routine
def _merge(text: Text, index: Index, gathering: Gathering, rule: Rule, pair: int, new: int) -> int:
    """Replace the pair everywhere, leftmost first. Returns how often it occurred."""
    cells, tokens, record = text.cells, index.tokens, index.pairs[pair]
    left, right = record["left"], record["right"]
    split = tokens[left]["cells"]
    length = tokens[new]["cells"] = split + tokens[right]["cells"]
    tokens[new]["width"] = tokens[left]["width"] + tokens[right]["width"]
    found = lefts = rights = total = 0
    first, end = record["start"], record["start"] + record["size"]
    for at in range(first, min(first + AHEAD, end)):
        prefetch_place(text, index.places[at])
    for at in range(first, end):
        prefetch_place(text, index.places[min(at + AHEAD, end - 1)])
        place = index.places[at]
        if occurs_at(text, index, left, right, place):
            count, before = count_at(text, place), cells[place - 1]
            lefts = _tally(gathering, LEFT, max(before, -2 - before), count, lefts, found)
            rights = _tally(gathering, RIGHT, cells[place + length], count, rights, found)
            cells[place + split] = cells[place + length - 1] = -2 - new
            cells[place], gathering.found[3 * found] = new, place
            found, total = found + 1, total + count
    # Right first: in a b a b, the second merge takes back the (ab, a) that the first one made.
    _file(index, gathering, rule, RIGHT, rights, found, new, right)
    _file(index, gathering, rule, LEFT, lefts, found, new, left)
    record["count"], tokens[new]["count"] = 0, total
    tokens[left]["count"] -= total
    tokens[right]["count"] -= total
    index.progress[0]["total"] -= total
    return total


@inline
def _is_new_spelling(ranking: Ranking, token: int) -> bool:
    """Enter the token's spelling, unless another token has it."""
    offsets, spelt = ranking.spelling_offsets, ranking.spelt
    key = hash_bytes(ranking.spellings, offsets[token], offsets[token + 1]) | 1
    slot = key >> 1 & len(spelt) - 1
    while spelt[slot] and spelt[slot] != key:
        slot = slot + 1 & len(spelt) - 1
    is_new, spelt[slot] = spelt[slot] == 0, key
    return is_new


@kernel
def group_places(text: Text, index: Index, ranking: Ranking, starts: Longs) -> None:
    """Sort the places by their token into `places`, where token t's start at starts[t]."""
    cells, progress = text.cells, index.progress[0]
    for place in range(len(cells)):
        starts[cells[place] + 2] += cells[place] != BREAK
    for token in range(progress["tokens"]):
        starts[token + 2] += starts[token + 1]
        _is_new_spelling(ranking, token)
    for place in range(len(cells)):
        if cells[place] != BREAK:
            index.places[starts[cells[place] + 1]] = place
            starts[cells[place] + 1] += 1


@kernel
def merge_pairs(
    text: Text,
    index: Index,
    ranking: Ranking,
    gathering: Gathering,
    rule: Rule,
    bans: Bans,
    starts: Longs,
    sweep_at: int,
    until: int,
    merges: Longs,
) -> int:
    """Work until there are `until` tokens, or Python must make room. merges[3t:] describes t."""
    progress, tokens, offsets = index.progress[0], index.tokens, ranking.spelling_offsets
    while progress["filed"] < len(starts) - 2:
        token = progress["filed"]
        if progress["pairs"] + len(starts) > len(index.pairs):
            return NEEDS_PAIRS
        found = used = 0
        for at in range(starts[token], starts[token + 1]):
            prefetch_place(text, index.places[min(at + AHEAD, len(index.places) - 1)])
            place = gathering.found[3 * found] = index.places[at]
            count = count_at(text, place)
            used = _tally(gathering, RIGHT, text.cells[place + 1], count, used, found)
            tokens[token]["count"] += count
            found += 1
        _file(index, gathering, rule, RIGHT, used, found, token, BREAK)
        progress["total"] += tokens[token]["count"]
        progress["filed"] += 1

    while progress["tokens"] < until:
        new, pairs_before = progress["tokens"], progress["pairs"]
        if pairs_before + 2 * new + 2 > len(index.pairs):
            return NEEDS_PAIRS
        if progress["places"] > sweep_at:
            return NEEDS_SWEEP
        if progress["queued"] < 0:
            requeue(text, index, ranking, rule)
        pair = take_best(text, index, ranking, rule)
        if pair == NO_PAIR:
            return FINISHED
        left, right = index.pairs[pair]["left"], index.pairs[pair]["right"]
        start, spellings = min(offsets[right] + rule.marker, offsets[right + 1]), ranking.spellings
        offsets[new + 1] = (
            offsets[new] + offsets[left + 1] - offsets[left] + offsets[right + 1] - start
        )
        if offsets[new + 1] + 16 > len(spellings):
            return NEEDS_SPELLINGS
        middle = copy_bytes(spellings, offsets[left], offsets[left + 1], spellings, offsets[new])
        copy_bytes(spellings, start, offsets[right + 1], spellings, middle)
        is_barred = len(bans.nodes) > 0 and is_banned(bans, left, right, new)
        # Text such as <unk> must not become that token.
        if is_barred or not _is_new_spelling(ranking, new):
            index.pairs[pair]["count"] = 0
            continue
        merges[3 * new], merges[3 * new + 1] = left, right
        merges[3 * new + 2] = _merge(text, index, gathering, rule, pair, new)
        progress["tokens"] += 1
        admit(text, index, ranking, rule, pairs_before)
        if rule.by_likelihood:
            lost = merges[3 * new + 2] * (1 + (left == right))
            rescore_around(text, index, ranking, rule, left, lost)
            rescore_around(text, index, ranking, rule, right, lost)
    return PAUSED
