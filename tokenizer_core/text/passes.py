"""A splitting pass: a kernel that cuts spans into finer spans, with its scratch arrays."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tokenizer_core.kernels.arrays import Array, Bytes, Ints, Longs, scratch
from tokenizer_core.text.windows import WINDOW, padded

_ROUTE_CHARACTERS = 8192  # Well above MAX_WORD_LENGTH, since a full route keeps that many.
STRETCH_BYTES = 4096  # The most that a learnt segmenter tags at once.
UNIT = 12  # The numbers that it keeps for each unit.
# `step` goes into `steps` if the character is left alone. Its walk is from `node` to `slot`.
_FIELDS = "letter", "start", "step", "node", "slot", "key of one", "key of two"
_ON_ROUTE = np.dtype([("score", np.float64), *((name, np.int32) for name in _FIELDS)], align=True)


class PassScratch(NamedTuple):
    steps: Array  # By byte: the length of the word that starts there, negated for one character.
    route: Array  # The characters that jieba's route has passed lately, from right to left.
    ends: Ints  # Of the words.
    cuts: Longs  # A bit for each byte: whether a span starts there.
    units: Ints  # Of one stretch.

    @staticmethod
    def of(size: int) -> PassScratch:
        steps = scratch("steps", size, np.int16)
        route = scratch("route", _ROUTE_CHARACTERS, _ON_ROUTE)
        ends = scratch("ends", size + WINDOW, np.int32)
        cuts = scratch("cuts", size // WINDOW + 2, np.int64)
        units = scratch("units", STRETCH_BYTES * UNIT, np.int32)
        return PassScratch(steps, route, ends, cuts, units)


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
