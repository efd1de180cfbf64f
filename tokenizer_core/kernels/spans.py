"""A span is a range of bytes packed into one int64, so that spans sort by their start.

Splitting is a series of passes, each of which cuts the spans before it into finer ones. A span
marked WHOLE is a finished word, which later passes hand on untouched.
"""

import numpy as np

from tokenizer_core.kernels.arrays import Longs
from tokenizer_core.kernels.jit import inline

WHOLE = 1 << 31
END = WHOLE - 1


@inline
def span(start: int, end: int) -> int:
    return start << 32 | end


@inline
def bounds(packed: int) -> tuple[int, int]:
    return packed >> 32, packed & END


def spans_between(offsets: Longs) -> Longs:
    return offsets[:-1] << 32 | offsets[1:]


def first_spans(spans: Longs, offsets: Longs) -> Longs:
    """For documents that start at the offsets, the index of each one's first span."""
    return np.searchsorted(spans, offsets << 32)
