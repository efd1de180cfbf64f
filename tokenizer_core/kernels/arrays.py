"""Names for the array types that kernels take."""

import mmap
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Ids = NDArray[np.uint32]
Hashes = NDArray[np.uint64]
Floats = NDArray[np.float64]
Array = NDArray[Any]

_CACHE_LINE, _HUGE_PAGE = 64, 1 << 21
_SCRATCH = threading.local()
_SLAB_BYTES = 1 << 26
_KEPT_ITEMS = 1 << 22


def scratch(name: str, size: int, dtype: Any) -> Array:
    """This thread's array of that name, with stale contents: fresh pages cost more than kernels.

    It is good until the thread asks for the name again. Very large ones are not kept.
    """
    array = vars(_SCRATCH).get(name)
    if array is None or len(array) < size:
        if size > _KEPT_ITEMS:
            return np.empty(size, dtype)
        # Not from numpy, which asks for huge pages: most of a worst case is never touched.
        pages = mmap.mmap(-1, 2 * (size + 1) * np.dtype(dtype).itemsize, mmap.MAP_PRIVATE)
        array = vars(_SCRATCH)[name] = np.frombuffer(pages, dtype)
    return array[:size]


class Slab(threading.local):
    """Each thread's results, written side by side into large arrays.

    Those get huge pages, which cost a fifth of what small ones do, and nothing is copied.
    """

    def __init__(self, dtype: Any) -> None:
        self._free = np.empty(0, dtype)

    @staticmethod
    def for_batches(count: int, dtype: Any) -> Slab | None:
        """A small result should not hold on to a huge page."""
        return Slab(dtype) if count > 16 else None

    def room(self, size: int) -> Array:
        if len(self._free) < size:
            self._free = np.empty(max(size, _SLAB_BYTES // self._free.itemsize), self._free.dtype)
        return self._free[:size]

    def take(self, size: int) -> Array:
        """Keep the start of the last `room`."""
        taken, self._free = self._free[:size], self._free[size:]
        return taken


def read_only(array: Array) -> Array:
    """numba compiles again for an array that differs only in this flag; Arrow's always have it."""
    view = array.view()
    view.flags.writeable = False
    return view


def running_total(sizes: Array) -> Longs:
    """[2, 3] -> [0, 2, 5]"""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def joined_offsets(parts: Sequence[Longs]) -> Longs:
    """The offsets of several lists of lists, put end to end."""
    return running_total(np.concatenate([np.diff(part) for part in parts]))


def with_room(array: Array, used: int, needed: int) -> Array:
    """The array if it holds `needed` items, else a larger one that starts with its `used`."""
    if needed <= len(array):
        return array
    larger = np.zeros(max(needed, 2 * len(array)), array.dtype)
    larger[:used] = array[:used]
    return larger


def aligned_zeros(size: int, dtype: Any = np.int64) -> Array:
    """Starts on a cache line, so that no slot of a table lies across two; or on a huge page.

    Written now, since a page that is read first and written later faults twice.
    """
    size *= np.dtype(dtype).itemsize
    unit = _HUGE_PAGE if size >= _HUGE_PAGE else _CACHE_LINE
    spare = np.empty(size + unit, np.uint8)
    zeros = spare[-spare.ctypes.data % unit :][:size]
    zeros.fill(0)
    return zeros.view(dtype)
