"""BPE encoding: merge the pair with the lowest rank, the leftmost of equals, until none is left.

Within a word, each merge waits for the table reads of the one before. So many words are merged in
step, one merge each a round, and the processor overlaps their waits.

A symbol stays in its first cell. `lengths` holds its length there and in its last cell, and `keys`
the rank of its pair with the next symbol. A GAP cell comes before each word.
"""

from typing import NamedTuple

from tokenizer_core.kernels.arrays import Array, Bytes, Ids, Ints, Longs
from tokenizer_core.kernels.hashing import mix
from tokenizer_core.kernels.jit import inline, routine
from tokenizer_core.kernels.machine import LANES, choose, prefetch
from tokenizer_core.kernels.spans import bounds
from tokenizer_core.kernels.tournament import NEVER, build, refresh, winner
from tokenizer_core.kernels.trie import NONE, Trie, exact_key
from tokenizer_core.kernels.utf8 import bytes_at, entry_at
from tokenizer_core.models.work import Work, draw, encodes_words_for

SEAM_BITS = 1 << 20
_GAP = -1  # Also marks a cell that a merge has emptied.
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
def _rank_from(pairs: Array, left: int, base: int, right: int) -> int:
    """With a GAP on either side this is NEVER, the key of every node that is not a pair."""
    slot = base + right + 1
    return choose(pairs[slot]["parent"] == left + 1, pairs[slot]["key"], NEVER)


@inline
def pair_rank(pairs: Array, left: int, right: int) -> int:
    return _rank_from(pairs, left, pairs[left + 1]["base"], right)


@inline
def _append(bpe: Bpe, work: Work, cell: int, symbol: int) -> int:
    work.symbols[cell], work.links[cell] = symbol, 1
    work.keys[cell - 1] = pair_rank(bpe.pairs, work.symbols[cell - 1], symbol)
    return cell + 1


@inline
def _spell(bpe: Bpe, data: Bytes, at: int, end: int, work: Work, cell: int) -> int:
    dropping_bytes = work.sampling and bpe.byte_level
    while at < end:
        known, after = entry_at(bpe.characters, data, at)
        if known and (
            after == at + 1
            or (not dropping_bytes and _starts_whole(bpe, known - 1, data, at, after, end))
        ):
            cell = _append(bpe, work, cell, known - 1)
        elif len(bpe.byte_ids):
            for byte in range(at, after):
                cell = _append(bpe, work, cell, bpe.byte_ids[data[byte]])
        else:
            cell = _append(bpe, work, cell, bpe.unk_id)
        at = after
    return cell


@inline
def _lay_out(bpe: Bpe, data: Bytes, at: int, end: int, work: Work, cell: int) -> tuple[int, int]:
    """Spell the next stretch of a word from this cell on. Returns where both end."""
    after = _stretch_end(bpe, data, at, end)
    cell = _spell(bpe, data, at, after, work, cell)
    if after == end and bpe.word_end_id >= 0:
        cell = _append(bpe, work, cell, bpe.word_end_id)
    return after, cell


@routine
def _choose_merges(merged: Ints, keys: Ints, words: Array, count: int) -> int:
    """Note each word's next merge, and keep only the words that have one."""
    kept = 0
    for i in range(count):
        first, cells = words[i]["first"], words[i]["count"]
        rank, at = winner(keys, first, cells)
        prefetch(merged, 2 * rank)
        word = words[kept]
        word["first"], word["count"], word["at"], word["rank"] = first, cells, at, rank
        kept += rank != NEVER
    return kept


@routine
def _merge_once(bpe: Bpe, work: Work, count: int) -> None:
    symbols, lengths, keys = work.symbols, work.links, work.keys
    for word in work.merging[:count]:
        at = left = right = word["at"]
        if work.sampling and draw(work) < work.alpha:
            keys[at] = NEVER
        else:
            left, right = at - lengths[at - 1], at + lengths[at]
            after = right + lengths[right]
            token, base = bpe.merged[2 * word["rank"]], bpe.merged[2 * word["rank"] + 1]
            symbols[at], symbols[right] = token, _GAP
            lengths[at] = lengths[after - 1] = after - at
            keys[left], keys[right] = pair_rank(bpe.pairs, symbols[left], token), NEVER
            keys[at] = _rank_from(bpe.pairs, token, base, symbols[after])
        if word["count"] > LANES:
            _refresh(keys, word["first"], word["count"], left, at, right)


@routine
def _refresh(keys: Ints, first: int, count: int, left: int, at: int, right: int) -> None:
    for cell in (left, at, right):
        refresh(keys, first, count, cell)


@encodes_words_for(Bpe)
@routine
def _encode(bpe: Bpe, data: Bytes, spans: Longs, work: Work, ids: Ids, ends: Longs) -> None:
    symbols, keys, words = work.symbols, work.keys, work.merging
    # A document's draws go to its merges from left to right.
    most = 1 if work.sampling else len(words)
    n = word = at = 0
    while word < len(spans):
        first_word, cell, count = word, 0, 0
        while word < len(spans) and count < most:
            (start, end), first = bounds(spans[word]), cell
            symbols[first], work.links[first], token = _GAP, 1, NONE
            if bpe.whole_words_first and not work.sampling and at <= start:
                token = exact_key(bpe.whole_words, data, start, end)
            if token == NONE:
                at, cell = _lay_out(bpe, data, max(at, start), end, work, first + 1)
            else:
                at, cell = end, _append(bpe, work, first + 1, token)
            keys[cell - 1] = NEVER
            words[count]["first"], words[count]["count"] = first, cell - first
            work.last_cells[word] = cell - 1
            for _ in range(build(keys, first, cell - first) - cell):
                symbols[cell], cell = _GAP, cell + 1
            word, count = word + (at == end), count + 1
        symbols[cell] = _GAP

        while count:
            count = _choose_merges(bpe.merged, keys, words, count)
            _merge_once(bpe, work, count)

        for i in range(cell):
            ids[n] = symbols[i]
            n = keys[i] = n + (symbols[i] != _GAP)
        for i in range(first_word, word):
            ends[i + 1] = keys[work.last_cells[i]]
