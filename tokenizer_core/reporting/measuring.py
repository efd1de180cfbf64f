"""Gathers the report's figures from a run's files."""

from pathlib import Path
from typing import Any

from tokenizer_core.algorithms.model_file import MODEL_FILE, read_model
from tokenizer_core.algorithms.spelling import Spelling
from tokenizer_core.reporting.tokens import token_figures
from tokenizer_core.reporting.usage import usage_in_counts, usage_in_shards
from tokenizer_core.reporting.words import word_figures
from tokenizer_core.runs.manifest import Manifest
from tokenizer_core.runs.stage_files import FREQUENCIES
from tokenizer_core.runs.store import Store
from tokenizer_core.runs.stored_model import stored_tokenizer
lazy from tokenizer_core.evaluation.outline import spelling_of


def measure(run_folder: Path, manifest: Manifest, store: Store) -> dict[str, Any]:
    words = tokens = None
    if FREQUENCIES in manifest.files:
        words = word_figures(run_folder / FREQUENCIES, manifest.counts.counted_words)
    if stored := manifest.cache.model:
        model_folder = store.path(stored)
        spelling = _spelling(model_folder, manifest)
        if manifest.complete:
            usage = usage_in_shards(run_folder / "shards", len(spelling.model.tokens))
        else:
            usage = usage_in_counts(run_folder / FREQUENCIES, stored_tokenizer(model_folder))
        tokens = token_figures(spelling, usage)
    return {"words": words, "tokens": tokens}


def _spelling(model_folder: Path, manifest: Manifest) -> Spelling:
    """Loading a tokenizer is slow, so only its model is read unless it is needed or loaded."""
    has_tokenizer = not manifest.complete or (
        manifest.stages["encode"].computed and not manifest.settings["dask"]
    )
    if not has_tokenizer and (model_folder / MODEL_FILE).exists():
        return Spelling(read_model(model_folder / MODEL_FILE))
    return spelling_of(stored_tokenizer(model_folder))
