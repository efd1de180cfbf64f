"""The n likeliest Unigram segmentations of a whole text, and drawing one of them."""

import math
from typing import NamedTuple

import numpy as np

from tokenizer_core.algorithms.encoding.driver import Fixed, fixed_id
from tokenizer_core.algorithms.encoding.encoded import ID_SLACK, Encoded, Sampling
from tokenizer_core.algorithms.encoding.workspace import WALKS_ROOM
from tokenizer_core.algorithms.unigram.lattice import UnigramTables, list_edges, read_letters
from tokenizer_core.algorithms.unigram.viterbi import log_sum, reverse, write_backwards
from tokenizer_core.errors import TokmillError
from tokenizer_core.kernels.arrays import Array, Bytes, Floats, Ids, Ints, Longs, scratch
from tokenizer_core.kernels.hashing import uniform
from tokenizer_core.kernels.jit import inline, kernel, routine
from tokenizer_core.kernels.spans import END
from tokenizer_core.kernels.trie import NONE
from tokenizer_core.text.splitting import Words

MAX_NBEST = 512
MAX_PATH_STEPS = 1 << 26  # A text's bytes times n: a gigabyte of steps.
_STEP = np.dtype([("score", np.float64), ("piece", np.int32), ("before", np.int32)], align=True)
_NO_PATH = -np.inf


class _Paths(NamedTuple):
    """steps[place x n + r] is the last step of the r-th best path to a place in the text.

    A place follows each character, or each added token. A step's `before` is the step before it.
    """

    n: int
    steps: Array
    byte_ends: Longs  # Where each word ends, at its last place; negated for an added token.
    totals: Floats  # By place: the log-likelihood of all paths to it.
    letters: Ints
    walks: Ints
    pieces: Ints  # The pieces that end at the place in hand,
    cursors: Ints  # and the best step before each that has not been taken yet.

    @staticmethod
    def of(n: int, size: int) -> _Paths:
        if not 1 <= n <= MAX_NBEST:
            raise TokmillError(f"nbest_size is at most {MAX_NBEST}, and -1 samples from all.")
        if size * n > MAX_PATH_STEPS:
            raise TokmillError(
                f"a text of {size:,} bytes is too long for its {n} best segmentations: "
                f"the limit is {MAX_PATH_STEPS // n:,}. nbest_size -1 has no limit."
            )
        size += 2
        letters, pieces, cursors = np.empty((3, size + ID_SLACK), np.int32)
        ends, totals = np.empty(size, np.int64), np.empty(size)
        steps, walks = np.empty(size * n, _STEP), scratch("walks", WALKS_ROOM, np.int32)
        return _Paths(n, steps, ends, totals, letters, walks, pieces, cursors)


@inline
def _take_best(model: UnigramTables, paths: _Paths, place: int, count: int) -> None:
    """Merge the sorted paths that end in each of `count` pieces."""
    for step in range(place * paths.n, (place + 1) * paths.n):
        top, chosen = _NO_PATH, 0
        for i in range(count):
            if paths.cursors[i] != NONE:
                score = (
                    paths.steps[paths.cursors[i]]["score"] + model.pieces[paths.pieces[i]]["score"]
                )
                top, chosen = max(score, top), i if score >= top else chosen
        paths.steps[step]["score"], paths.steps[step]["piece"] = top, paths.pieces[chosen]
        before = paths.steps[step]["before"] = paths.cursors[chosen]
        paths.cursors[chosen] = before + 1 if (before + 1) % paths.n else NONE


@routine
def _find_paths(
    model: UnigramTables, fixed: Fixed, data: Bytes, spans: Longs, paths: _Paths
) -> int:
    """Returns the text's last place."""
    for step in range(paths.n):
        paths.steps[step]["score"] = _NO_PATH if step else 0.0
    place, paths.totals[0] = 0, 0.0
    for word in range(len(spans)):
        end, token = spans[word] & END, fixed_id(fixed, data, spans[word])
        if token != NONE:
            place += 1
            paths.pieces[0], paths.cursors[0] = token, (place - 1) * paths.n
            _take_best(model, paths, place, 1)
            paths.totals[place] = paths.totals[place - 1] + model.pieces[token]["score"]
            paths.byte_ends[place] = -end
            continue
        for last in range(1, read_letters(model.trie, data, spans[word : word + 1], paths.letters)):
            count = list_edges(model, paths.letters, last, last, paths.walks, paths.pieces)[1]
            place, total = place + 1, _NO_PATH
            for i in range(count):
                piece = paths.pieces[i]
                before = place - model.pieces[piece]["length"]
                paths.cursors[i] = before * paths.n
                total = log_sum(total, paths.totals[before] + model.pieces[piece]["score"])
            _take_best(model, paths, place, count)
            paths.totals[place], paths.byte_ends[place] = total, 0
        paths.byte_ends[place] = end
    return place


@routine
def _write_path(
    model: UnigramTables, data: Bytes, paths: _Paths, step: int, ids: Ids, n: int
) -> int:
    first, end = n, 0
    while step >= paths.n:
        piece, word_end = paths.steps[step]["piece"], paths.byte_ends[step // paths.n]
        if word_end < 0:
            ids[n], n = piece, n + 1
        else:
            end, n = write_backwards(model, piece, data, word_end or end, ids, first, n)
        step = paths.steps[step]["before"]
    reverse(ids, first, n)
    return n


@kernel
def _list_best(
    model: UnigramTables,
    fixed: Fixed,
    data: Bytes,
    spans: Longs,
    paths: _Paths,
    ids: Ids,
    offsets: Longs,
    shares: Floats,
) -> int:
    place = _find_paths(model, fixed, data, spans, paths)
    for rank in range(paths.n):
        step = place * paths.n + rank
        if paths.steps[step]["score"] == _NO_PATH:
            return rank
        offsets[rank + 1] = _write_path(model, data, paths, step, ids, offsets[rank])
        shares[rank] = math.exp(paths.steps[step]["score"] - paths.totals[place])
    return paths.n


@kernel
def _sample_each(
    model: UnigramTables,
    fixed: Fixed,
    data: Bytes,
    spans: Longs,
    word_offsets: Longs,
    seeds: Longs,
    alpha: float,
    paths: _Paths,
    ids: Ids,
    offsets: Longs,
) -> int:
    n = 0
    for document in range(len(word_offsets) - 1):
        words = spans[word_offsets[document] : word_offsets[document + 1]]
        chosen = best = paths.n * _find_paths(model, fixed, data, words, paths)
        total = 0.0
        for step in range(best, best + paths.n):
            if paths.steps[step]["score"] != _NO_PATH:
                weight = math.exp(alpha * (paths.steps[step]["score"] - paths.steps[best]["score"]))
                total += weight
                chosen = step if uniform(seeds[document], step) * total < weight else chosen
        n = offsets[document + 1] = _write_path(model, data, paths, chosen, ids, n)
    return n


def best_of(model: UnigramTables, fixed: Fixed, words: Words, n: int) -> tuple[Encoded, Floats]:
    """One text's best segmentations, and each one's share of the likelihood of all."""
    paths = _Paths.of(n, len(words.data))
    ids, offsets = np.empty(n * len(words.data), np.uint32), np.zeros(n + 1, np.int64)
    shares = np.empty(n)
    found = _list_best(model, fixed, words.data, words.spans, paths, ids, offsets, shares)
    return Encoded(ids, offsets[: found + 1]), shares[:found]


def sample_among_best(
    model: UnigramTables,
    fixed: Fixed,
    words: Words,
    seeds: Longs,
    sampling: Sampling,
    ids: Ids,
    offsets: Longs,
) -> int:
    data, spans, word_offsets, _ = words
    reached = np.concatenate([[0], spans & END])[word_offsets]
    paths = _Paths.of(sampling.nbest_size, int(np.diff(reached).max(initial=0)))
    alpha = float(sampling.alpha)
    return _sample_each(model, fixed, data, spans, word_offsets, seeds, alpha, paths, ids, offsets)
