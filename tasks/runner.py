"""Runs jobs as tasks, on threads or on Dask, and keeps count."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple
from uuid import UUID

from prefect import Task
from prefect.client.schemas.objects import TaskRunResult
from prefect.futures import PrefectFuture
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner
lazy from prefect_dask import DaskTaskRunner

from tokenizer_core.errors import TokmillError
from tokenizer_core.files.atomic import Flusher
from tokenizer_core.kernels.memory import release_freed_memory
from tokenizer_core.kernels.threads import LONG_WAIT, cores
from tokenizer_core.runs.manifest import Tally
from tokenizer_core.runs.store import Store, Stored
from tokenizer_core.settings.run import Settings, Stage
from tokmill.tasks.cached import CachedTask, Call, Job, Result, plain_task, whole_results
from tokmill.tasks.watching import Watcher

_FEW_CACHED = 8  # More are checked in batches, since a task costs more than hashing a chunk.
_MOST_CHECKED = 64
_AHEAD = 4  # Tasks in flight for each that can run, so that a slow one holds up no worker.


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
        self.store, self.workers, self.redo = store, workers, redo
        self._executor, self._watchers = executor, watchers
        self.flusher = Flusher()
        self.tallies: dict[Stage, Tally] = {}
        self.used: list[Stored] = []
        self._task_runs: dict[str, UUID] = {}

    @contextmanager
    def stage(self, stage: Stage) -> Iterator[Tally]:
        """Time spent in the block counts towards the stage."""
        tally, start = self.tallies.setdefault(stage, Tally()), time.perf_counter()
        yield tally
        tally.seconds = round(tally.seconds + time.perf_counter() - start, 3)

    def reuse[F: NamedTuple](
        self, task: CachedTask[F], stored: Sequence[Stored]
    ) -> list[Result[F]]:
        """Results that an earlier run hands over, whatever has become of their keys."""
        with self.stage(task.stage) as tally:
            tally.cached += len(stored)
        self.used += stored
        return [Result(one, task.kind) for one in stored]

    def threads_each(self, jobs: int) -> int:
        """Workers that too few chunks would leave idle help inside those chunks."""
        return max(self.workers // max(jobs, 1), 1)

    def run_one[F: NamedTuple](self, task: CachedTask[F], job: Job) -> Result[F]:
        return self.run(task, [job])[0]

    def run[F: NamedTuple](
        self,
        task: CachedTask[F],
        jobs: Sequence[Job],
        flushes: bool = False,
        before_computing: Callable[[], object] | None = None,
    ) -> list[Result[F]]:
        """Run the jobs side by side. The first failure in their order is raised.

        With `flushes`, each job's files start for the disk as soon as it is done.
        """
        if not jobs:
            return []
        store, redo = self.store, task.stage == self.redo
        recorded = [] if redo else [job.key for job in jobs if (store.results / job.key).exists()]
        for watcher in self._watchers:
            watcher.starting(task.name, len(jobs), len(recorded) < len(jobs))
        with self.stage(task.stage) as tally:
            made = self._whole(recorded) if before_computing or len(recorded) > _FEW_CACHED else {}
            left = [job for job in jobs if job.key not in made]
            if left and before_computing:
                before_computing()
            configured = task.task.with_options(result_storage=store.results, refresh_cache=redo)
            calls = (({"job": job, "store": store}, self._edges(job)) for job in left)
            computed, done = 0, len(jobs) - len(left)
            for job, future in zip(left, self._in_flight(configured, calls), strict=True):
                stored = made[job.key] = Stored.model_validate_json(future.result(LONG_WAIT))
                self._task_runs[job.key] = future.task_run_id
                computed, done = computed + (future.state.name != "Cached"), done + 1
                for name in stored.files if flushes else ():
                    self.flusher.add(store.path(stored, name))
                for watcher in self._watchers:
                    watcher.advanced(task.stage, task.name, done, len(jobs))
            if task.name == task.stage:  # Merging and packing are not chunks.
                tally.computed += computed
                tally.cached += len(jobs) - computed
        for watcher in () if left else self._watchers:
            watcher.advanced(task.stage, task.name, done, len(jobs))
        self.used += [made[job.key] for job in jobs]
        release_freed_memory()
        return [Result(made[job.key], task.kind) for job in jobs]

    def spread(self, name: str, works: Sequence[partial[Any]]) -> list[Any]:
        """Do work that is not cached side by side, as tasks of this name."""
        calls: Iterable[Any] = (({"call": Call(work)}, {}) for work in works)
        return [future.result(LONG_WAIT) for future in self._in_flight(plain_task(name), calls)]

    def _whole(self, keys: list[str]) -> dict[str, Stored]:
        size = min(len(keys) // self._slots() + 1, _MOST_CHECKED)
        batches = (keys[start : start + size] for start in range(0, len(keys), size))
        found = self.spread("reuse", [partial(whole_results, self.store, some) for some in batches])
        return {key: stored for some in found for key, stored in some.items()}

    def _slots(self) -> int:
        """How many tasks can run at once."""
        cluster = getattr(self._executor, "client", None)
        return max(sum(cluster.nthreads().values()) if cluster else 0, self.workers)

    def _in_flight(
        self, task: Task, calls: Iterable[tuple[dict[str, Any], dict[str, set[Any]]]]
    ) -> Iterator[PrefectFuture]:
        """In order, and submitted only a little ahead, so that no queue grows with the corpus."""
        waiting: deque[PrefectFuture] = deque()
        most = self._slots() * _AHEAD
        for number, (parameters, edges) in enumerate(calls, 1):
            waiting.append(self._executor.submit(task, parameters, dependencies=edges))
            if number % most == 0:  # A cluster may have grown.
                most = self._slots() * _AHEAD
            while len(waiting) >= most:
                yield waiting.popleft()
        yield from waiting

    def _edges(self, job: Job) -> dict[str, set[Any]]:
        known = self._task_runs
        return {"job": {TaskRunResult(id=known[key]) for key in job.after if key in known}}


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
