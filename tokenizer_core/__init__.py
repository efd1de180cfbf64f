"""tokmill's algorithms and formats, with no orchestration."""

from typing import TYPE_CHECKING

from tokenizer_core.lazy import lazy_names

__all__ = [
    "Segmenter",
    "Tokenizer",
    "TokmillError",
    "TokmillNotice",
    "Vocab",
    "count_words",
    "id_corpus",
    "open_shards",
]

if TYPE_CHECKING:
    from tokenizer_core.api.corpus import count_words, id_corpus
    from tokenizer_core.api.segmenter import Segmenter
    from tokenizer_core.api.tokenizer import Tokenizer
    from tokenizer_core.api.vocab import Vocab
    from tokenizer_core.errors import TokmillError, TokmillNotice
    from tokenizer_core.runs.shards import open_shards
else:
    __getattr__, __dir__ = lazy_names(
        __name__,
        {
            "Segmenter": "tokenizer_core.api.segmenter",
            "Tokenizer": "tokenizer_core.api.tokenizer",
            "TokmillError": "tokenizer_core.errors",
            "TokmillNotice": "tokenizer_core.errors",
            "Vocab": "tokenizer_core.api.vocab",
            "count_words": "tokenizer_core.api.corpus",
            "id_corpus": "tokenizer_core.api.corpus",
            "open_shards": "tokenizer_core.runs.shards",
        },
    )
