"""What a caller in the flow's own process hands it. Nothing here imports Prefect."""

from contextvars import ContextVar
from typing import NamedTuple

from tokenizer_core.runs.preparing import Prepared
from tokmill.tasks.watching import Watcher


class Caller(NamedTuple):
    """A run is prepared while Prefect loads, and neither part fits in a flow's parameters."""

    prepared: Prepared
    watcher: Watcher


CALLER: ContextVar[Caller | None] = ContextVar("caller", default=None)
