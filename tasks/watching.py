"""How a caller follows a flow that runs in its own process. Nothing here imports Prefect."""

import warnings

from tokenizer_core.errors import TokmillNotice
from tokenizer_core.settings.run import Stage


class Watcher:
    """Hears how a run is going. `name` is a stage, or merge, rank or pack within one."""

    def linked(self, url: str) -> None:
        """The run's page in the dashboard."""

    def starting(self, name: str, jobs: int, computes: bool) -> None:
        """`computes` is False if the jobs all seem to be cached."""

    def advanced(self, stage: Stage, name: str, done: int, jobs: int) -> None:
        """One more job has finished."""

    def noticed(self, text: str) -> None:
        """Something about the server that the user should know."""
        warnings.warn(text, TokmillNotice, stacklevel=2)
