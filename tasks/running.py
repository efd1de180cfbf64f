"""Runs jobs as tasks, on threads or on Dask, and keeps count."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any
from uuid import UUID

from prefect.client.schemas.objects import TaskRunResult
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from tasks.stages import TASKS
from tasks.watching import Watcher
from tokenizer_core.errors import TokmillError
from tokenizer_core.memory import release_freed_memory
from tokenizer_core.settings.run import STAGES, Stage
from tokenizer_core.stages.job import Job
from tokenizer_core.stages.plan import Plan
from tokenizer_core.storage.manifest import Tally
from tokenizer_core.storage.store import Stored


class Runner:
    def __init__(self, plan: Plan, executor: TaskRunner, watchers: Sequence[Watcher]) -> None:
        self.plan, self.executor, self.watchers = plan, executor, watchers
        self.tallies: dict[Stage, Tally] = {}
        self.used: list[Stored] = []
        self._task_runs: dict[str, UUID] = {}

    @contextmanager
    def stage(self, stage: Stage) -> Iterator[Tally]:
        """Time spent in the block counts towards the stage."""
        tally, start = self.tallies.setdefault(stage, Tally()), time.perf_counter()
        yield tally
        tally.seconds = round(tally.seconds + time.perf_counter() - start, 3)

    def threads_each(self, jobs: int) -> int:
        """Workers that too few chunks would leave idle help inside those chunks."""
        return max(self.plan.workers // max(jobs, 1), 1)

    def run(self, stage: Stage, jobs: Sequence[Job]) -> list[Stored]:
        """Run jobs of one kind side by side. The first failure in their order is raised."""
        if not jobs:
            return []
        name, store, redo = jobs[0].name, self.plan.store, stage == self.plan.redo
        task = TASKS[name].with_options(result_storage=store.results, refresh_cache=redo)
        computes = redo or not all((store.results / job.key).exists() for job in jobs)
        for watcher in self.watchers:
            watcher.starting(name, len(jobs), computes)
        made = []
        with self.stage(stage) as tally:
            futures = [
                self.executor.submit(task, {"job": job}, dependencies={"job": self._edges(job)})
                for job in jobs
            ]
            for job, future in zip(jobs, futures, strict=True):
                made.append(Stored.model_validate_json(future.result()))
                self._task_runs[job.key] = future.task_run_id
                if name in STAGES:  # Merging and packing are not chunks.
                    is_cached = future.state.name == "Cached"
                    tally.cached += is_cached
                    tally.computed += not is_cached
                for watcher in self.watchers:
                    watcher.advanced(stage, name, len(made), len(jobs))
        self.used += made
        release_freed_memory()
        return made

    def _edges(self, job: Job) -> set[Any]:
        return {
            TaskRunResult(id=self._task_runs[key]) for key in job.after if key in self._task_runs
        }


@contextmanager
def running(plan: Plan, *watchers: Watcher) -> Iterator[Runner]:
    """Call inside a flow. Its settings choose the task runner, so the flow's own goes unused."""
    with ExitStack() as stack:
        executor: TaskRunner
        if plan.settings.dask:
            executor = _dask_runner(plan, stack)
        else:
            executor = stack.enter_context(ThreadPoolTaskRunner(max_workers=plan.workers))
        try:
            yield Runner(plan, executor, watchers)
        except KeyboardInterrupt:
            if not plan.settings.dask:
                stack.pop_all()  # Closing waits for kernels, which cannot be interrupted.
            raise


def _dask_runner(plan: Plan, stack: ExitStack) -> TaskRunner:
    from prefect_dask import DaskTaskRunner

    address = plan.settings.dask
    if address == "local":
        cluster = {
            "n_workers": plan.workers,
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
