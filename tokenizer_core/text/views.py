"""Words as the strings that polars and Python use, made straight from their spans."""

import numpy as np
import pyarrow as pa

from tokenizer_core.kernels.arrays import Bytes, Longs, Slab
from tokenizer_core.kernels.jit import kernel
from tokenizer_core.kernels.spans import bounds
from tokenizer_core.kernels.utf8 import bytes_at, copy_bytes

_INLINE = 12  # Arrow keeps a string of up to this many bytes inside its 16-byte view.
# A byte, and what it decodes to. The second is never in UTF-8, but is slower to decode.
NUL, NOT_UTF8 = (0, "\0"), (0xFF, "\udcff")


@kernel
def _fill_views(data: Bytes, spans: Longs, views: Longs) -> None:
    for i in range(len(spans)):
        start, end = bounds(spans[i])
        size = end - start
        views[2 * i] = size | bytes_at(data, start, size) << 32
        views[2 * i + 1] = bytes_at(data, start + 4, size - 4) if size <= _INLINE else start << 32


def string_views(data: Bytes, spans: Longs, slab: Slab | None) -> pa.Array:
    size = 2 * len(spans)
    views = np.empty(size, np.int64) if slab is None else slab.take(len(slab.room(size)))
    _fill_views(data, spans, views)
    buffers = [None, pa.py_buffer(views), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string_view(), len(spans), buffers, 0)


@kernel
def write_separated(data: Bytes, spans: Longs, out: Bytes, count: int, separator: int) -> int:
    """Write the words with the separator between them, and return their length."""
    at = 0
    for i in range(count):
        start, end = bounds(spans[i])
        at = copy_bytes(data, start, end, out, at)
        out[at], at = separator, at + 1
    return max(at - 1, 0)
