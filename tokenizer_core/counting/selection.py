"""Which documents are held out, and the order of a shuffle. Stored runs depend on both."""

import numpy as np
from numpy.typing import NDArray


def scrambled(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's step: a permutation of the 64-bit integers, the same under any NumPy."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))


def shuffle_keys(seed: int, start: int, stop: int) -> NDArray[np.uint64]:
    """A shuffle sorts the documents by these keys, here of those numbered from start to stop."""
    origin = scrambled(np.array([seed], np.uint64))
    return scrambled(np.add(origin, np.arange(start, stop, dtype=np.uint64)))


def is_validation(hashes: NDArray[np.uint64], fraction: float) -> NDArray[np.bool_]:
    """Which documents are held out, by the hash of their text alone. A larger share only adds."""
    # Scrambled, so that no other sample drawn from these hashes leans towards one split.
    return scrambled(~np.asarray(hashes, np.uint64)) < np.uint64(int(fraction * 2**64))
