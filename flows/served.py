"""What differs for a run that `tokmill serve` starts in a process of its own."""

import os
import sys
from pathlib import Path
from typing import Any, TypeVar

from tokenizer_core.api.run import Run
from tokenizer_core.errors import TokmillError
from tokenizer_core.reporting.summary import remarks
from tokenizer_core.settings.base import SettingsGroup
from tokenizer_core.settings.config import anchored

S = TypeVar("S", bound=SettingsGroup)
SERVED_FROM = "TOKMILL_SERVED_FROM"


def as_served(settings: S, **served_defaults: Any) -> S:
    """Paths typed into the form are taken from where `serve` was started."""
    values = settings.model_dump(exclude_unset=True)
    if SERVED_FROM in os.environ:
        values = served_defaults | values
    return type(settings).checked(**anchored(values, starting_folder()))


def _tell_outcome(flow: Any, flow_run: Any, state: Any) -> None:
    """Names and messages are quoted, since they may hold what a terminal would obey."""
    if SERVED_FROM not in os.environ:
        return
    if not state.is_completed():
        told = [(state.message or "").split(f"{TokmillError.__name__}: ", 1)[-1]]
    elif isinstance(result := state.result(), Run):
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


def starting_folder() -> Path:
    """Where the user is: for a served run, the folder that `serve` was started in."""
    return Path(os.environ.get(SERVED_FROM) or Path.cwd())
