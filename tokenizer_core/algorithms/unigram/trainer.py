"""Unigram training (Kudo, 2018): EM over a large seed, then drop the pieces that matter least."""

import math
from typing import NamedTuple

import numpy as np

from tokenizer_core.algorithms.bpe.trainer import learn
from tokenizer_core.algorithms.encoding.workspace import Workspace
from tokenizer_core.algorithms.interface import Training
from tokenizer_core.algorithms.merging.alphabet import character_counts
from tokenizer_core.algorithms.merging.weighted_words import LONGEST_WORD, WeightedWords
from tokenizer_core.algorithms.model import Model
from tokenizer_core.algorithms.spelling import Spelling
from tokenizer_core.algorithms.unigram.lattice import BOUNDARY, UnigramTables, edges_of
from tokenizer_core.algorithms.unigram.viterbi import follow
from tokenizer_core.kernels.arrays import Array, Floats, Ints, Longs, scratch
from tokenizer_core.kernels.jit import kernel
from tokenizer_core.kernels.machine import choose
from tokenizer_core.kernels.strings import BATCH_BYTES, Strings, batches
from tokenizer_core.kernels.threads import ordered_map

SEED_FACTOR = 2  # The seed has this many pieces for each one of the finished model.
LONGEST_PIECE = 32
_EM_STEPS = 2  # For each round of pruning.
_PARTS = 16  # Sums are taken part by part, so that they do not depend on the number of threads.
_LEAST_PROBABILITY = 1e-9  # To the power of LONGEST_PIECE, it still fits a float.
_RESCALE = 1e100  # The likelihood of a long prefix is scaled up by this before it underflows.
_LEAST_COUNT = 0.5
# Sums of such scores are exact even in SentencePiece's float32, so ties fall alike in every tool.
SCORE_STEP = 1 / 128
_PLACES = LONGEST_WORD + 2
_UNKNOWN = 0


@kernel
def _expect(
    lengths: Ints,
    probabilities: Floats,
    edges: Ints,
    counts: Longs,
    shares: Floats,
    places: Floats,
    expected: Floats,
) -> float:
    """Add each piece's expected count, and return the words' log-likelihood.

    The forward pass notes each edge's share of the paths to its end. The word's count then flows
    back along those shares, which needs no logarithm and cannot underflow.
    """
    reach, totals, flows = places[:_PLACES], places[_PLACES:], places[2 * _PLACES :]
    likelihood, edge = 0.0, 0
    for count in counts:
        first, end, rescaled = edge, 0, 0
        total = reach[0] = 1.0
        while edges[edge] != BOUNDARY:
            piece = edges[edge]
            is_first = choose(lengths[piece] == 1, 1, 0)
            if is_first & (total < 1 / _RESCALE):
                rescaled += 1
                for at in range(max(end - LONGEST_PIECE, 0), end + 1):
                    reach[at] *= _RESCALE
            end += is_first
            share = shares[edge - first] = reach[end - lengths[piece]] * probabilities[piece]
            total = reach[end] = totals[end] = total * (1 - is_first) + share
            flows[end], edge = 0.0, edge + 1
        likelihood += count * (math.log(total) - rescaled * math.log(_RESCALE))

        flows[0], flows[end] = 0.0, count
        for back in range(edge - 1, first - 1, -1):
            piece = edges[back]
            flow = flows[end] * (shares[back - first] / totals[end])
            expected[piece] += flow
            flows[end - lengths[piece]] += flow
            end -= lengths[piece] == 1
        edge += 1
    return likelihood


@kernel
def _drop_edges(edges: Ints, is_kept: Array) -> int:
    """Close the gaps, and return how many are left. `is_kept` is by piece + 1."""
    count = 0
    for piece in edges:
        edges[count], count = piece, count + is_kept[piece + 1]
    return count


@kernel
def _score_in_parts(model: UnigramTables, edges: Ints, work: Workspace, scores: Floats) -> None:
    first, work.scores[0] = 0, 0.0
    for word in range(len(scores)):
        end, length = first, 0
        while edges[end] != BOUNDARY:
            end, length = end + 1, length + (model.pieces[edges[end]]["length"] == 1)
        is_whole = length > 1 and model.pieces[edges[end - 1]]["length"] == length
        scores[word] = work.scores[follow(model, edges[first : end - is_whole], 0, work)]
        first = end + 1


class Lattices(NamedTuple):
    """Those of some words. They are found once, since pruning only takes edges away."""

    edges: Ints
    counts: Longs

    @staticmethod
    def of(model: UnigramTables, words: WeightedWords, workers: int | None) -> list[Lattices]:
        def find(batch: tuple[int, Strings]) -> Lattices:
            first, some = batch
            return Lattices(edges_of(model, some), words.counts[first : first + some.size])

        size = min(max(len(words.words.data) // _PARTS, 1 << 16), BATCH_BYTES)
        return list(ordered_map(find, batches(words.words, size), workers))


def _keeping(edges: Ints, is_kept: Array) -> Ints:
    return edges[: _drop_edges(edges, np.concatenate([[True], is_kept]))]


def scores_of(counts: Floats) -> Floats:
    return np.log(np.maximum(counts, _LEAST_COUNT) / max(counts.sum(), 1))


def em_step(
    model: UnigramTables, counts: Floats, parts: list[Lattices], workers: int | None
) -> tuple[Floats, float]:
    """The pieces' expected counts, and the log-likelihood before the step."""
    probabilities = np.maximum(counts / max(counts.sum(), 1), _LEAST_PROBABILITY)
    lengths = model.pieces["length"].copy()

    def expect(part: Lattices) -> tuple[Floats, float]:
        shares = scratch("shares", _PLACES * model.most_edges, np.float64)
        places, expected = scratch("places", 3 * _PLACES, np.float64), np.zeros(len(counts))
        return expected, _expect(lengths, probabilities, *part, shares, places, expected)

    total, likelihood = np.zeros(len(counts)), 0.0
    for expected, part_likelihood in ordered_map(expect, parts, workers):
        total += expected
        likelihood += part_likelihood
    return total, likelihood


def scores_in_parts(model: UnigramTables, edges: Ints) -> Floats:
    """Given the lattices of some pieces, the score of each one's best spelling in shorter ones."""
    scores = np.empty(np.count_nonzero(edges == BOUNDARY))
    _score_in_parts(model, edges, Workspace.of(LONGEST_PIECE), scores)
    return scores


def losses(model: UnigramTables, counts: Floats, own_edges: Ints) -> Floats:
    """The log-likelihood lost if each use of a piece went to its next best spelling."""
    scores = scores_of(counts)
    pieces = model.pieces.copy()
    pieces["score"] = scores
    without = scores_in_parts(model._replace(pieces=pieces), own_edges)
    return np.where(pieces["length"] > 1, counts * (scores - without), np.inf)


def _pruned(
    texts: list[str], counts: Floats, words: WeightedWords, room: int, training: Training
) -> tuple[Floats, Longs]:
    """The fitted counts, and which pieces are left. Piece 0 is for an unknown character."""
    model, workers = UnigramTables.of(texts, scores_of(counts), [], _UNKNOWN), training.workers
    parts, own_edges = (
        Lattices.of(model, words, workers),
        edges_of(model, Strings.from_texts(texts)),
    )
    kept = np.arange(len(texts))
    while True:
        for _ in range(_EM_STEPS):
            counts, _ = em_step(model, counts, parts, workers)
        if len(kept) <= room:
            return counts, kept
        keep = max(int(len(kept) * training.settings.keep_share), room)
        lost, is_kept = losses(model, counts, own_edges)[kept], np.zeros(len(texts), np.bool_)
        is_kept[kept[np.argsort(-lost, kind="stable")[:keep]]] = True
        kept, counts = np.flatnonzero(is_kept), counts * is_kept
        parts = [part._replace(edges=_keeping(part.edges, is_kept)) for part in parts]
        own_edges = _keeping(own_edges, is_kept)


def train(training: Training) -> Model:
    """Prune a BPE model over characters, which has too many tokens, to the asked size."""
    settings = training.settings
    longest = min(settings.max_token_length or LONGEST_PIECE, LONGEST_PIECE)
    (seed, merge_counts), words = learn(training, longest, SEED_FACTOR)
    spelling = Spelling(seed)
    fixed = len(spelling.unspellable)  # These come first, and the characters next.
    texts = ["", *(text.decode() for text in spelling.texts[fixed:])]
    characters = texts[1 : len(texts) - len(merge_counts)]
    uses = [np.zeros(1), character_counts(words)[list(map(ord, characters))], merge_counts]
    room = settings.chosen_size - fixed + 1
    counts, kept = _pruned(texts, np.concatenate(uses).astype(float), words, room, training)

    scores = np.round(scores_of(counts)[kept[1:]] / SCORE_STEP) * SCORE_STEP
    order = np.argsort(-scores, kind="stable")
    ids = (kept[1:][order] + fixed - 1).tolist()
    update = {
        "algorithm": "unigram",
        "tokens": seed.tokens[:fixed] + [seed.tokens[i] for i in ids],
        "scores": [0.0] * fixed + scores[order].tolist(),
        "merges": [],
    }
    return seed.model_copy(update=update)
