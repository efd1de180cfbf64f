"""A splitting pass: a kernel that cuts spans into finer spans, with its scratch arrays."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tokenizer_core.kernels.arrays import Array, Bytes, Ints, Longs, scratch
from tokenizer_core.text.windows import WINDOW, padded

RING = 1024  # Above MAX_WORD_LENGTH: jieba's route looks no further ahead than one word.
STRETCH_BYTES = 4096  # The most that a learnt segmenter tags at once.
UNIT = 12  # The numbers that it keeps for each unit.
_AHEAD = np.dtype([("score", np.float64), ("letter", np.int32), ("end", np.int32)], align=True)


class PassScratch(NamedTuple):
    steps: Array  # By byte: the length of the word that starts there, negated for one character.
    ahead: Array  # The next RING characters on the route.
    ends: Ints  # Of the words.
    cuts: Longs  # A bit for each byte: whether a span starts there.
    units: Ints  # Of one stretch.

    @staticmethod
    def of(size: int) -> PassScratch:
        steps = scratch("steps", size, np.int16)
        ahead, ends = scratch("ahead", RING, _AHEAD), scratch("ends", size + WINDOW, np.int32)
        cuts = scratch("cuts", size // WINDOW + 2, np.int64)
        units = scratch("units", STRETCH_BYTES * UNIT, np.int32)
        return PassScratch(steps, ahead, ends, cuts, units)


class Pass(NamedTuple):
    kernel: Callable[..., int]
    tables: Any

    def __call__(self, data: Bytes, spans: Longs) -> Longs:
        """The finer spans, in this thread's scratch: use them before it splits again."""
        data = padded(data)
        out = scratch("spans", len(data) + WINDOW, np.int64)
        if np.may_share_memory(out, spans):
            out = scratch("finer spans", len(out), np.int64)
        count = self.kernel(self.tables, data, spans, len(spans), out, PassScratch.of(len(data)))
        return out[:count]
