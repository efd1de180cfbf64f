"""Tells the quotes inside JSON's strings from those round them, without parsing."""

import numpy as np

from tokenizer_core.kernels.arrays import Array, Bytes, Longs


def are_escaped(data: Bytes, quotes: Longs) -> Array:
    """Whether an odd number of backslashes comes before each quote."""
    escaped = (data[quotes - 1] == ord("\\")) & (quotes > 0)
    doubtful = np.flatnonzero(escaped)
    doubtful = doubtful[data[quotes[doubtful] - 2] == ord("\\")]
    if len(doubtful):
        is_slash = data == ord("\\")
        runs = np.append(0, np.flatnonzero(is_slash[1:] & ~is_slash[:-1]) + 1)
        places = quotes[doubtful]
        escaped[doubtful] = (places - runs[np.searchsorted(runs, places) - 1]) % 2 == 1
    return escaped
