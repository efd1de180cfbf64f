"""A bigram model with interpolated Kneser-Ney smoothing (Chen and Goodman, 1998).

Each pair that was seen gives up a fixed part of its count. That part is shared among all tokens by
the number of different tokens that each was seen after: Francisco is common, but follows only San.
"""

import numpy as np

from tokenizer_core.kernels.arrays import Array, Floats, Longs

OUTCOME_BITS = 38  # A context, which is a token's id, has the rest of an int64.


class Discounted:
    """The chance of an outcome in a context, by absolute discounting. Contexts are below `size`."""

    def __init__(self, contexts: Longs, outcomes: Longs, size: int) -> None:
        keys, counts = np.unique(contexts << OUTCOME_BITS | outcomes, return_counts=True)
        self.contexts, self.outcomes = np.divmod(keys, 1 << OUTCOME_BITS)  # Each pair once.
        # Ney's estimate, with one added to each side so that it lies strictly between 0 and 1.
        once, twice = np.count_nonzero(counts == 1), np.count_nonzero(counts == 2)
        discount = (once + 1) / (once + 2 * twice + 2)
        totals = np.bincount(self.contexts, counts, size)
        given_up = discount * np.bincount(self.contexts, minlength=size)
        self._totals, self._given_up = np.maximum(totals, 1), np.where(totals, given_up, 1)
        # A last key, so that every search ends at one.
        self._keys = np.append(keys, np.iinfo(np.int64).max)
        self._kept = np.append(counts - discount, 0)

    def bits(self, contexts: Longs, outcomes: Longs, fallback_bits: Floats | float) -> Floats:
        """`fallback_bits` is each outcome's cost in the model that shares out what was given up."""
        keys = contexts << OUTCOME_BITS | outcomes
        places = np.searchsorted(self._keys, keys)
        is_seen = self._keys[places] == keys
        kept = np.log2(self._kept[places], out=np.full(len(keys), -np.inf), where=is_seen)
        # In logarithms, since the chance of a long string is too small for a float.
        shared = np.log2(self._given_up[contexts]) - fallback_bits
        return np.log2(self._totals[contexts]) - np.logaddexp2(kept, shared)


class Bigram:
    """Sequence s is symbols[offsets[s]:offsets[s + 1]], and every symbol is below `size`.

    The symbol `size` comes before each sequence and ends it, so its length is paid for too.
    """

    def __init__(self, symbols: Array, offsets: Longs, size: int) -> None:
        self._size = size
        self._pairs = Discounted(*self._neighbours(symbols, offsets), size + 1)
        followers, everyone = self._pairs.outcomes, np.arange(size + 1)
        continuations = Discounted(np.zeros_like(followers), followers, 1)
        self._alone = continuations.bits(np.zeros_like(everyone), everyone, np.log2(size + 1))

    def bits(self, symbols: Array, offsets: Longs) -> Floats:
        """The cost of each sequence."""
        before, after = self._neighbours(symbols, offsets)
        return sums_of_ended(self._pairs.bits(before, after, self._alone[after]), offsets)

    def _neighbours(self, symbols: Array, offsets: Longs) -> tuple[Longs, Longs]:
        joined = np.insert(symbols.astype(np.int64), offsets, self._size)
        return joined[:-1], joined[1:]


def sums_of_ended(values: Floats, offsets: Longs) -> Floats:
    """Each sequence's sum, where `values` has one more after each sequence, for its end."""
    return np.add.reduceat(values, offsets[:-1] + np.arange(len(offsets) - 1))
