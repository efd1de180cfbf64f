"""Unigram training (Kudo, 2018): EM over a large seed, then drop the pieces that matter least."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tokenizer_core.algorithms.bpe.trainer import learn
from tokenizer_core.algorithms.encoding.workspace import Workspace
from tokenizer_core.algorithms.interface import Training
from tokenizer_core.algorithms.merging.alphabet import character_counts
from tokenizer_core.algorithms.merging.weighted_words import LONGEST_WORD, WeightedWords
from tokenizer_core.algorithms.model import Model
from tokenizer_core.algorithms.spelling import Spelling
from tokenizer_core.algorithms.unigram.lattice import (
    UnigramTables,
    find_path,
    last_character,
    longer_piece,
    read_letters,
)
from tokenizer_core.kernels.arrays import Array, Floats, Longs
from tokenizer_core.kernels.jit import kernel
from tokenizer_core.kernels.strings import Strings, batches
from tokenizer_core.kernels.threads import ordered_map
from tokenizer_core.kernels.trie import NONE

SEED_FACTOR = 2  # The seed has this many pieces for each one of the finished model.
LONGEST_PIECE = 32
_EM_STEPS = 2  # For each round of pruning.
_PARTS = 16  # Sums are taken part by part, so that they do not depend on the number of threads.
_LEAST_PROBABILITY = 1e-9  # To the power of LONGEST_PIECE, it still fits a float.
_RESCALE = 1e100  # The likelihood of a long prefix is scaled up by this before it underflows.
_LEAST_COUNT = 0.5
# Sums of such scores are exact even in SentencePiece's float32, so ties fall alike in every tool.
SCORE_STEP = 1 / 128
_EDGE = np.dtype([("share", np.float64), ("piece", np.int32), ("start", np.int32)], align=True)
_UNKNOWN = 0


@kernel
def _expect(
    model: UnigramTables,
    probabilities: Floats,
    words: Strings,
    counts: Longs,
    work: Workspace,
    edges: Array,
    expected: Floats,
) -> float:
    """Add each piece's expected count, and return the words' log-likelihood.

    The forward pass notes each piece's share of the paths to its end. The word's count then flows
    back along those shares, which needs no logarithm and cannot underflow.
    """
    letters, edge_ends, reach = work.symbols, work.links, work.scores
    likelihood = 0.0
    for word in range(len(counts)):
        first, after = words.offsets[word], words.offsets[word + 1]
        size = read_letters(model.trie, words.data, first, after, letters)
        used = rescaled = edge_ends[0] = 0
        reach[0] = 1.0
        for end in range(1, size + 1):
            node, piece = last_character(model, letters, end)
            start, total = end - 1, 0.0
            while used == edge_ends[end - 1] or node != NONE:
                share = edges[used]["share"] = reach[start] * probabilities[piece]
                edges[used]["piece"], edges[used]["start"] = piece, start
                total, used = total + share, used + 1
                node, start, piece = longer_piece(model, letters, node, start)
            reach[end], edge_ends[end] = total, used
            for edge in range(edge_ends[end - 1], used):
                edges[edge]["share"] /= total
            if total < 1 / _RESCALE:
                rescaled += 1
                for at in range(max(end - LONGEST_PIECE, 0), end + 1):
                    reach[at] *= _RESCALE
        likelihood += counts[word] * (math.log(reach[size]) - rescaled * math.log(_RESCALE))

        for at in range(size):
            reach[at] = 0.0
        reach[size] = counts[word]
        for end in range(size, 0, -1):
            for edge in range(edge_ends[end - 1], edge_ends[end]):
                flow = reach[end] * edges[edge]["share"]
                expected[edges[edge]["piece"]] += flow
                reach[edges[edge]["start"]] += flow
    return likelihood


@kernel
def _score_without(model: UnigramTables, pieces: Strings, work: Workspace, scores: Floats) -> None:
    """For each piece, the score of its best spelling in shorter pieces."""
    for piece in range(len(scores)):
        start, end = pieces.offsets[piece], pieces.offsets[piece + 1]
        size = read_letters(model.trie, pieces.data, start, end, work.symbols)
        find_path(model, size, size - 1, work)
        scores[piece] = work.scores[size]


class Pieces(NamedTuple):
    """Piece 0 is empty, and stands for any character that has none of its own."""

    texts: Sequence[str]
    counts: Floats

    @property
    def scores(self) -> Floats:
        return np.log(np.maximum(self.counts, _LEAST_COUNT) / max(self.counts.sum(), 1))

    def lattice(self) -> UnigramTables:
        return UnigramTables.of(self.texts, self.scores, [], _UNKNOWN)


def em_step(
    pieces: Pieces, lattice: UnigramTables, words: WeightedWords, workers: int | None
) -> tuple[Pieces, float]:
    """The pieces with their expected counts, and the log-likelihood before the step."""
    probabilities = np.maximum(pieces.counts / max(pieces.counts.sum(), 1), _LEAST_PROBABILITY)

    def expect(batch: tuple[int, Strings]) -> tuple[Floats, float]:
        first, some = batch
        counts, expected = words.counts[first : first + some.size], np.zeros(len(probabilities))
        edges = np.empty(LONGEST_WORD * (LONGEST_PIECE + 1), _EDGE)
        work = Workspace.of(LONGEST_WORD + 1)
        return expected, _expect(lattice, probabilities, some, counts, work, edges, expected)

    parts = batches(words.words, max(len(words.words.data) // _PARTS, 1 << 16))
    expected, likelihoods = zip(*ordered_map(expect, parts, workers), strict=True)
    return Pieces(pieces.texts, np.sum(expected, axis=0)), sum(likelihoods)


def scores_in_parts(lattice: UnigramTables, pieces: Strings) -> Floats:
    scores = np.empty(pieces.size)
    _score_without(lattice, pieces, Workspace.of(LONGEST_PIECE), scores)
    return scores


def losses(pieces: Pieces, lattice: UnigramTables) -> Floats:
    """The log-likelihood lost if each use of a piece went to its next best spelling."""
    scores, texts = pieces.scores, Strings.from_texts(list(pieces.texts))
    without = scores_in_parts(lattice._replace(scores=scores), texts)
    return np.where(lattice.lengths > 1, pieces.counts * (scores - without), np.inf)


def train(training: Training) -> Model:
    """Prune a BPE model over characters, which has too many tokens, to the asked size."""
    settings, workers = training.settings, training.workers
    longest = min(settings.max_token_length or LONGEST_PIECE, LONGEST_PIECE)
    (seed, merge_counts), words = learn(training, longest, SEED_FACTOR)
    spelling = Spelling(seed)
    fixed = len(spelling.unspellable)  # These come first, and the characters next.
    texts = ["", *(text.decode() for text in spelling.texts[fixed:])]
    tokens = dict(zip(texts[1:], seed.tokens[fixed:], strict=True))
    characters = texts[1 : len(texts) - len(merge_counts)]
    counts = [np.zeros(1), character_counts(words)[list(map(ord, characters))], merge_counts]
    pieces = Pieces(texts, np.concatenate(counts).astype(float))
    room = settings.chosen_size - fixed + 1
    while True:
        lattice = pieces.lattice()
        for _ in range(_EM_STEPS):
            pieces, _ = em_step(pieces, lattice, words, workers)
        if len(pieces.texts) <= room:
            break
        keep = max(int(len(pieces.texts) * settings.keep_share), room)
        kept = np.sort(np.argsort(-losses(pieces, lattice), kind="stable")[:keep])
        pieces = Pieces([pieces.texts[i] for i in kept], pieces.counts[kept])

    scores = np.round(pieces.scores[1:] / SCORE_STEP) * SCORE_STEP
    order = np.argsort(-scores, kind="stable")
    update = {
        "algorithm": "unigram",
        "tokens": seed.tokens[:fixed] + [tokens[pieces.texts[i + 1]] for i in order],
        "scores": [0.0] * fixed + scores[order].tolist(),
        "merges": [],
    }
    return seed.model_copy(update=update)
