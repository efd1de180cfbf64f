"""A word's lattice: every piece that it holds, listed by where it ends, the shortest first.

The lattice of "ten" might be t, e, te, n, en, ten. These are its edges. Each place has an edge of
one character, so the list alone says where each edge lies, and one flat loop can follow it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tokenizer_core.algorithms.encoding.encoded import ID_SLACK, copy_ids
from tokenizer_core.algorithms.encoding.workspace import WALKS_ROOM, Workspace
from tokenizer_core.kernels.arrays import Array, Bytes, Floats, Ints, Longs
from tokenizer_core.kernels.jit import inline, kernel, routine
from tokenizer_core.kernels.machine import choose, prefetch
from tokenizer_core.kernels.spans import bounds, spans_between
from tokenizer_core.kernels.strings import Strings
from tokenizer_core.kernels.trie import NONE, ROOT, STUCK, Trie, arrive, build_trie, slot_after
from tokenizer_core.kernels.utf8 import entry_at

UNKNOWN_PENALTY = 10.0  # As in SentencePiece: an unknown character scores this far below any piece.
BOUNDARY = -1  # The letter between two words, and its edge.
_TOGETHER = 256  # The most places whose walks through the trie go in step.
_WALK = 3  # The numbers that are kept for each.
_FOUND_ROOM = WALKS_ROOM - (_WALK + 1) * _TOGETHER - ID_SLACK
# The length is in characters, and the size in bytes. Together, they cost one read from memory.
_PIECE = np.dtype([("score", np.float64), ("length", np.int32), ("size", np.int32)], align=True)


class UnigramTables(NamedTuple):
    """`unk_id` stands for a character with no piece, until it is written out as its bytes.

    Without `byte_ids` it stays, and one stands for a whole run of such characters.
    """

    trie: Trie  # Of the pieces spelt backwards, so that a walk finds those that end at a place.
    pieces: Array
    byte_ids: Ints
    unk_id: int
    most_edges: int  # That end at one place, which each differ in length.

    @staticmethod
    def of(texts: Sequence[str], scores: Floats, byte_ids: list[int], unk_id: int) -> UnigramTables:
        pieces = np.empty(len(texts), _PIECE)
        pieces["score"] = scores
        pieces["length"] = np.fromiter(map(len, texts), np.int32, len(texts))
        pieces["size"] = np.fromiter(map(len, map(str.encode, texts)), np.int32, len(texts))
        pieces["score"][unk_id], pieces["length"][unk_id] = scores.min() - UNKNOWN_PENALTY, 1
        trie, most = build_trie([text[::-1] for text in texts]), len(np.unique(pieces["length"]))
        return UnigramTables(trie, pieces, np.array(byte_ids, np.int32), unk_id, most)


@inline
def read_letters(trie: Trie, data: Bytes, spans: Longs, letters: Ints) -> int:
    """Put the words in `letters`, each between two BOUNDARY. Returns the place of the last."""
    place, letters[0] = 0, BOUNDARY
    for packed in spans:
        at, end = bounds(packed)
        while at < end:
            place += 1
            letters[place], at = entry_at(trie.letters, data, at)
        place += 1
        letters[place] = BOUNDARY
    return place


@inline
def _keep_walk(nodes: Array, walks: Ints, at: int, place: int, node: int, letter: int) -> int:
    """Note the walk at `at`, and start fetching its next step. Returns where the next one goes."""
    slot = slot_after(nodes, node, max(letter, 0))
    prefetch(nodes, slot)
    walks[at], walks[at + 1], walks[at + 2] = place, node, slot
    return at + _WALK * (node != STUCK)


@routine
def list_edges(
    model: UnigramTables, letters: Ints, first: int, last: int, walks: Ints, edges: Ints
) -> tuple[int, int]:
    """List the edges of some places from `first` on, and none after `last`. May spoil ID_SLACK.

    Returns how many places, and how many edges. Where a walk ends cannot be predicted, so all take
    a step together, with no branch, and those that go on are kept.
    """
    nodes, row = model.trie.nodes, model.most_edges + 1
    size = min(last + 1 - first, _TOGETHER, _FOUND_ROOM // row)
    ends, found = walks[_WALK * _TOGETHER :], walks[(_WALK + 1) * _TOGETHER :]
    walking, depth = 0, 1
    for i in range(size):
        letter = letters[first + i]
        node, piece = arrive(nodes, ROOT, max(letter, 0))
        lone = choose(letter == BOUNDARY, BOUNDARY, model.unk_id)
        found[i * row], ends[i] = choose(piece != NONE, piece, lone), i * row + 1
        walking = _keep_walk(nodes, walks, walking, i, node, letters[first + i - 1])
    while walking:
        depth, walked, walking = depth + 1, walking, 0
        for at in range(0, walked, _WALK):
            i, (node, piece) = walks[at], arrive(nodes, walks[at + 1], walks[at + 2])
            end = ends[i]
            found[end], ends[i] = piece, end + (piece != NONE)
            prefetch(model.pieces, max(piece, 0))
            walking = _keep_walk(nodes, walks, walking, i, node, letters[max(first + i - depth, 0)])
    count = 0
    for i in range(size):
        count = copy_ids(found, i * row, ends[i], edges, count)
    return size, count


@kernel
def _list_all(model: UnigramTables, data: Bytes, spans: Longs, work: Workspace, edges: Ints) -> int:
    place, count, last = 1, 0, read_letters(model.trie, data, spans, work.symbols)
    while place <= last:
        places, listed = list_edges(model, work.symbols, place, last, work.walks, edges[count:])
        place, count = place + places, count + listed
    return count


def edges_of(model: UnigramTables, words: Strings) -> Ints:
    """The lattice of each word in turn, and a BOUNDARY after it."""
    places = len(words.data) + words.size
    edges = np.empty(places * model.most_edges + ID_SLACK, np.int32)
    count = _list_all(model, words.data, spans_between(words.offsets), Workspace.of(places), edges)
    return edges[:count].copy()
