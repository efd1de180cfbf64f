"""How a caller follows a flow that runs in its own process. Nothing here imports Prefect."""

from contextvars import ContextVar
from typing import NamedTuple

from tokenizer_core.settings.run import Stage
from tokenizer_core.stages.plan import Plan


class Watcher:
    """Hears how a run is going. `name` is a stage, or merge, rank or pack within one."""

    def linked(self, url: str) -> None:
        """The run's page in the dashboard."""

    def starting(self, name: str, jobs: int, computes: bool) -> None:
        """`computes` is False if the jobs all seem to be cached."""

    def advanced(self, stage: Stage, name: str, done: int, jobs: int) -> None:
        """One more job has finished."""


class Caller(NamedTuple):
    """The command line plans while Prefect loads, and neither part fits in a flow's parameters."""

    plan: Plan
    watcher: Watcher


CALLER: ContextVar[Caller | None] = ContextVar("caller", default=None)
