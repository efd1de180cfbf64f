"""Byte-pair encoding (Sennrich et al., 2016).

Training starts from single bytes or characters, and merges the commonest pair of neighbours into a
new token, again and again. Encoding makes the same merges in a word, the earliest learnt first.

From low x 5, lower x 2, newest x 6 and widest x 3, it learns e s (9 times), es t (9), l o (7) and
lo w (7). So a word that it never saw is cut in two:

>>> counts = {"low": 5, "lower": 2, "newest": 6, "widest": 3}
>>> bpe = Tokenizer.train(counts, alphabet="chars", segmenter="whitespace", vocab_size=16)
>>> bpe.tokenize("lowest")
['low', 'est']
"""

from typing import Any

import numpy as np

from tokenizer_core.algorithms.interface import Algorithm, Structure, Training, hf_vocab
from tokenizer_core.algorithms.model import Model
lazy from tokenizer_core.algorithms.bpe.parts import structure_of
lazy from tokenizer_core.algorithms.bpe.superwords import bpe_encoder
lazy from tokenizer_core.algorithms.bpe.trainer import extend, train
lazy from tokenizer_core.algorithms.encoding.encoder import Encoder
lazy from tokenizer_core.algorithms.spelling import Spelling


class Bpe(Algorithm):
    reaches_every_token = False

    def encoder(self, spelling: Spelling) -> Encoder:
        return bpe_encoder(spelling)

    def train(self, training: Training) -> Model:
        return train(training)

    def extend(self, base: Model, training: Training) -> Model:
        return extend(base, training)

    def structure(self, encoder: Encoder) -> Structure:
        return structure_of(encoder.spelling)

    def fault_in(self, model: Model) -> str | None:
        if model.word_end_id is not None and model.rules.name == "raw":
            return "only BPE over words has an end-of-word symbol"
        return None

    def hf_section(self, spelling: Spelling) -> dict[str, Any]:
        model, tokens = spelling.model, np.array(spelling.model.tokens, object)
        lefts, rights = (tokens[spelling.merges[side::3]].tolist() for side in (0, 1))
        return {
            "type": "BPE",
            "dropout": None,
            "continuing_subword_prefix": None,
            "end_of_word_suffix": None,
            "fuse_unk": model.byte_fallback and model.rules.is_imported_raw,
            "byte_fallback": model.byte_fallback,
            "ignore_merges": model.whole_words_first,
            **hf_vocab(model),
            "merges": list(zip(lefts, rights, strict=True)),
        }

    def hf_spellable(self, spelling: Spelling) -> list[str]:
        return spelling.reserved_tokens if spelling.model.whole_words_first else []


def first_tokens(model: Model, size: int) -> Model:
    """What training to `size` gives, for byte-level BPE with one phase: the same first merges."""
    merges = [merge for merge in model.merges if merge[2] < size]
    return model.model_copy(update={"tokens": model.tokens[:size], "merges": merges})
