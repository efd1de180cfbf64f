"""WordPiece training: the pair engine, ranking merges by likelihood or by count."""

from tokenizer_core.algorithms.interface import Training
from tokenizer_core.algorithms.merging.alphabet import starting_model
from tokenizer_core.algorithms.merging.engine import Choice
from tokenizer_core.algorithms.merging.growing import grow
from tokenizer_core.algorithms.merging.weighted_words import training_words
from tokenizer_core.algorithms.model import Model
from tokenizer_core.algorithms.wordpiece.encoder import WordPieceEncoder


def train(training: Training) -> Model:
    settings, words = training.settings, training_words(training)
    start = starting_model("wordpiece", words, training)
    min_gain = settings.min_gain if settings.criterion == "likelihood" else None
    longest, marker = settings.max_token_length, start.traits.continuation
    choice = Choice(min_gain, max_width=longest, marker=marker, banned=training.banned)
    wanted = settings.chosen_size - len(start.tokens)
    grown = grow(start, WordPieceEncoder, words, wanted, choice, training.workers)
    return grown.model.model_copy(update={"merges": []})  # Encoding needs the tokens alone.
