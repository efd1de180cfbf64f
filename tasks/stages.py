"""The cached tasks. Each runs one job of the core, and returns a record of its files as JSON."""

import errno
from contextlib import suppress
from typing import Any

from prefect import Task, task
from prefect.results import ResultRecord
from prefect.states import State

from tokenizer_core.stages.job import Job
from tokenizer_core.storage.store import Stored

# Faults of a disk or a network file system that may pass. Bad input and a full disk do not.
_PASSING = {
    *(errno.EIO, errno.EAGAIN, errno.EBUSY, errno.ESTALE, errno.ETIMEDOUT),
    *(errno.ECONNRESET, errno.ECONNABORTED, errno.ENETDOWN, errno.EHOSTUNREACH),
}


def _key_if_whole(context: object, parameters: dict[str, Any]) -> str:
    """Prefect trusts any record that it finds, so one whose files are not whole is dropped first.

    This runs where the task does, so files are hashed side by side.
    """
    job: Job = parameters["job"]
    record = job.store.results / job.key
    with suppress(Exception):  # However the record is missing or damaged, the work is done again.
        result: Any = ResultRecord.deserialize(record.read_bytes()).result
        if job.store.is_whole(Stored.model_validate_json(result)):
            return job.key
    record.unlink(missing_ok=True)
    return job.key


def _may_pass(task: object, task_run: object, state: State) -> bool:
    return isinstance(state.data, OSError) and state.data.errno in _PASSING


def run_job(job: Job) -> str:
    return job.run().model_dump_json()


def _cached_task(name: str, description: str) -> Task:
    return task(
        name=name,
        description=description,
        task_run_name="{job.name} {job.label}",
        cache_key_fn=_key_if_whole,
        result_serializer="json",
        cache_result_in_memory=False,
        retries=3,
        retry_delay_seconds=[0.5, 3, 15],
        retry_condition_fn=_may_pass,
    )(run_job)


TASKS = {
    name: _cached_task(name, description)
    for name, description in {
        "segment": "Read one chunk of input and cut it into words.",
        "count": "Count the words of one chunk.",
        "merge": "Sum some chunks' counts.",
        "rank": "Sum the last counts and rank the words.",
        "vocab": "Choose the words that training reads.",
        "train": "Train or extend the model.",
        "encode": "Turn one chunk's words into ids.",
        "pack": "Shuffle the ids, cut them into shards, and write those in the asked format.",
        "sample": "Draw a bounded sample of the text to score on.",
        "score": "Score one tokenizer on the sample.",
    }.items()
}
