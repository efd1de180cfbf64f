"""Dropping the tokens that a corpus needs least.

A token is worth the times that the corpus uses it, since each use would take one more id without
it. In BPE it is also worth all that is built from it: if 纽约 is used 9 times and 纽约市 4 times,
纽约 is worth 13. So no token outlasts its parts, and each that stays can still be reached.
"""

from collections.abc import Collection, Sequence

import numpy as np

from tokenizer_core.algorithms.banning import holds_banned
from tokenizer_core.algorithms.encoding.encoder import Encoder, Request
from tokenizer_core.algorithms.interface import Algorithm, Structure
from tokenizer_core.algorithms.merging.weighted_words import WeightedWords
from tokenizer_core.algorithms.model import Model
from tokenizer_core.algorithms.renumbering import with_only
from tokenizer_core.algorithms.spelling import Spelling
from tokenizer_core.errors import TokmillError
from tokenizer_core.kernels.arrays import Array, Floats
from tokenizer_core.kernels.strings import BATCH_BYTES, Strings, batches
from tokenizer_core.kernels.threads import ordered_map

# In each round, where other tokens take over from those that went. BPE needs only one round: a
# token's uses go to its parts, whose worth holds them already.
_KEEP_SHARE = 0.8
# Chosen on sources that were held out of the benchmark corpora, where they save a tenth of the
# tokens that shrinking costs. More of the last helps a language that the corpus lacks altogether.
_NEIGHBOUR_SHARE, _WINDOWS, _ZIPF_SHARE = 0.5, 1500, 0.003
# UTF-8's lead bytes of: Latin, Greek and Cyrillic, Hebrew and Arabic, India and Thailand, symbols
# and kana, Han, Hangul, and the rest.
_SCRIPT_STARTS = [0x80, 0xCD, 0xD5, 0xE0, 0xE2, 0xE4, 0xEA, 0xEE]


def token_uses(encoder: Encoder, pieces: WeightedWords, workers: int | None) -> Floats:
    """How often each id occurs in the pieces."""
    size = len(encoder.model.tokens)

    def count(batch: tuple[int, Strings]) -> Floats:
        first, words = batch
        ids, offsets = encoder.encode_words(encoder.as_words(words), Request())
        times = pieces.counts[first : first + words.size].repeat(np.diff(offsets))
        return np.bincount(ids, times, size).astype(float)

    return sum(ordered_map(count, batches(pieces.words, BATCH_BYTES), workers), np.zeros(size))


def _expected_uses(uses: Floats, spelling: Spelling) -> Floats:
    """Other text has words that this corpus lacks by chance, so each token's count is smoothed.

    A model lists its tokens about by falling frequency. So a token is credited with part of the
    typical count of its neighbours in the same script, and with a little by Zipf's law.
    """
    data, offsets = spelling.column
    highest = np.maximum.reduceat(np.append(data, 0), offsets[:-1])  # A lead byte, beyond ASCII.
    scripts, typical = np.searchsorted(_SCRIPT_STARTS, highest, side="right"), np.empty(len(uses))
    for script in np.unique(scripts):
        ids = np.flatnonzero(scripts == script)
        sums, places = np.append(0, np.cumsum(np.log1p(uses[ids]))), np.arange(len(ids))
        width = len(uses) // _WINDOWS + 1
        first, end = np.maximum(places - width, 0), np.minimum(places + width + 1, len(ids))
        typical[ids] = np.expm1((sums[end] - sums[first]) / (end - first))
    zipf = 1 / (np.arange(len(uses)) + len(uses) // 100 + 1)
    return uses + _NEIGHBOUR_SHARE * typical + _ZIPF_SHARE * max(uses.sum(), 1) * zipf / zipf.sum()


def _worth(uses: Floats, must_stay: Array, structure: Structure, spelling: Spelling) -> Floats:
    worth = np.where(must_stay, np.inf, _expected_uses(uses, spelling) * structure.is_reachable)
    lengths = np.fromiter(map(len, spelling.model.tokens), np.int64, len(uses))
    built = np.flatnonzero(structure.parts[:, 0] >= 0)
    for length in np.unique(lengths[built])[::-1]:
        tokens = built[lengths[built] == length]
        np.add.at(worth, structure.parts[tokens], worth[tokens, None])
    return worth


def without_banned(
    model: Model, algorithm: Algorithm, banned: Sequence[str], protected: Collection[str]
) -> Model:
    """Whatever is built from a banned token holds its string too, and so goes with it."""
    spelling = Spelling(model)
    structure = algorithm.structure(algorithm.encoder(spelling))
    holding = holds_banned(spelling, banned)
    must_stay = np.array([token in protected for token in model.tokens])
    must_stay[spelling.byte_ids] = True
    if not model.byte_fallback:
        must_stay |= structure.is_alphabet
    is_needed = np.isinf(_worth(np.zeros(len(holding)), must_stay, structure, spelling))
    return with_only(model, np.flatnonzero(is_needed | ~holding).tolist())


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
        worth = _worth(uses, is_protected | structure.is_alphabet, structure, encoder.spelling)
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
