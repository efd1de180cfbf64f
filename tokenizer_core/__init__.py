"""tokmill's algorithms and formats, with no orchestration."""

lazy from tokenizer_core.api.corpus import count_words, id_corpus
lazy from tokenizer_core.api.segmenter import Segmenter
lazy from tokenizer_core.api.tokenizer import Tokenizer
lazy from tokenizer_core.api.vocab import Vocab
lazy from tokenizer_core.errors import TokmillError, TokmillNotice
lazy from tokenizer_core.runs.shards import open_shards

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
