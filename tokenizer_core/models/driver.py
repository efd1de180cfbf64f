"""The one loop that encodes for every model.

It takes a block of words at a time: it copies the cached ones' ids, gives the model all the others
together, and weaves the two lists of ids into one.
"""

from typing import Any, NamedTuple

import numpy as np

from tokenizer_core.kernels.arrays import Bytes, Ids, Ints, Longs, scratch
from tokenizer_core.kernels.jit import inline, kernel, routine
from tokenizer_core.kernels.machine import prefetch
from tokenizer_core.kernels.spans import END, WHOLE, bounds
from tokenizer_core.kernels.trie import NONE, Trie, exact_key
from tokenizer_core.models.encoded import ID_SLACK, copy_ids
from tokenizer_core.models.word_cache import CACHED_IDS, NOT_CACHED, key_of, recall, remember
from tokenizer_core.models.work import GROUP, Work, ask_model

_AHEAD = 128  # Cache lines are prefetched this many words at a time.
_BLOCK = 4096  # A block ends here, or when it may have no room for more missing words.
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
            scratch("cache keys", 3 * _AHEAD, np.int64),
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


@routine
def _find_keys(cache: Longs, data: Bytes, spans: Longs, barred: int, keys: Longs) -> None:
    for i in range(len(spans)):
        head, tail, line = key_of(cache, data, spans[i])
        keys[3 * i], keys[3 * i + 1], keys[3 * i + 2] = head, tail | barred, line
        prefetch(cache, line)


@routine
def _copy_hits(
    cache: Longs, keys: Longs, word: int, end: int, ids: Ids, marks: Longs, mark: int
) -> tuple[int, int]:
    """Append cached words' ids until one is missing. Kept apart, it fits in registers."""
    while word < end:
        marks[word] = mark
        count = recall(
            cache, keys[3 * word], keys[3 * word + 1], keys[3 * word + 2], ids, mark & END
        )
        if count < 0:
            break
        word, mark = word + 1, mark + count
    return word, mark


@inline
def _look_up(
    fixed: Fixed, cache: Longs, block: Block, data: Bytes, spans: Longs, sampling: bool
) -> int:
    """Fill the block from the first of the words, and return how many it took."""
    done = mark = 0
    while done < min(len(spans), _BLOCK) and mark // _MISS + _AHEAD <= GROUP:
        some, marks, word = spans[done : done + _AHEAD], block.marks[done:], 0
        _find_keys(cache, data, some, NOT_CACHED if sampling else 0, block.keys)
        while True:
            word, mark = _copy_hits(
                cache, block.keys, word, len(some), block.found_ids, marks, mark
            )
            if word == len(some):
                break
            token = fixed_id(fixed, data, some[word]) if some[word] & WHOLE else NONE
            block.found_ids[mark & END] = token
            block.missing[mark // _MISS], block.places[mark // _MISS] = some[word], mark & END
            word, mark = word + 1, mark + (_MISS if token == NONE else 1)
        done += len(some)
    block.marks[done] = mark
    return done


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
    """Document d's words start at spans[firsts[d]], and its ids then at ids[offsets[d]]."""
    word, last, ends = firsts[0], firsts[len(firsts) - 1], block.made_ends
    n = document = ends[0] = 0
    while True:
        end = last
        if work.sampling and word < last:  # Each document has its own draws, so its own blocks.
            while firsts[document] == word:
                offsets[document], document = n, document + 1
                work.random[0], work.random[1] = seeds[document - 1], 0
            end = firsts[document]
        taken = _look_up(fixed, cache, block, data, spans[word:end], work.sampling)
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
