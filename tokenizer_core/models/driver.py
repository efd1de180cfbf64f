"""The one loop that encodes for every model: look a word up in the cache, or ask the model."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numba.extending import overload

from tokenizer_core.kernels.arrays import Bytes, Floats, Ids, Ints, Longs, aligned_zeros
from tokenizer_core.kernels.hashing import mix, uniform
from tokenizer_core.kernels.jit import OPTIONS, inline, kernel
from tokenizer_core.kernels.machine import LANES, load_8_bytes, prefetch, store_8_bytes
from tokenizer_core.kernels.spans import WHOLE, bounds
from tokenizer_core.kernels.trie import NONE, Trie, exact_key
from tokenizer_core.kernels.utf8 import bytes_at

F = TypeVar("F")

# A cache entry is half a cache line: a word and its length in 16 bytes, then four ids, with how
# many of them count in the top byte. Longer words seldom repeat, and are not cached.
_CACHED_BYTES, _CACHED_IDS, _ENTRY = 15, 4, 4
_CACHE_ENTRIES = 1 << 18
_IDS_ONLY = (1 << 56) - 1
_AHEAD = 12
_WORD_ENCODERS: dict[type, Any] = {}


class Work(NamedTuple):
    """Room for a model to encode one word of up to `size` bytes."""

    symbols: Ints
    links: Ints
    keys: Ints
    scores: Floats
    random: Longs  # The document's seed, and how many numbers it has drawn.
    sampling: bool
    alpha: float

    @staticmethod
    def of(size: int, alpha: float | None = None) -> "Work":
        symbols, links = np.empty(size + 2, np.int32), np.empty(size + 2, np.int32)
        keys, random = np.empty(3 * size + 4 * LANES, np.int32), np.zeros(2, np.int64)
        scores = np.empty(size + 2)
        return Work(symbols, links, keys, scores, random, alpha is not None, float(alpha or 0))


class Fixed(NamedTuple):
    """The added and special tokens, by the text that a WHOLE span of theirs holds."""

    trie: Trie
    ids: Ints


def new_cache() -> Longs:
    return aligned_zeros(_ENTRY * _CACHE_ENTRIES)


def id_room(size: int, words: int, documents: int) -> int:
    """The most ids that so many bytes can give, with the driver's slack."""
    return size + words + 2 * documents + _CACHED_IDS


def encodes_words_for(tables: type) -> Callable[[F], F]:
    """Register f(tables, data, start, end, work, ids, n), which appends at n and returns n."""

    def register(function: F) -> F:
        _WORD_ENCODERS[tables] = function
        return function

    return register


def _encode_word(*arguments: Any) -> int:
    raise NotImplementedError("chosen when a kernel is compiled, by the type of the tables")


@overload(_encode_word, jit_options=OPTIONS | {"forceinline": True, "no_cpython_wrapper": True})
def _choose_encoder(*arguments: Any) -> Any:
    encode = _WORD_ENCODERS[arguments[0].instance_class]

    def call(*arguments: Any) -> int:
        return encode(*arguments)

    return call


@inline
def draw(work: Work) -> float:
    work.random[1] += 1
    return uniform(work.random[0], work.random[1])


@inline
def _cache_key(cache: Longs, data: Bytes, start: int, end: int) -> tuple[int, int, int]:
    size = end - start
    head, tail = bytes_at(data, start, size), bytes_at(data, start + 8, size - 8) | size << 56
    return head, tail, mix(head, tail) & len(cache) - _ENTRY


@kernel
def encode_words(
    tables: Any,
    fixed: Fixed,
    cache: Longs,
    work: Work,
    data: Bytes,
    spans: Longs,
    firsts: Longs,
    seeds: Longs,
    begin_id: int,
    end_id: int,
    ids: Ids,
    offsets: Longs,
) -> int:
    """Encode each document's words, between `begin_id` and `end_id` unless those are negative."""
    n, last = 0, firsts[len(firsts) - 1] - 1
    cached_bytes = 0 if work.sampling else _CACHED_BYTES
    for document in range(len(firsts) - 1):
        ids[n] = begin_id
        n += begin_id >= 0
        if work.sampling:
            work.random[0], work.random[1] = seeds[document], 0
        for word in range(firsts[document], firsts[document + 1]):
            start, end = bounds(spans[min(word + _AHEAD, last)])
            prefetch(cache, _cache_key(cache, data, start, end)[2])

            start, end = bounds(spans[word])
            if spans[word] & WHOLE:
                key = exact_key(fixed.trie, data, start, end)
                if key != NONE:
                    ids[n], n = fixed.ids[key], n + 1
                    continue
            head, tail, entry = _cache_key(cache, data, start, end)
            short = end - start <= cached_bytes
            if short & (cache[entry] == head) & (cache[entry + 1] == tail):
                store_8_bytes(ids, n, cache[entry + 2])
                store_8_bytes(ids, n + 2, cache[entry + 3] & _IDS_ONLY)
                n += cache[entry + 3] >> 56
                continue
            after = _encode_word(tables, data, start, end, work, ids, n)
            if short and after - n <= _CACHED_IDS:
                cache[entry], cache[entry + 1], cache[entry + 2] = head, tail, load_8_bytes(ids, n)
                cache[entry + 3] = load_8_bytes(ids, n + 2) & _IDS_ONLY | after - n << 56
            n = after
        ids[n] = end_id
        n += end_id >= 0
        offsets[document + 1] = n
    return n
