"""The one loop that encodes for every model.

It takes many words at a time: it copies the cached ones' ids, gives the model all the others
together, and weaves the two lists of ids into one.
"""

from typing import Any, NamedTuple

import numpy as np

from tokenizer_core.algorithms.encoding.encoded import ID_SLACK, copy_ids
from tokenizer_core.algorithms.encoding.word_cache import CACHED_IDS, line_of, recall, remember
from tokenizer_core.algorithms.encoding.word_keys import HASHES, KEYS_AT_ONCE, make_keys
from tokenizer_core.algorithms.encoding.workspace import GROUP, Workspace, ask_model
from tokenizer_core.kernels.arrays import Array, Bytes, Ids, Ints, Longs, scratch
from tokenizer_core.kernels.jit import inline, kernel, routine
from tokenizer_core.kernels.machine import prefetch
from tokenizer_core.kernels.spans import END, WHOLE, bounds
from tokenizer_core.kernels.trie import NONE, Trie, exact_key

_AHEAD = 128  # A cache line is prefetched this many words before it is read.
_AT_ONCE = 16384  # A round of look-ups ends here, or with its GROUP-th missing word.
_MISS = 1 << 32
# A missing word's key, its cache line, and how many found ids come before it.
_MISSING = np.dtype([("head", "i8"), ("tail", "i8"), ("line", "i4"), ("place", "i4")], align=True)


class Fixed(NamedTuple):
    """The added and special tokens, by the text that a WHOLE span of theirs holds."""

    trie: Trie
    ids: Ints


class Lookups(NamedTuple):
    keys: Longs
    marks: Longs  # By word: before it, the missing words x _MISS + the ids found.
    found_ids: Ids
    spans: Longs  # Of the missing words.
    missing: Array
    made_ids: Ids
    made_offsets: Longs

    @staticmethod
    def of(size: int) -> Lookups:
        return Lookups(
            scratch("cache keys", 3 * KEYS_AT_ONCE + _AHEAD, np.int64),
            scratch("marks", _AT_ONCE + 1, np.int64),
            scratch("found ids", CACHED_IDS * _AT_ONCE + ID_SLACK, np.uint32),
            scratch("missing spans", GROUP, np.int64),
            scratch("missing", GROUP, _MISSING),
            scratch("made ids", id_room(size, GROUP), np.uint32),
            scratch("made ends", GROUP + 1, np.int64),
        )


def id_room(size: int, words: int) -> int:
    """The most ids that so many bytes can give, with slack for copying."""
    return size + words + ID_SLACK


@routine
def fixed_id(fixed: Fixed, data: Bytes, packed: int) -> int:
    start, end = bounds(packed)
    key = exact_key(fixed.trie, data, start, end) if packed & WHOLE else NONE
    return fixed.ids[key] if key != NONE else NONE


@inline
def _copy_hits(
    cache: Longs, keys: Longs, marks: Longs, found_ids: Ids, word: int, end: int, mark: int
) -> tuple[int, int]:
    """Append cached words' ids until one is missing."""
    while word < end:
        prefetch(cache, line_of(keys[HASHES + word + _AHEAD]))
        line, marks[word] = line_of(keys[HASHES + word]), mark
        count = recall(cache, keys[2 * word], keys[2 * word + 1], line, found_ids, mark & END)
        if count < 0:
            break
        word, mark = word + 1, mark + count
    return word, mark


@routine
def _look_up(fixed: Fixed, cache: Longs, lookups: Lookups, data: Bytes, spans: Longs) -> int:
    """Look up the first of the words, and return how many it took."""
    keys, done, mark = lookups.keys, 0, 0
    while done < len(spans) and mark >> 32 < GROUP:
        some, marks, word = spans[done : done + KEYS_AT_ONCE], lookups.marks[done:], 0
        make_keys(data, some, keys)
        for coming in range(min(_AHEAD, len(some))):
            prefetch(cache, line_of(keys[HASHES + coming]))
        while mark >> 32 < GROUP:
            word, mark = _copy_hits(cache, keys, marks, lookups.found_ids, word, len(some), mark)
            if word == len(some):
                break
            token = fixed_id(fixed, data, some[word]) if some[word] & WHOLE else NONE
            lookups.found_ids[mark & END], lookups.spans[mark >> 32] = token, some[word]
            missing = lookups.missing[mark >> 32]
            missing["head"], missing["tail"] = keys[2 * word], keys[2 * word + 1]
            missing["line"], missing["place"] = line_of(keys[HASHES + word]), mark & END
            word, mark = word + 1, mark + (_MISS if token == NONE else 1)
        done += word
    lookups.marks[done] = mark
    return done


@routine
def _weave(
    cache: Longs, lookups: Lookups, missing: int, found: int, caching: bool, ids: Ids, n: int
) -> int:
    copied = 0
    for word in lookups.missing[:missing]:  # The model's own tables have pushed these lines out.
        prefetch(cache, word["line"])
    for i in range(missing):
        word, first, end = lookups.missing[i], lookups.made_offsets[i], lookups.made_offsets[i + 1]
        n = copy_ids(lookups.found_ids, copied, word["place"], ids, n)
        n, copied = copy_ids(lookups.made_ids, first, end, ids, n), word["place"]
        if caching:
            remember(cache, word["head"], word["tail"], word["line"], lookups.made_ids, first, end)
    return copy_ids(lookups.found_ids, copied, found, ids, n)


@kernel
def encode_words(
    tables: Any,
    fixed: Fixed,
    cache: Longs,
    lookups: Lookups,
    work: Workspace,
    data: Bytes,
    spans: Longs,
    word_offsets: Longs,
    seeds: Longs,
    ids: Ids,
    offsets: Longs,
) -> int:
    """Document d's words start at spans[word_offsets[d]], and its ids then at ids[offsets[d]].

    To sample, give it an empty cache, which stays so.
    """
    word, last, made_offsets = (
        word_offsets[0],
        word_offsets[len(word_offsets) - 1],
        lookups.made_offsets,
    )
    n = document = made_offsets[0] = 0
    while True:
        end = last
        if work.sampling and word < last:  # Each document has its own draws, so its own look-ups.
            while word_offsets[document] == word:
                offsets[document], document = n, document + 1
                work.random[0], work.random[1] = seeds[document - 1], 0
            end = word_offsets[document]
        taken = _look_up(fixed, cache, lookups, data, spans[word : min(end, word + _AT_ONCE)])
        missing, found = divmod(lookups.marks[taken], _MISS)
        ask_model(tables, data, lookups.spans[:missing], work, lookups.made_ids, made_offsets)

        done = word + taken == last
        while document < len(word_offsets) and (word_offsets[document] < word + taken or done):
            mark = lookups.marks[word_offsets[document] - word]
            offsets[document], document = n + (mark & END) + made_offsets[mark >> 32], document + 1
        n, word = _weave(cache, lookups, missing, found, not work.sampling, ids, n), word + taken
        if done:
            return n
