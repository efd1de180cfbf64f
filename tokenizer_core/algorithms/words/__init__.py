"""Word and character models: the vocab table is the model, and each word is one id.

Id 0 is <unk>, which stands for every word that the table lacks. The others follow by falling count.

>>> words = Tokenizer.train(["the fox saw the hen"], algorithm="word")
>>> words.encode("the owl saw")
[1, 0, 3]
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tokenizer_core.algorithms.interface import Algorithm, Training, hf_vocab
from tokenizer_core.algorithms.model import Model

if TYPE_CHECKING:
    from tokenizer_core.algorithms.encoding.encoder import Encoder
    from tokenizer_core.algorithms.spelling import Spelling


class WholeWords(Algorithm):
    def encoder(self, spelling: Spelling) -> Encoder:
        from tokenizer_core.algorithms.words.encoder import WordEncoder

        return WordEncoder(spelling)

    def train(self, training: Training) -> Model:
        from tokenizer_core.algorithms.words.trainer import train

        return train(training)

    def extend(self, base: Model, training: Training) -> Model:
        from tokenizer_core.algorithms.words.trainer import extend

        return extend(base, training)

    def hf_section(self, spelling: Spelling) -> dict[str, Any]:
        return {"type": "WordLevel", **hf_vocab(spelling.model)}
