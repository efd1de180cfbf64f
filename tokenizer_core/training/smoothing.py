"""Leans the counts of Chinese words towards their frequencies in jieba's dictionary.

A corpus overrates its own names and jargon. The dictionary knows general Chinese, so a blend
spends the vocabulary on words that other texts use too.
"""

import math

import numpy as np

from tokenizer_core.kernels.arrays import Floats
from tokenizer_core.kernels.jit import kernel
from tokenizer_core.kernels.strings import Strings
from tokenizer_core.kernels.trie import exact_key
from tokenizer_core.kernels.utf8 import entry_at
from tokenizer_core.text.characters import HAN
from tokenizer_core.text.chinese import Jieba
from tokenizer_core.text.hmm import HAN_BYTES
from tokenizer_core.training.words import WeightedWords

DICTIONARY_WEIGHT = 0.22
COMPOUND_WEIGHT = 0.6  # For words of three characters or more, which return as phrases if earned.
_NOT_HAN = -1.0


@kernel
def _dictionary_shares(jieba: Jieba, words: Strings, shares: Floats) -> None:
    for word in range(len(shares)):
        start, end = words.offsets[word], words.offsets[word + 1]
        shares[word] = _NOT_HAN
        if entry_at(jieba.classes, words.data, start)[0] & HAN:
            key = exact_key(jieba.trie, words.data, start, end)
            shares[word] = math.exp(jieba.log_frequencies[key + 1] - jieba.log_total)


def smoothed(words: WeightedWords, jieba: Jieba) -> WeightedWords:
    shares = np.empty(len(words.counts))
    _dictionary_shares(jieba, words.words, shares)
    han, counts = shares != _NOT_HAN, words.counts.copy()
    expected = shares[han] * counts[han].sum()
    weights = np.where(np.diff(words.words.offsets)[han] > 2 * HAN_BYTES, COMPOUND_WEIGHT, 1)
    counts[han] = np.rint(weights * (counts[han] + DICTIONARY_WEIGHT * (expected - counts[han])))
    return WeightedWords(words.words, counts).by_count()
