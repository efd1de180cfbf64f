"""Grows a model: encode the words with it, and learn merges on top of that."""

from collections.abc import Callable
from itertools import count
from typing import NamedTuple

import numpy as np

from tokenizer_core.algorithms.encoding.encoded import Encoded
from tokenizer_core.algorithms.encoding.encoder import Encoder, Request
from tokenizer_core.algorithms.merging.engine import (
    UNMERGEABLE,
    Choice,
    learn_merges,
    weighted_text,
)
from tokenizer_core.algorithms.merging.state import BREAK, Text
from tokenizer_core.algorithms.merging.weighted_words import WeightedWords
from tokenizer_core.algorithms.model import Model
from tokenizer_core.algorithms.spelling import Spelling
from tokenizer_core.kernels.arrays import Longs
from tokenizer_core.kernels.memory import release_freed_memory
from tokenizer_core.kernels.spans import END
from tokenizer_core.kernels.strings import BATCH_BYTES, Strings, batches
from tokenizer_core.kernels.threads import ordered_map

_BREAK_AS_ID = BREAK % 2**32


class Grown(NamedTuple):
    model: Model
    counts: Longs  # How often each new token occurred when it was made.


def _text(encoder: Encoder, weighted: WeightedWords, workers: int | None) -> Text:
    def encode(batch: tuple[int, Strings]) -> Encoded:
        return encoder.encode_words(encoder.as_words(batch[1]), Request(end_id=_BREAK_AS_ID))

    words, counts = weighted
    cells = np.empty(len(words.data) + 2 * words.size + 1, np.int32)
    word_ends = np.empty(words.size, np.int64)
    cells[0], used, done = BREAK, 1, 0
    for ids, offsets in ordered_map(encode, batches(words, BATCH_BYTES), workers):
        cells[used : used + len(ids)] = ids.view(np.int32)
        word_ends[done : done + len(offsets) - 1] = used + offsets[1:]
        used, done = used + len(ids), done + len(offsets) - 1
    return weighted_text(cells[:used], word_ends, counts)


def grow(
    model: Model,
    encoder_type: Callable[[Spelling], Encoder],
    words: WeightedWords,
    wanted: int,
    choice: Choice,
    workers: int | None,
) -> Grown:
    """Add up to `wanted` tokens. The model's ids and merges stay as they are."""
    if wanted <= 0:
        return Grown(model, np.empty(0, np.int64))
    encoder = encoder_type(Spelling(model.model_copy(update={"max_word_length": END})))
    spelling = encoder.spelling
    texts = (
        spelling.texts if model.byte_level else [t.decode(errors="replace") for t in spelling.texts]
    )
    widths = np.fromiter(map(len, texts), np.int32, len(texts))
    unknown = [] if model.byte_level or model.unk_id is None else [model.unk_id]
    widths[[*spelling.unspellable, *model.fixed_ids, *unknown]] = UNMERGEABLE
    text = _text(encoder, words, workers)
    del encoder  # With its caches.
    release_freed_memory()
    learnt = learn_merges(text, model.tokens, spelling.column, widths, wanted, choice)

    tokens, marker = list(model.tokens), len(choice.marker)
    lefts, rights = learnt[:, 0].tolist(), learnt[:, 1].tolist()
    for left, right in zip(lefts, rights, strict=True):
        tokens.append(tokens[left] + tokens[right][marker:])
    merges = [*model.merges, *zip(lefts, rights, count(len(model.tokens)))]
    update = {"tokens": tokens, "merges": merges}
    return Grown(model.model_copy(update=update), learnt[:, 2])
