"""Cutting a plain UTF-8 file between documents by seeking, so that no one need read it all first.

A range holds as many whole documents as fit, and at least one. Its end depends only on the bytes
before it, so appending to a file moves no cut.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from tokenizer_core.reading.records.streams import ENDINGS, first_end, last_end

_WINDOW = 2**14
_COUNTED_AT_ONCE = 2**20
_OVERLAP = 2  # A paragraph's end has two bytes, and a third may finish its \r\n.


def cuts_between(
    opened: Any, start: int, stop: int, size_at: Callable[[int], int], unit: str
) -> list[int]:
    """Offsets from `start` to `stop`. Each is about `size_at(previous)` after the previous."""
    cuts, endings = [start], ENDINGS[unit]
    while (limit := cuts[-1] + size_at(cuts[-1])) < stop:
        cuts.append(
            _end_before(opened, cuts[-1], limit, endings)
            or _end_after(opened, max(limit - _OVERLAP, cuts[-1]), stop, endings)
        )
    return cuts if cuts[-1] == stop else [*cuts, stop]


def _end_before(opened: Any, start: int, limit: int, endings: tuple[bytes, ...]) -> int:
    for high in range(limit, start, -_WINDOW):
        low = opened.seek(max(high - _WINDOW - _OVERLAP, start))
        if end := last_end(opened.read(high + 1 - low), endings, high - low):
            return low + end
    return 0


def _end_after(opened: Any, start: int, stop: int, endings: tuple[bytes, ...]) -> int:
    for low in range(start, stop, _WINDOW):
        opened.seek(low)
        if end := first_end(opened.read(min(_WINDOW + _OVERLAP, stop - low)), endings, 0):
            return low + end
    return stop


def line_ends_in(data: bytes) -> int:
    """\\n, \\r\\n and \\r each count once."""
    codes, count = np.frombuffer(data, np.uint8), 0
    for start in range(0, len(data), _COUNTED_AT_ONCE):
        count += int(np.count_nonzero(codes[start : start + _COUNTED_AT_ONCE] == ord("\n")))
    if b"\r" in data:
        returns = np.flatnonzero(codes == ord("\r"))
        count += int(np.count_nonzero(codes.take(returns + 1, mode="clip") != ord("\n")))
    return count
