"""Raw Chinese and English text to tokenizers and training shards."""

lazy from tokenizer_core import (
    Segmenter,
    Tokenizer,
    TokmillError,
    TokmillNotice,
    Vocab,
    count_words,
    id_corpus,
    open_shards,
)
lazy from tokenizer_core.api.run import Run, open_run
lazy from tokenizer_core.settings.run import Settings
lazy from tokmill.calling import run
lazy from tokmill.flows.pipeline import pipeline

__all__ = [
    "Run",
    "Segmenter",
    "Settings",
    "Tokenizer",
    "TokmillError",
    "TokmillNotice",
    "Vocab",
    "count_words",
    "id_corpus",
    "open_run",
    "open_shards",
    "pipeline",
    "run",
]
