"""Where in the original text each token came from."""

from typing import Literal

import numpy as np

from tokenizer_core.errors import TokmillError
from tokenizer_core.kernels.arrays import Bytes, Ids, Longs
from tokenizer_core.kernels.jit import kernel
from tokenizer_core.kernels.spans import bounds
from tokenizer_core.kernels.strings import Strings, one_text
from tokenizer_core.kernels.utf8 import char_at
from tokenizer_core.models.encoder import NO_ID, Encoder, Request

Unit = Literal["char", "byte"]


@kernel
def _locate(
    data: Bytes, spans: Longs, ids: Ids, firsts: Longs, sizes: Longs, unk_id: int, edges: Longs
) -> None:
    """Token t covers data[edges[2t]:edges[2t + 1]]. A word's last token takes the rest of it."""
    for word in range(len(spans)):
        at, end = bounds(spans[word])
        for token in range(firsts[word], firsts[word + 1]):
            edges[2 * token] = at
            if token + 1 == firsts[word + 1]:
                at = end
            elif at < end:
                at = char_at(data, at)[1] if ids[token] == unk_id else at + sizes[ids[token]]
            at = edges[2 * token + 1] = min(at, end)


def locate_tokens(
    encoder: Encoder, texts: Strings, allow_special: bool = False
) -> tuple[Ids, Longs]:
    """All the texts' ids, and for each its start and end among the texts' bytes, interleaved."""
    words = encoder.split(texts, allow_special)
    each_word = words._replace(firsts=np.arange(len(words.spans) + 1))
    ids, firsts = encoder.encode_words(each_word, Request())
    edges, unk_id = np.empty(2 * len(ids), np.int64), encoder.model.unk_id
    sizes = encoder.spelling.sizes
    _locate(words.data, words.spans, ids, firsts, sizes, NO_ID if unk_id is None else unk_id, edges)
    if words.edits:
        edges = words.edits.backward(edges)
    if encoder.is_raw:  # Each text was given a space before it.
        spaces, counts = np.cumsum(np.diff(texts.offsets) > 0), 2 * np.diff(firsts[words.firsts])
        edges = np.maximum(edges - spaces.repeat(counts), texts.offsets[:-1].repeat(counts))
    return ids, edges


def encode_with_offsets(
    encoder: Encoder, text: str, unit: Unit, allow_special: bool
) -> tuple[list[int], list[tuple[int, int]]]:
    if unit not in ("char", "byte"):
        raise TokmillError(f"unit is 'char' or 'byte', not {unit!r}.")
    original = one_text(text)
    ids, edges = locate_tokens(encoder, original, allow_special)
    if unit == "char" and not text.isascii():
        # A character belongs to the token that has its first byte, so that the spans still tile.
        edges = np.searchsorted(np.flatnonzero(original.data & 0xC0 != 0x80), edges)
    flat = edges.tolist()
    return ids.tolist(), list(zip(flat[0::2], flat[1::2], strict=True))
