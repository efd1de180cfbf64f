"""The deployments of one output folder, and the runner that serves them."""

from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from uuid import UUID

from cronsim import CronSim
from prefect import Flow, get_client, serve
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import DeploymentFilter, FlowRunFilter
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.schedules import Cron, Interval, Schedule
from prefect.settings import get_current_settings
from prefect.states import Crashed
from prefect.types.entrypoint import EntrypointType
from tzlocal import get_localzone, get_localzone_name

from tokenizer_core.errors import TokmillError
from tokenizer_core.files.digests import hash_json
from tokenizer_core.files.locks import try_lock
from tokenizer_core.settings.comparing import for_comparing
from tokenizer_core.settings.run import Settings
from tokmill.flows.compare import compare
from tokmill.flows.pipeline import pipeline, redo_stage

_POLL_SECONDS = 2
# Periods count from a fixed moment, or each restart would put off the next run.
_ANCHOR = datetime(2020, 1, 1, tzinfo=UTC)


def deployments_of(settings: Settings, schedule: Schedule | None) -> list[RunnerDeployment]:
    """The pipeline's comes first. Only the settings that were named are stored as defaults."""
    named = settings.model_dump(mode="json", exclude_unset=True, exclude={"retrain"})
    # Prefect refuses some characters, and two folders of one name must not share a deployment.
    folder = "".join(c if c.isalnum() else "-" for c in settings.out.name)
    name = f"{folder}-{hash_json(str(settings.out.resolve()))[:6]}"

    def deployed(flow: Flow, schedule: Schedule | None, **parameters: Any) -> RunnerDeployment:
        return RunnerDeployment.from_flow(
            flow,
            name,
            schedule=schedule,
            parameters=parameters,
            entrypoint_type=EntrypointType.MODULE_PATH,
        )

    return [
        deployed(pipeline, schedule, settings=named),
        deployed(redo_stage, None, stage="encode", settings=named),
        deployed(compare, None, settings=for_comparing(named)),
    ]


def serve_deployments(
    settings: Settings,
    cron: str | None,
    interval: timedelta | None,
    state_folder: Path,
    tell: Callable[[str], None],
) -> None:
    """Serve until interrupted, one run at a time. --retrain starts one run now, and no other."""
    schedule, plan = _schedule(cron, interval)
    deployments = deployments_of(settings, schedule)
    # A second `serve` would replace the first one's settings, and pause its schedule on leaving.
    alone = try_lock(state_folder / f"serving-{deployments[0].name}.lock")
    if alone is None:
        raise TokmillError(f"{settings.out}: another `tokmill serve` has it. Stop that first.")
    ids: list[Any] = [deployment.apply() for deployment in deployments]
    with get_client(sync_client=True) as client:
        _clear_leftovers(client, ids)
        if settings.retrain:
            once = deployments[0].parameters["settings"] | {"retrain": True}
            client.create_flow_run_from_deployment(ids[0], parameters={"settings": once})
    for deployment, id_ in zip(deployments, ids, strict=True):
        url = f"{get_current_settings().ui_url}/deployments/deployment/{id_}"
        tell(f"Serving {deployment.full_name}: {url}")
    tell(f"{plan} `tokmill dashboard` shows how to log in.")
    with alone:
        serve(*deployments, limit=1, print_starting_message=False, query_seconds=_POLL_SECONDS)


def _schedule(cron: str | None, interval: timedelta | None) -> tuple[Schedule | None, str]:
    """The schedule, and a sentence on when it first fires."""
    now = datetime.now(get_localzone())
    if cron:
        schedule, first = Cron(cron, timezone=get_localzone_name()), next(CronSim(cron, now), None)
        if first is None:
            raise TokmillError(f"--cron {cron!r}: that time never comes.")
    elif interval:
        schedule = Interval(interval, anchor_date=_ANCHOR)
        first = (_ANCHOR + ((now - _ANCHOR) // interval + 1) * interval).astimezone(now.tzinfo)
    else:
        return None, "No schedule: runs start from the dashboard."
    return schedule, f"Next scheduled run: {first:%Y-%m-%d %H:%M:%S %Z}."


def _clear_leftovers(client: SyncPrefectClient, ids: list[UUID]) -> None:
    """A `serve` that was killed leaves overdue runs with its old settings, and one half begun."""
    ours = DeploymentFilter.model_validate({"id": {"any_": ids}})
    waiting = FlowRunFilter.model_validate({"state": {"type": {"any_": ["SCHEDULED", "PENDING"]}}})
    while left := [  # A page at a time.
        run
        for run in client.read_flow_runs(deployment_filter=ours, flow_run_filter=waiting)
        if run.auto_scheduled or run.state_type == "PENDING"
    ]:
        for run in left:
            if run.state_type == "PENDING":
                client.set_flow_run_state(run.id, Crashed(message="Its process died."), force=True)
            else:
                with suppress(ObjectNotFound):
                    client.delete_flow_run(run.id)
