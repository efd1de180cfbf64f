"""The arrays of the pair-merging engine, and the table that finds a pair among them."""

from typing import NamedTuple

import numpy as np

from tokenizer_core.kernels.arrays import Array, Bytes, Ints, Longs
from tokenizer_core.kernels.hashing import mix
from tokenizer_core.kernels.jit import inline, kernel
from tokenizer_core.kernels.machine import prefetch

BREAK = -1  # The cell between two words.
NO_PAIR = -1
LEFT, RIGHT = 0, 1
BLOCK_BITS = 7
AHEAD = 16  # A loop starts fetching what it will read this many turns later.

# A pair occurs at places[start:start + size], in order. Some of those may have been merged away.
PAIR = np.dtype(
    [("left", "i4"), ("right", "i4"), ("count", "i8"), ("start", "i4"), ("size", "i4")], align=True
)
# `cells` is a token's length in the text, and `width` its length as the limit counts it.
# `chains` has the first pair of each of its four chains: see ranking.py.
TOKEN = np.dtype(
    [("count", "i8"), ("cells", "i4"), ("width", "i4"), ("chains", "i4", (4,))], align=True
)
# What is known of the pairs that one token forms with one neighbour, while they are gathered.
TALLY = np.dtype([("count", "i8"), ("size", "i4"), ("cursor", "i4")], align=True)
# A pair's tokens break ties. They are in the queue too, since looking them up misses the cache.
QUEUED = np.dtype([("score", "i8"), ("left", "i4"), ("right", "i4"), ("pair", "i4")], align=True)
RANKED = np.dtype([("at", "i4"), ("next", "i4", (4,))], align=True)
PROGRESS = np.dtype(
    [(name, "i8") for name in ("filed", "tokens", "pairs", "places", "queued", "bar", "total")]
)


class Text(NamedTuple):
    """All the words, with a BREAK before and after each.

    A token's first cell holds its id. Its other cells are negative, and the last holds -2 - id,
    so that the token before a place is found in one step. Cells before run_ends[r], and from the
    end of the run before, belong to words that occur run_counts[r] times.
    """

    cells: Ints
    run_ends: Longs
    run_counts: Longs
    block_runs: Longs  # The run of each block's first cell.


class Rule(NamedTuple):
    """Which pair is best, and which may be merged at all."""

    by_likelihood: bool
    ties_by_spelling: bool
    least_count: int
    least_score: int
    gain_unit: float  # Scores are whole numbers: this many to one nat.
    max_width: int
    marker: int  # Bytes at the start of a right token's spelling that a merge leaves out.


class Index(NamedTuple):
    pairs: Array
    slots: Ints  # Open addressing: a pair's number + 1, or 0.
    places: Ints
    tokens: Array
    progress: Array


class Ranking(NamedTuple):
    queue: Array  # A heap. A pair's score in it is never below the truth.
    ranked: Array  # By pair: its place in the queue, and its links in the chains.
    spellings: Bytes
    spelling_offsets: Longs  # Token t is spelt from spelling_offsets[t] to spelling_offsets[t + 1].
    spelt: Longs  # Open addressing: the hash of every token's spelling.


class Gathering(NamedTuple):
    """Scratch for filing new pairs. Index 2 x (neighbour + 1) + side; side 1 is to the right."""

    tallies: Array
    touched: Ints  # Interleaved by side: the tallies in use.
    found: Ints  # Triples: a place, and its two tallies.


@inline
def home(slots: Ints, left: int, right: int) -> int:
    return mix(left, right) & len(slots) - 1


@inline
def find_pair(index: Index, left: int, right: int) -> int:
    slot = home(index.slots, left, right)
    while index.slots[slot]:
        pair = index.slots[slot] - 1
        if index.pairs[pair]["left"] == left and index.pairs[pair]["right"] == right:
            return pair
        slot = slot + 1 & len(index.slots) - 1
    return NO_PAIR


@inline
def enter_pair(index: Index, pair: int) -> None:
    slot = home(index.slots, index.pairs[pair]["left"], index.pairs[pair]["right"])
    while index.slots[slot]:
        slot = slot + 1 & len(index.slots) - 1
    index.slots[slot] = pair + 1


@inline
def occurs_at(text: Text, index: Index, left: int, right: int, place: int) -> bool:
    return text.cells[place] == left and text.cells[place + index.tokens[left]["cells"]] == right


@inline
def prefetch_place(text: Text, place: int) -> None:
    prefetch(text.cells, place)
    prefetch(text.block_runs, place >> BLOCK_BITS)


@inline
def count_at(text: Text, place: int) -> int:
    """How often the word that holds this cell occurs."""
    run = text.block_runs[place >> BLOCK_BITS]
    while place >= text.run_ends[run]:
        run += 1
    return text.run_counts[run]


@kernel
def sweep(text: Text, index: Index, least_count: int, check_places: bool) -> None:
    """Drop the pairs that can no longer win, close the gaps, and fill the empty `slots` again."""
    pairs, places, progress = index.pairs, index.places, index.progress[0]
    kept = used = 0
    for pair in range(progress["pairs"]):
        if pairs[pair]["count"] < least_count:
            continue
        left, right, start = pairs[pair]["left"], pairs[pair]["right"], used
        for at in range(pairs[pair]["start"], pairs[pair]["start"] + pairs[pair]["size"]):
            if check_places:
                prefetch(text.cells, places[min(at + AHEAD, progress["places"] - 1)])
            places[used] = places[at]
            used += not check_places or occurs_at(text, index, left, right, places[at])
        pairs[kept] = pairs[pair]
        pairs[kept]["start"], pairs[kept]["size"] = start, used - start
        kept += 1
    for pair in range(kept):
        coming = pairs[min(pair + AHEAD, kept - 1)]
        prefetch(index.slots, home(index.slots, coming["left"], coming["right"]))
        enter_pair(index, pair)
    progress["pairs"], progress["places"] = kept, used
