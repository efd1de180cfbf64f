"""Where a run's model comes from: trained, extended, shrunk, imported or kept."""

from __future__ import annotations  # Or a NamedTuple's fields would load the lazy imports.

from pathlib import Path
from typing import Literal, NamedTuple

from tokenizer_core.algorithms.model_file import MODEL_FILE, read_model
from tokenizer_core.algorithms.recipe import Recipe
from tokenizer_core.errors import TokmillError
from tokenizer_core.files.published import pinned
from tokenizer_core.files.urls import is_url
from tokenizer_core.runs import keeping
from tokenizer_core.runs.history import RunOnDisk
from tokenizer_core.runs.manifest import ModelRecord
from tokenizer_core.runs.store import Store, Stored
from tokenizer_core.settings.algorithms import LOSSLESS
from tokenizer_core.settings.run import Settings, Stage
lazy from tokenizer_core.formats.exporting import refuse_lost_export
lazy from tokenizer_core.formats.loading import AnyTokenizer, open_tokenizer
lazy from tokenizer_core.formats.shards.layout import end_token_id, id_type
lazy from tokenizer_core.runs.stored_model import model_of


class Kept(NamedTuple):
    record: ModelRecord
    vocab: Stored | None  # A run with an existing tokenizer may have made none.
    model: Stored


class ModelSource(NamedTuple):
    recipe: Recipe[Settings]
    kept: Kept | None = None
    imported: AnyTokenizer | None = None
    extended_from: tuple[str, ...] = ()  # As it was named, and with links resolved.
    subsamples: bool = False

    @property
    def _origin(self) -> Literal["trained", "extended", "shrunk", "imported"]:
        if self.recipe.base:
            return "shrunk" if self.recipe.settings.shrink else "extended"
        return "imported" if self.imported else "trained"

    def record(
        self, model_hash: str, algorithm: str, size: int, before: ModelRecord | None
    ) -> ModelRecord:
        """What a manifest says of the model, which follows the one `before`."""
        if self.kept:
            return self.kept.record.model_copy(update={"kept": True})
        recipe = keeping.resolved_settings(self.recipe.settings)
        changed = [keeping.change_of(self.recipe.settings)] if self.recipe.base else []
        return ModelRecord(
            hash=model_hash,
            algorithm=algorithm,
            size=size,
            origin=self._origin,
            settings=keeping.shaping_settings(self.recipe.settings),
            recipe=recipe,
            earlier=keeping.earlier_values(before, recipe),
            extended_from=list(self.extended_from),
            changes=[*(before.changes if before else ()), *changed],
        )


def choose_model(
    settings: Settings, store: Store, previous: RunOnDisk | None, redo: Stage | None
) -> ModelSource:
    if previous and (record := previous.manifest.model) and keeping.keeps(settings, record):
        if redo == "vocab":
            raise TokmillError("the model is kept. To make a new one, add --retrain.")
        return _kept(settings, store, previous, record)
    if settings.counts and not settings.counts.is_file():
        raise TokmillError(f"{settings.counts}: no such file.")
    if settings.tokenizer:
        return _imported(settings, settings.tokenizer)
    if name := settings.base_name:
        source = _adapted(settings, name)
    else:
        source = ModelSource(Recipe(settings), subsamples=bool(settings.subsample))
    source.recipe.check()
    if previous and settings.keep_model and not settings.retrain:
        _require_kept_base(source.recipe, previous)
    return source


def _require_kept_base(recipe: Recipe[Settings], previous: RunOnDisk) -> None:
    kept = previous.folder / "model" / MODEL_FILE
    if recipe.base and not (kept.exists() and read_model(kept).tokens == recipe.base.tokens):
        raise TokmillError(
            f"{recipe.settings.base_name} is not the kept model, so starting from it would move "
            f"ids. Start from {recipe.settings.out / 'latest' / 'model'}, or use --retrain."
        )


def _kept(
    settings: Settings, store: Store, previous: RunOnDisk, record: ModelRecord
) -> ModelSource:
    stored = keeping.recovered(store, previous.manifest.cache.model, previous, "model")
    if vocab := previous.manifest.cache.vocab:
        keeping.recovered(store, vocab, previous, "")
    kept, is_adapted = Kept(record, vocab, stored), keeping.is_adapted(record)
    is_lossless = settings.chosen_segmenter in LOSSLESS and not record.has_whole_words
    if is_lossless and not is_adapted:  # The settings say all, so the model need not be read.
        return ModelSource(Recipe(settings), kept=kept)
    model = read_model(store.path(stored, MODEL_FILE))
    recipe = Recipe(settings, model if is_adapted else None)
    recipe.keep(model)
    return ModelSource(recipe, kept=kept, subsamples=bool(model.subsample))


def _imported(settings: Settings, name: str) -> ModelSource:
    tokenizer = open_tokenizer(name)
    whole_words = bool((model := model_of(tokenizer)) and model.traits.whole_words)
    if whole_words and settings.document == "auto":
        settings = settings.model_copy(update={"document": "line"})
    recipe = Recipe(settings)
    end_token_id(tokenizer, settings.end_token, required=not whole_words)
    id_type(settings.shard_format, tokenizer.vocab_size)
    return ModelSource(recipe, imported=tokenizer, subsamples=bool(model and model.subsample))


def _adapted(settings: Settings, name: str) -> ModelSource:
    # `latest` is about to move, and `tokmill stage` must find the same model again.
    resolved = str(Path(name).resolve()) if Path(name).exists() else name
    resolved = pinned(name) if is_url(name) else resolved
    base = open_tokenizer(resolved).model
    named = {key: resolved for key in ("extend", "shrink") if getattr(settings, key)}
    recipe = Recipe(settings.model_copy(update=named), base)
    refuse_lost_export(recipe)
    return ModelSource(recipe, extended_from=(name, resolved), subsamples=bool(base.subsample))
