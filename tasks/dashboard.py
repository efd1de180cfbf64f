"""What a run shows in Prefect's dashboard. Users' text goes in tables and logs, not in Markdown."""

import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self
from uuid import UUID

from httpx import TransportError
from prefect import get_client, get_run_logger
from prefect.artifacts import (
    create_image_artifact,
    create_link_artifact,
    create_progress_artifact,
    create_table_artifact,
    update_progress_artifact,
)
from prefect.client.schemas.actions import LogCreate
from prefect.runtime import flow_run
from prefect.settings import get_current_settings

from tokenizer_core.reporting.compare_page import PAGE, Comparison
from tokenizer_core.reporting.pages import spelt_out
from tokenizer_core.reporting.run_page import coverage_url
from tokenizer_core.reporting.summary import audit_lines, figures, remarks
from tokenizer_core.runs.history import REPORT, RunOnDisk
from tokenizer_core.runs.store import Store
from tokenizer_core.settings.run import STAGES, Stage
from tokmill.tasks.page_links import register_page
from tokmill.tasks.unfinished import end_run, mark, marker_of, read_marker
from tokmill.tasks.watching import Watcher

_LONGEST_LINE = 2000  # A server limits the size of a log.


class Dashboard(Watcher):
    """Talks to the server on a thread of its own, so that no stage waits for it."""

    def __init__(self, store: Store, watcher: Watcher) -> None:
        self._watcher = watcher
        self.run_id = flow_run.id
        self._settings = get_current_settings()
        self.url = f"{self._settings.ui_url}/runs/flow-run/{self.run_id}"
        self._store = store
        self._thread = ThreadPoolExecutor(1)
        self._progress: Any = None
        self._stages: Sequence[Stage] = ()  # From the first that has any task.
        self._shown_at = time.monotonic()
        self._server_is_away = self._has_ended = False

    def __enter__(self) -> Self:
        if left := read_marker(self._store):  # We hold the folder's lock, so that run is over.
            self.send(end_run, *left)
        mark(self._store, self.run_id)
        self.send(self.show_progress, 0)
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._thread.shutdown()
        finally:  # If that wait is interrupted, the run's client closes with updates unsent.
            self._has_ended = True
        marker_of(self._store).unlink(missing_ok=True)

    def send(self, call: Callable[..., object], *arguments: Any, **options: Any) -> None:
        """A lost artifact is logged, and does not fail the run."""

        def attempt() -> None:
            try:
                if not (self._server_is_away or self._has_ended):
                    call(*arguments, **options)
            except Exception as error:
                if self._has_ended:
                    return
                # The client has already retried for a minute, and would for each later call.
                self._server_is_away = isinstance(error, TransportError)
                if self._server_is_away:
                    self._watcher.noticed("The Prefect server does not answer. Waiting for it.")
                get_run_logger().warning("The dashboard was not updated: %s", error)

        self._thread.submit(copy_context().run, attempt)

    def advanced(self, stage: Stage, name: str, done: int, jobs: int) -> None:
        self._stages = stages = self._stages or STAGES[STAGES.index(stage) :]
        if name == stage in stages and time.monotonic() - self._shown_at > 2:
            self._shown_at = time.monotonic()
            self.send(self.show_progress, 100 * (stages.index(stage) + done / jobs) / len(stages))

    def show_progress(self, percent: float) -> None:
        if self._progress:
            update_progress_artifact(self._progress, percent)
        else:
            self._progress = create_progress_artifact(percent, "progress", "How far the run is")

    def show_words(self, top_words: Sequence[tuple[str, int]]) -> None:
        rows = [
            {"rank": rank, "word": spelt_out(word), "count": count}
            for rank, (word, count) in enumerate(top_words, 1)
        ]
        self.send(create_table_artifact, rows, "top-words", "The most frequent words; ␣ is a space")

    def show_run(self, run: RunOnDisk) -> None:
        self.send(self.show_progress, 100)
        found, tallies = figures(run.manifest), run.manifest.stages.items()
        notes = remarks(run.manifest)
        lines = [
            f"{stage:<8}{t.computed:>4} computed {t.cached:>4} cached {t.seconds:>6.1f} s  "
            + found[stage]
            for stage, t in tallies
        ]
        self.send(
            self._show_summary,
            run.folder / REPORT,
            "report",
            lines + audit_lines(run.manifest),
            notes,
        )
        rows = [{"stage": s, "found": found[s], **tally.model_dump()} for s, tally in tallies]
        self.send(create_table_artifact, rows, "stages", "What each stage found and cost")
        if rows := [{"note": line} for line in notes]:
            self.send(create_table_artifact, rows, "notes", "Skipped input, drift and changed ids")
        if plot := coverage_url(run, self._store):
            self.send(
                create_image_artifact, plot, "coverage", "Coverage by the most frequent words"
            )

    def show_comparison(self, comparison: Comparison) -> None:
        self.send(self.show_progress, 100)
        page, lines = comparison.folder / PAGE, comparison.summary
        self.send(self._show_summary, page, "comparison-page", lines, comparison.notices)
        self.send(create_table_artifact, comparison.table, "comparison", "Scores on unseen text")

    def _show_summary(self, page: Path, key: str, lines: list[str], notes: list[str]) -> None:
        """As logs, which are what a run's page opens on. They are sent whatever the log level."""
        has_page = page.exists()
        path = register_page(self._settings.home, page) if has_page else None
        places = [f"Outputs: {page.parent}"]
        places += [f"Report:  {f'{self._settings.ui_url}{path}' if path else page}"] * has_page
        logs = [self._log(logging.INFO, places + lines)]
        logs += [self._log(logging.WARNING, notes)] if notes else []
        with get_client(sync_client=True) as client:
            client.create_logs(logs)
        if path:
            create_link_artifact(path, "Open the report", key, "Tables, charts and samples")
        elif has_page:
            create_table_artifact([{"file": str(page)}], key, "Where the report is")

    def _log(self, level: int, lines: list[str]) -> LogCreate:
        # The dashboard obeys a terminal's escape codes, and a file's name may hold some.
        shown = (spelt_out(line[:_LONGEST_LINE], keep=" ") for line in lines)
        return LogCreate(
            name="tokmill",
            level=level,
            message="\n".join(shown),
            timestamp=datetime.now(UTC),  # type: ignore[arg-type]
            flow_run_id=UUID(self.run_id),
        )
