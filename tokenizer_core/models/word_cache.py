"""A bounded cache from short words to their ids.

An entry is half a cache line: 15 bytes of a word, a byte for its length and its number of ids,
then four ids. A word may be in either half of its line. Longer words seldom repeat.
"""

from tokenizer_core.kernels.arrays import Bytes, Ids, Longs, aligned_zeros
from tokenizer_core.kernels.jit import inline
from tokenizer_core.kernels.machine import choose, copy_16_bytes, shift_right, wrapping_product
from tokenizer_core.kernels.spans import END, WHOLE
from tokenizer_core.kernels.utf8 import short_text

CACHED_IDS = 4
_CACHED_BYTES = 15
_ENTRY = 4
_LINE_BITS = 17
_LENGTH_AT, _COUNT_AT = 56, 61
_GOLDEN = 0x9E37_79B9_7F4A_7C15 - 2**64


def new_cache() -> Longs:
    return aligned_zeros(2 * _ENTRY << _LINE_BITS)


@inline
def key_of(data: Bytes, packed: int) -> tuple[int, int, int]:
    """A word's head, its tail with its length, and its line.

    Long words and WHOLE ones, which that bit makes look long, share a key that no entry has.
    """
    start = packed >> 32
    size = min((packed & (WHOLE | END)) - start, _CACHED_BYTES + 1)
    head, tail = short_text(data, start, size & _CACHED_BYTES)
    tail |= size << _LENGTH_AT
    line = shift_right(wrapping_product(head ^ tail, _GOLDEN), 64 - _LINE_BITS)
    return head, tail, 2 * _ENTRY * line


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
def remember(cache: Longs, data: Bytes, packed: int, ids: Ids, first: int, end: int) -> None:
    head, tail, line = key_of(data, packed)
    if tail >> _LENGTH_AT <= _CACHED_BYTES and end - first <= CACHED_IDS:
        if cache[line] != head:
            copy_16_bytes(cache, line, cache, line + _ENTRY)
            copy_16_bytes(cache, line + 2, cache, line + _ENTRY + 2)
        cache[line], cache[line + 1] = head, tail | end - first << _COUNT_AT
        copy_16_bytes(ids, first, cache, line + 2)
