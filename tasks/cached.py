"""Cached tasks: a function that writes files, run by Prefect unless its key is known."""

import errno
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

from prefect import Task, task
from prefect.results import ResultRecord
from prefect.states import State

from tokenizer_core.errors import TokmillError
from tokenizer_core.files.code import code_hash
from tokenizer_core.files.digests import hash_json
from tokenizer_core.runs.store import Store, Stored
from tokenizer_core.settings.run import Stage

F = TypeVar("F", bound=NamedTuple)

# Faults of a disk or a network file system that may pass. Bad input and a full disk do not.
_PASSING = {
    *(errno.EIO, errno.EAGAIN, errno.EBUSY, errno.ESTALE, errno.ETIMEDOUT),
    *(errno.ECONNRESET, errno.ECONNABORTED, errno.ENETDOWN, errno.EHOSTUNREACH),
}


class Result(Generic[F]):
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
        self.after = [stored.key for stored in after]


class CachedTask(Generic[F]):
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
            retries=3,
            retry_delay_seconds=[0.5, 3, 15],
            retry_condition_fn=_may_pass,
        )(_do)


def _do(job: Job, store: Store) -> str:
    if code_hash(job.work.func.__module__) != job.code:
        raise TokmillError("a worker has another version of tokmill. Install the same on all.")
    return store.make(job.key, job.work).model_dump_json()


def _key_if_whole(context: object, parameters: dict[str, Any]) -> str:
    """Prefect trusts any record that it finds, so one whose files are not whole is dropped first.

    This runs where the task does, so files are hashed side by side.
    """
    job: Job = parameters["job"]
    store: Store = parameters["store"]
    record = store.results / job.key
    with suppress(Exception):  # However the record is missing or damaged, the work is done again.
        result: Any = ResultRecord.deserialize(record.read_bytes()).result
        if store.is_whole(Stored.model_validate_json(result)):
            return job.key
    record.unlink(missing_ok=True)
    return job.key


def _may_pass(task: object, task_run: object, state: State) -> bool:
    return isinstance(state.data, OSError) and state.data.errno in _PASSING
