"""A run's `model/` folder: writing it, loading it, and encoding stored words with it."""

from pathlib import Path
from typing import Any

lazy import polars as pl

from tokenizer_core.algorithms.codec import Codec
from tokenizer_core.algorithms.encoding.encoded import Encoded
from tokenizer_core.algorithms.model import Model
from tokenizer_core.algorithms.model_file import MODEL_FILE
from tokenizer_core.algorithms.origins import old_ids
from tokenizer_core.algorithms.recipe import needs_plain_text
from tokenizer_core.algorithms.spelling import Spelling
from tokenizer_core.files.digests import hash_file
from tokenizer_core.files.versions import VERSIONED
from tokenizer_core.formats import MAIN_FILES
from tokenizer_core.formats.exporting import save_model
from tokenizer_core.formats.loading import AnyTokenizer, open_tokenizer
from tokenizer_core.runs.stage_files import NEW_TOKENS
from tokenizer_core.text.rules import Rules
from tokenizer_core.text.segmented import Segmented

_LAST_LOADED: dict[Path, AnyTokenizer] = {}
_OLD_IDS = "old_ids.parquet"


def model_of(tokenizer: AnyTokenizer) -> Model | None:
    """A tokenizer that only the tokenizers library can run has no model of ours."""
    return tokenizer.model if isinstance(tokenizer, Codec) else None


def store_model(tokenizer: AnyTokenizer, folder: Path) -> str:
    """Returns the hash by which shards name it."""
    if isinstance(tokenizer, Codec):
        save_model(tokenizer.model, folder)
        return hash_file(folder / MODEL_FILE)
    tokenizer.save(folder)
    return hash_file(folder / MAIN_FILES["hf"])


def store_origins(base: Model, model: Model, folder: Path) -> None:
    """Each id with the old ids whose embeddings can start its own, and the new tokens by name."""
    table = origins_of(base, model)
    table.select("id", "old_ids").write_parquet(folder / _OLD_IDS, metadata=VERSIONED)
    known = set(base.tokens)
    is_new = pl.Series([token not in known for token in model.tokens])
    table.filter(is_new).write_parquet(folder / NEW_TOKENS, metadata=VERSIONED)


def origins_of(base: Model, model: Model) -> pl.DataFrame:
    return pl.DataFrame(
        [range(len(model.tokens)), Spelling(model).readable, old_ids(base, model)],
        schema={"id": pl.UInt32, "token": pl.String, "old_ids": pl.List(pl.UInt32)},
        orient="col",
    )


def stored_tokenizer(folder: Path, at_hand: AnyTokenizer | None = None) -> AnyTokenizer:
    """The folder is named for its content, so what was loaded from it never goes stale.

    `at_hand` is the tokenizer that was just stored there, which then need not be loaded.
    """
    if (found := at_hand or _LAST_LOADED.get(folder)) is None:
        found = open_tokenizer(folder)
    if folder not in _LAST_LOADED:
        _LAST_LOADED.clear()
    return _LAST_LOADED.setdefault(folder, found)


def encode_stored(
    tokenizer: AnyTokenizer,
    segmented: Segmented,
    imported: bool,
    rules: Rules | None = None,
    **options: Any,
) -> Encoded:
    """A model from elsewhere has its own way to cut text, so it is given the text back."""
    if isinstance(tokenizer, Codec) and not (imported or needs_plain_text(tokenizer.model)):
        return tokenizer.encode_segmented(segmented, rules=rules, **options)
    return tokenizer.encode_texts(segmented.joined(), **options)
