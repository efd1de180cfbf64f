"""The deployments of one output folder, and the runner that serves them."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

from prefect import Flow, get_client, serve
from prefect.deployments.runner import RunnerDeployment
from prefect.schedules import Cron, Interval, Schedule
from prefect.settings import get_current_settings
from prefect.types.entrypoint import EntrypointType
from tzlocal import get_localzone_name

from flows.compare import compare
from flows.pipeline import pipeline, redo_stage
from tasks.served import leave_working_folder
from tokenizer_core.settings.comparing import for_comparing
from tokenizer_core.settings.run import Settings
from tokenizer_core.storage.keys import hash_json

_POLL_SECONDS = 2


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
    settings: Settings, cron: str | None, interval: timedelta | None, tell: Callable[[str], None]
) -> None:
    """Serve until interrupted, one run at a time. --retrain starts one run now, and no other."""
    zone = get_localzone_name()
    schedule = Cron(cron, timezone=zone) if cron else Interval(interval) if interval else None
    deployments = deployments_of(settings, schedule)
    leave_working_folder()
    ids: list[Any] = [deployment.apply() for deployment in deployments]
    for deployment, id_ in zip(deployments, ids, strict=True):
        url = f"{get_current_settings().ui_url}/deployments/deployment/{id_}"
        tell(f"Serving {deployment.full_name}: {url}")
    if settings.retrain:
        with get_client(sync_client=True) as client:
            once = deployments[0].parameters["settings"] | {"retrain": True}
            client.create_flow_run_from_deployment(ids[0], parameters={"settings": once})
    serve(*deployments, limit=1, print_starting_message=False, query_seconds=_POLL_SECONDS)
