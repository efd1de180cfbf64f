"""A tokenizer's scores on each dataset apart, and the noise in a difference between two."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from tokenizer_core.evaluation.bits import passage_bits, passages
from tokenizer_core.formats.loading import AnyTokenizer
from tokenizer_core.kernels.arrays import Array
from tokenizer_core.kernels.strings import Strings

_BLOCKS = 32
_FEWEST_FREE_BLOCKS = 10  # With fewer, the standard error is itself mostly noise.


class DatasetScores(NamedTuple):
    """`blocks` are the bytes and bits of stretches of its text, the same for every tokenizer."""

    dataset: str
    documents: int
    bytes: int
    tokens: int
    unknown_tokens: int
    bits: float | None
    lost_bits: float | None
    blocks: Sequence[Sequence[float]]


def score_datasets(
    tokenizer: AnyTokenizer, texts: Strings, datasets: Array, training: Strings | None
) -> list[DatasetScores]:
    """`datasets` names each text's. One bigram model learns from all, as a language model would."""
    cut, owners = passages(texts)
    bits = passage_bits(tokenizer, cut, None if training is None else passages(training)[0])
    found = []
    for name in sorted(set(datasets.tolist())):
        own = texts.take(np.flatnonzero(datasets == name).astype(np.int32))
        ids, is_own = tokenizer.encode_texts(own).ids, (datasets == name)[owners]
        counts = own.size, len(own.data), len(ids), int(np.count_nonzero(ids == tokenizer.unk_id))
        if bits is None:
            found.append(DatasetScores(name, *counts, None, None, []))
        else:
            total, lost = bits[is_own].sum(axis=0).tolist()
            blocks = _blocks(np.diff(cut.offsets)[is_own], bits[is_own, 0])
            found.append(DatasetScores(name, *counts, total, lost, blocks))
    return found


def _blocks(sizes: Array, bits: Array) -> list[list[float]]:
    """Neighbours go together, since the passages of one document are alike."""
    places = (np.cumsum(sizes) - sizes) * _BLOCKS // max(sizes.sum(), 1)
    sums = np.column_stack([np.bincount(places, values) for values in (sizes, bits)])
    return sums[sums[:, 0] > 0].tolist()


def noise_in_bits(pairs: Iterable[tuple[DatasetScores, DatasetScores]]) -> float | None:
    """Twice the standard error of the difference in two tokenizers' bits, over these datasets.

    It goes by their difference in each block, so text that is hard for both adds nothing.
    None where there is too little text to tell.
    """
    variance, free = 0.0, 0
    for one, other in pairs:
        if (count := len(one.blocks)) > 1:
            sizes, bits = np.transpose(one.blocks)
            gaps = bits - np.transpose(other.blocks)[1]
            variance += np.square(gaps - sizes * gaps.sum() / sizes.sum()).sum() / (1 - 1 / count)
            free += count - 1
    return 2 * float(variance) ** 0.5 if free >= _FEWEST_FREE_BLOCKS else None
