"""Word and character models: the vocab table is the model, and each word is one id.

Id 0 is <unk>, which stands for every word that the table lacks. The others follow by falling count.

>>> words = Tokenizer.train(["the fox saw the hen"], algorithm="word")
>>> words.encode("the owl saw")
[1, 0, 3]
"""

from typing import Any

from tokenizer_core.algorithms.interface import Algorithm, Training, hf_vocab
from tokenizer_core.algorithms.model import Model
lazy from tokenizer_core.algorithms.encoding.encoder import Encoder
lazy from tokenizer_core.algorithms.spelling import Spelling
lazy from tokenizer_core.algorithms.words.encoder import WordEncoder
lazy from tokenizer_core.algorithms.words.trainer import extend, train


class WholeWords(Algorithm):
    def encoder(self, spelling: Spelling) -> Encoder:
        return WordEncoder(spelling)

    def train(self, training: Training) -> Model:
        return train(training)

    def extend(self, base: Model, training: Training) -> Model:
        return extend(base, training)

    def hf_section(self, spelling: Spelling) -> dict[str, Any]:
        return {"type": "WordLevel", **hf_vocab(spelling.model)}
