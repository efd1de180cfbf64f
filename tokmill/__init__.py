"""Raw Chinese and English text to tokenizers and training shards."""

from typing import TYPE_CHECKING

from tokenizer_core.lazy import lazy_names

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

if TYPE_CHECKING:
    from tokenizer_core import (
        Segmenter,
        Tokenizer,
        TokmillError,
        TokmillNotice,
        Vocab,
        count_words,
        id_corpus,
        open_shards,
    )
    from tokenizer_core.api.run import Run, open_run
    from tokenizer_core.settings.run import Settings
    from tokmill.calling import run
    from tokmill.flows.pipeline import pipeline
else:
    __getattr__, __dir__ = lazy_names(
        __name__,
        dict.fromkeys(__all__, "tokenizer_core")
        | {
            "Run": "tokenizer_core.api.run",
            "Settings": "tokenizer_core.settings.run",
            "open_run": "tokenizer_core.api.run",
            "pipeline": "tokmill.flows.pipeline",
            "run": "tokmill.calling",
        },
    )
