"""The stages from count to train in one call, for the Python API."""

from collections.abc import Mapping
from typing import Any

import polars as pl
import pyarrow as pa

from tokenizer_core.corpus.counting import checked_counts, count_source, rank
from tokenizer_core.corpus.texts import TextSource, source_settings
from tokenizer_core.corpus.vocab import vocab_table
from tokenizer_core.kernels.strings import Strings
from tokenizer_core.text.dictionary import rules_of
from tokenizer_core.text.segmenter import Segmenter
from tokenizer_core.tokenizer import Tokenizer
from tokenizer_core.training.train import Trained, train_model


def train_on(source: Any, options: dict[str, Any], workers: int | None) -> Trained:
    base = options.get("extend")
    if base is not None:
        base = (base if isinstance(base, Tokenizer) else Tokenizer.load(base)).model
        options = {"algorithm": base.algorithm, **options, "extend": "given"}
    settings = source_settings(options)
    if base and base.algorithm in ("word", "char"):
        segmenter = Segmenter.from_rules(base.rules)
    else:
        segmenter = Segmenter.from_rules(rules_of(settings))

    corpus = None
    if isinstance(source, pl.DataFrame | pl.LazyFrame | Mapping):
        frequencies = rank(checked_counts(source, segmenter))
    else:
        texts = TextSource(source, settings, workers)
        frequencies = count_source(texts, segmenter, workers)
        corpus = (segmenter.splitter.normalised(Strings.from_texts(part)) for part in texts)
    total = int(frequencies["count"].sum())
    vocab = [vocab_table(frequencies, settings)]  # Handed over, so that training can free it.
    del frequencies
    pa.default_memory_pool().release_unused()
    return train_model(
        vocab.pop(), settings, total_count=total, corpus=corpus, base=base, workers=workers
    )
