"""tokmill's algorithms and formats, with no orchestration."""

from importlib import import_module
from typing import Any

# Imported on first use, so that `tokmill --help` never pays for numba or polars.
_HOMES = {
    "Segmenter": "text.segmenter",
    "Tokenizer": "tokenizer",
    "TokmillError": "errors",
    "TokmillNotice": "errors",
    "Vocab": "corpus.vocab",
    "count_words": "corpus.counting",
    "id_corpus": "corpus.id_corpus",
    "open_shards": "formats.shards",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]
