"""BPE training, from an alphabet or from a finished model whose ids and merges all stay.

On Chinese it has two phases. The first merges stay inside jieba's words, such as 纽约 and 生活. The
last ones may then cross words, and make phrases such as 在纽约.
"""

import numpy as np

from tokenizer_core.algorithms.bpe.encoder import BpeEncoder
from tokenizer_core.algorithms.bpe.phrases import count_pieces, has_han, smoothed
from tokenizer_core.algorithms.budget import sample_budget
from tokenizer_core.algorithms.interface import Training
from tokenizer_core.algorithms.merging.alphabet import starting_model
from tokenizer_core.algorithms.merging.engine import Choice
from tokenizer_core.algorithms.merging.extending import grow_further
from tokenizer_core.algorithms.merging.growing import Grown, grow
from tokenizer_core.algorithms.merging.weighted_words import (
    WeightedWords,
    training_words,
)
from tokenizer_core.algorithms.model import Model
from tokenizer_core.algorithms.spelling import Spelling
from tokenizer_core.text.splitting import splitter_for


def train(training: Training) -> Model:
    return learn(training, training.settings.max_token_length)[0].model


def learn(training: Training, longest: int | None, factor: int = 1) -> tuple[Grown, WeightedWords]:
    """`factor` times the merges that the size allows, and the words that the last were made on."""
    settings, workers, words = training.settings, training.workers, training_words(training)
    start = starting_model("bpe", words, training)
    choice = Choice(
        ties_by_spelling=not settings.byte_level, max_width=longest, banned=training.banned
    )
    wanted = factor * (settings.chosen_size - len(start.tokens))
    if training.corpus is None or not has_han(words):
        return grow(start, BpeEncoder, words, wanted, choice, workers), words
    jieba = splitter_for(training.rules).passes[-1].tables
    inside = wanted - round(settings.chosen_phrase_share * wanted)
    first = grow(start, BpeEncoder, smoothed(words, jieba), inside, choice, workers)
    share = sample_budget(settings) / words.text_bytes
    words = count_pieces(BpeEncoder(Spelling(start)), training.corpus, share, True, workers)
    model, counts = grow(
        first.model, BpeEncoder, words, wanted - len(first.counts), choice, workers
    )
    return Grown(model, np.concatenate([first.counts, counts])), words


def extend(base: Model, training: Training) -> Model:
    """Merges are learnt on the model's own encoding of its own pieces, so each can be reached."""
    pieces, wanted = WeightedWords(*training.counted_pieces()), training.room_in(base)
    longest = training.settings.max_token_length
    return grow_further(base, BpeEncoder, pieces, wanted, longest, training).model
