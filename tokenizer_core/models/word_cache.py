"""A bounded cache from short words to their ids.

An entry is half a cache line: 15 bytes of a word, a byte for its length and its number of ids,
then four ids. A word may be in either half of its line. Longer words seldom repeat.
"""

from tokenizer_core.kernels.arrays import Bytes, Ids, Longs, aligned_zeros
from tokenizer_core.kernels.hashing import mix
from tokenizer_core.kernels.jit import inline
from tokenizer_core.kernels.machine import choose, copy_16_bytes, shift_right
from tokenizer_core.kernels.spans import WHOLE, bounds
from tokenizer_core.kernels.utf8 import short_text

CACHED_IDS = 4
_CACHED_BYTES = 15
_ENTRY = 4
_ENTRIES = 1 << 18
_LENGTH_AT, _COUNT_AT = 56, 61
NOT_CACHED = _CACHED_BYTES + 1 << _LENGTH_AT  # A tail with this bit is in no entry.


def new_cache() -> Longs:
    return aligned_zeros(_ENTRY * _ENTRIES)


@inline
def key_of(cache: Longs, data: Bytes, packed: int) -> tuple[int, int, int]:
    """A word's head, its tail with its length, and its line."""
    start, end = bounds(packed)
    size = min(end - start, _CACHED_BYTES + 1)
    head, tail = short_text(data, start, size)
    length = size << _LENGTH_AT | (packed & WHOLE) * (NOT_CACHED // WHOLE)
    return head, tail | length, mix(head, tail) & len(cache) - 2 * _ENTRY


@inline
def recall(cache: Longs, head: int, tail: int, line: int, ids: Ids, n: int) -> int:
    """Put the word's ids at n, and return their number, or -1. May spoil CACHED_IDS ids."""
    entry = choose(cache[line] == head, line, line + _ENTRY)
    if (cache[entry] ^ head) | (cache[entry + 1] ^ tail) << 64 - _COUNT_AT:
        return -1
    copy_16_bytes(cache, entry + 2, ids, n)
    return shift_right(cache[entry + 1], _COUNT_AT)


@inline
def remember(cache: Longs, data: Bytes, packed: int, ids: Ids, first: int, end: int) -> None:
    head, tail, line = key_of(cache, data, packed)
    if not tail & NOT_CACHED and end - first <= CACHED_IDS:
        if cache[line] != head:
            copy_16_bytes(cache, line, cache, line + _ENTRY)
            copy_16_bytes(cache, line + 2, cache, line + _ENTRY + 2)
        cache[line], cache[line + 1] = head, tail | end - first << _COUNT_AT
        copy_16_bytes(ids, first, cache, line + 2)
