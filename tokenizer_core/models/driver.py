"""The one loop that encodes for every model: look a word up in the cache, or ask the model."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numba.extending import overload

from tokenizer_core.kernels.arrays import Bytes, Floats, Ids, Ints, Longs, aligned_zeros, scratch
from tokenizer_core.kernels.hashing import mix, uniform
from tokenizer_core.kernels.jit import OPTIONS, inline, kernel, routine
from tokenizer_core.kernels.machine import LANES, load_8_bytes, prefetch, store_8_bytes
from tokenizer_core.kernels.spans import WHOLE, bounds
from tokenizer_core.kernels.trie import NONE, Trie, exact_key
from tokenizer_core.kernels.utf8 import short_text

F = TypeVar("F")

# A cache entry is half a cache line: a word and its length in 16 bytes, then four ids, with how
# many of them count in the top byte. Longer words seldom repeat, and are not cached.
# A word may be in either half of its line.
_CACHED_BYTES, _CACHED_IDS, _ENTRY = 15, 4, 4
_CACHE_ENTRIES = 1 << 18
_IDS_ONLY = (1 << 56) - 1
_AHEAD = 128  # Entries are prefetched this many words at a time.
_WORD_ENCODERS: dict[type, Any] = {}


class Work(NamedTuple):
    """Room for a model to encode one word of up to `size` bytes."""

    symbols: Ints
    links: Ints
    keys: Ints
    scores: Floats
    cache_keys: Longs
    random: Longs  # The document's seed, and how many numbers it has drawn.
    sampling: bool
    alpha: float

    @staticmethod
    def of(size: int, alpha: float | None = None) -> "Work":
        return Work(
            scratch("symbols", size + 2, np.int32),
            scratch("links", size + 2, np.int32),
            scratch("keys", 3 * size + 4 * LANES, np.int32),
            scratch("scores", size + 2, np.float64),
            scratch("cache keys", 3 * _AHEAD, np.int64),
            np.zeros(2, np.int64),
            alpha is not None,
            float(alpha or 0),
        )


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
def _cache_key(cache: Longs, data: Bytes, packed: int) -> tuple[int, int, int]:
    """A word that may not be cached gets a key that no entry has."""
    start, end = bounds(packed)
    size = min(end - start, _CACHED_BYTES + 1)
    head, tail = short_text(data, start, size)
    length = _CACHED_BYTES + 1 if packed & WHOLE else size
    return head, tail | length << 56, mix(head, tail) & len(cache) - 2 * _ENTRY


@routine
def _copy_hits(cache: Longs, keys: Longs, word: int, end: int, ids: Ids, n: int) -> tuple[int, int]:
    """Append cached words' ids until one is missing. Kept apart, it fits in registers."""
    while word < end:
        head, tail, entry = keys[3 * word], keys[3 * word + 1], keys[3 * word + 2]
        if (cache[entry] ^ head) | (cache[entry + 1] ^ tail):
            second = entry + _ENTRY
            if (cache[second] ^ head) | (cache[second + 1] ^ tail):
                break
            # A word that came twice takes the first place, where new words do not push it out.
            for i in range(_ENTRY):
                cache[entry + i], cache[second + i] = cache[second + i], cache[entry + i]
        last = cache[entry + 3]
        store_8_bytes(ids, n, cache[entry + 2])
        store_8_bytes(ids, n + 2, last & _IDS_ONLY)
        n, word = n + (last >> 56), word + 1
    return word, n


@routine
def _find_keys(cache: Longs, data: Bytes, spans: Longs, first: int, end: int, keys: Longs) -> None:
    for i in range(end - first):
        head, tail, entry = _cache_key(cache, data, spans[first + i])
        keys[3 * i], keys[3 * i + 1], keys[3 * i + 2] = head, tail, entry
        prefetch(cache, entry)


@inline
def _remember(cache: Longs, head: int, tail: int, entry: int, ids: Ids, n: int, count: int) -> None:
    if tail >> 56 <= _CACHED_BYTES:
        entry += _ENTRY if cache[entry + 1] else 0
        cache[entry], cache[entry + 1], cache[entry + 2] = head, tail, load_8_bytes(ids, n)
        cache[entry + 3] = load_8_bytes(ids, n + 2) & _IDS_ONLY | count << 56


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
    keys, last = work.cache_keys, firsts[len(firsts) - 1]
    n = block = block_end = 0  # The words from `block` have keys.
    for document in range(len(firsts) - 1):
        ids[n] = begin_id
        n += begin_id >= 0
        if work.sampling:
            work.random[0], work.random[1] = seeds[document], 0
        word, document_end = firsts[document], firsts[document + 1]
        while word < document_end:
            if not work.sampling:
                if word >= block_end:
                    block, block_end = word, min(word + _AHEAD, last)
                    _find_keys(cache, data, spans, block, block_end, keys)
                stop = min(block_end, document_end)
                done, n = _copy_hits(cache, keys, word - block, stop - block, ids, n)
                word = block + done
                if word == stop:
                    continue

            start, end = bounds(spans[word])
            key = exact_key(fixed.trie, data, start, end) if spans[word] & WHOLE else NONE
            ids[n], after = fixed.ids[key] if key != NONE else 0, n + 1
            if key == NONE:
                after = _encode_word(tables, data, start, end, work, ids, n)
            if not work.sampling and after - n <= _CACHED_IDS:
                at = 3 * (word - block)
                _remember(cache, keys[at], keys[at + 1], keys[at + 2], ids, n, after - n)
            n, word = after, word + 1
        ids[n] = end_id
        n += end_id >= 0
        offsets[document + 1] = n
    return n
