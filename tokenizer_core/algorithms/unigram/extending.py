"""New pieces for a finished Unigram model, whose own pieces and scores all stay.

Merges of the model's pieces give twice the candidates that are wanted. Each is scored by its share
of the new text, and those that the text then uses least are dropped.
"""

import numpy as np

from tokenizer_core.algorithms.encoding.encoder import Request
from tokenizer_core.algorithms.interface import Algorithm, Training
from tokenizer_core.algorithms.merging.extending import grow_further
from tokenizer_core.algorithms.merging.weighted_words import WeightedWords
from tokenizer_core.algorithms.model import Model
from tokenizer_core.algorithms.pruning import pruned, token_uses
from tokenizer_core.algorithms.spelling import Spelling
from tokenizer_core.algorithms.unigram.encoder import UnigramEncoder
from tokenizer_core.algorithms.unigram.lattice import edges_of
from tokenizer_core.algorithms.unigram.trainer import (
    LONGEST_PIECE,
    SCORE_STEP,
    SEED_FACTOR,
    scores_in_parts,
)
from tokenizer_core.kernels.arrays import Array, Floats
from tokenizer_core.kernels.strings import Strings


def extend(base: Model, algorithm: Algorithm, training: Training) -> Model:
    settings, workers, first = training.settings, training.workers, len(base.tokens)
    pieces, wanted = WeightedWords(*training.counted_pieces()), training.room_in(base)
    longest = min(settings.max_token_length or LONGEST_PIECE, LONGEST_PIECE)

    def candidates(count: int) -> Model:
        model, counts = grow_further(base, UnigramEncoder, pieces, count, longest, training)
        return _scored(model.model_copy(update={"merges": []}), base, counts / total)

    total = max(token_uses(UnigramEncoder(Spelling(base)), pieces, workers).sum(), 1)
    model = candidates(SEED_FACTOR * wanted)
    # Pruning keeps every character, so it needs room for more than those.
    if sum(len(token) == 1 for token in model.tokens[first:]) >= wanted:
        model = candidates(wanted)
    if len(model.tokens) > first + wanted:
        model = pruned(model, algorithm, pieces, first + wanted, set(base.tokens), workers)
    uses = token_uses(UnigramEncoder(Spelling(model)), pieces, workers)
    shares = uses[first:] / max(uses.sum(), 1)
    while True:
        model = _scored(model, base, shares)
        rivals = _in_old_pieces(model, first)
        if not shares[rivals].any():
            return model
        shares[rivals] = 0  # They then score just above their parts.


def _in_old_pieces(model: Model, first: int) -> Array:
    """The new pieces, counted from 0, that now spell an old one and would put it out of reach."""
    encoder = UnigramEncoder(spelling := Spelling(model))
    old = [text for i, text in enumerate(spelling.texts[:first]) if i not in spelling.unspellable]
    ids = encoder.encode_words(encoder.as_words(Strings.from_bytes(old)), Request()).ids
    return np.unique(ids[ids >= first]) - first


def _scored(model: Model, base: Model, shares: Floats) -> Model:
    """A new piece's score is raised until it beats its parts, so that it can be reached."""
    first, lowest = len(base.tokens), min(base.scores)  # The lowest also scores unknown text.
    wanted = np.maximum(np.log(np.maximum(shares, 1e-300)), lowest)
    scores = [*base.scores, *(np.ceil(wanted / SCORE_STEP) * SCORE_STEP).tolist()]
    spelling = Spelling(model.model_copy(update={"scores": scores}))
    tables = UnigramEncoder(spelling).tables
    edges = edges_of(tables, Strings.from_bytes(spelling.texts[first:]))
    new, is_longer = tables.pieces["score"][first:], tables.pieces["length"][first:] > 1
    for _ in range(LONGEST_PIECE):  # Each round settles the pieces of one more length.
        least = (np.floor(scores_in_parts(tables, edges) / SCORE_STEP) + 1) * SCORE_STEP
        is_beaten = is_longer & (new < np.minimum(least, 0))
        if not is_beaten.any():
            break
        new[is_beaten] = np.minimum(least[is_beaten], 0)
    return model.model_copy(update={"scores": base.scores + new.tolist()})
