"""A word model is its vocab table, and grows by appending the words that it lacks."""

import polars as pl

from tokenizer_core.algorithms.interface import Training
from tokenizer_core.algorithms.model import Model, role_ids
from tokenizer_core.algorithms.words.encoder import cleaning_of
from tokenizer_core.counting.vocab import without_dropped


def train(training: Training) -> Model:
    table, settings = training.take_vocab().collect(), training.settings
    tokens, counts = table["word"].to_list(), table["count"].to_list()
    return Model(
        algorithm=settings.algorithm,
        rules=training.rules,
        tokens=tokens,
        stop_words=training.stop_words,
        drop_punctuation=settings.drop_punctuation,
        min_length=settings.min_length,
        subsample=settings.subsample,
        counts=counts,
        total_count=training.total_count or sum(counts),
        **role_ids(tokens, settings),
    )


def extend(base: Model, training: Training) -> Model:
    table, wanted = training.take_vocab().collect(), training.room_in(base)
    new = table.filter(pl.col("count") > 0, ~pl.col("word").is_in(pl.Series(base.tokens).implode()))
    new = without_dropped(new, cleaning_of(base)).head(wanted)
    # Subsampling reads shares, so new counts are put on the scale of the old.
    scale = base.total_count / max(table["count"].sum(), 1)
    counts = base.counts and base.counts + [max(round(n * scale), 1) for n in new["count"]]
    return base.model_copy(update={"tokens": base.tokens + new["word"].to_list(), "counts": counts})
