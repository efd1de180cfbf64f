"""A run's progress, on a terminal."""

import sys

lazy from rich import progress
lazy from rich.console import Console
lazy from rich.progress import Progress, TaskID

from tokenizer_core.settings.run import Stage
from tokmill.cli.terminal import announce_compiling, tell
from tokmill.tasks.watching import Watcher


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

    def noticed(self, text: str) -> None:
        self.close()
        tell(text)

    def close(self) -> None:
        if self._bars:
            self._bars.stop()


def _start_bars() -> Progress:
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
