"""The deployments of one output folder, and the runner that serves them."""

import asyncio
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import closing, redirect_stdout, suppress
from datetime import UTC, datetime, timedelta
from io import StringIO
from pathlib import Path
from threading import Event, Thread
from typing import Any
from uuid import UUID

from httpx import HTTPError
from prefect import Flow, get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import DeploymentFilter, FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.sorting import FlowRunSort
from prefect.deployments.runner import DeploymentApplyError, RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.runner import Runner
from prefect.schedules import Schedule
from prefect.settings import get_current_settings
from prefect.types.entrypoint import EntrypointType
from prefect.utilities.services import ServiceErrorThresholdExceeded

from tokenizer_core.errors import TokmillError
from tokenizer_core.files.digests import hash_json
from tokenizer_core.files.locks import try_lock
from tokenizer_core.settings.comparing import PLURALS, CompareSettings, for_comparing
from tokenizer_core.settings.run import Settings
from tokmill.flows.compare import compare
from tokmill.flows.forms import filled_in
from tokmill.flows.pipeline import pipeline, redo_stage
from tokmill.flows.schedules import announcement
from tokmill.tasks.unfinished import end_run

_POLL_SECONDS = 2
_MOST_PARAMETER_BYTES = 500_000  # A server takes 512 KiB.


def served_values(settings: Settings) -> dict[str, Any]:
    """Only the settings that were named, so that the others stay left out in every run."""
    return settings.model_dump(mode="json", exclude_unset=True, exclude={"retrain"})


def deployments_of(settings: Settings, schedule: Schedule | None) -> list[RunnerDeployment]:
    """The pipeline's comes first."""
    named = served_values(settings)
    if len(ascii(named)) > _MOST_PARAMETER_BYTES:
        raise TokmillError("a server cannot hold this many inputs. Name a folder, or quote a glob.")
    compared = for_comparing(named)
    for one, many in PLURALS.items():
        if value := compared.pop(one, None):
            compared[many] = [value]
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
        deployed(pipeline, schedule, settings=filled_in(Settings, named)),
        deployed(redo_stage, None, stage="encode", settings=filled_in(Settings, named)),
        deployed(compare, None, settings=filled_in(CompareSettings, compared)),
    ]


def serve_deployments(
    settings: Settings, schedule: Schedule | None, state_folder: Path, tell: Callable[[str], None]
) -> None:
    """Serve until interrupted, one run at a time. --retrain starts one run now, and no other."""
    deployments = deployments_of(settings, schedule)
    # A second `serve` would replace the first one's settings, and pause its schedule on leaving.
    alone = try_lock(state_folder / f"serving-{deployments[0].name}.lock")
    if alone is None:
        raise TokmillError(f"{settings.out}: another `tokmill serve` has it. Stop that first.")
    service = Service(deployments, tell)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Until the runner has its own.
    with alone, closing(service), suppress(KeyboardInterrupt):
        service.open()
        if settings.retrain:
            once = deployments[0].parameters["settings"] | {"retrain": True}
            with get_client(sync_client=True) as client:
                client.create_flow_run_from_deployment(
                    service.ids[0], parameters={"settings": once}, name="retrain"
                )
        while not service.run_until_stopped():
            tell("Serving starts again when the Prefect server is back.")
            service.open_when_possible()


class Service:
    """Prefect's runner, and a thread that looks after its deployments."""

    def __init__(self, deployments: list[RunnerDeployment], tell: Callable[[str], None]) -> None:
        self._deployments, self._tell = deployments, tell
        self.ids: list[Any] = []

    def open(self) -> None:
        self._runner = Runner(
            limit=1,
            query_seconds=_POLL_SECONDS,
            prefetch_seconds=_POLL_SECONDS,
            pause_on_shutdown=False,  # That fails where the server or a deployment is gone.
        )
        self._register()
        self._clear_leftovers()
        self._announce()

    def open_when_possible(self) -> None:
        while True:
            time.sleep(_POLL_SECONDS)
            with suppress(HTTPError, DeploymentApplyError):
                return self.open()

    def close(self) -> None:
        """Pause the deployments, so that no runs pile up while nothing serves."""
        for id_ in self.ids:
            with suppress(HTTPError, ObjectNotFound), get_client(sync_client=True) as client:
                client.pause_deployment(id_)

    def _register(self) -> None:
        self.ids = [self._runner.add_deployment(one) for one in self._deployments]

    def _announce(self) -> None:
        with get_client(sync_client=True) as client:
            plan = announcement(client.read_deployment_schedules(self.ids[0]))
        for deployment, id_ in zip(self._deployments, self.ids, strict=True):
            url = f"{get_current_settings().ui_url}/deployments/deployment/{id_}"
            self._tell(f"Serving {deployment.full_name}: {url}")
        self._tell(f"{plan} `tokmill dashboard` shows how to log in.")

    def _clear_leftovers(self) -> None:
        """A `serve` that was killed leaves overdue runs with old settings, and one half begun."""
        with get_client(sync_client=True) as client:
            for run in list(_runs_of(client, self.ids, "SCHEDULED", "PENDING", "RUNNING")):
                if run.state_type != "SCHEDULED":
                    end_run(run.id)
                elif run.auto_scheduled and _is_due(run):
                    _delete(client, run)

    def run_until_stopped(self) -> bool:
        """False if the runner gave up instead, because the server stayed away for minutes."""
        done, was_stopped = Event(), True
        Thread(target=self._look_after, args=(done,), daemon=True).start()
        try:
            with redirect_stdout(StringIO()):  # It prints tracebacks as it gives up.
                asyncio.run(self._runner.start())
        except* ServiceErrorThresholdExceeded, HTTPError:
            was_stopped = False
        finally:
            done.set()
        return was_stopped

    def _look_after(self, done: Event) -> None:
        was_away = False
        with get_client(sync_client=True) as client:
            while not done.wait(_POLL_SECONDS):
                try:
                    self._tidy(client)
                    is_away = False
                except HTTPError, DeploymentApplyError, ObjectNotFound:
                    is_away = True
                if is_away != was_away:
                    news = "does not answer: runs wait for it" if is_away else "answers again"
                    self._tell(f"The Prefect server {news}.")
                was_away = is_away

    def _tidy(self, client: SyncPrefectClient) -> None:
        if len(client.read_deployments(deployment_filter=_only(self.ids))) < len(self.ids):
            self._tell("The server had lost a deployment, so it is registered again.")
            self._register()
            self._announce()
        # One waiting run takes in all new text. The oldest stays, as the runner may be taking it.
        soon = datetime.now(UTC) + timedelta(seconds=2 * _POLL_SECONDS)
        due = _runs_of(client, self.ids[:1], "SCHEDULED", before=soon)
        for run in [run for run in due if run.auto_scheduled][1:]:
            _delete(client, run)


def _only(ids: list[UUID]) -> DeploymentFilter:
    return DeploymentFilter.model_validate({"id": {"any_": ids}})


def _runs_of(
    client: SyncPrefectClient, ids: list[UUID], *states: str, before: datetime | None = None
) -> Iterator[FlowRun]:
    """Oldest first."""
    wanted = {"state": {"type": {"any_": states}}, "expected_start_time": {"before_": before}}
    seen = 0
    while page := client.read_flow_runs(
        deployment_filter=_only(ids),
        flow_run_filter=FlowRunFilter.model_validate(wanted),
        sort=FlowRunSort.EXPECTED_START_TIME_ASC,
        offset=seen,
    ):
        seen += len(page)
        yield from page


def _is_due(run: FlowRun) -> bool:
    return run.expected_start_time is not None and run.expected_start_time <= datetime.now(UTC)


def _delete(client: SyncPrefectClient, run: FlowRun) -> None:
    with suppress(ObjectNotFound):
        client.delete_flow_run(run.id)
