"""What a caller in the flow's own process hands it. Nothing here imports Prefect."""

from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from tokenizer_core.runs.preparing import Prepared
from tokmill.tasks.watching import Watcher


@dataclass
class Caller:
    """A run is prepared while Prefect loads, and none of this fits in a flow's parameters."""

    settings: Any  # Whole, where the flow's parameter may be cut short.
    prepared: Prepared
    watcher: Watcher
    # The flow fills these in. Its result stands even if the server then fails to record it.
    run_id: str | None = None
    result: Any = None


CALLER: ContextVar[Caller | None] = ContextVar("caller", default=None)
