"""Dropping the tokens that a corpus needs least.

A token is worth the times that the corpus uses it, since each use would take one more id without
it. In BPE it is also worth all that is built from it: if 纽约 is used 9 times and 纽约市 4 times,
纽约 is worth 13. So no token outlasts its parts, and each that stays can still be reached.
"""

from collections.abc import Collection

import numpy as np

from tokenizer_core.algorithms.encoding.encoder import Encoder, Request
from tokenizer_core.algorithms.interface import Algorithm, Structure
from tokenizer_core.algorithms.merging.weighted_words import WeightedWords
from tokenizer_core.algorithms.model import Model
from tokenizer_core.algorithms.renumbering import with_only
from tokenizer_core.algorithms.spelling import Spelling
from tokenizer_core.errors import TokmillError
from tokenizer_core.kernels.arrays import Floats
from tokenizer_core.kernels.strings import BATCH_BYTES, Strings, batches
from tokenizer_core.kernels.threads import ordered_map

# In each round, where other tokens take over from those that went. BPE needs only one round: a
# token's uses go to its parts, whose worth holds them already.
_KEEP_SHARE = 0.8
_PRIOR_SHARE = 0.003  # Of all uses. More helps languages that the corpus lacks, and costs its own.


def token_uses(encoder: Encoder, pieces: WeightedWords, workers: int | None) -> Floats:
    """How often each id occurs in the pieces."""
    size = len(encoder.model.tokens)

    def count(batch: tuple[int, Strings]) -> Floats:
        first, words = batch
        ids, offsets = encoder.encode_words(encoder.as_words(words), Request())
        times = pieces.counts[first : first + words.size].repeat(np.diff(offsets))
        return np.bincount(ids, times, size).astype(float)

    return sum(ordered_map(count, batches(pieces.words, BATCH_BYTES), workers), np.zeros(size))


def _worth(uses: Floats, structure: Structure, spelling: Spelling) -> Floats:
    """Early tokens were common in the model's own corpus, and count a little by Zipf's law."""
    prior = 1 / np.arange(len(uses) // 100 + 1, len(uses) // 100 + 1 + len(uses))
    worth = uses + prior / prior.sum() * _PRIOR_SHARE * max(uses[np.isfinite(uses)].sum(), 1)
    worth[~structure.is_reachable & np.isfinite(uses)] = 0
    lengths = np.fromiter(map(len, spelling.model.tokens), np.int64, len(uses))
    built = np.flatnonzero(structure.parts[:, 0] >= 0)
    for length in np.unique(lengths[built])[::-1]:
        tokens = built[lengths[built] == length]
        np.add.at(worth, structure.parts[tokens], worth[tokens, None])
    return worth


def pruned(
    model: Model,
    algorithm: Algorithm,
    pieces: WeightedWords,
    size: int,
    protected: Collection[str],
    workers: int | None,
) -> Model:
    """At most `size` tokens, in their old order. The alphabet and the `protected` ones stay."""
    while True:
        encoder = algorithm.encoder(Spelling(model))
        structure, uses = algorithm.structure(encoder), token_uses(encoder, pieces, workers)
        is_protected = np.fromiter((t in protected for t in model.tokens), np.bool_, len(uses))
        uses[is_protected | structure.is_alphabet] = np.inf
        worth = _worth(uses, structure, encoder.spelling)
        if (least := int(np.isinf(worth).sum())) > size:
            raise TokmillError(
                f"--vocab-size {size} is too small: the alphabet, the special and added tokens, "
                f"and any new tokens with their parts need at least {least}."
            )
        keep = size if model.merges else max(int(len(worth) * _KEEP_SHARE), size)
        keep = min(keep, int(np.count_nonzero(worth)))
        model = with_only(model, np.sort(np.argsort(-worth, kind="stable")[:keep]).tolist())
        if keep <= size:
            return model
