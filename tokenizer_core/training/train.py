"""From the vocab table to a model, for every algorithm."""

from typing import NamedTuple

import numpy as np
import polars as pl

from tokenizer_core.corpus.vocab import stop_words_of
from tokenizer_core.errors import TokmillError
from tokenizer_core.kernels.lexicon import Lexicon
from tokenizer_core.kernels.strings import Strings
from tokenizer_core.models.encoder import Encoder, with_space_before
from tokenizer_core.models.model import CONTINUATION, Model
from tokenizer_core.settings.tokenizing import WHOLE_WORD, TokenizingSettings
from tokenizer_core.text.characters import HAN, classes
from tokenizer_core.text.dictionary import rules_of
from tokenizer_core.text.normalising import Normaliser
from tokenizer_core.text.rules import Rules
from tokenizer_core.text.splitting import splitter_for
from tokenizer_core.training.alphabet import character_counts, role_ids, starting_model
from tokenizer_core.training.extending import extend_merges, extend_words, origins_of
from tokenizer_core.training.growing import Grown, grow
from tokenizer_core.training.pairs import Choice
from tokenizer_core.training.phrases import Corpus, count_pieces
from tokenizer_core.training.smoothing import smoothed
from tokenizer_core.training.unigram import LONGEST_PIECE, SEED_FACTOR, train_unigram
from tokenizer_core.training.words import WeightedWords, cell_budget, words_within

_LEAST_HAN_SHARE = 0.005


class Trained(NamedTuple):
    model: Model
    notices: list[str]
    origins: pl.DataFrame | None = None  # After --extend: each new token's old ids.


def train_model(
    vocab: pl.DataFrame | pl.LazyFrame,
    settings: TokenizingSettings,
    *,
    total_count: int = 0,
    corpus: Corpus | None = None,
    base: Model | None = None,
    workers: int | None = None,
) -> Trained:
    if base and (base.algorithm in WHOLE_WORD) != (settings.algorithm in WHOLE_WORD):
        raise TokmillError(f"--extend: that model is {base.algorithm}, so use that --algorithm.")
    if vocab.lazy().filter(pl.col("count") > 0).head(1).collect().is_empty():
        raise TokmillError("there are no words to train on. Check the input, and --min-freq.")
    notices: list[str] = []
    if settings.algorithm in WHOLE_WORD:
        table = vocab.lazy().collect()
        if base:
            model = extend_words(base, table, settings.add_tokens or 0)
        else:
            model = _word_model(table, settings, total_count)
    else:
        words = _training_words(vocab.lazy(), settings, notices)
        del vocab
        if base:
            model = extend_merges(base, words, corpus, settings, workers)
        else:
            model = _subword_model(words, corpus, settings, workers)

    asked = len(base.tokens) + (settings.add_tokens or 0) if base else settings.chosen_size
    if len(model.tokens) < asked and (base or settings.algorithm not in WHOLE_WORD):
        notices.append(
            f"The corpus is too small for {asked:,} tokens, so the model is smaller: "
            f"it has {len(model.tokens):,}."
        )
    return Trained(model, notices, origins_of(base, model) if base else None)


def _training_words(
    vocab: pl.LazyFrame, settings: TokenizingSettings, notices: list[str]
) -> WeightedWords:
    words, dropped = words_within(vocab, cell_budget(settings.memory))
    if dropped:
        notices.append(
            f"To fit --memory {settings.memory}, training left out the rarest words: "
            f"{dropped:.2%} of the text."
        )
    if settings.added_tokens:
        added, normal = Lexicon(), Normaliser(rules_of(settings).steps).text
        added.add(Strings.from_texts(list(map(normal, settings.added_tokens))))
        words = words.select(added.find(words.words) < 0)
    if settings.chosen_segmenter == "raw":  # As encoding does to a text's first word.
        unspaced = words.words.data[words.words.offsets[:-1]] != ord(" ")
        words = words._replace(words=with_space_before(words.words, unspaced))
    return words


def _word_model(table: pl.DataFrame, settings: TokenizingSettings, total_count: int) -> Model:
    tokens, counts = table["word"].to_list(), table["count"].to_list()
    return Model(
        algorithm=settings.algorithm,
        rules=rules_of(settings),
        tokens=tokens,
        stop_words=stop_words_of(settings),
        subsample=settings.subsample,
        counts=counts,
        total_count=total_count or sum(counts),
        **role_ids(tokens, settings),
    )


def _encoding_rules(settings: TokenizingSettings) -> Rules:
    """Under `mixed`, jieba guides training only: no tokenizer.json could hold it."""
    rules = rules_of(settings).model_copy(update={"whole": ()})
    return Rules(name="pattern", steps=rules.steps) if rules.name == "mixed" else rules


def _subword_model(
    words: WeightedWords, corpus: Corpus | None, settings: TokenizingSettings, workers: int | None
) -> Model:
    start = starting_model(words, settings, _encoding_rules(settings))
    size, longest = settings.chosen_size, settings.max_token_length
    if settings.algorithm == "wordpiece":
        min_gain = settings.min_gain if settings.criterion == "likelihood" else None
        choice = Choice(min_gain, max_width=longest, marker=CONTINUATION)
        return grow(start, words, size - len(start.tokens), choice, workers).model
    if settings.algorithm == "unigram":
        longest = min(longest or LONGEST_PIECE, LONGEST_PIECE)
        size += (SEED_FACTOR - 1) * (size - len(start.tokens))

    choice = Choice(ties_by_spelling=not settings.byte_level, max_width=longest)
    wanted = size - len(start.tokens)
    if corpus is None or not (settings.chosen_phrase_share and _has_han(words)):
        grown = grow(start, words, wanted, choice, workers)
    else:
        jieba = splitter_for(rules_of(settings)).passes[-1].tables
        inside = wanted - round(settings.chosen_phrase_share * wanted)
        first = grow(start, smoothed(words, jieba), inside, choice, workers)
        share = cell_budget(settings.memory) / words.text_bytes
        words = count_pieces(Encoder(start), corpus, share, True, workers)
        model, counts = grow(first.model, words, size - len(first.model.tokens), choice, workers)
        grown = Grown(model, np.concatenate([first.counts, counts]))
    if settings.algorithm == "bpe":
        return grown.model
    return train_unigram(*grown, words, settings.chosen_size, settings.keep_share, workers)


def _has_han(words: WeightedWords) -> bool:
    """With next to none, `mixed` gave whole pieces already, and the corpus need not be read."""
    counts = character_counts(words)
    return bool(counts[classes() & HAN != 0].sum() > _LEAST_HAN_SHARE * counts.sum())
