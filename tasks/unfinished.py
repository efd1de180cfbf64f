"""Runs whose end the server never heard of. Each leaves a marker for the next run on its folder."""

from contextlib import suppress
from pathlib import Path
from uuid import UUID

from prefect import get_client
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.exceptions import ObjectNotFound
from prefect.states import Completed, Crashed, State

from tokenizer_core.runs.store import Store

_DIED = "Its process died, or lost the server."
_PUBLISHED = "published"


def marker_of(store: Store) -> Path:
    return store.root / "running"


def mark(store: Store, run_id: object, published: bool = False) -> None:
    marker_of(store).write_text(f"{run_id} {_PUBLISHED}" if published else str(run_id))


def read_marker(store: Store) -> tuple[UUID, bool] | None:
    """A run's id, and whether it published its outputs."""
    with suppress(FileNotFoundError, ValueError):
        run_id, _, rest = marker_of(store).read_text().partition(" ")
        return UUID(run_id), rest == _PUBLISHED
    return None


def end_run(run_id: UUID, published: bool = False) -> None:
    """Give a run that is known to be over, and its tasks, their final states."""
    with get_client(sync_client=True) as client, suppress(ObjectNotFound):
        state = client.read_flow_run(run_id).state
        if not published:
            end_tasks(run_id)
        if state and not state.is_final():
            final: State = Completed() if published else Crashed(message=_DIED)
            client.set_flow_run_state(run_id, final, force=True)


def end_tasks(run_id: UUID) -> None:
    of_run = FlowRunFilter.model_validate({"id": {"any_": [run_id]}})
    begun = TaskRunFilter.model_validate(
        {"state": {"type": {"any_": ["SCHEDULED", "PENDING", "RUNNING"]}}}
    )
    with get_client(sync_client=True) as client:
        while tasks := client.read_task_runs(flow_run_filter=of_run, task_run_filter=begun):
            for task in tasks:  # A page at a time.
                client.set_task_run_state(task.id, Crashed(message=_DIED), force=True)
