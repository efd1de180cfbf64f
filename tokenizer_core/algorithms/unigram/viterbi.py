"""The Viterbi search for a word's likeliest spelling in pieces, or for one drawn by likelihood.

The best spelling of each prefix is the best of a shorter one and one more piece. For "ten", those
of "t" and "te" are found first, and then "t" + "en", "te" + "n" and "ten" are compared.
"""

import math

import numpy as np

from tokenizer_core.algorithms.encoding.workspace import Workspace, draw, encodes_words_for
from tokenizer_core.algorithms.unigram.lattice import (
    BOUNDARY,
    UnigramTables,
    list_edges,
    read_letters,
)
from tokenizer_core.kernels.arrays import Bytes, Ids, Ints, Longs
from tokenizer_core.kernels.jit import inline, routine
from tokenizer_core.kernels.machine import choose
from tokenizer_core.kernels.spans import bounds
from tokenizer_core.kernels.utf8 import char_before

_FORGETTING = np.array([0.0, -np.inf])  # Added to the best score so far, in place of a branch.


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
        return end - model.pieces[piece]["size"], n + 1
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
def follow(model: UnigramTables, edges: Ints, place: int, work: Workspace) -> int:
    """For each place after this one, choose its last piece into work.links, and score its prefix.

    Of equals the longest wins, as in SentencePiece. When sampling, the score is the prefix's whole
    likelihood and the piece is drawn by its share of that, which makes the path an exact draw.
    Returns the last place.
    """
    best, top, chosen = work.scores, 0.0, 0
    for piece in edges:
        if piece == BOUNDARY:
            place += 1
            best[place] = 0.0
            continue
        length = model.pieces[piece]["length"]
        is_first = choose(length == 1, 1, 0)
        place += is_first
        if work.sampling:
            score = best[place - length] + work.alpha * model.pieces[piece]["score"]
            top = score if is_first else log_sum(top, score)
            chosen = piece if is_first or draw(work) < math.exp(score - top) else chosen
        else:
            score, top = (
                best[place - length] + model.pieces[piece]["score"],
                top + _FORGETTING[is_first],
            )
            chosen, top = choose(score >= top, piece, chosen), top if top > score else score
        best[place], work.links[place] = top, chosen
    return place


@encodes_words_for(UnigramTables)
@routine
def _encode(
    model: UnigramTables, data: Bytes, spans: Longs, work: Workspace, ids: Ids, offsets: Longs
) -> None:
    last = read_letters(model.trie, data, spans, work.symbols)
    place, work.scores[0] = 0, 0.0
    while place < last:
        count = list_edges(model, work.symbols, place + 1, last, work.walks, work.edges)[1]
        place = follow(model, work.edges[:count], place, work)

    n = 0  # The path is known from its end, so all the ids are written last first.
    for word in range(len(spans) - 1, -1, -1):
        (start, end), place = bounds(spans[word]), place - 1
        first = offsets[word + 1] = n
        while end > start:
            piece = work.links[place]
            end, n = write_backwards(model, piece, data, end, ids, first, n)
            place -= model.pieces[piece]["length"]
    reverse(ids, 0, n)
    for word in range(len(spans)):
        offsets[word + 1] = n - offsets[word + 1]
