"""Which documents are held out, repeated or weighted, and the order of a shuffle.

Every draw goes by a seed and a document's text, and stored runs depend on its value.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from tokenizer_core.errors import TokmillError
from tokenizer_core.text.rules import Rules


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


def copies_of(
    hashes: NDArray[np.uint64], repeats: NDArray[np.float64], seed: int
) -> NDArray[np.int64]:
    """How often each document is trained on: 2.25 is twice, and a third time for a quarter."""
    # Its own stream of draws, so that the sample leans towards neither split.
    draws = scrambled(scrambled(np.asarray(hashes, np.uint64)) ^ shuffle_keys(seed, 0, 1))
    return np.floor(repeats).astype(np.int64) + (draws >> np.uint64(11) < repeats % 1 * 2**53)


def weights_for(shares: Mapping[str, float], sizes: Mapping[str, int]) -> dict[str, float]:
    """The weight that gives each dataset its share of the bytes. Those with none named divide the
    rest by their sizes. The least weight is 1, so that no word is lost to rounding.

    With 900 bytes of en and 100 of zh, a share of 0.5 for zh gives en 1 and zh 9.
    """
    for name, share in shares.items():
        if share and not sizes.get(name):
            raise TokmillError(f"dataset {name!r} has a tokenizer_share, and no text to train on.")
    others = sum(size for name, size in sizes.items() if name not in shares)
    rest = max(1 - sum(shares.values()), 0) / max(others, 1)
    weights = {n: shares[n] / max(size, 1) if n in shares else rest for n, size in sizes.items()}
    least = min((weight for name, weight in weights.items() if weight and sizes[name]), default=1)
    return {name: weight / least for name, weight in weights.items()}


def rules_for_signing(rules: Rules) -> Rules:
    """The rules for finding near-duplicates. `pattern` and `raw` would leave Chinese uncut."""
    return Rules(name="mixed", steps=rules.steps) if rules.name in ("pattern", "raw") else rules
