"""`tokmill serve`: when it runs, and what it does when it or its server is cut off."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import httpx
import psutil
import pytest

from tests.conftest import ROOT
from tests.pipeline.conftest import Serving, eventually, finished, plain_environment
from tests.pipeline.held import held_run, released
from tokenizer_core.files.locks import Lock
from tokmill.server.local import HOST, read_record

pytestmark = pytest.mark.usefixtures("tokmill")


def runs_of(client, deployment, state):
    from prefect.client.schemas.filters import DeploymentFilter, FlowRunFilter

    return client.read_flow_runs(
        deployment_filter=DeploymentFilter(id={"any_": [deployment]}),
        flow_run_filter=FlowRunFilter(state={"type": {"any_": [state]}}),
    )


def queued(client, deployment):
    return sorted(run.expected_start_time for run in runs_of(client, deployment, "SCHEDULED"))


@pytest.fixture
def set_zone(monkeypatch):
    from tzlocal import reload_localzone

    def set_zone(name):
        monkeypatch.setenv("TZ", name)
        time.tzset()

    yield set_zone
    monkeypatch.undo()
    time.tzset()
    reload_localzone()


@pytest.mark.parametrize(
    ("zone", "cron"),
    [
        ("UTC", "0 0 2 * * *"),
        ("Asia/Shanghai", "0 2 */2 * 1"),
        ("CST-8", "@daily"),
        ("IST-5:30", "0 2 * * *"),
        ("EST5EDT,M3.2.0,M11.1.0", "0 12 1 1,7 *"),
    ],
)
def test_the_announced_times_are_those_that_the_server_schedules(client, set_zone, zone, cron):
    from prefect.client.schemas.actions import DeploymentScheduleCreate

    from tokmill.flows.schedules import announcement, schedule_of

    set_zone(zone)
    schedule = DeploymentScheduleCreate.from_schedule(schedule_of(cron, None))
    flow = client.create_flow_from_name("announced")
    deployment = client.create_deployment(flow, re.sub(r"\W", "", zone), schedules=[schedule])
    # Before and after, in case one of its times passes meanwhile.
    told = announcement(client.read_deployment_schedules(deployment))
    client.request("POST", f"/deployments/{deployment}/schedule", json={"end_time": "2100-01-01"})
    first, second, *_ = (at.astimezone(None) for at in queued(client, deployment))
    told += announcement(client.read_deployment_schedules(deployment))
    client.delete_deployment(deployment)
    first, second = (time.localtime(at.timestamp()) for at in (first, second))
    assert time.strftime("Next scheduled run: %F %T %Z.", first) in told
    assert time.strftime("Then %F %T %Z", second) in told
    hour = 0 if cron in ("@daily", "0 0 2 * * *") else int(cron.split()[1])
    assert first.tm_hour == second.tm_hour == hour


@pytest.mark.parametrize("cron", ["61 * * * *", "0 0 30 2 *", "nightly", ""])
def test_a_cron_that_names_no_time_is_refused(tokmill, cron):
    assert "--cron" in tokmill.refused("serve", "corpus", "--out", "out", "--cron", cron)
    assert not Path("out").exists()


@pytest.mark.slow
def test_one_run_waits_at_most_and_a_power_cut_leaves_no_backlog(client):
    from prefect.states import Pending

    with Serving("corpus", "--out", "cut", "--interval", "1s") as serving:
        deployment = serving.deployment()
        with Lock(Path("cut/.tokmill/lock")):  # So that a run lasts as long as we like.

            def only_one_of_many_waits():
                now, times = datetime.now(UTC), queued(client, deployment)
                due = [at for at in times if at < now]
                return len(due) == 1 and (now - due[0]).total_seconds() > 5 and len(times) > 1

            eventually(only_one_of_many_waits)
            (running,) = eventually(lambda: runs_of(client, deployment, "RUNNING"))
            assert running.name == "corpus → cut"
            serving.__exit__()
    begun = client.create_flow_run_from_deployment(deployment, state=Pending())

    Path("corpus/notes.pdf").touch()
    with Serving("corpus", "--out", "cut", "--interval", "3650d", TZ="UTC") as serving:
        first = serving.told(r"Next scheduled run: (\S+ 00:00:00) UTC")[1]
        assert int(first[:4]) % 10 == 9  # Counted from the start of 2020, less the leap days.
        assert queued(client, deployment) == [] or f"{queued(client, deployment)[0]:%F %T}" == first
        assert client.read_flow_run(begun.id).state.is_crashed()
        assert client.read_flow_run(running.id).state.is_crashed()

        second = finished("serve", "corpus", "--out", "cut", env=os.environ)
        assert second.code == 1 and "another `tokmill serve`" in second.err

        # A program may give the settings without their groups, and paths from where serve began.
        flat = {"inputs": ["corpus"], "out": "cut", "vocab_size": None, "chunk_size": 10**6}
        client.create_flow_run_from_deployment(deployment, parameters={"settings": flat})
        serving.told(r"Completed: '.*/cut/runs/.*'\n  '.*notes.pdf")
        settings = json.loads(Path("cut/latest/manifest.json").read_bytes())["settings"]
        assert (settings["chunk_size"], settings["keep_model"]) == (10**6, True)

        client.create_flow_run_from_deployment(
            deployment, parameters={"settings": flat | {"sed": 1}}
        )
        serving.told("Failed: \"there is no setting 'sed'. Did you mean 'seed'")
        with Lock(Path("cut/.tokmill/lock")):  # So that the run waits to be killed.
            run = client.create_flow_run_from_deployment(deployment)
            eventually(lambda: client.read_flow_run(run.id).state.is_running())
            for child in psutil.Process(serving.process.pid).children():
                child.kill()
            serving.told("Crashed: .*SIGKILL")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cron", "start", "runs"),
    [
        # In Havana this night has no midnight: the clock goes from 23:59:59 to 01:00.
        ("0 0 * * *", "2031-03-08 20:00", ["03-09 01:00:00 CDT", "03-10 00:00:00 CDT"]),
        # And this one has the hour after midnight twice.
        ("30 0 * * *", "2031-11-01 20:00", ["11-02 00:30:00 CDT", "11-03 00:30:00 CST"]),
    ],
)
def test_a_nightly_schedule_runs_once_a_night_across_a_clock_change(other_home, cron, start, runs):
    library = next(Path("/usr/lib").glob("*/faketime/libfaketime.so.1"), None)
    if library is None:
        pytest.skip("needs libfaketime")
    clock, zone = Path("clock").absolute(), ZoneInfo("America/Havana")

    def set_clock(moment):
        Path("draft").write_text(f"{moment.timestamp() - time.time() + 1:+.0f}\n")
        Path("draft").replace(clock)

    set_clock(datetime.fromisoformat(start).replace(tzinfo=zone))
    faked = {"LD_PRELOAD": str(library), "FAKETIME_TIMESTAMP_FILE": str(clock), "TZ": zone.key}
    faked |= {"FAKETIME_CACHE_DURATION": "1", "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
    # libfaketime 0.9.10 spins in threads unless told not to, and breaks Python's own sleep.
    faked |= {"FAKETIME_FORCE_MONOTONIC_FIX": "0", "PYTHONPATH": f"{ROOT}:{Path.cwd()}"}
    sleep = "import select, time\ntime.sleep = lambda seconds: select.select([], [], [], seconds)"
    Path("sitecustomize.py").write_text(sleep)
    with Serving("corpus", "--out", "out", "--cron", cron, **faked) as serving:
        serving.told(f"Next scheduled run: 2031-{runs[0]}. Then 2031-{runs[1]}")
        server = read_record(other_home)

        def times(state):
            found = httpx.post(
                f"http://{HOST}:{server.port}/api/flow_runs/filter",
                json={"flow_runs": {"state": {"type": {"any_": [state]}}}},
                auth=tuple(server.password.split(":")),
                trust_env=False,
                timeout=180,
            ).json()
            return sorted(datetime.fromisoformat(run["expected_start_time"]) for run in found)

        for night, expected in enumerate(runs, 1):
            Path(f"corpus/{night}.txt").write_text(f"The text of night {night}.\n")
            due = eventually(lambda: times("SCHEDULED"))[0]
            assert f"{due.astimezone(zone):%m-%d %T %Z}" == expected
            set_clock(due)
            eventually(lambda night=night: len(times("COMPLETED")) == night)
            manifest = json.loads(Path("out/latest/manifest.json").read_bytes())
            assert (len(manifest["inputs"]), manifest["model"]["kept"]) == (2 + night, night > 1)
        serving.stop()


class TheirServer:
    """`prefect server start`, as a user would run it."""

    def __init__(self):
        with socket.create_server((HOST, 0)) as free:
            self.port = free.getsockname()[1]
        self.url = f"http://{HOST}:{self.port}/api"
        self.environment = plain_environment() | {
            "PREFECT_API_URL": self.url,
            "PREFECT_HOME": str(Path("their-prefect").absolute()),
            "PREFECT_SERVER_UI_ENABLED": "false",
            "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
            "PREFECT_CLIENT_MAX_RETRIES": "1",  # So that an outage of seconds counts as long.
        }
        self.api = httpx.Client(base_url=self.url, trust_env=False, timeout=180)

    def _answers(self):
        assert self.process.poll() is None
        with suppress(httpx.TransportError):
            return self.api.get("/health").is_success

    def __enter__(self):
        command = [sys.executable, "-m", "prefect", "server", "start", "--port", str(self.port)]
        self.process = subprocess.Popen(command, env=self.environment, start_new_session=True)
        eventually(self._answers)
        return self

    def __exit__(self, *_):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


@pytest.mark.slow
def test_a_users_own_server_may_go_down_and_return(other_home, monkeypatch):
    for name in [name for name in os.environ if name.startswith("PREFECT_")]:
        monkeypatch.delenv(name)
    theirs, run = TheirServer(), ("run", "corpus", "--out", "out")
    refused = finished(*run, env=theirs.environment)
    assert refused.code == 1 and f"cannot use the Prefect server at {theirs.url}" in refused.err

    with theirs:
        process, cut_off = held_run(*run, env=theirs.environment)
    code, told = released(process)
    assert code == 0 and "did not record it" in told and Path("out/latest").exists()

    with ExitStack() as stack:
        with theirs:
            assert finished(*run, env=theirs.environment).code == 0
            assert theirs.api.get(f"/flow_runs/{cut_off}").json()["state_type"] == "COMPLETED"
            report = Path("out/latest/report.html").resolve()
            shown = {found["key"]: found for found in theirs.api.post("/artifacts/filter").json()}
            assert json.loads(shown["report"]["data"]) == [{"file": str(report)}]
            logs = theirs.api.post("/logs/filter").json()
            assert f"Report:  {report}\n" in "".join(log["message"] for log in logs)
            serving = stack.enter_context(
                Serving(*run[1:], "--interval", "5s", **theirs.environment)
            )
            serving.told("Completed")
        serving.told("does not answer")
        serving.told("Serving starts again when")
        Path("corpus/new.txt").write_text("A new day, and a new sack of wheat.\n")
        with theirs:
            eventually(lambda: "new.txt" in Path("out/latest/manifest.json").read_text("utf-8"))
            serving.stop()
    assert not (other_home / "prefect.db").exists()
