"""BPE encoding: merge the pair with the lowest rank, the leftmost of equals, until none is left.

With the merges (e, s), (es, t) and (l, o), in that order, l o w e s t becomes l o w es t, then
l o w est, then lo w est.

How it is fast: within a word, each merge waits for the table reads of the one before. So many words
are merged in step, one merge each a round, and the processor overlaps their waits.

A symbol stays in its first cell. `links` holds its length there and in its last cell, and `keys`
the rank of its pair with the next symbol. A GAP cell comes before each word.
"""

from typing import NamedTuple

from tokenizer_core.algorithms.bpe.tournament import NEVER, build, refresh, room_for_levels, winner
from tokenizer_core.algorithms.encoding.workspace import Workspace, draw, encodes_words_for
from tokenizer_core.kernels.arrays import Array, Bytes, Ids, Ints, Longs
from tokenizer_core.kernels.hashing import mix
from tokenizer_core.kernels.jit import inline, routine
from tokenizer_core.kernels.machine import LANES, choose, prefetch
from tokenizer_core.kernels.spans import END, bounds
from tokenizer_core.kernels.trie import NONE, Trie, exact_key
from tokenizer_core.kernels.utf8 import bytes_at, entry_at

BOUNDARY_BITS = 1 << 20
GAP = -1  # Also marks a cell that a merge has emptied.
CELLS = 2048  # Merged in step. This many fit in the L1 cache, with the entries that they read.
# A longer word is cut into stretches: after this many cells, at the first place that no token can
# span. Most then fit in one vector. Dropout's draws depend on the cuts, so it has its own length.
STRETCH_CELLS, _SAMPLED_STRETCH_BYTES = 24, 512


class Pairs(NamedTuple):
    """The two levels of a trie of (left id + 1, right id + 1), packed to spare the caches."""

    bases: Ints  # By left id + 1.
    slots: Longs  # At base + right id + 1: the pair's left id << 32 | its rank.


class BpeTables(NamedTuple):
    pairs: Pairs
    merged: Ints  # Two for each rank: the id that it makes, and that id's base in `pairs`.
    characters: Ints  # By code point: the id + 1 of the character's token, or 0.
    rival_bytes: Longs  # Two for each id: see `_starts_whole`.
    byte_ids: Ints  # NONE drops the byte. Empty if an unknown character is `unk_id`.
    merged_boundaries: Array  # By `boundary_hash`: whether a merge joins such texts.
    # Two for each pair of bytes: the rank of their own merge, and of the first between any tokens
    # that meet in them. Empty unless the model is byte-level.
    byte_pairs: Ints
    whole_words: Trie
    byte_level: bool
    whole_words_first: bool
    unk_id: int
    word_end_id: int


@inline
def boundary_hash(before: int, after: int) -> int:
    """Hashes the last one or two bytes of a left part with the first one or two of a right."""
    return mix(before, after) & BOUNDARY_BITS - 1


@inline
def may_span(bpe: BpeTables, data: Bytes, at: int) -> bool:
    """Whether a token could hold both the byte before `at` and the one there."""
    around, merged = bytes_at(data, at - 2, 4), bpe.merged_boundaries
    before, after = around & 0xFFFF, around >> 16
    return (
        merged[boundary_hash(before, after)]
        | merged[boundary_hash(before >> 8, after)]
        | merged[boundary_hash(before, after & 0xFF)]
        | merged[boundary_hash(before >> 8, after & 0xFF)]
    )


@inline
def _starts_whole(bpe: BpeTables, token: int, data: Bytes, at: int, after: int, end: int) -> bool:
    """Whether a character may start as its token, and skip the merges among its bytes.

    It may unless a neighbour could take some of those bytes first. Its two masks have a bit for
    each byte, before and after, that such a neighbour might show.
    """
    before = bpe.rival_bytes[2 * token] >> (data[max(at - 1, 0)] & 63)
    following = bpe.rival_bytes[2 * token + 1] >> (data[min(after, end - 1)] & 63)
    return (before | following) & 1 == 0


@inline
def _slot(pairs: Pairs, left: int, right: int) -> int:
    return pairs.bases[left + 1] + right + 1


@inline
def _rank_in(pairs: Pairs, slot: int, left: int) -> int:
    rank = pairs.slots[slot] - (left << 32)
    return choose(rank >> 32 == 0, rank, NEVER)


@inline
def pair_rank(pairs: Pairs, left: int, right: int) -> int:
    """NEVER if they do not merge, as with a GAP on either side."""
    return _rank_in(pairs, _slot(pairs, left, right), left)


@inline
def _spell_three(bpe: BpeTables, data: Bytes, at: int, end: int, symbols: Ints, cell: int) -> int:
    """A character's three bytes, with the first merge among them if no neighbour's comes sooner.

    GPT-2 has few Han characters, and on Chinese this leaves it next to nothing to merge.
    """
    pairs, (a, b, c) = bpe.byte_pairs, (data[at], data[at + 1], data[at + 2])
    front, back = pairs[2 * (a << 8 | b)], pairs[2 * (b << 8 | c)]
    before, after = data[max(at - 1, 0)], data[min(at + 3, end - 1)]
    rival = min(pairs[2 * (before << 8 | a) + 1], pairs[2 * (c << 8 | after) + 1])
    rank = min(front, back)
    merges, leads = rank < rival, front <= back
    merged = bpe.merged[2 * choose(merges, rank, 0)]
    symbols[cell] = choose(merges & leads, merged, bpe.byte_ids[a])
    symbols[cell + 1] = choose(merges, choose(leads, bpe.byte_ids[c], merged), bpe.byte_ids[b])
    symbols[cell + 2] = bpe.byte_ids[c]
    return cell + 3 - merges


@inline
def _spell(
    bpe: BpeTables, data: Bytes, at: int, end: int, work: Workspace, cell: int
) -> tuple[int, int]:
    """Put the first symbols of data[at:end] in cells. Returns where the stretch ends in both."""
    symbols, by_bytes = work.symbols, work.sampling and bpe.byte_level
    full = cell + (0 if work.sampling else STRETCH_CELLS)
    long_enough = at + (_SAMPLED_STRETCH_BYTES if work.sampling else 0)
    while at < end:
        if cell >= full and long_enough <= at < end - 2 and not may_span(bpe, data, at):
            break
        known, after = entry_at(bpe.characters, data, at)
        if known and (
            after == at + 1
            or (not by_bytes and _starts_whole(bpe, known - 1, data, at, after, end))
        ):
            symbols[cell], cell = known - 1, cell + 1
        elif after == at + 3 and len(bpe.byte_pairs) and not by_bytes:
            cell = _spell_three(bpe, data, at, end, symbols, cell)
        elif len(bpe.byte_ids):
            for byte in range(at, after):
                token = symbols[cell] = bpe.byte_ids[data[byte]]
                cell += token != NONE
        else:
            symbols[cell], cell = bpe.unk_id, cell + 1
        at = after
    return at, cell


@inline
def _spell_stretch(
    bpe: BpeTables, data: Bytes, packed: int, done: int, work: Workspace, cell: int
) -> tuple[int, int]:
    """Spell the word's next stretch, after what is `done` of it. Returns where both end."""
    start, end = bounds(packed)
    if bpe.whole_words_first and not work.sampling and done <= start:
        token = work.symbols[cell] = exact_key(bpe.whole_words, data, start, end)
        if token != NONE:
            return end, cell + 1
    done, cell = _spell(bpe, data, max(start, done), end, work, cell)
    work.symbols[cell] = bpe.word_end_id
    return done, cell + (done == end and bpe.word_end_id >= 0)


@inline
def _rank_all(pairs: Pairs, work: Workspace, cells: int, count: int) -> None:
    symbols = work.symbols
    for cell in range(cells):
        work.keys[cell], work.links[cell] = pair_rank(pairs, symbols[cell], symbols[cell + 1]), 1
    for word in work.merging[:count]:
        build(work.keys, word["first"], word["count"])


@inline
def _choose_merges(merged: Ints, keys: Ints, words: Array, count: int) -> int:
    """Note each word's next merge, and keep only the words that have one."""
    kept = 0
    for i in range(count):
        first, cells = words[i]["first"], words[i]["count"]
        rank, at = winner(keys, first, cells)
        prefetch(merged, 2 * choose(rank != NEVER, rank, 0))
        word = words[kept]
        word["first"], word["count"], word["at"], word["rank"] = first, cells, at, rank
        kept += rank != NEVER
    return kept


@inline
def _merge(pairs: Pairs, merged: Ints, symbols: Ints, lengths: Ints, words: Array) -> None:
    """Make each word's merge, and start fetching the two pairs that it forms."""
    for word in words:
        at, token, base = word["at"], merged[2 * word["rank"]], merged[2 * word["rank"] + 1]
        left, right = at - lengths[at - 1], at + lengths[at]
        after, before = right + lengths[right], symbols[left]
        left_slot, right_slot = _slot(pairs, before, token), base + symbols[after] + 1
        prefetch(pairs.slots, left_slot)
        prefetch(pairs.slots, right_slot)
        symbols[at], symbols[right] = token, GAP
        lengths[at] = lengths[after - 1] = after - at
        word["left"], word["right"] = left, right
        word["left slot"], word["right slot"] = left_slot, right_slot


@inline
def _rank_new(pairs: Pairs, symbols: Ints, keys: Ints, words: Array) -> None:
    longest = 0
    for word in words:
        left, at, right = word["left"], word["at"], word["right"]
        left_rank = _rank_in(pairs, word["left slot"], symbols[left])
        right_rank = _rank_in(pairs, word["right slot"], symbols[at])
        keys[left], keys[at], keys[right] = left_rank, right_rank, NEVER
        longest = max(longest, word["count"])
    for word in words[: len(words) if longest > LANES else 0]:
        if word["count"] > LANES:
            for cell in (word["left"], word["at"], word["right"]):
                refresh(keys, word["first"], word["count"], cell)


@inline
def close_stretch(work: Workspace, number: int, word: int, first: int, cell: int) -> int:
    """Note the stretch in the cells from `first` to `cell`. Returns where the next one starts."""
    work.merging[number]["first"], work.merging[number]["count"] = first, cell - first
    work.last_cells[word] = cell - 1
    for _ in range(room_for_levels(cell - first)):
        work.symbols[cell], cell = GAP, cell + 1
    return cell


@inline
def merge_stretches(
    bpe: BpeTables, work: Workspace, cells: int, count: int, ids: Ids, n: int
) -> int:
    """Append their ids at n. Each cell's key is then where the ids up to that cell end."""
    symbols, keys, words = work.symbols, work.keys, work.merging
    symbols[cells] = GAP
    _rank_all(bpe.pairs, work, cells, count)

    while count:
        count = _choose_merges(bpe.merged, keys, words, count)
        if work.sampling and count and draw(work) < work.alpha:
            keys[words[0]["at"]] = NEVER
            refresh(keys, words[0]["first"], words[0]["count"], words[0]["at"])
        else:
            _merge(bpe.pairs, bpe.merged, symbols, work.links, words[:count])
            _rank_new(bpe.pairs, symbols, keys, words[:count])

    for i in range(cells):
        ids[n] = symbols[i]
        n = keys[i] = n + (symbols[i] != GAP)
    return n


@encodes_words_for(BpeTables)
@routine
def _encode(
    bpe: BpeTables, data: Bytes, spans: Longs, work: Workspace, ids: Ids, offsets: Longs
) -> None:
    # A document's draws go to its merges from left to right.
    most = 1 if work.sampling else len(work.merging)
    n = word = done = 0
    while word < len(spans):
        first_word, cell, count = word, 0, 0
        while word < len(spans) and count < most and cell < CELLS:
            first, work.symbols[cell] = cell, GAP
            done, cell = _spell_stretch(bpe, data, spans[word], done, work, first + 1)
            cell = close_stretch(work, count, word, first, cell)
            word, count = word + (done == spans[word] & END), count + 1
        n = merge_stretches(bpe, work, cell, count, ids, n)
        for i in range(first_word, word):
            offsets[i + 1] = work.keys[work.last_cells[i]]
