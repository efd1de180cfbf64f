"""Runs jobs as tasks, on threads or on Dask, and keeps count."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any
from uuid import UUID

from prefect.client.schemas.objects import TaskRunResult
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from tokenizer_core.errors import TokmillError
from tokenizer_core.kernels.memory import release_freed_memory
from tokenizer_core.kernels.threads import cores
from tokenizer_core.runs.manifest import Tally
from tokenizer_core.runs.store import Store, Stored
from tokenizer_core.settings.run import Settings, Stage
from tokmill.tasks.cached import CachedTask, F, Job, Result
from tokmill.tasks.watching import Watcher


class Runner:
    """`redo` is a stage to compute even if it is cached."""

    def __init__(
        self,
        store: Store,
        executor: TaskRunner,
        workers: int,
        redo: Stage | None,
        watchers: Sequence[Watcher],
    ) -> None:
        self.store, self.workers = store, workers
        self._executor, self._redo, self._watchers = executor, redo, watchers
        self.tallies: dict[Stage, Tally] = {}
        self.used: list[Stored] = []
        self._task_runs: dict[str, UUID] = {}

    @contextmanager
    def stage(self, stage: Stage) -> Iterator[Tally]:
        """Time spent in the block counts towards the stage."""
        tally, start = self.tallies.setdefault(stage, Tally()), time.perf_counter()
        yield tally
        tally.seconds = round(tally.seconds + time.perf_counter() - start, 3)

    def reuse(self, task: CachedTask[F], stored: Sequence[Stored]) -> list[Result[F]]:
        """Results that an earlier run hands over, whatever has become of their keys."""
        with self.stage(task.stage) as tally:
            tally.cached += len(stored)
        self.used += stored
        return [Result(one, task.kind) for one in stored]

    def threads_each(self, jobs: int) -> int:
        """Workers that too few chunks would leave idle help inside those chunks."""
        return max(self.workers // max(jobs, 1), 1)

    def run_one(self, task: CachedTask[F], job: Job) -> Result[F]:
        return self.run(task, [job])[0]

    def run(self, task: CachedTask[F], jobs: Sequence[Job]) -> list[Result[F]]:
        """Run the jobs side by side. The first failure in their order is raised."""
        if not jobs:
            return []
        store, redo = self.store, task.stage == self._redo
        configured = task.task.with_options(result_storage=store.results, refresh_cache=redo)
        computes = redo or not all((store.results / job.key).exists() for job in jobs)
        for watcher in self._watchers:
            watcher.starting(task.name, len(jobs), computes)
        made = []
        with self.stage(task.stage) as tally:
            futures = [
                self._executor.submit(
                    configured, {"job": job, "store": store}, dependencies={"job": self._edges(job)}
                )
                for job in jobs
            ]
            for job, future in zip(jobs, futures, strict=True):
                made.append(Stored.model_validate_json(future.result()))
                self._task_runs[job.key] = future.task_run_id
                if task.name == task.stage:  # Merging and packing are not chunks.
                    is_cached = future.state.name == "Cached"
                    tally.cached += is_cached
                    tally.computed += not is_cached
                for watcher in self._watchers:
                    watcher.advanced(task.stage, task.name, len(made), len(jobs))
        self.used += made
        release_freed_memory()
        return [Result(stored, task.kind) for stored in made]

    def _edges(self, job: Job) -> set[Any]:
        known = self._task_runs
        return {TaskRunResult(id=known[key]) for key in job.after if key in known}


@contextmanager
def running(
    store: Store, settings: Settings, redo: Stage | None, *watchers: Watcher
) -> Iterator[Runner]:
    """Call inside a flow. Its settings choose the task runner, so the flow's own goes unused."""
    workers = settings.workers or cores()
    with ExitStack() as stack:
        executor: TaskRunner
        if settings.dask:
            executor = _dask_runner(settings.dask, workers, stack)
        else:
            executor = stack.enter_context(ThreadPoolTaskRunner(max_workers=workers))
        try:
            yield Runner(store, executor, workers, redo, watchers)
        except KeyboardInterrupt:
            if not settings.dask:
                stack.pop_all()  # Closing waits for kernels, which cannot be interrupted.
            raise


def _dask_runner(address: str, workers: int, stack: ExitStack) -> TaskRunner:
    from prefect_dask import DaskTaskRunner

    if address == "local":
        cluster = {
            "n_workers": workers,
            "threads_per_worker": 1,
            "host": "127.0.0.1",
            "dashboard_address": None,
            "silence_logs": logging.CRITICAL,
        }
        runner = stack.enter_context(DaskTaskRunner(cluster_kwargs=cluster))
    else:
        runner = stack.enter_context(DaskTaskRunner(address=address))
    try:
        runner.client  # noqa: B018  (connects)
    except (OSError, ValueError) as error:
        raise TokmillError(f"--dask {address}: cannot reach a scheduler there: {error}") from None
    return runner
