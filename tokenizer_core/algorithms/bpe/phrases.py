"""The words that each phase of training reads.

On Chinese the first phase reads jieba's words, with their counts leant towards jieba's dictionary:
a corpus overrates its own names and jargon, and the dictionary knows general Chinese. The last
reads the whole pieces that the model will encode, counted again from the corpus.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tokenizer_core.algorithms.encoding.encoder import Encoder, with_space_before
from tokenizer_core.algorithms.merging.alphabet import character_counts
from tokenizer_core.algorithms.merging.weighted_words import WeightedWords
from tokenizer_core.kernels.arrays import Array, Floats, Longs
from tokenizer_core.kernels.hashing import document_seeds, hash_texts
from tokenizer_core.kernels.jit import kernel
from tokenizer_core.kernels.lexicon import Lexicon
from tokenizer_core.kernels.spans import WHOLE
from tokenizer_core.kernels.strings import Strings, batches
from tokenizer_core.kernels.tallying import count_parts
from tokenizer_core.kernels.trie import exact_key
from tokenizer_core.kernels.utf8 import entry_at
from tokenizer_core.text.characters import HAN, classes
from tokenizer_core.text.chinese import Jieba
from tokenizer_core.text.hmm import HAN_BYTES
from tokenizer_core.text.segmented import Segmented

Corpus = Iterable[Segmented | Strings]  # The training documents: as words, or as normalised text.
_SAMPLE_SEED = 1  # Validation takes the lowest hashes, so the sample must not go by those.
_NOT_HAN = -1.0
_LEAST_HAN_SHARE = 0.005


class Blend(NamedTuple):
    dictionary_weight: float
    compound_weight: float  # For words of three characters or more. They may return as phrases.


# Superwords win back more of the corpus's own words, so the first phase can lean further.
BEFORE_PHRASES, BEFORE_SUPERWORDS = Blend(0.22, 0.6), Blend(0.4, 1.0)


@dataclass(frozen=True)
class Presampled:
    """A corpus, and `sample_of` each of its parts, which holds every smaller sample too."""

    whole: Iterable[Segmented]
    sample: Iterable[Segmented]
    share: float

    def __iter__(self) -> Iterator[Segmented]:
        return iter(self.whole)


def sample_of(part: Segmented, share: float) -> tuple[Strings, Floats]:
    """The texts that `count_pieces` would draw at this share, and their weights."""
    weights = np.ones(len(part)) if part.weights is None else part.weights
    texts, owners, _ = _drawn(part.joined(), share * weights)
    return texts, weights[owners]


def count_pieces(
    encoder: Encoder, corpus: Corpus, share: float, workers: int | None, *, normal: bool
) -> WeightedWords:
    """Count a share of the documents, chosen by their text alone: chunks change nothing.

    `normal` says that the corpus is already normalised as the encoder would do it.
    """
    # A raw model puts in a space first, which changes the draws.
    if isinstance(corpus, Presampled) and share <= corpus.share and not encoder.is_raw:
        corpus = corpus.sample

    def count(part: Segmented | Strings, lexicon: Lexicon) -> None:
        texts = part.joined() if isinstance(part, Segmented) else part
        if encoder.is_raw:
            texts = with_space_before(texts, np.diff(texts.offsets) > 0)
        weights = part.weights if isinstance(part, Segmented) else None
        times = np.ones(texts.size, np.int64)
        if share < 1 or weights is not None:
            expected = min(share, 1) * (times if weights is None else weights)
            texts, _, times = _drawn(texts, expected)
        for first, batch in batches(texts):
            data, spans, word_offsets, _ = encoder.splitter.split(batch, normal=normal)
            ordinary = spans & WHOLE == 0
            if weights is None:
                lexicon.add_spans(data, spans[ordinary])
            else:
                counts = times[first : first + batch.size].repeat(np.diff(word_offsets))
                lexicon.add_spans(data, spans[ordinary], counts[ordinary])

    return WeightedWords(*count_parts(count, corpus, workers)).cut_to_length()


def _drawn(texts: Strings, expected: Array) -> tuple[Strings, Longs, Longs]:
    """The drawn parts, their texts' numbers, and their times, which are `expected` on average."""
    # In parts, so that one giant document is sampled like any other text.
    parts, owners = WeightedWords(texts, np.arange(texts.size)).cut_to_length()
    whole, rest = np.divmod(expected[owners], 1)
    draws = document_seeds(_SAMPLE_SEED, hash_texts(parts), np.zeros(1))
    times = whole.astype(np.int64) + (draws < rest * 2.0**64)
    drawn = WeightedWords(parts, times).select(times > 0)
    return drawn.words, owners[times > 0], drawn.counts


@kernel
def _dictionary_shares(jieba: Jieba, words: Strings, shares: Floats) -> None:
    for word in range(len(shares)):
        start, end = words.offsets[word], words.offsets[word + 1]
        shares[word] = _NOT_HAN
        if entry_at(jieba.classes, words.data, start)[0] & HAN:
            key = exact_key(jieba.trie, words.data, start, end)
            shares[word] = math.exp(jieba.log_frequencies[key + 1] - jieba.log_total)


def smoothed(words: WeightedWords, jieba: Jieba, blend: Blend) -> WeightedWords:
    shares = np.empty(len(words.counts))
    _dictionary_shares(jieba, words.words, shares)
    han, counts = shares != _NOT_HAN, words.counts.copy()
    expected = shares[han] * counts[han].sum()
    is_compound = np.diff(words.words.offsets)[han] > 2 * HAN_BYTES
    leant = counts[han] + blend.dictionary_weight * (expected - counts[han])
    counts[han] = np.rint(np.where(is_compound, blend.compound_weight, 1) * leant)
    return WeightedWords(words.words, counts).by_count()


def has_han(words: WeightedWords) -> bool:
    """With next to none, `mixed` gave whole pieces already, and the corpus need not be read."""
    counts = character_counts(words)
    return bool(counts[classes() & HAN != 0].sum() > _LEAST_HAN_SHARE * counts.sum())
