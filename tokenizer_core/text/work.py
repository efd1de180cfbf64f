"""The scratch arrays of a splitting pass."""

from typing import NamedTuple

import numpy as np

from tokenizer_core.kernels.arrays import Array, Ints, Longs, scratch
from tokenizer_core.text.windows import WINDOW

RING = 1024  # Above MAX_WORD_LENGTH: jieba's route looks no further ahead than one word.
_AHEAD = np.dtype([("score", np.float64), ("letter", np.int32), ("end", np.int32)], align=True)


class Work(NamedTuple):
    steps: Array  # By byte: the length of the word that starts there, negated for one character.
    ahead: Array  # The next RING characters on the route.
    ends: Ints  # Of the words.
    cuts: Longs  # A bit for each byte: whether a span starts there.

    @staticmethod
    def of(size: int) -> "Work":
        steps = scratch("steps", size, np.int16)
        ahead, ends = scratch("ahead", RING, _AHEAD), scratch("ends", size + WINDOW, np.int32)
        return Work(steps, ahead, ends, scratch("cuts", size // WINDOW + 2, np.int64))
