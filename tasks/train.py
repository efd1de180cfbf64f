"""The train stage: the vocab table to a model, or an existing tokenizer in its place."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

lazy import polars as pl

from tokenizer_core.algorithms.recipe import Recipe
from tokenizer_core.files.digests import hash_json
from tokenizer_core.runs.manifest import SegmentedChunk
from tokenizer_core.runs.stage_files import VOCAB, Selection, with_text
from tokenizer_core.settings.run import DRAWING, Settings
from tokenizer_core.settings.tokenizing import TokenizingSettings
from tokmill.tasks.cached import CachedTask, Job, Result
from tokmill.tasks.runner import Runner
from tokmill.tasks.sample import StoredCorpus, stored_corpus
from tokmill.tasks.vocab import VocabFound, vocab_key
lazy from tokenizer_core.algorithms.codec import Codec
lazy from tokenizer_core.formats.loading import AnyTokenizer
lazy from tokenizer_core.runs.stored_model import (
    model_of,
    store_model,
    store_origins,
    stored_tokenizer,
)

# Read by encoding, or files that count by their contents and not by their paths.
_NOT_FOR_TRAINING = {
    *DRAWING,
    "user_dict",
    "main_dict",
    "segmenter_model",
    "stop_words",
    "ban_tokens",
    "word_list_encoding",
    "chat_template",
    "extend",
    "shrink",
}


class ModelFound(NamedTuple):
    hash: str
    algorithm: str
    size: int
    notices: Sequence[str] = ()


TRAIN = CachedTask("train", "train", ModelFound, "Train, extend or shrink the model.")


def train(
    runner: Runner,
    vocab: Result[VocabFound],
    chunks: Sequence[SegmentedChunk],
    recipe: Recipe[Settings],
    weights: dict[str, float],
) -> Result[ModelFound]:
    store, settings, total = runner.store, recipe.settings, vocab.found.total_count
    reads_corpus = recipe.reads_corpus and not settings.counts
    corpus = with_text(chunks) if reads_corpus else []
    selected = [Selection.of(store, chunk, settings.valid_fraction).key for chunk in corpus]
    reads = _training_key(recipe), total, (selected, weights) if corpus else None
    documents = stored_corpus(runner, corpus, recipe, weights) if corpus else None
    work = partial(_train, store.path(vocab.stored, VOCAB), total, documents, recipe)
    after = [vocab.stored, *(chunk.stored for chunk in corpus)]
    return runner.run_one(TRAIN, Job(settings.algorithm, work, reads, after))


def take_over(runner: Runner, tokenizer: AnyTokenizer) -> Result[ModelFound]:
    """An imported tokenizer is stored as a trained one is."""
    with runner.stage("train"):
        stored = runner.store.make(hash_json("imported"), partial(_store, tokenizer))
    stored_tokenizer(runner.store.path(stored), tokenizer)
    runner.used.append(stored)
    return Result(stored, ModelFound)


def _training_key(recipe: Recipe[Settings]) -> dict[str, Any]:
    settings, read = recipe.settings, set(TokenizingSettings.model_fields) - _NOT_FOR_TRAINING
    return {
        **settings.model_dump(mode="json", include=read),
        "segmenter": settings.chosen_segmenter,
        "vocab_size": settings.chosen_size,
        "rules": recipe.rules.model_dump_json(),
        "vocab": vocab_key(recipe),
        "base": recipe.base and hash_json(recipe.base.model_dump_json()),
        "banned": hash_json(recipe.banned),
        "shrinks": bool(settings.shrink),
        "template": recipe.template and hash_json(recipe.template, settings.template_tokens),
    }


def _train(
    vocab: Path,
    total_count: int,
    corpus: StoredCorpus | None,
    recipe: Recipe[Settings],
    folder: Path,
) -> ModelFound:
    documents = corpus.documents() if corpus else None
    table = pl.scan_parquet(vocab, glob=False, hive_partitioning=False)
    model, notices = recipe.train(table, total_count, documents, recipe.settings.workers)
    if recipe.base:
        store_origins(recipe.base, model, folder)
    return _store(Codec(model), folder)._replace(notices=notices)


def _store(tokenizer: AnyTokenizer, folder: Path) -> ModelFound:
    model = model_of(tokenizer)
    algorithm = model.algorithm if model else "external"
    notices = getattr(tokenizer, "notices", ())  # Why it runs through the library.
    return ModelFound(store_model(tokenizer, folder), algorithm, tokenizer.vocab_size, notices)
