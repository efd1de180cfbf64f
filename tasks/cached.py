"""Cached tasks: a function that writes files, run by Prefect unless its key is known."""

import errno
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from prefect import Task, task
from prefect.cache_policies import NO_CACHE
from prefect.results import ResultRecord
from prefect.states import State

from tokenizer_core.errors import TokmillError
from tokenizer_core.files.code import code_hash
from tokenizer_core.files.digests import hash_json
from tokenizer_core.runs.store import Store, Stored
from tokenizer_core.settings.run import Stage

_MOST_EDGES = 32  # The dashboard draws an arrow for each.
# Faults of a disk or a network file system that may pass. Bad input and a full disk do not.
_PASSING = {
    *(errno.EIO, errno.EAGAIN, errno.EBUSY, errno.ESTALE, errno.ETIMEDOUT),
    *(errno.ECONNRESET, errno.ECONNABORTED, errno.ENETDOWN, errno.EHOSTUNREACH),
}


class Result[F: NamedTuple]:
    """A job's files, and what it found while it made them."""

    def __init__(self, stored: Stored, kind: Callable[..., F]) -> None:
        self.stored, self.found = stored, kind(**stored.facts)


class Job:
    """One call of a task. Small and picklable; a plain class, so that no scheduler walks its parts.

    `work` is given a folder to write to. `reads` is all that decides its result, besides its code
    and the content of the `after` jobs' files.
    """

    def __init__(
        self, label: str, work: partial[Any], reads: object, after: Sequence[Stored] = ()
    ) -> None:
        self.label, self.work, self.code = label, work, code_hash(work.func.__module__)
        inputs = [stored.folder for stored in after]
        self.key = hash_json(work.func.__name__, self.code, reads, inputs)
        self.after = [stored.key for stored in after[:_MOST_EDGES]]


class CachedTask[F: NamedTuple]:
    """`name` is what the dashboard shows, and `kind` the type that each job's work returns."""

    def __init__(self, stage: Stage, name: str, kind: Callable[..., F], description: str) -> None:
        self.stage, self.name, self.kind = stage, name, kind
        self.task: Task = task(
            name=name,
            description=description,
            task_run_name=name + " {job.label}",
            cache_key_fn=_key_if_whole,
            result_serializer="json",
            cache_result_in_memory=False,
            **_RETRYING,
        )(_do)


def _do(job: Job, store: Store) -> str:
    _require_same_code(job)
    return store.make(job.key, job.work).model_dump_json()


def _key_if_whole(context: object, parameters: dict[str, Any]) -> str:
    """This runs where the task does, so files are hashed side by side."""
    whole_results(parameters["store"], [key := parameters["job"].key])
    return key


def whole_results(store: Store, keys: Sequence[str]) -> dict[str, Stored]:
    """Prefect trusts any record that it finds, so one whose files are not whole is dropped."""
    found = {}
    for key in keys:
        record = store.results / key
        with suppress(Exception):  # However it is missing or damaged, the work is done again.
            result: Any = ResultRecord.deserialize(record.read_bytes()).result
            if store.is_whole(stored := Stored.model_validate_json(result)):
                found[key] = stored
                continue
        record.unlink(missing_ok=True)
    return found


def _may_pass(task: object, task_run: object, state: State) -> bool:
    return isinstance(state.data, OSError) and state.data.errno in _PASSING


_RETRYING: dict[str, Any] = {
    "retries": 3,
    "retry_delay_seconds": [0.5, 3, 15],
    "retry_condition_fn": _may_pass,
}


class Call:
    """Work that is not cached. A plain class, as `Job` is."""

    def __init__(self, work: partial[Any]) -> None:
        self.work, self.code = work, code_hash(work.func.__module__)


def _call(call: Call) -> Any:
    _require_same_code(call)
    return call.work()


def plain_task(name: str) -> Task:
    """For work whose result is of use to this run alone."""
    return task(name=name, cache_policy=NO_CACHE, persist_result=False, **_RETRYING)(_call)


def _require_same_code(job: Job | Call) -> None:
    if code_hash(job.work.func.__module__) != job.code:
        raise TokmillError("a worker has another version of tokmill. Install the same on all.")
