"""Which documents repeat an earlier one.

A document is known by its rank: a number that rises in corpus order, and is lower for every
validation document than for any other. A document goes if it matches one of lower rank, whether or
not that one stays. So no decision waits for another, and the work divides by ranges of keys.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tokenizer_core.kernels.arrays import Array, Bytes, Floats, Hashes, Ints, Longs
from tokenizer_core.kernels.jit import kernel
from tokenizer_core.kernels.machine import prefetch
lazy from tokenizer_core.counting.minhash import LEAST_SIMILARITY, similarity

FOR_TRAINING = 1 << 62  # The bit of a rank that validation documents lack.
_AHEAD = 16


class Pairs(NamedTuple):
    """The ranks of documents, each with that of an earlier one."""

    later: Longs
    earlier: Longs

    def select(self, wanted: Array) -> Pairs:
        return Pairs(self.later[wanted], self.earlier[wanted])


@kernel
def _least_ranks(keys: Longs, slots: Ints, leaders: Ints, ranks: Longs) -> None:
    """Each rank becomes the least of those with its key. A slot holds a place plus 1."""
    mask = len(slots) - 1
    for at in range(len(keys)):
        prefetch(slots, keys[min(at + _AHEAD, len(keys) - 1)] & mask)
        slot = keys[at] & mask
        while slots[slot] and keys[slots[slot] - 1] != keys[at]:
            slot = (slot + 1) & mask
        if not slots[slot]:
            slots[slot] = at + 1
        leader = leaders[at] = slots[slot] - 1
        ranks[leader] = min(ranks[leader], ranks[at])
    for at in range(len(keys)):
        ranks[at] = ranks[leaders[at]]


def sharing_keys(keys: Hashes, ranks: Longs) -> Pairs:
    """Each document with the earliest that has its key. Keys [7, 8, 7] pair rank 2 with rank 0."""
    slots, least = np.zeros(2 << len(keys).bit_length(), np.int32), ranks.copy()
    _least_ranks(keys.view(np.int64), slots, np.empty(len(keys), np.int32), least)
    return Pairs(ranks, least).select(least < ranks)


def matches(
    equal: Pairs, candidates: Pairs, sketches_of: Callable[[Longs], Bytes]
) -> tuple[Pairs, Floats]:
    """Each duplicate in corpus order, with its match and their similarity.

    The match is its first exact copy or, if it has none, the earliest candidate that is like it.
    """
    shares = np.ones(len(equal.later))
    candidates = candidates.select(~np.isin(candidates.later, equal.later))
    if len(candidates.later):
        candidates = candidates.select(np.lexsort(candidates[::-1]))
        steps = np.diff(candidates, prepend=-1)
        candidates = candidates.select(steps[0] | steps[1] != 0)  # A pair may share several keys.
        found = similarity(*map(sketches_of, candidates))
        alike = np.flatnonzero(found >= LEAST_SIMILARITY)
        alike = alike[np.diff(candidates.later[alike], prepend=-1) != 0]
        equal = Pairs(*np.concatenate([equal, candidates.select(alike)], axis=1))
        shares = np.concatenate([shares, found[alike]])
    order = np.argsort(equal.later % FOR_TRAINING)
    return equal.select(order), shares[order]
