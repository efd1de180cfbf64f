"""The one loop that encodes for every model.

It takes a block of words at a time: it copies the cached ones' ids, gives the model all the others
together, and weaves the two lists of ids into one.
"""

from typing import Any, NamedTuple

import numpy as np

from tokenizer_core.kernels.arrays import Bytes, Ids, Ints, Longs, scratch
from tokenizer_core.kernels.jit import inline, kernel, routine
from tokenizer_core.kernels.machine import keep_apart, prefetch
from tokenizer_core.kernels.spans import END, WHOLE, bounds
from tokenizer_core.kernels.trie import NONE, Trie, exact_key
from tokenizer_core.models.encoded import ID_SLACK, copy_ids
from tokenizer_core.models.word_cache import CACHED_IDS, key_of, recall, remember
from tokenizer_core.models.work import GROUP, Work, ask_model

_AHEAD = 32  # A cache line is prefetched this many words before it is read.
_BLOCK = 4096  # A block ends here, or with its GROUP-th missing word.
_MISS = 1 << 32


class Fixed(NamedTuple):
    """The added and special tokens, by the text that a WHOLE span of theirs holds."""

    trie: Trie
    ids: Ints


class Block(NamedTuple):
    keys: Longs
    marks: Longs  # By word: before it, the missing words x _MISS + the ids found.
    found_ids: Ids
    missing: Longs  # Their spans,
    places: Longs  # and how many found ids come before each.
    made_ids: Ids
    made_ends: Longs

    @staticmethod
    def of(size: int) -> "Block":
        return Block(
            scratch("cache keys", 4 * _AHEAD, np.int64),
            scratch("marks", _BLOCK + 1, np.int64),
            scratch("found ids", CACHED_IDS * _BLOCK + ID_SLACK, np.uint32),
            scratch("missing", GROUP, np.int64),
            scratch("places", GROUP, np.int64),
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
def _prepare(cache: Longs, data: Bytes, packed: int, keys: Longs, word: int) -> None:
    at = 4 * (word & _AHEAD - 1)
    keys[at], keys[at + 1], keys[at + 2] = key_of(data, packed)
    prefetch(cache, keys[at + 2])


@routine
def _copy_hits(
    cache: Longs, block: Block, data: Bytes, spans: Longs, word: int, mark: int
) -> tuple[int, int]:
    """Append cached words' ids and list the others, up to a WHOLE word or a full list."""
    keep_apart()
    keys, last = block.keys, len(spans) - 1
    for coming in range(word, min(word + _AHEAD, len(spans))):
        _prepare(cache, data, spans[coming], keys, coming)
    while word <= last:
        block.marks[word], at = mark, 4 * (word & _AHEAD - 1)
        count = recall(cache, keys[at], keys[at + 1], keys[at + 2], block.found_ids, mark & END)
        if count < 0:
            if spans[word] & WHOLE or mark >> 32 == GROUP:
                break
            count = _list_missing(block, spans[word], mark)
        if word + _AHEAD <= last:
            _prepare(cache, data, spans[word + _AHEAD], keys, word)
        word, mark = word + 1, mark + count
    return word, mark


@inline
def _list_missing(block: Block, packed: int, mark: int) -> int:
    block.missing[mark >> 32], block.places[mark >> 32] = packed, mark & END
    return _MISS


@inline
def _look_up(fixed: Fixed, cache: Longs, block: Block, data: Bytes, spans: Longs) -> int:
    """Fill the block from the first of the words, and return how many it took."""
    word = mark = 0
    while True:
        word, mark = _copy_hits(cache, block, data, spans, word, mark)
        block.marks[word] = mark
        if word == len(spans) or mark >> 32 == GROUP:
            return word
        token = block.found_ids[mark & END] = fixed_id(fixed, data, spans[word])
        word, mark = (
            word + 1,
            mark + (1 if token != NONE else _list_missing(block, spans[word], mark)),
        )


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
        ask_model(tables, data, block.missing[:missing], work, block.made_ids, ends)

        done = word + taken == last
        while document < len(firsts) and (firsts[document] < word + taken or done):
            mark = block.marks[firsts[document] - word]
            offsets[document], document = n + (mark & END) + ends[mark >> 32], document + 1
        copied = 0
        for i in range(missing):
            n = copy_ids(block.found_ids, copied, block.places[i], ids, n)
            n, copied = copy_ids(block.made_ids, ends[i], ends[i + 1], ids, n), block.places[i]
            if not work.sampling:
                remember(cache, data, block.missing[i], block.made_ids, ends[i], ends[i + 1])
        n, word = copy_ids(block.found_ids, copied, found, ids, n), word + taken
        if done:
            return n
