"""What differs for a run that `tokmill serve` starts in a process of its own."""

import os
import sys
from pathlib import Path
from typing import Any, TypeVar

from tasks.server import python_path, state_folder
from tokenizer_core.errors import TokmillError
from tokenizer_core.settings.paths import anchored
from tokenizer_core.settings.run import Settings
from tokenizer_core.stages.summary import remarks
from tokenizer_core.storage.history import Run

S = TypeVar("S", bound=Settings)
SERVED_FROM = "TOKMILL_SERVED_FROM"


def leave_working_folder() -> None:
    """A served run imports from its working folder first, where a user's tasks.py would win."""
    os.environ.update({SERVED_FROM: str(Path.cwd()), "PYTHONPATH": python_path()})
    os.environ["TOKMILL_HOME"] = str(state_folder().parent)
    os.chdir(state_folder())


def as_served(settings: S) -> S:
    """Paths typed into the form are taken from where `serve` was started; the model is kept."""
    values = settings.model_dump(exclude_unset=True)
    if folder := os.environ.get(SERVED_FROM):
        values.setdefault("keep_model", True)
    return type(settings).checked(**anchored(values, Path(folder or Path.cwd())))


def _tell_outcome(flow: Any, flow_run: Any, state: Any) -> None:
    """Names and messages are quoted, since they may hold what a terminal would obey."""
    if SERVED_FROM not in os.environ:
        return
    if not state.is_completed():
        told = [(state.message or "").split(f"{TokmillError.__name__}: ", 1)[-1]]
    elif isinstance(result := state.result().unquote(), Run):
        told = [str(result.folder), *remarks(result.manifest)]
    else:
        told = [str(result.folder)]
    when = f"{state.timestamp.astimezone():%Y-%m-%d %H:%M:%S}"
    lines = "\n  ".join(map(repr, told))
    print(f"{when} {flow_run.name!r} {state.name}: {lines}", file=sys.stderr, flush=True)


OUTCOME_HOOKS: dict[str, Any] = {
    f"on_{outcome}": [_tell_outcome]
    for outcome in ("completion", "failure", "crashed", "cancellation")
}
