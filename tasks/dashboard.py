"""What a run shows in Prefect's dashboard. Corpus text goes in tables only, never in Markdown."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from typing import Any, Self
from uuid import UUID

from prefect import get_client, get_run_logger
from prefect.artifacts import (
    create_image_artifact,
    create_link_artifact,
    create_progress_artifact,
    create_table_artifact,
    update_progress_artifact,
)
from prefect.exceptions import ObjectNotFound
from prefect.runtime import flow_run
from prefect.settings import get_current_settings
from prefect.states import Crashed

from tokenizer_core.reporting.compare_page import PAGE, Comparison
from tokenizer_core.reporting.run_page import coverage_url
from tokenizer_core.reporting.summary import figures, remarks
from tokenizer_core.runs.history import REPORT, RunOnDisk
from tokenizer_core.runs.store import Store
from tokenizer_core.settings.run import STAGES, Stage
from tokmill.tasks.watching import Watcher


class Dashboard(Watcher):
    """Talks to the server on a thread of its own, so that no stage waits for it."""

    def __init__(self, store: Store) -> None:
        self._run_id = flow_run.id
        self.url = f"{get_current_settings().ui_url}/runs/flow-run/{self._run_id}"
        self._store = store
        self._marker = store.root / "running"
        self._thread = ThreadPoolExecutor(1)
        self._progress: Any = None
        self._shown_at = time.monotonic()

    def __enter__(self) -> Self:
        with suppress(FileNotFoundError, ValueError):
            self.send(_mark_crashed, UUID(self._marker.read_text()))
        self._marker.write_text(str(self._run_id))
        self.send(self.show_progress, 0)
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.shutdown()
        self._marker.unlink(missing_ok=True)

    def send(self, call: Callable[..., object], *arguments: Any, **options: Any) -> None:
        """A lost artifact is logged, and does not fail the run."""

        def attempt() -> None:
            try:
                call(*arguments, **options)
            except Exception as error:
                get_run_logger().warning("The dashboard was not updated: %s", error)

        self._thread.submit(copy_context().run, attempt)

    def advanced(self, stage: Stage, name: str, done: int, jobs: int) -> None:
        if name == stage and time.monotonic() - self._shown_at > 2:
            self._shown_at = time.monotonic()
            self.send(self.show_progress, 100 * (STAGES.index(stage) + done / jobs) / len(STAGES))

    def show_progress(self, percent: float) -> None:
        if self._progress:
            update_progress_artifact(self._progress, percent)
        else:
            self._progress = create_progress_artifact(percent, "progress")

    def show_words(self, top_words: Sequence[tuple[str, int]]) -> None:
        top = enumerate(top_words, 1)
        rows = [{"rank": rank, "word": word, "count": count} for rank, (word, count) in top]
        self.send(create_table_artifact, rows, "top-words", "The most frequent words")

    def show_run(self, run: RunOnDisk) -> None:
        self.send(self.show_progress, 100)
        found, tallies = figures(run.manifest), run.manifest.stages.items()
        rows = [{"stage": s, "found": found[s], **tally.model_dump()} for s, tally in tallies]
        self.send(create_table_artifact, rows, "stages", "What each stage found and cost")
        notes = [{"note": line} for line in [*remarks(run.manifest), f"Outputs: {run.folder}"]]
        self.send(create_table_artifact, notes, "notes", "Skipped input, drift and changed ids")
        if (report := run.folder / REPORT).exists():
            self.send(create_link_artifact, report.as_uri(), key="report")
        if plot := coverage_url(run, self._store):
            self.send(
                create_image_artifact, plot, "coverage", "Coverage by the most frequent words"
            )

    def show_comparison(self, comparison: Comparison) -> None:
        self.send(self.show_progress, 100)
        self.send(create_table_artifact, comparison.scores, "comparison", "Held-out scores")
        self.send(create_link_artifact, (comparison.folder / PAGE).as_uri(), key="comparison-page")


def _mark_crashed(run_id: UUID) -> None:
    """We hold the folder's lock, so the run that left its id there was killed."""
    with get_client(sync_client=True) as client, suppress(ObjectNotFound):
        state = client.read_flow_run(run_id).state
        if state and not state.is_final():
            client.set_flow_run_state(run_id, Crashed(message="Its process died."), force=True)
