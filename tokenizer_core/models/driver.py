"""The one loop that encodes for every model.

It takes a block of words at a time: it copies the cached ones' ids, gives the model all the others
together, and weaves the two lists of ids into one.
"""

from typing import Any, NamedTuple

import numpy as np

from tokenizer_core.kernels.arrays import Array, Bytes, Ids, Ints, Longs, scratch
from tokenizer_core.kernels.jit import inline, kernel, routine
from tokenizer_core.kernels.machine import prefetch
from tokenizer_core.kernels.spans import END, WHOLE, bounds
from tokenizer_core.kernels.trie import NONE, Trie, exact_key
from tokenizer_core.kernels.word_keys import HASHES, KEYS_AT_ONCE, make_keys
from tokenizer_core.models.encoded import ID_SLACK, copy_ids
from tokenizer_core.models.word_cache import CACHED_IDS, line_of, recall, remember
from tokenizer_core.models.work import GROUP, Work, ask_model

_AHEAD = 128  # A cache line is prefetched this many words before it is read.
_BLOCK = 16384  # A block ends here, or with its GROUP-th missing word.
_MISS = 1 << 32
# A missing word's key, its cache line, and how many found ids come before it.
_MISSING = np.dtype([("head", "i8"), ("tail", "i8"), ("line", "i4"), ("place", "i4")], align=True)


class Fixed(NamedTuple):
    """The added and special tokens, by the text that a WHOLE span of theirs holds."""

    trie: Trie
    ids: Ints


class Block(NamedTuple):
    keys: Longs
    marks: Longs  # By word: before it, the missing words x _MISS + the ids found.
    found_ids: Ids
    spans: Longs  # Of the missing words.
    missing: Array
    made_ids: Ids
    made_ends: Longs

    @staticmethod
    def of(size: int) -> "Block":
        return Block(
            scratch("cache keys", 3 * KEYS_AT_ONCE + _AHEAD, np.int64),
            scratch("marks", _BLOCK + 1, np.int64),
            scratch("found ids", CACHED_IDS * _BLOCK + ID_SLACK, np.uint32),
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
def _look_up(fixed: Fixed, cache: Longs, block: Block, data: Bytes, spans: Longs) -> int:
    """Fill the block from the first of the words, and return how many it took."""
    keys, done, mark = block.keys, 0, 0
    while done < len(spans) and mark >> 32 < GROUP:
        some, marks, word = spans[done : done + KEYS_AT_ONCE], block.marks[done:], 0
        make_keys(data, some, keys)
        for coming in range(min(_AHEAD, len(some))):
            prefetch(cache, line_of(keys[HASHES + coming]))
        while mark >> 32 < GROUP:
            word, mark = _copy_hits(cache, keys, marks, block.found_ids, word, len(some), mark)
            if word == len(some):
                break
            token = fixed_id(fixed, data, some[word]) if some[word] & WHOLE else NONE
            block.found_ids[mark & END], block.spans[mark >> 32] = token, some[word]
            missing = block.missing[mark >> 32]
            missing["head"], missing["tail"] = keys[2 * word], keys[2 * word + 1]
            missing["line"], missing["place"] = line_of(keys[HASHES + word]), mark & END
            word, mark = word + 1, mark + (_MISS if token == NONE else 1)
        done += word
    block.marks[done] = mark
    return done


@routine
def _weave(
    cache: Longs, block: Block, missing: int, found: int, caching: bool, ids: Ids, n: int
) -> int:
    copied = 0
    for i in range(missing):
        word, first, end = block.missing[i], block.made_ends[i], block.made_ends[i + 1]
        n = copy_ids(block.found_ids, copied, word["place"], ids, n)
        n, copied = copy_ids(block.made_ids, first, end, ids, n), word["place"]
        if caching:
            remember(cache, word["head"], word["tail"], word["line"], block.made_ids, first, end)
    return copy_ids(block.found_ids, copied, found, ids, n)


@kernel
def encode_words(
    tables: Any,
    fixed: Fixed,
    cache: Longs,
    block: Block,
    work: Work,
    data: Bytes,
    spans: Longs,
    firsts: Longs,
    seeds: Longs,
    ids: Ids,
    offsets: Longs,
) -> int:
    """Document d's words start at spans[firsts[d]], and its ids then at ids[offsets[d]].

    To sample, give it an empty cache, which stays so.
    """
    word, last, ends = firsts[0], firsts[len(firsts) - 1], block.made_ends
    n = document = ends[0] = 0
    while True:
        end = last
        if work.sampling and word < last:  # Each document has its own draws, so its own blocks.
            while firsts[document] == word:
                offsets[document], document = n, document + 1
                work.random[0], work.random[1] = seeds[document - 1], 0
            end = firsts[document]
        taken = _look_up(fixed, cache, block, data, spans[word : min(end, word + _BLOCK)])
        missing, found = divmod(block.marks[taken], _MISS)
        ask_model(tables, data, block.spans[:missing], work, block.made_ids, ends)

        done = word + taken == last
        while document < len(firsts) and (firsts[document] < word + taken or done):
            mark = block.marks[firsts[document] - word]
            offsets[document], document = n + (mark & END) + ends[mark >> 32], document + 1
        n, word = _weave(cache, block, missing, found, not work.sampling, ids, n), word + taken
        if done:
            return n
