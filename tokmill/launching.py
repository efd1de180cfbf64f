"""Starting a flow from the command line with the least delay, and showing its progress."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from tasks.server import connect
from tasks.watching import CALLER, Caller, Watcher
from tokenizer_core.errors import TokmillError
from tokenizer_core.settings.run import Settings, Stage
from tokenizer_core.stages.plan import Plan
from tokmill.terminal import announce_compiling, tell

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID


class Terminal(Watcher):
    """Draws bars on a terminal only."""

    def __init__(self) -> None:
        self._bars: Progress | None = None
        self._rows: dict[str, TaskID] = {}
        self._announced = False

    def linked(self, url: str) -> None:
        tell(f"Dashboard: {url} (`tokmill dashboard` shows how to log in)")

    def starting(self, name: str, jobs: int, computes: bool) -> None:
        if computes and not self._announced:
            self._announced = True
            announce_compiling()
        if self._announced and sys.stderr.isatty():
            self._bars = self._bars or _start_bars()
            self._rows[name] = self._bars.add_task(name, total=jobs)

    def advanced(self, stage: Stage, name: str, done: int, jobs: int) -> None:
        if self._bars and name in self._rows:
            self._bars.update(self._rows[name], completed=done)

    def close(self) -> None:
        if self._bars:
            self._bars.stop()


def _start_bars() -> Progress:
    from rich import progress
    from rich.console import Console

    bars = progress.Progress(
        "{task.description}",
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    bars.start()
    return bars


@contextmanager
def prefect_server() -> Iterator[None]:
    """Import flows only inside this block. Prefect loads while the server starts."""
    server = connect()
    from prefect import get_client

    gc.freeze()  # Modules live to the end, so no collection need look at them again.
    gc.enable()
    if server:
        server.wait()
    else:
        with get_client(sync_client=True) as client:
            try:
                client.hello()
            except Exception as error:
                cause = str(error).partition(" for url")[0]
                raise TokmillError(
                    f"cannot use the Prefect server at {client.api_url} ({cause}). Start it, "
                    "check its password, or unset PREFECT_API_URL to use tokmill's own."
                ) from None
    yield
    if server:
        server.release()


@contextmanager
def launched(settings: Settings, redo: Stage | None = None) -> Iterator[Settings]:
    """Plan the run, then start the server. Yields the settings to call the flow with."""
    with closing(Plan(settings, redo)) as plan, closing(Terminal()) as terminal:
        plan.start_reading()
        token = CALLER.set(Caller(plan, terminal))
        try:
            with prefect_server():
                # The flow works from the plan, and a server refuses parameters of many paths.
                yield settings.model_copy(update={"inputs": settings.inputs[:200]})
        finally:
            CALLER.reset(token)
