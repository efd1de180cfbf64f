"""The algorithms by the names that settings and model files give them."""

from tokenizer_core.algorithms.bpe import Bpe
from tokenizer_core.algorithms.interface import Algorithm
from tokenizer_core.algorithms.unigram import Unigram
from tokenizer_core.algorithms.wordpiece import WordPiece
from tokenizer_core.algorithms.words import WholeWords
from tokenizer_core.settings.algorithms import AlgorithmName

ALGORITHMS: dict[AlgorithmName, Algorithm] = {
    "bpe": Bpe(),
    "wordpiece": WordPiece(),
    "unigram": Unigram(),
    "word": WholeWords(),
    "char": WholeWords(),
}
