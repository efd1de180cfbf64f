"""The Viterbi search for a word's likeliest spelling in pieces, or for one drawn by likelihood.

The best spelling of each prefix is the best of a shorter one and one more piece. For "ten", those
of "t" and "te" are found first, and then "t" + "en", "te" + "n" and "ten" are compared.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tokenizer_core.algorithms.encoding.workspace import Workspace, draw, encodes_each_word_for
from tokenizer_core.kernels.arrays import Bytes, Floats, Ids, Ints
from tokenizer_core.kernels.jit import inline
from tokenizer_core.kernels.machine import choose
from tokenizer_core.kernels.trie import NONE, ROOT, Trie, build_trie, child
from tokenizer_core.kernels.utf8 import char_before, entry_at

UNKNOWN_PENALTY = 10.0  # As in SentencePiece: an unknown character scores this far below any piece.


class UnigramTables(NamedTuple):
    """`unk_id` stands for a character with no piece, until it is written out as its bytes.

    Without `byte_ids` it stays, and one stands for a whole run of such characters.
    """

    trie: Trie  # Of the pieces spelt backwards, so that a walk finds those that end at a place.
    scores: Floats
    lengths: Ints  # In characters,
    sizes: Ints  # and in bytes.
    byte_ids: Ints
    unk_id: int

    @staticmethod
    def of(
        pieces: Sequence[str], scores: Floats, byte_ids: list[int], unk_id: int
    ) -> UnigramTables:
        lengths = np.fromiter(map(len, pieces), np.int32, len(pieces))
        sizes = np.fromiter(map(len, map(str.encode, pieces)), np.int32, len(pieces))
        scores = scores.copy()
        scores[unk_id], lengths[unk_id] = scores.min() - UNKNOWN_PENALTY, 1
        trie = build_trie([piece[::-1] for piece in pieces])
        return UnigramTables(trie, scores, lengths, sizes, np.array(byte_ids, np.int32), unk_id)


@inline
def read_letters(trie: Trie, data: Bytes, at: int, end: int, letters: Ints) -> int:
    """Put the word in letters[1:], after a 0 that ends every walk. Returns its length."""
    count = letters[0] = 0
    while at < end:
        count += 1
        letters[count], at = entry_at(trie.letters, data, at)
    return count


@inline
def last_character(model: UnigramTables, letters: Ints, end: int) -> tuple[int, int]:
    """Start the walk over the pieces that end with letters[end]: its node and its piece."""
    node = child(model.trie.nodes, ROOT, letters[end])
    piece = model.trie.nodes[max(node, ROOT)]["key"]
    return node, piece if piece != NONE and node != NONE else model.unk_id


@inline
def longer_piece(
    model: UnigramTables, letters: Ints, node: int, start: int
) -> tuple[int, int, int]:
    """Walk on from the piece letters[start + 1:] to the next longer: its node, start and piece.

    The node is NONE when there are no more.
    """
    piece = NONE
    while node != NONE:
        node, start = child(model.trie.nodes, node, letters[start]), start - 1
        piece = model.trie.nodes[max(node, ROOT)]["key"]
        if piece != NONE:
            break
    return node, start, piece


@inline
def log_sum(a: float, b: float) -> float:
    return max(a, b) + math.log1p(math.exp(-abs(a - b)))


@inline
def write_backwards(
    model: UnigramTables, piece: int, data: Bytes, end: int, ids: Ids, first: int, n: int
) -> tuple[int, int]:
    """Append the piece that ends at data[end], last id first, to the word's ids from `first` on.

    Returns its start, and the new n.
    """
    if piece != model.unk_id:
        ids[n] = piece
        return end - model.sizes[piece], n + 1
    start = char_before(data, end)
    if not len(model.byte_ids):
        ids[n] = piece
        return start, n + (n == first or ids[n - 1] != piece)
    for at in range(end - 1, start - 1, -1):
        ids[n], n = model.byte_ids[data[at]], n + 1
    return start, n


@inline
def reverse(ids: Ids, first: int, end: int) -> None:
    for i in range(end - first >> 1):
        ids[first + i], ids[end - 1 - i] = ids[end - 1 - i], ids[first + i]


@inline
def find_path(model: UnigramTables, count: int, longest: int, work: Workspace) -> None:
    """For each prefix of work.symbols, choose its last piece into work.links, and score it.

    Of equals the longest wins, as in SentencePiece. When sampling, the score is the prefix's whole
    likelihood and the piece is drawn by its share of that, which makes the path an exact draw.
    """
    letters, best = work.symbols, work.scores
    power = work.alpha if work.sampling else 1.0
    top = best[0] = 0.0
    for end in range(1, count + 1):
        node, chosen = last_character(model, letters, end)
        top += power * model.scores[chosen]
        node, start, piece = longer_piece(model, letters, node, end - 1)
        while node != NONE and end - start <= longest:
            score = best[start] + power * model.scores[piece]
            if work.sampling:
                top = log_sum(top, score)
                chosen = piece if draw(work) < math.exp(score - top) else chosen
            else:
                chosen, top = choose(score >= top, piece, chosen), max(score, top)
            node, start, piece = longer_piece(model, letters, node, start)
        best[end], work.links[end] = top, chosen


@encodes_each_word_for(UnigramTables)
@inline
def _append(
    model: UnigramTables, data: Bytes, start: int, end: int, work: Workspace, ids: Ids, n: int
) -> int:
    count, first = read_letters(model.trie, data, start, end, work.symbols), n
    find_path(model, count, count, work)
    while count:
        piece = work.links[count]
        end, n = write_backwards(model, piece, data, end, ids, first, n)
        count -= model.lengths[piece]
    reverse(ids, first, n)
    return n
