"""The bits that unseen text costs under a bigram model of a tokenizer's ids.

Ids that leave out a space, a capital or a whole unknown word are cheaper to predict. So the cost
is always that of the exact text: the bits of the ids, and then those of what the ids lost.
"""

from typing import NamedTuple

import numpy as np

from tokenizer_core.algorithms.encoding.encoded import Encoded
from tokenizer_core.evaluation.bigram import OUTCOME_BITS, Bigram, Discounted, sums_of_ended
from tokenizer_core.evaluation.outline import spelling_of
from tokenizer_core.evaluation.reference import Reference
from tokenizer_core.evaluation.scores import ids_and_ends
from tokenizer_core.formats.loading import AnyTokenizer
from tokenizer_core.kernels.arrays import Array, Floats, Longs
from tokenizer_core.kernels.hashing import hash_texts
from tokenizer_core.kernels.strings import Strings

FOLDS = 4
_PASSAGE_CHARACTERS = 2000
_AS_SPELT = 0


class BitsPerByte(NamedTuple):
    """`lost` is the part of `total` that pays for text which the ids do not hold."""

    total: float
    lost: float


class _Surfaces(NamedTuple):
    """The text that each token stood for, with a token for each document's end.

    A token takes all since the one before it: WordPiece's `the` may stand for " The".
    """

    ids: Longs
    texts: Strings
    kinds: Longs  # _AS_SPELT where that is the token's own text, and else a hash of it.


def bits_per_byte(
    tokenizer: AnyTokenizer, held_out: Reference, training: Reference | None = None
) -> BitsPerByte | None:
    """The bigram model learns from `training`, or else by cross-validation within `held_out`.

    None where a tokenizer loses text and cannot say where, as under tokenizers 1.x.
    """
    texts = passages(held_out.texts)[0]
    bits = passage_bits(tokenizer, texts, passages(training.texts)[0] if training else None)
    return None if bits is None else BitsPerByte(*(bits.sum(axis=0) / len(texts.data)).tolist())


def passages(documents: Strings) -> tuple[Strings, Longs]:
    """The documents, a long one cut at line ends, and the document that each passage is from.

    A single book can then be cross-validated, and its parts show how much a score varies.
    """
    least, offsets, cuts = _PASSAGE_CHARACTERS, documents.offsets, []
    for row in np.flatnonzero(np.diff(offsets) > 2 * least).tolist():
        text, start, place = documents.rows(row, row + 1).data.tobytes().decode(), 0, offsets[row]
        while len(text) - start > 2 * least:
            window = start + least, start + 2 * least
            end = text.rfind("\n", *window) + 1 or max(text.rfind(" ", *window), 0) or window[1]
            start, place = end, place + len(text[start:end].encode())
            cuts.append(place)
    rows = np.searchsorted(offsets, cuts)
    owners = np.insert(np.arange(documents.size), rows, rows - 1)
    return Strings.of(documents.data, np.insert(offsets, rows, cuts)), owners


def passage_bits(
    tokenizer: AnyTokenizer, texts: Strings, training: Strings | None
) -> Floats | None:
    """A row for each text: all of its bits, and those of them that pay for what was lost."""
    if training is not None:
        return _bits(tokenizer, texts, training)
    bits, rows = np.zeros((texts.size, 2)), np.arange(texts.size, dtype=np.int32)
    for fold in range(min(FOLDS, texts.size)):
        is_out = rows % FOLDS == fold
        found = _bits(tokenizer, texts.take(rows[is_out]), texts.take(rows[~is_out]))
        if found is None:
            return None
        bits[is_out] = found
    return bits


def _bits(tokenizer: AnyTokenizer, texts: Strings, training: Strings) -> Floats | None:
    size = tokenizer.vocab_size
    encoded, learnt = tokenizer.encode_texts(texts), tokenizer.encode_texts(training)
    lost = np.zeros(texts.size)
    if not _is_restored(tokenizer, texts, encoded).all():
        surfaces = _surfaces(tokenizer, texts, encoded)
        known = surfaces and _surfaces(tokenizer, training, learnt)
        if not (surfaces and known):
            return None
        if surfaces.kinds.any():
            lost = sums_of_ended(_restoring_bits(surfaces, known, size + 1), encoded.offsets)
    return np.column_stack([Bigram(*learnt, size).bits(*encoded) + lost, lost])


def _is_restored(tokenizer: AnyTokenizer, texts: Strings, encoded: Encoded) -> Array:
    decoded = Strings.from_texts(tokenizer.decode_batch(encoded.to_series()))
    return hash_texts(decoded) == hash_texts(texts)


def _surfaces(tokenizer: AnyTokenizer, texts: Strings, encoded: Encoded) -> _Surfaces | None:
    if not texts.size:
        return _Surfaces(np.zeros(0, np.int64), texts, np.zeros(0, np.int64))
    found, ends = ids_and_ends(tokenizer, texts)
    if ends is None:
        return None
    lasts = encoded.offsets[1:]
    ids = np.insert(found.astype(np.int64), lasts, tokenizer.vocab_size)
    ends = np.maximum.accumulate(np.insert(ends, lasts, texts.offsets[1:]))
    covered = Strings.of(texts.data, np.append(0, ends))
    own = np.append(hash_texts(spelling_of(tokenizer).column), hash_texts([""]))
    hashes = hash_texts(covered)
    is_restored = _is_restored(tokenizer, texts, encoded).repeat(np.diff(encoded.offsets) + 1)
    kinds = (hashes % np.uint64(2**OUTCOME_BITS - 1)).astype(np.int64) + 1
    return _Surfaces(ids, covered, np.where(is_restored | (hashes == own[ids]), _AS_SPELT, kinds))


def _restoring_bits(surfaces: _Surfaces, known: _Surfaces, size: int) -> Floats:
    """The cost of each token's text, given its id.

    A text that is new for its id is spelt out, by a bigram model of the bytes of the known ones.
    """
    by_id = Discounted(known.ids, known.kinds, size)
    other_share = (np.count_nonzero(by_id.outcomes) + 0.5) / (len(by_id.outcomes) + 1)
    others = np.flatnonzero(known.kinds).astype(np.int32)
    distinct = others[np.unique(known.kinds[others], return_index=True)[1]]
    speller = Bigram(*known.texts.take(distinct), 256)

    fallback = np.full(len(surfaces.ids), -np.log2(1 - other_share))
    changed = np.flatnonzero(surfaces.kinds).astype(np.int32)
    fallback[changed] = speller.bits(*surfaces.texts.take(changed)) - np.log2(other_share)
    return by_id.bits(surfaces.ids, surfaces.kinds, fallback)
