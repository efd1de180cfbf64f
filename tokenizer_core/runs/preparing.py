"""All that can be settled, or refused, before any task runs or any server starts."""

from contextlib import ExitStack
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from tokenizer_core.errors import TokmillError
from tokenizer_core.files.locks import Lock
from tokenizer_core.runs.history import (
    Memory,
    kept_runs,
    relink_latest,
    remember,
    require_own_latest,
    run_folders,
)
from tokenizer_core.runs.idle_settings import refuse_idle
from tokenizer_core.runs.inputs import Inputs
from tokenizer_core.runs.keeping import continued, named_values, with_last_run
from tokenizer_core.runs.model_source import ModelSource, choose_model
from tokenizer_core.runs.store import Store
from tokenizer_core.runs.uploading import check_destination
from tokenizer_core.settings.run import Settings, Stage, with_needed_split


@dataclass(frozen=True)
class Prepared:
    """Holds the output folder's lock until it is closed."""

    store: Store
    memory: Memory
    inherited: list[str]  # The settings that were left out, and are as in the run before.
    model: ModelSource
    inputs: Inputs
    redo: Stage | None  # A stage to compute even if it is cached.
    lock: Lock

    @property
    def settings(self) -> Settings:
        return self.model.recipe.settings

    def close(self) -> None:
        self.lock.close()


def prepare(
    settings: Settings, redo: Stage | None = None, wait: bool = False, standing: bool = False
) -> Prepared:
    """`wait` queues for a folder that is in use, which is otherwise refused.

    `standing` settings were given once for many runs, as a schedule's are.
    """
    if settings.dask and not find_spec("prefect_dask"):
        raise TokmillError("--dask needs the extra: pip install 'tokmill[dask]'.")
    if settings.publish:
        check_destination(settings.publish)
    store = Store(settings.out.absolute())
    require_own_latest(store.out)
    # A new folder is not made until the settings have passed.
    is_used = store.root.exists() or (store.out / "latest").exists() or run_folders(store.out)
    settled = None if is_used else _settle(settings, store, redo, standing)
    with ExitStack() as on_failure:
        lock = on_failure.enter_context(store.lock(wait))
        relink_latest(store.out)
        if settled is None or run_folders(store.out):  # Another run may have finished meanwhile.
            settled = _settle(settings, store, redo, standing)
        on_failure.pop_all()
    return Prepared(store, *settled, redo, lock)


def _settle(
    settings: Settings, store: Store, redo: Stage | None, standing: bool
) -> tuple[Memory, list[str], ModelSource, Inputs]:
    memory, inherited = remember(store.out), list[str]()
    if redo:
        retrains = {"retrain": True} if redo == "train" else {}
        settings = Settings.checked(**with_last_run(named_values(settings), store.out) | retrains)
        if not settings.reaches(redo):
            raise TokmillError(f"this run would stop before {redo}. Check --until and the input.")
    new = (
        _newly_named(settings, store.out)
        if redo or settings.keep_model
        else settings.model_fields_set
    )
    if settings.keep_model and memory.damage and not settings.retrain:
        raise TokmillError(f"{memory.damage} So no model can be kept: use --retrain.")
    if settings.keep_model and memory.standing:
        settings, inherited = continued(settings, memory.standing, standing)
    elif not redo:
        settings = with_needed_split(settings)
    model = choose_model(settings, store, memory.standing, redo)
    recipe = model.recipe
    if redo in ("segment", "count", "vocab") and not recipe.settings.makes_words:
        raise TokmillError(f"with --tokenizer there is no {redo} stage, unless --word-tables.")
    _check_frame(model)
    inputs = Inputs(recipe.settings, recipe.rules, store, reuse=redo not in (None, "segment"))
    if settings.keep_model and memory.standing and not settings.retrain:
        inputs.read_as_before(memory.standing.manifest)
    refuse_idle(new, model, inputs)
    return memory, inherited, model, inputs


def _check_frame(model: ModelSource) -> None:
    """Refused now, and not after the training."""
    settings, known = model.recipe.settings, model.imported or model.recipe.base
    if settings.allow_special and settings.traits.whole_words:
        raise TokmillError(f"--allow-special is for subword models, not for {settings.algorithm}.")
    if settings.allow_special and model.subsamples:
        raise TokmillError("--allow-special is for subword models, and this one subsamples words.")
    if not settings.bos or (known and known.bos_id is not None):
        return
    if model.imported:
        raise TokmillError("--bos: this tokenizer names no first token. Leave it out.")
    if not (settings.bos_token or model.kept):
        raise TokmillError("--bos needs a model with a first token. Name one with --bos-token.")


def _newly_named(settings: Settings, out: Path) -> set[str]:
    """A folder that goes on is not stopped by a setting that its last run had too."""
    before = next((run.manifest.settings for run in kept_runs(out)), {})
    return {name for name, value in named_values(settings).items() if value != before.get(name)}
