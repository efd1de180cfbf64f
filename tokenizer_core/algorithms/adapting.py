"""Fits a finished model to a corpus: learns new tokens, and then drops the least needed."""

from tokenizer_core.algorithms.bpe.phrases import count_pieces
from tokenizer_core.algorithms.budget import sample_budget
from tokenizer_core.algorithms.encoding.encoder import Encoder
from tokenizer_core.algorithms.interface import Training
from tokenizer_core.algorithms.merging.weighted_words import (
    WeightedWords,
    split_again,
    training_words,
)
from tokenizer_core.algorithms.model import Model
from tokenizer_core.algorithms.pruning import pruned, without_banned
from tokenizer_core.algorithms.registry import ALGORITHMS
from tokenizer_core.algorithms.renumbering import named_ids
from tokenizer_core.algorithms.spelling import Spelling


def adapted(base: Model, training: Training) -> Model:
    """`base` has the named tokens already."""
    settings, algorithm, model = training.settings, ALGORITHMS[base.algorithm], base
    if not base.traits.whole_words:
        training.pieces = _pieces(algorithm.encoder(Spelling(base)), training)
    if settings.add_tokens:
        model = algorithm.extend(base, training)
    if settings.shrink:
        protected = {base.tokens[i] for i in named_ids(base)} | {*model.tokens[len(base.tokens) :]}
        pieces, size = WeightedWords(*training.counted_pieces()), settings.chosen_size
        if training.banned:
            model = without_banned(model, algorithm, training.banned, protected)
        model = pruned(model, algorithm, pieces, size, protected, training.workers)
    return model


def _pieces(encoder: Encoder, training: Training) -> WeightedWords:
    """The text as the model itself cuts it."""
    settings, words = training.settings, training_words(training)
    if training.corpus is None:
        return split_again(encoder.splitter, words)
    share = sample_budget(settings) / max(words.text_bytes, 1)
    return count_pieces(encoder, training.corpus, share, training.workers, normal=False)
