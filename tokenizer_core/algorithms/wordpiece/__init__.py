"""WordPiece (Schuster and Nakajima, 2012), as BERT uses it.

Training merges pairs as BPE does, but takes the merge that most raises the corpus's likelihood. A
token that continues a word is marked with ##. Encoding needs no merges: it takes the longest token
that the rest of the word starts with, and a word that gets stuck is unknown as a whole.

>>> counts = {"play": 9, "playing": 4, "sing": 4}
>>> Tokenizer.train(counts, algorithm="wordpiece", vocab_size=26).tokenize("playing playful")
['play', '##ing', '[UNK]']
"""

from typing import Any

from tokenizer_core.algorithms.interface import Algorithm, Training, hf_vocab
from tokenizer_core.algorithms.model import Model
lazy from tokenizer_core.algorithms.encoding.encoder import Encoder
lazy from tokenizer_core.algorithms.spelling import Spelling
lazy from tokenizer_core.algorithms.wordpiece.encoder import WordPieceEncoder
lazy from tokenizer_core.algorithms.wordpiece.trainer import train


class WordPiece(Algorithm):
    def encoder(self, spelling: Spelling) -> Encoder:
        return WordPieceEncoder(spelling)

    def train(self, training: Training) -> Model:
        return train(training)

    def hf_section(self, spelling: Spelling) -> dict[str, Any]:
        return {
            "type": "WordPiece",
            "continuing_subword_prefix": spelling.model.traits.continuation,
            "max_input_chars_per_word": spelling.model.max_word_length,
            **hf_vocab(spelling.model),
        }

    def hf_spellable(self, spelling: Spelling) -> list[str]:
        return [spelling.model.tokens[i] for i in spelling.model.special_ids]
