"""Where in the original text each token came from."""

from functools import partial
from typing import Any, Literal

import numpy as np

from tokenizer_core.algorithms.encoding.driver import encode_words
from tokenizer_core.algorithms.encoding.encoded import NO_ID
from tokenizer_core.algorithms.encoding.encoder import NO_SEEDS, Encoder, Request, ShortEncoder
from tokenizer_core.kernels.arrays import Bytes, Ids, Longs
from tokenizer_core.kernels.jit import entry_point, kernel
from tokenizer_core.kernels.spans import bounds
from tokenizer_core.kernels.strings import Strings, one_text
from tokenizer_core.kernels.utf8 import char_at

Unit = Literal["char", "byte"]
Spans = list[tuple[int, int]]


@kernel
def _locate(
    data: Bytes, spans: Longs, ids: Ids, id_offsets: Longs, sizes: Longs, unk_id: int, edges: Longs
) -> None:
    """Token t covers data[edges[2t]:edges[2t + 1]]. A word's last token takes the rest of it."""
    for word in range(len(spans)):
        at, end = bounds(spans[word])
        for token in range(id_offsets[word], id_offsets[word + 1]):
            edges[2 * token] = at
            if token + 1 == id_offsets[word + 1]:
                at = end
            elif at < end:
                at = char_at(data, at)[1] if ids[token] == unk_id else at + sizes[ids[token]]
            at = edges[2 * token + 1] = min(at, end)


def _unk_id(encoder: Encoder) -> int:
    return NO_ID if encoder.model.unk_id is None else encoder.model.unk_id


def locate_tokens(
    encoder: Encoder, texts: Strings, allow_special: bool = False
) -> tuple[Ids, Longs]:
    """All the texts' ids, and for each its start and end among the texts' bytes, interleaved."""
    words = encoder.split(texts, allow_special)
    each_word = words._replace(word_offsets=np.arange(len(words.spans) + 1))
    ids, id_offsets = encoder.encode_words(each_word, Request())
    edges = np.empty(2 * len(ids), np.int64)
    _locate(
        words.data, words.spans, ids, id_offsets, encoder.spelling.sizes, _unk_id(encoder), edges
    )
    for edits in reversed(words.edits):
        edges = edits.backward(edges)
    if encoder.is_raw:  # Each text was given a space before it.
        spaces, counts = (
            np.cumsum(np.diff(texts.offsets) > 0),
            2 * np.diff(id_offsets[words.word_offsets]),
        )
        edges = np.maximum(edges - spaces.repeat(counts), texts.offsets[:-1].repeat(counts))
    return ids, edges


@kernel
def _count_characters(data: Bytes, edges: Longs, count: int) -> None:
    """Turn rising byte positions into counts of the characters that start before them.

    A character so belongs to the token that has its first byte, and the spans still tile.
    """
    at = characters = 0
    for i in range(count):
        while at < edges[i]:
            at, characters = at + 1, characters + (data[at] & 0xC0 != 0x80)
        edges[i] = characters


def _paired(edges: Any) -> Spans:
    flat = iter(edges.tolist())
    return list(zip(flat, flat, strict=True))


def encode_with_offsets(
    encoder: Encoder, text: str, unit: Unit, allow_special: bool
) -> tuple[list[int], Spans]:
    original = one_text(text)
    ids, edges = locate_tokens(encoder, original, allow_special)
    if unit == "char":
        _count_characters(original.data, edges, len(edges))
    return ids.tolist(), _paired(edges)


class ShortLocator(ShortEncoder):
    """The same for one short text that nothing rewrites, in one thread's kept buffers."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__(encoder)
        self._words, self._edges = np.arange(self.room), np.empty(2 * len(self.ids), np.int64)
        self._sizes, self._unk_id = encoder.spelling.sizes, _unk_id(encoder)
        self._id_offsets = np.zeros(self.room, np.int64)
        rest = self._words, NO_SEEDS, self.ids, self._id_offsets
        compiled = entry_point(encode_words, *self.arguments, *rest)
        self._encode_words = partial(compiled, *self.arguments)

    def locate(self, text: str, unit: Unit) -> tuple[list[int], Spans]:
        words, id_offsets = self.split(text), self._id_offsets
        count = self._encode_words(self._words[: words + 1], NO_SEEDS, self.ids, id_offsets)
        spans, edges = self.spans[:words], self._edges
        _locate(self.data, spans, self.ids, id_offsets, self._sizes, self._unk_id, edges)
        if unit == "char":
            _count_characters(self.data, edges, 2 * count)
        return self.ids[:count].tolist(), _paired(edges[: 2 * count])
