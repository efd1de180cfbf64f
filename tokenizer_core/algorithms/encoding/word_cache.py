"""A bounded cache from short words to their ids.

An entry is half a cache line: a word's key, with its number of ids in the top three bits, then
four ids. A word may be in either half of its line. Longer words seldom repeat.
"""

from functools import cache

from tokenizer_core.algorithms.encoding.word_keys import LONG
from tokenizer_core.kernels.arrays import Ids, Longs, aligned_zeros
from tokenizer_core.kernels.jit import inline
from tokenizer_core.kernels.machine import choose, copy_16_bytes, shift_right

CACHED_IDS = 4
_ENTRY = 4
_LINE_BITS = 17
_COUNT_AT = 61


def new_cache() -> Longs:
    return aligned_zeros(2 * _ENTRY << _LINE_BITS)


@cache
def empty_cache() -> Longs:
    """For sampling, which finds nothing in it and adds nothing."""
    return new_cache()


@inline
def line_of(hashed: int) -> int:
    return 2 * _ENTRY * shift_right(hashed, 64 - _LINE_BITS)


@inline
def recall(cache: Longs, head: int, tail: int, line: int, ids: Ids, n: int) -> int:
    """Put the word's ids at n, and return their number, or -1. May spoil CACHED_IDS ids."""
    entry = choose(cache[line] == head, line, line + _ENTRY)
    count = cache[entry + 1] ^ tail
    if (cache[entry] ^ head) | count << 64 - _COUNT_AT:
        return -1
    copy_16_bytes(cache, entry + 2, ids, n)
    return shift_right(count, _COUNT_AT)


@inline
def remember(cache: Longs, head: int, tail: int, line: int, ids: Ids, first: int, end: int) -> None:
    """The word takes the first half of its line, and the one that was there the second."""
    if tail != LONG and end - first <= CACHED_IDS:
        older = choose(cache[line] != head, line + _ENTRY, line)
        copy_16_bytes(cache, line, cache, older)
        copy_16_bytes(cache, line + 2, cache, older + 2)
        cache[line], cache[line + 1] = head, tail | end - first << _COUNT_AT
        copy_16_bytes(ids, first, cache, line + 2)
