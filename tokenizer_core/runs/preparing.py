"""All that can be settled, or refused, before any task runs or any server starts."""

from contextlib import ExitStack
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from tokenizer_core.errors import TokmillError
from tokenizer_core.files.locks import Lock
from tokenizer_core.runs.history import RunOnDisk, run_folders
from tokenizer_core.runs.inputs import Inputs
from tokenizer_core.runs.manifest import read_manifest
from tokenizer_core.runs.model_source import ModelSource, choose_model
from tokenizer_core.runs.store import Store
from tokenizer_core.settings.run import Settings, Stage


@dataclass(frozen=True)
class Prepared:
    """Holds the output folder's lock until it is closed."""

    store: Store
    previous: RunOnDisk | None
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
    store = Store(settings.out.absolute())
    # A new folder is not made until the settings have passed.
    settled = None if store.root.exists() else _settle(settings, store, redo)
    with ExitStack() as on_failure:
        lock = on_failure.enter_context(store.lock(wait))
        if settled is None or run_folders(store.out):  # Another run may have finished meanwhile.
            settled = _settle(settings, store, redo)
        on_failure.pop_all()
    return Prepared(store, *settled, redo, lock)


def _settle(
    settings: Settings, store: Store, redo: Stage | None
) -> tuple[RunOnDisk | None, ModelSource, Inputs]:
    previous = _previous_run(store.out, settings.keep_model and not settings.retrain)
    model = choose_model(settings, store, previous, redo)
    reuse = redo not in (None, "segment")
    return previous, model, Inputs(model.recipe.settings, model.recipe.rules, store, reuse)


def _previous_run(out: Path, is_needed: bool) -> RunOnDisk | None:
    latest = out / "latest"
    if latest.is_symlink():
        try:
            return RunOnDisk(latest.resolve(), read_manifest(latest))
        except TokmillError as error:
            if is_needed:
                raise TokmillError(f"{error} So no model can be kept: use --retrain.") from None
    elif latest.exists():
        raise TokmillError(f"{latest}: not tokmill's link. Move it, or choose another --out.")
    return None
