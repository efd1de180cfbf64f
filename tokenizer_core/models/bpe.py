"""BPE encoding: merge the pair with the lowest rank, the leftmost of equals, until none is left."""

from typing import NamedTuple

from tokenizer_core.kernels.arrays import Array, Bytes, Ids, Ints, Longs
from tokenizer_core.kernels.hashing import mix
from tokenizer_core.kernels.jit import inline, routine
from tokenizer_core.kernels.machine import choose, prefetch
from tokenizer_core.kernels.tournament import NEVER, build, first_leaf, put, update, winner
from tokenizer_core.kernels.trie import NONE, Trie, exact_key
from tokenizer_core.kernels.utf8 import bytes_at, entry_at
from tokenizer_core.models.driver import Work, draw, encodes_words_for

SEAM_BITS = 1 << 20
_STRETCH = 512  # A longer word is cut, from here on, at the first place that no token can span.


class Bpe(NamedTuple):
    pairs: Array  # Trie nodes for the keys (left id + 1, right id + 1). A key's index is its rank.
    merged: Ints  # Two for each rank: the merged id, and its base in `pairs`, to save a read.
    characters: Ints  # By code point: the id + 1 of the character's token, or 0.
    risks: Longs  # Two for each id: see `_starts_whole`.
    byte_ids: Ints  # Empty if an unknown character is `unk_id`.
    seams: Array  # By `seam`: whether a merge joins text that ends and starts like that.
    whole_words: Trie
    byte_level: bool
    whole_words_first: bool
    unk_id: int
    word_end_id: int


@inline
def seam(before: int, after: int) -> int:
    """Hashes the last one or two bytes of a left part with the first one or two of a right."""
    return mix(before, after) & SEAM_BITS - 1


@inline
def _stretch_end(bpe: Bpe, data: Bytes, start: int, end: int) -> int:
    for at in range(start + _STRETCH, end - 2):
        if data[at] & 0xC0 != 0x80:
            before, after = bytes_at(data, at - 2, 2), bytes_at(data, at, 2)
            spanned = bpe.seams[seam(before, after)] | bpe.seams[seam(before >> 8, after)]
            after &= 0xFF
            if not spanned | bpe.seams[seam(before, after)] | bpe.seams[seam(before >> 8, after)]:
                return at
    return end


@inline
def _starts_whole(bpe: Bpe, token: int, data: Bytes, at: int, after: int, end: int) -> bool:
    """Whether a character may start as its token, and skip the merges among its bytes.

    It may unless a neighbour could take some of those bytes first. The two risks have a bit for
    each byte, before and after, that such a neighbour might show.
    """
    before = bpe.risks[2 * token] >> (data[max(at - 1, 0)] & 63)
    following = bpe.risks[2 * token + 1] >> (data[min(after, end - 1)] & 63)
    return (before | following) & 1 == 0


@inline
def _spell(bpe: Bpe, data: Bytes, at: int, end: int, work: Work) -> int:
    symbols, count = work.symbols, 0
    dropping_bytes = work.sampling and bpe.byte_level
    while at < end:
        known, after = entry_at(bpe.characters, data, at)
        if known and not dropping_bytes and _starts_whole(bpe, known - 1, data, at, after, end):
            symbols[count], count = known - 1, count + 1
        elif len(bpe.byte_ids):
            for byte in range(at, after):
                symbols[count], count = bpe.byte_ids[data[byte]], count + 1
        else:
            symbols[count], count = bpe.unk_id, count + 1
        at = after
    return count


@inline
def _rank_from(bpe: Bpe, left: int, base: int, right: int) -> int:
    slot = base + right + 1
    rank = bpe.pairs[slot]["key"]
    prefetch(bpe.merged, 2 * rank)
    return choose(bpe.pairs[slot]["parent"] == left + 1, rank, NEVER)


@inline
def _rank(bpe: Bpe, left: int, right: int) -> int:
    return _rank_from(bpe, left, bpe.pairs[left + 1]["base"], right)


@routine
def _merge_all(bpe: Bpe, count: int, work: Work, ids: Ids, n: int) -> int:
    """A symbol stays in its first cell. `lengths` holds its length there, and in its last cell."""
    symbols, lengths, keys = work.symbols, work.links, work.keys
    leaves = first_leaf(count)
    for at in range(count - 1):
        lengths[at] = 1
        put(keys, leaves + at, _rank(bpe, symbols[at], symbols[at + 1]))
    lengths[count - 1] = 1
    build(keys, leaves, count - 1)
    while True:
        rank, at = winner(keys, leaves, count - 1)
        if rank == NEVER:
            break
        if work.sampling and draw(work) < work.alpha:
            update(keys, leaves + at, NEVER)
            continue
        right = at + lengths[at]
        after = right + lengths[right]
        merged = symbols[at] = bpe.merged[2 * rank]
        lengths[at] = lengths[after - 1] = after - at
        update(keys, leaves + right, NEVER)
        rank = _rank_from(
            bpe, merged, bpe.merged[2 * rank + 1], symbols[choose(after < count, after, at)]
        )
        rank = choose(after < count, rank, NEVER)
        # At the word's start, `left` is `at`, and the last update puts that right.
        left = at - choose(at > 0, lengths[max(at - 1, 0)], 0)
        update(keys, leaves + left, _rank(bpe, symbols[left], merged))
        update(keys, leaves + at, rank)
    at = 0
    while at < count:
        ids[n], n, at = symbols[at], n + 1, at + lengths[at]
    return n


@encodes_words_for(Bpe)
@inline
def _encode(bpe: Bpe, data: Bytes, start: int, end: int, work: Work, ids: Ids, n: int) -> int:
    if bpe.whole_words_first and not work.sampling:
        token = exact_key(bpe.whole_words, data, start, end)
        if token != NONE:
            ids[n] = token
            return n + 1
    while start < end:
        after = _stretch_end(bpe, data, start, end)
        count = _spell(bpe, data, start, after, work)
        work.symbols[count] = bpe.word_end_id
        count += after == end and bpe.word_end_id >= 0
        n, start = _merge_all(bpe, count, work, ids, n), after
    return n
