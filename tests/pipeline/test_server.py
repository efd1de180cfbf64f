"""tokmill's own server, and what it shows and serves."""

import json
import os
import re
import shutil
import signal
import stat
from base64 import b64encode
from datetime import UTC, datetime
from http.client import HTTPConnection
from pathlib import Path
from types import SimpleNamespace
from uuid import UUID

import psutil
import pytest
from playwright.sync_api import expect, sync_playwright
from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

from tests.pipeline.conftest import eventually, plain_environment, run_id, start
from tokenizer_core import open_shards
from tokenizer_core.files.locks import Lock, try_lock
from tokmill.server.local import HOST, LocalServer, stop_server


@pytest.fixture
def client(server):
    from prefect import get_client

    with get_client(sync_client=True) as client:
        yield client


def status(server, **headers):
    connection = HTTPConnection(HOST, server.port)
    connection.request("POST", "/api/flow_runs/count", headers=headers)
    return connection.getresponse().status


def test_the_server_wants_the_password_and_its_own_origin(server):
    login = {"Authorization": "Basic " + b64encode(server.password.encode()).decode()}
    assert status(server) == 401
    assert status(server, **login) == status(server, **login, Origin=server.url) == 200
    assert status(server, **login, Origin="http://other.invalid") == 403
    assert status(server, **login, Host="other.invalid") == 403
    address = f"ws://{HOST}:{server.port}/api/events/out"
    with pytest.raises(WebSocketException), connect(address, proxy=None) as events:
        events.recv(10)
    for private in server.folder, server.folder / "password":
        assert not stat.S_IMODE(private.stat().st_mode) & 0o077


def test_the_server_idles_out_but_never_under_a_user(tokmill, monkeypatch):
    monkeypatch.delenv("PREFECT_API_URL")
    monkeypatch.setenv("TOKMILL_HOME", "home")
    monkeypatch.setenv("TOKMILL_IDLE_MINUTES", "0.002")
    held = LocalServer()
    try:
        shown = tokmill("dashboard").out
        assert held.url in shown and held.password in shown
        assert "is using the server" in tokmill.refused("dashboard", "--stop")
        with pytest.raises(AssertionError):
            eventually(lambda: try_lock(held.folder / "running.lock"), 1)
        assert status(held) == 401
    finally:
        held.release()
    eventually(lambda: try_lock(held.folder / "running.lock")).close()
    assert "not running" in tokmill("dashboard", "--stop").out


def test_a_browser_logs_in_and_finds_the_run_its_tasks_and_its_artifacts(tokmill, server, client):
    from prefect.client.schemas.filters import FlowRunFilter

    Path("corpus/tags.txt").write_text("<b>bold</b> <unk> " * 99)
    settings = ("run", "corpus", "--out", "out", "--segmenter", "whitespace")
    tokmill.json(*settings, "--until", "segment")
    run = run_id(tokmill(*settings).err)

    def finished_tasks():
        found = client.read_task_runs(flow_run_filter=FlowRunFilter(id={"any_": [run]}))
        return len(found) == 12 and all(task.state.is_final() for task in found) and found

    tasks = {task.name: task for task in eventually(finished_tasks)}
    assert tasks["segment zh.txt"].state_name == "Cached"
    assert tasks["encode zh.txt"].state_name == "Completed"
    upstream = {edge.id for edge in tasks["encode zh.txt"].task_inputs["job"]}
    assert upstream == {tasks["segment zh.txt"].id, tasks["train bpe"].id}

    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.set_default_timeout(30_000)
        expect.set_options(timeout=30_000)
        elsewhere = []
        page.route(
            lambda url: not url.startswith(server.url),
            lambda route: (elsewhere.append(route.request.url), route.abort()),
        )
        page.goto(f"{server.url}/runs/flow-run/{run}")
        page.locator("input[type=password]").fill(server.password)
        page.keyboard.press("Enter")
        expect(page.get_by_text("corpus → out").first).to_be_visible()
        page.get_by_role("tab", name="Task Runs").click()
        expect(page.get_by_text("encode zh.txt").first).to_be_visible()
        page.get_by_role("tab", name="Artifacts").click()
        expect(page.get_by_text("stages", exact=True).first).to_be_visible()
        page.get_by_text("top-words").first.click()
        for word in "<b>bold</b>", "<unk>":
            expect(page.get_by_text(word, exact=True).first).to_be_visible()
        assert elsewhere == []


@pytest.mark.usefixtures("tokmill")
def test_a_schedule_picks_up_new_text_and_a_deployment_runs_a_stage(client):
    from prefect.client.schemas.filters import DeploymentFilter

    for name in "tasks.py", "flows/__init__.py":
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("raise SystemExit('the wrong module')")
    Path("nightly.toml").write_text('inputs = ["corpus"]\nout = "served"\n')

    def latest(wanted):
        def find():
            assert serving.poll() is None, serving.communicate()[1]
            path = Path("served/latest/manifest.json")
            return path.exists() and wanted(found := json.loads(path.read_bytes())) and found

        manifest = eventually(find)
        return [stage["computed"] for stage in manifest["stages"].values()]

    # To `serve`, the variables that the fixture has set name a server of the user's.
    environment = plain_environment() | dict(os.environ)
    serving = start("serve", "--config", "nightly.toml", "--interval", "5s", env=environment)
    try:
        assert latest(lambda manifest: True) == [2, 2, 1, 1, 2]
        first = open_shards("served").model_hash
        Path("corpus/.new").write_text("A new day, and a new sack of wheat.\n")
        Path("corpus/.new").rename("corpus/new.txt")
        assert latest(lambda manifest: len(manifest["inputs"]) == 3) == [1, 1, 0, 0, 1]
        assert open_shards("served").model_hash == first

        ours = client.read_deployments(deployment_filter=DeploymentFilter(name={"like_": "served"}))
        stage = next(deployment for deployment in ours if "stage" in deployment.parameters)
        assert "vocab_size" in json.dumps(stage.parameter_openapi_schema)
        typed = {"stage": "count", "settings": {"inputs": ["corpus"], "out": "served"}}
        client.create_flow_run_from_deployment(stage.id, parameters=typed)
        assert latest(lambda manifest: manifest["stages"]["count"]["computed"] == 3) == [
            0,
            3,
            0,
            0,
            0,
        ]
    finally:
        serving.terminate()
        told = serving.communicate()[1]
    assert "Completed" in told and "Traceback" not in told


class Serving:
    """`tokmill serve` in a process group of its own, with what it tells in a file."""

    def __init__(self, *arguments, **environment):
        with Path("told").open("w") as told:
            options = {"stdout": told, "stderr": told, "start_new_session": True}
            self.process = start("serve", *arguments, env=os.environ | environment, **options)

    def told(self, pattern):
        return eventually(lambda: re.search(pattern, Path("told").read_text("utf-8")))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        """As a power cut would."""
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


@pytest.mark.usefixtures("tokmill")
def test_serving_after_a_power_cut_drops_the_backlog_and_tells_each_outcome(client):
    from prefect.client.schemas.filters import DeploymentFilter, FlowRunFilter
    from prefect.states import Pending

    def queued():
        runs = client.read_flow_runs(
            deployment_filter=DeploymentFilter(id={"any_": [deployment]}),
            flow_run_filter=FlowRunFilter(state={"type": {"any_": ["SCHEDULED"]}}),
        )
        return sorted(run.expected_start_time for run in runs)

    with Serving("corpus", "--out", "cut", "--interval", "1s") as serving:
        deployment = UUID(serving.told(r"Serving tokmill/.*/(\S+)\n")[1])
        eventually(queued)
    begun = client.create_flow_run_from_deployment(deployment, state=Pending())
    eventually(lambda: queued()[0] < datetime.now(UTC))

    Path("corpus/notes.pdf").touch()
    with Serving("corpus", "--out", "cut", "--interval", "1d", TZ="UTC") as serving:
        first = serving.told(r"Next scheduled run: (\S+ 00:00:00) UTC")[1]
        assert f"{eventually(queued)[0]:%F %T}" == first
        assert client.read_flow_run(begun.id).state.is_crashed()

        second = start("serve", "corpus", "--out", "cut", env=os.environ)
        assert "another `tokmill serve`" in second.communicate(timeout=90)[1]
        assert second.returncode == 1

        client.create_flow_run_from_deployment(deployment)
        serving.told(r"Completed: '.*/cut/runs/.*'\n  '.*notes.pdf: skipped")
        Path("corpus/bad.txt").write_bytes(b"a\xff\n")
        client.create_flow_run_from_deployment(deployment)
        serving.told(r"Failed: '/.*/bad.txt:1: not UTF-8")
        with Lock(Path("cut/.tokmill/lock")):  # So that the run waits to be killed.
            run = client.create_flow_run_from_deployment(deployment)
            eventually(lambda: client.read_flow_run(run.id).state.is_running())
            (child,) = psutil.Process(serving.process.pid).children()
            child.kill()
            serving.told("Crashed: .*SIGKILL")


@pytest.mark.usefixtures("tokmill")
def test_serve_starts_its_server_again_if_that_dies(monkeypatch):
    monkeypatch.delenv("PREFECT_API_URL")
    monkeypatch.setenv("TOKMILL_HOME", "home")
    try:
        with Serving("corpus", "--out", "out", "--cron", "0 2 * * *") as serving:
            serving.told(r"Next scheduled run: \S+ 02:00:00")
            before = json.loads(Path("home/server/server.json").read_bytes())
            os.kill(before["pid"], signal.SIGKILL)
            serving.told("started again")
            assert status(SimpleNamespace(port=before["port"])) == 401
            assert serving.process.poll() is None
    finally:
        stop_server()
