"""The vocab stage: the frequency table to the words that training reads."""

from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from tokenizer_core.algorithms.recipe import Recipe
from tokenizer_core.files.versions import VERSIONED
from tokenizer_core.runs.stage_files import FREQUENCIES, VOCAB
from tokenizer_core.runs.store import Stored
from tokenizer_core.settings.run import Settings
from tokmill.tasks.cached import CachedTask, Job, Result
from tokmill.tasks.runner import Runner


class VocabFound(NamedTuple):
    entries: int
    total_count: int  # Of the frequency table.


CHOOSE_VOCAB = CachedTask("vocab", "vocab", VocabFound, "Choose the words that training reads.")


def vocab(runner: Runner, frequencies: Stored, recipe: Recipe[Settings]) -> Result[VocabFound]:
    work = partial(_vocab, runner.store.path(frequencies, FREQUENCIES), recipe)
    return runner.run_one(CHOOSE_VOCAB, Job("table", work, vocab_key(recipe), [frequencies]))


def vocab_key(recipe: Recipe[Settings]) -> dict[str, Any]:
    settings = recipe.settings
    key: dict[str, Any] = {"reserved": settings.reserved_tokens, "min_freq": settings.min_freq}
    if settings.traits.whole_words:
        steps = recipe.rules.steps if recipe.stop_lines else ()
        key |= {"size": settings.chosen_size, "stop_words": recipe.stop_lines, "steps": steps}
        key |= {"banned": recipe.banned}
    return key


def _vocab(frequencies: Path, recipe: Recipe[Settings], folder: Path) -> VocabFound:
    import polars as pl

    ranked = pl.scan_parquet(frequencies, glob=False, hive_partitioning=False)
    recipe.vocab(ranked).sink_parquet(
        folder / VOCAB, compression="lz4", statistics=False, metadata=VERSIONED
    )
    written = pl.scan_parquet(folder / VOCAB, glob=False, hive_partitioning=False)
    return VocabFound(
        written.select(pl.len()).collect().item(), ranked.select(pl.sum("count")).collect().item()
    )
