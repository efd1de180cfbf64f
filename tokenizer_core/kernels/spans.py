"""A span is a range of bytes packed into one int64, so that spans sort by their start.

Splitting is a series of passes, each of which cuts the spans before it into finer ones. A span
marked WHOLE is a finished word, which later passes hand on untouched.
"""

import numpy as np

from tokenizer_core.errors import TokmillError
from tokenizer_core.kernels.arrays import Longs, read_only
from tokenizer_core.kernels.jit import inline, kernel
from tokenizer_core.kernels.machine import choose

WHOLE = 1 << 31
END = WHOLE - 1
MAX_TEXT_BYTES = 1 << 30  # Normalising may lengthen a text.


@inline
def span(start: int, end: int) -> int:
    return start << 32 | end


@inline
def bounds(packed: int) -> tuple[int, int]:
    return packed >> 32, packed & END


def spans_between(offsets: Longs) -> Longs:
    if offsets[-1] > MAX_TEXT_BYTES:
        raise TokmillError(f"a text is longer than the limit of {MAX_TEXT_BYTES:,} bytes.")
    return offsets[:-1] << 32 | offsets[1:]


@kernel
def _find_word_offsets(spans: Longs, offsets: Longs, word_offsets: Longs) -> None:
    """Binary searches, all a step at a time, so that none waits for its own reads."""
    candidates = len(spans) + 1
    while candidates > 1:
        half = candidates >> 1
        for document in range(len(offsets)):
            is_before = spans[word_offsets[document] + half - 1] < offsets[document] << 32
            word_offsets[document] += choose(is_before, half, 0)
        candidates -= half


def find_word_offsets(spans: Longs, offsets: Longs) -> Longs:
    """For documents that start at the offsets, the index of each one's first span."""
    word_offsets = np.zeros(len(offsets), np.int64)
    _find_word_offsets(spans, read_only(offsets), word_offsets)
    return word_offsets
