"""BPE training, from an alphabet or from a finished model whose ids and merges all stay.

It has up to three phases. The first merges stay inside words, such as 纽约 and " the". On Chinese
the next may cross jieba's words, and make phrases such as 在纽约. If asked, the last may cross
spaces and punctuation, and make superwords such as ", and the" (Liu et al., 2025).
"""

import numpy as np

from tokenizer_core.algorithms.bpe.phrases import (
    BEFORE_PHRASES,
    BEFORE_SUPERWORDS,
    count_pieces,
    has_han,
    smoothed,
)
from tokenizer_core.algorithms.bpe.superwords import bpe_encoder
from tokenizer_core.algorithms.budget import sample_budget
from tokenizer_core.algorithms.interface import Training
from tokenizer_core.algorithms.merging.alphabet import starting_model
from tokenizer_core.algorithms.merging.engine import Choice
from tokenizer_core.algorithms.merging.extending import grow_further
from tokenizer_core.algorithms.merging.growing import Grown, grow
from tokenizer_core.algorithms.merging.weighted_words import (
    WeightedWords,
    split_again,
    training_words,
)
from tokenizer_core.algorithms.model import Model
from tokenizer_core.algorithms.spelling import Spelling
from tokenizer_core.text.dialects import SUPERWORD_DIALECTS, WITH_SUPERWORDS
from tokenizer_core.text.rules import Rules
from tokenizer_core.text.splitting import splitter_for

# In bytes, unless --max-token-length is given. Longer superwords are a corpus's boilerplate, and
# save nothing on other text.
LONGEST_SUPERWORD = 32


def train(training: Training) -> Model:
    return learn(training, training.settings.max_token_length)[0].model


def learn(training: Training, longest: int | None, factor: int = 1) -> tuple[Grown, WeightedWords]:
    """`factor` times the merges that the size allows, and the words that the last were made on."""
    settings, workers, words = training.settings, training.workers, training_words(training)
    start, corpus = starting_model("bpe", words, training), training.corpus
    choice = Choice(None, not settings.byte_level, longest, banned=training.banned)
    wanted = factor * (settings.chosen_size - len(start.tokens))

    def further(grown: Grown, pieces: WeightedWords, total: int, choice: Choice) -> Grown:
        room = total - len(grown.counts)
        model, counts = grow(grown.model, bpe_encoder, pieces, room, choice, workers)
        return Grown(model, np.concatenate([grown.counts, counts]))

    is_guided = training.rules.name == "mixed" and settings.phrase_share != 0
    is_guided = is_guided and corpus is not None and has_han(words)
    if corpus is None or not (is_guided or settings.superword_share):
        return grow(start, bpe_encoder, words, wanted, choice, workers), words
    share = sample_budget(settings) / words.text_bytes
    before_superwords = inside = wanted - round(settings.superword_share * wanted)
    if is_guided:
        blend = BEFORE_SUPERWORDS if settings.superword_share else BEFORE_PHRASES
        words = smoothed(words, splitter_for(training.rules).passes[-1].tables, blend)
        inside -= round(settings.chosen_phrase_share * wanted)
    rules = start.rules
    if settings.superword_share:
        rules = rules.model_copy(update={"dialect": WITH_SUPERWORDS[rules.dialect]})
        words = words.cut_after_lines()  # Or it would learn tokens that the split never leaves.

    first, counts = grow(start, bpe_encoder, words, inside, choice, workers)
    grown = Grown(first.model_copy(update={"rules": rules}), counts)
    unmerged = Spelling(start.model_copy(update={"rules": rules}))
    words = count_pieces(bpe_encoder(unmerged), corpus, share, workers, normal=True)
    if settings.superword_share:
        if inside < before_superwords:
            shorter = splitter_for(Rules(name="pattern", dialect=start.rules.dialect))
            grown = further(grown, split_again(shorter, words), before_superwords, choice)
        choice = choice._replace(max_width=longest or LONGEST_SUPERWORD)
    return further(grown, words, wanted, choice), words


def extend(base: Model, training: Training) -> Model:
    """Merges are learnt on the model's own encoding of its own pieces, so each can be reached."""
    pieces, wanted = WeightedWords(*training.counted_pieces()), training.room_in(base)
    usual = LONGEST_SUPERWORD if base.rules.dialect in SUPERWORD_DIALECTS else None
    longest = training.settings.max_token_length or usual
    return grow_further(base, bpe_encoder, pieces, wanted, longest, training).model
