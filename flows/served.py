"""What differs for a run that `tokmill serve` starts in a process of its own."""

import json
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from prefect.context import FlowRunContext

from tokenizer_core.errors import TokmillError
from tokenizer_core.runs.history import clean
from tokenizer_core.settings.base import SettingsGroup
from tokenizer_core.settings.config import anchored, out_of
from tokmill.tasks.unfinished import end_tasks

_VARIABLE = "TOKMILL_SERVING"


class Serving(NamedTuple):
    """What `tokmill serve` passes to its runs, through their environment."""

    started_in: str
    out: str
    named: list[str]  # The settings that its forms start with.
    keep_runs: int

    def export(self) -> None:
        os.environ[_VARIABLE] = json.dumps(self)

    def free_old_runs(self, out: Path) -> None:
        """A form may name another folder, whose runs are not ours to remove."""
        if self.keep_runs and out.resolve() == Path(self.out).resolve():
            with suppress(TokmillError):  # The folder is in use again, so the next run does it.
                clean(out, self.keep_runs)


def serving() -> Serving | None:
    return Serving(*json.loads(os.environ[_VARIABLE])) if _VARIABLE in os.environ else None


def starting_folder() -> Path:
    """Where the user is: for a served run, the folder that `serve` was started in."""
    return Path(served.started_in) if (served := serving()) else Path.cwd()


def checked[S: SettingsGroup](model: type[S], named: Mapping[str, Any]) -> S:
    """Paths typed into the form are taken from where `serve` was started."""
    values = anchored(dict(named), starting_folder())
    out_of(values)
    return model.checked(**values)


def name_given() -> str | None:
    """A run that someone asked a deployment for keeps the name that they typed or were shown."""
    context = FlowRunContext.get()
    run = context and context.flow_run
    return run.name if run and run.deployment_id and not run.auto_scheduled else None


def tell_outcome(run_name: str | None, outcome: str, *told: object) -> None:
    """Names and messages are quoted, since they may hold what a terminal would obey."""
    if serving():
        lines = "\n  ".join(repr(str(line)) for line in told)
        when = f"{datetime.now():%Y-%m-%d %H:%M:%S}"
        print(f"{when} {run_name!r} {outcome}: {lines}", file=sys.stderr, flush=True)


def _tell_failure(flow: Any, flow_run: Any, state: Any) -> None:
    cause = (state.message or "").split(f"{TokmillError.__name__}: ", 1)[-1]
    tell_outcome(flow_run.name, state.name, cause)


def _end_tasks(flow: Any, flow_run: Any, state: Any) -> None:
    end_tasks(flow_run.id)


# The flows check their own parameters, to refuse them in the words of the command line.
FLOW_OPTIONS: dict[str, Any] = {
    "persist_result": False,
    "validate_parameters": False,
    "on_failure": [_tell_failure],
    "on_crashed": [_end_tasks, _tell_failure],
    "on_cancellation": [_end_tasks, _tell_failure],
}
