"""The Unigram language model (Kudo, 2018), as SentencePiece uses it.

Each piece has a probability, and a spelling of a word has the product of its pieces'. Encoding
takes the likeliest spelling: with p(ab) = 0.2 and p(a) = p(b) = 0.4, ab beats a b by 0.2 to 0.16.
Training starts from too many pieces, fits their probabilities by EM, and drops those whose loss
costs the corpus the least likelihood.

>>> texts = ["the tent", "then the ten", "ten tents"] * 9
>>> unigram = Tokenizer.train(texts, algorithm="unigram", segmenter="raw", vocab_size=270)
>>> unigram.tokenize("the tents")
['▁the', '▁tents']
"""

from typing import Any

from tokenizer_core.algorithms.interface import Algorithm, Training
from tokenizer_core.algorithms.model import BYTE_TOKENS, Model
from tokenizer_core.errors import InexpressibleError
lazy from tokenizer_core.algorithms.encoding.encoder import Encoder
lazy from tokenizer_core.algorithms.spelling import Spelling
lazy from tokenizer_core.algorithms.unigram.encoder import UnigramEncoder
lazy from tokenizer_core.algorithms.unigram.extending import extend
lazy from tokenizer_core.algorithms.unigram.trainer import train


class Unigram(Algorithm):
    reaches_every_token = False

    def encoder(self, spelling: Spelling) -> Encoder:
        return UnigramEncoder(spelling)

    def train(self, training: Training) -> Model:
        return train(training)

    def extend(self, base: Model, training: Training) -> Model:
        return extend(base, self, training)

    def fault_in(self, model: Model) -> str | None:
        return None if model.scores else "scores and tokens differ in number"

    def hf_section(self, spelling: Spelling) -> dict[str, Any]:
        model = spelling.model
        pieces = list(zip(model.tokens, _hf_scores(spelling), strict=True))[: _hf_size(spelling)]
        return {
            "type": "Unigram",
            "unk_id": model.unk_id,
            "vocab": pieces,
            "byte_fallback": model.byte_fallback,
        }

    def hf_spellable(self, spelling: Spelling) -> list[str]:
        """A reserved token's low score loses to all but an unknown character."""
        if spelling.model.rules.is_imported_raw:  # It keeps its own scores.
            return [token for token in spelling.reserved_tokens if token not in BYTE_TOKENS]
        known = set(spelling.model.tokens)
        return [token for token in spelling.reserved_tokens if not known.issuperset(token)]


def _hf_size(spelling: Spelling) -> int:
    """How many tokens to list as pieces. The library numbers the added ones after those.

    One that it may pass over must not be listed, or it would be found as a piece after all.
    """
    model = spelling.model
    size = first = len(model.tokens)
    while first - 1 in spelling.unspellable:
        first -= 1
        if {"single_word", "spaced"}.intersection(model.matching.get(model.tokens[first], ())):
            size = first
    return size


def _hf_scores(spelling: Spelling) -> list[float]:
    """The scores, with each reserved token's so low that spelling it out always wins.

    That lowers the score of an unknown character too, which is harmless: no piece holds one.
    """
    model = spelling.model
    if model.rules.is_imported_raw:
        return model.scores
    tokens, reserved = model.tokens, spelling.unspellable | {model.unk_id}
    pieces = {token for i, token in enumerate(tokens) if i not in reserved}
    if not pieces.issuperset("".join(pieces)):
        raise InexpressibleError("a piece holds a character that is no piece. Train it again.")
    lowest = min(model.scores)
    return [
        lowest * len(tokens[i]) - 1 if i in reserved else score
        for i, score in enumerate(model.scores)
    ]
