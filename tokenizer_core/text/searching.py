"""jieba's search mode: before each word, the dictionary words of 2 and 3 characters in it."""

import numpy as np

from tokenizer_core.kernels.arrays import Bytes, Longs
from tokenizer_core.kernels.jit import inline, kernel
from tokenizer_core.kernels.spans import bounds, span
from tokenizer_core.kernels.strings import Strings
from tokenizer_core.kernels.trie import exact_key
from tokenizer_core.kernels.utf8 import char_at
from tokenizer_core.text.chinese import ABSENT, Jieba
from tokenizer_core.text.splitting import Splitter, Words


def words_for_search(splitter: Splitter, texts: Strings) -> Words:
    """The spans overlap, and are not in order. The splitter must have a dictionary."""
    jieba, words = splitter.jieba, splitter.split(texts)
    assert jieba
    out, word_offsets = np.empty(2 * len(words.data), np.int64), words.word_offsets.copy()
    count = _add_inner_words(jieba, words.data, words.spans, word_offsets, out)
    return words._replace(spans=out[:count], word_offsets=word_offsets)


@inline
def _inner_words(
    jieba: Jieba, data: Bytes, start: int, end: int, length: int, out: Longs, n: int
) -> int:
    after = start
    for _ in range(length):
        after = char_at(data, after)[1]
        if after == end:
            return n
    while True:
        if jieba.log_frequencies[exact_key(jieba.trie, data, start, after) + 1] != ABSENT:
            out[n], n = span(start, after), n + 1
        if after == end:
            return n
        start, after = char_at(data, start)[1], char_at(data, after)[1]


@kernel
def _add_inner_words(
    jieba: Jieba, data: Bytes, spans: Longs, word_offsets: Longs, out: Longs
) -> int:
    n = first = 0
    for document in range(1, len(word_offsets)):
        for packed in spans[first : word_offsets[document]]:
            start, end = bounds(packed)
            for length in range(2, 4):
                n = _inner_words(jieba, data, start, end, length, out, n)
            out[n], n = packed, n + 1
        first, word_offsets[document] = word_offsets[document], n
    return n
