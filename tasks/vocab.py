"""The vocab stage: the frequency table to the words that training reads."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

lazy import polars as pl

from tokenizer_core.algorithms.recipe import Recipe
from tokenizer_core.files.digests import hash_json
from tokenizer_core.files.versions import VERSIONED
from tokenizer_core.runs.stage_files import FREQUENCIES, VOCAB
from tokenizer_core.runs.store import Stored
from tokenizer_core.settings.run import CLEANING, Settings
from tokmill.tasks.cached import CachedTask, Job, Result
from tokmill.tasks.runner import Runner


class VocabFound(NamedTuple):
    entries: int
    total_count: int  # Of the frequency table.
    notices: Sequence[str] = ()


CHOOSE_VOCAB = CachedTask("vocab", "vocab", VocabFound, "Choose the words that training reads.")


def vocab(runner: Runner, frequencies: Stored, recipe: Recipe[Settings]) -> Result[VocabFound]:
    work = partial(_vocab, runner.store.path(frequencies, FREQUENCIES), recipe)
    return runner.run_one(CHOOSE_VOCAB, Job("table", work, vocab_key(recipe), [frequencies]))


def vocab_key(recipe: Recipe[Settings]) -> dict[str, Any]:
    settings = recipe.settings
    key: dict[str, Any] = {"reserved": settings.reserved_tokens, "min_freq": settings.min_freq}
    if settings.traits.whole_words:
        key |= settings.model_dump(include=set(CLEANING))
        key |= {"size": settings.chosen_size, "stop_words": recipe.stop_lines}
        key |= {"banned": recipe.banned}
        if recipe.stop_lines:  # The rules normalise them, and say which can never match.
            key["rules"] = hash_json(recipe.rules.model_dump_json())
    return key


def _vocab(frequencies: Path, recipe: Recipe[Settings], folder: Path) -> VocabFound:
    ranked = pl.scan_parquet(frequencies, glob=False, hive_partitioning=False)
    recipe.vocab(ranked).sink_parquet(
        folder / VOCAB, compression="lz4", statistics=False, metadata=VERSIONED
    )
    written = pl.scan_parquet(folder / VOCAB, glob=False, hive_partitioning=False)
    entries, total = written.select(pl.len()), ranked.select(pl.sum("count"))
    return VocabFound(entries.collect().item(), total.collect().item(), recipe.stop_word_notices())
