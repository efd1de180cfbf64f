"""tokmill's own server, and runs that lose it or lose their place on it."""

import os
import resource
import shutil
import signal
import socket
import sqlite3
import stat
import subprocess
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection
from pathlib import Path

import httpx
import psutil
import pytest
from playwright.sync_api import expect
from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

from tests.pipeline.browsing import logged_in
from tests.pipeline.conftest import (
    COMMAND,
    Serving,
    eventually,
    finished,
    plain_environment,
    tasks_of,
)
from tests.pipeline.held import held_run, released
from tokenizer_core.files.locks import Lock, try_lock
from tokmill.server.local import HOST, LocalServer, read_record, stop_server

RUN = ("run", "corpus", "--out", "out")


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


def api(server):
    login = tuple(server.password.split(":"))
    address = f"http://{HOST}:{server.port}/api"
    return httpx.Client(base_url=address, auth=login, trust_env=False, timeout=180)


def test_requests_that_race_for_the_database_are_all_answered(server):
    with api(server) as plain:  # Unlike Prefect's client, it does not retry.
        flow = plain.post("/flows/", json={"name": "racing"}).json()["id"]
        deployment = plain.post("/deployments/", json={"name": "a", "flow_id": flow}).json()["id"]
        with ThreadPoolExecutor(6) as threads:
            path = f"/deployments/{deployment}/create_flow_run"
            answers = threads.map(lambda _: plain.post(path, json={}).status_code, range(30))
            assert set(answers) == {201}


@pytest.mark.slow
def test_the_server_mends_its_files_and_idles_out_but_never_under_a_user(
    tokmill, other_home, monkeypatch, server
):
    other_home.mkdir(parents=True)
    (other_home / "server.json").touch()
    (other_home / "prefect.db").write_bytes((server.folder / "prefect.db").read_bytes()[:50_000])
    monkeypatch.setenv("TOKMILL_IDLE_MINUTES", "0.002")
    held = LocalServer()
    try:
        code, shown, told = tokmill("dashboard")
        assert code == 0 and held.url in shown and held.password in shown
        assert "history was damaged" in told and (other_home / "prefect.damaged").exists()
        for name in "server.json", "password":
            (other_home / name).write_bytes(b"")
            again = tokmill("dashboard")
            assert again.out == shown and "damaged" not in again.err
        assert "is using the server" in tokmill.refused("dashboard", "--stop")
        with pytest.raises(AssertionError):
            eventually(lambda: try_lock(held.folder / "running.lock"), 1)
        assert api(held).post("/flow_runs/count").json() == 0
    finally:
        held.release()
    eventually(lambda: try_lock(held.folder / "running.lock")).close()
    assert "not running" in tokmill("dashboard", "--stop").out


@pytest.mark.usefixtures("tokmill")
def test_a_read_only_home_names_the_way_out():
    Path("home").mkdir(mode=0o500)
    # Root ignores permissions, unless it gives that up.
    as_user = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0)
    if as_user and not shutil.which("setpriv"):
        pytest.skip("needs setpriv")
    environment = plain_environment() | {"HOME": str(Path("home").absolute())}
    for name in "TOKMILL_HOME", "XDG_STATE_HOME":
        environment.pop(name, None)
    done = subprocess.run(
        [*as_user, *COMMAND, "dashboard"], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 1
    assert "(Permission denied). Mend that, or set TOKMILL_HOME" in done.stderr


@pytest.mark.usefixtures("tokmill")
def test_no_proxy_stands_between_a_run_and_its_own_server():
    with socket.create_server((HOST, 0)) as proxy:
        place = f"{HOST}:{proxy.getsockname()[1]}"
        environment = {k: v for k, v in plain_environment().items() if "proxy" not in k.lower()}
        environment["all_proxy"] = f"socks5://{place}"
        environment["https_proxy"] = f"socks://{place}"
        environment["http_proxy"] = f"http://{place}"
        outcome = finished(*RUN, "--until", "segment", env=environment)
        assert outcome.code == 0, outcome.err
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()


@pytest.mark.slow
def test_the_dashboard_is_true_of_a_killed_run_and_a_deleted_one(tokmill, server, client):
    def encoding(run):
        return [task.state_name for name, task in tasks_of(client, run).items() if "encode" in name]

    process, killed = held_run(*RUN, "--workers", "2")
    try:
        eventually(lambda: encoding(killed) == ["Running", "Running"])
    finally:
        process.kill()
        process.wait()

    # The next run on the folder names more inputs than a run's page records.
    paths = [str(Path("corpus").absolute())] * 205
    process, deleted = held_run("run", *paths, "--out", "out")
    try:
        eventually(lambda: client.read_flow_run(killed).state.is_crashed())
        assert encoding(killed) == ["Crashed", "Crashed"]
        *shown, _ = client.read_flow_run(deleted).parameters["settings"]["inputs"]
        assert shown == paths[:200]
        with logged_in(server.url, server.password) as page:
            page.goto(f"{server.url}/runs/flow-run/{killed}?tab=TaskRuns")
            expect(page.get_by_role("tabpanel").get_by_text("Crashed").first).to_be_visible()
            page.goto(f"{server.url}/runs/flow-run/{deleted}?tab=Parameters")
            page.locator(".cm-content").click()
            page.keyboard.press("Control+End")
            expect(page.get_by_text("... and 5 more")).to_be_attached()
            page.get_by_role("button", name="Open menu").first.click()
            page.get_by_role("menuitem", name="Delete").click()
            with page.expect_response(lambda answer: answer.request.method == "DELETE"):
                page.get_by_role("button", name="Delete").click()
    finally:
        code, told = released(process)
    assert code == 0 and "was deleted on the dashboard" in told
    assert Path("out/latest/shards").is_dir()


@pytest.mark.slow
def test_the_exit_code_is_true_when_the_servers_disk_fills(other_home):
    process, run = held_run(*RUN)
    server = read_record(other_home)
    limit, unlimited = psutil.Process(server.pid).rlimit, resource.RLIM_INFINITY
    limit(resource.RLIMIT_FSIZE, (0, unlimited))  # Every write fails, as on a full disk.
    code, told = released(process)
    assert code == 0 and "did not record it" in told
    published = Path("out/latest").resolve(strict=True)

    refused = finished(*RUN, "--vocab-size", 300)
    assert refused.code == 1 and "If that disk is full" in refused.err
    assert Path("out/latest").resolve() == published

    limit(resource.RLIMIT_FSIZE, (unlimited, unlimited))
    assert finished(*RUN).code == 0
    assert api(server).get(f"/flow_runs/{run}").json()["state_type"] == "COMPLETED"


@pytest.mark.slow
def test_a_run_starts_its_server_again_if_that_dies(other_home):
    process, run = held_run(*RUN)
    os.kill(read_record(other_home).pid, signal.SIGKILL)
    code, told = released(process)
    assert code == 0 and "did not record it" not in told
    recorded = api(read_record(other_home)).get(f"/flow_runs/{run}").json()
    assert recorded["state_type"] == "COMPLETED"


@pytest.mark.slow
def test_old_history_is_removed(other_home):
    assert finished("dashboard").code == 0
    plain = api(read_record(other_home))
    flow = plain.post("/flows/", json={"name": "nightly"}).json()["id"]
    runs = {}
    for days in 89, 91:
        runs[days] = plain.post("/flow_runs/", json={"flow_id": flow}).json()["id"]
    stop_server()
    with closing(sqlite3.connect(other_home / "prefect.db")) as database, database:
        for days, run in runs.items():
            ended = f"{datetime.now(UTC) - timedelta(days):%F %T.%f}"
            change = "UPDATE flow_run SET state_type = 'COMPLETED', end_time = ? WHERE id = ?"
            database.execute(change, (ended, run))
    assert finished("dashboard").code == 0
    eventually(lambda: plain.get(f"/flow_runs/{runs[91]}").status_code == 404)
    assert plain.get(f"/flow_runs/{runs[89]}").status_code == 200


@pytest.mark.slow
def test_serve_starts_its_server_again_even_without_its_history(other_home):
    with Serving("corpus", "--out", "out", "--cron", "0 2 * * *") as serving:
        serving.told(r"Next scheduled run: \S+ 02:00:00")
        before = read_record(other_home)
        with Lock(other_home / "starting.lock"):
            os.kill(before.pid, signal.SIGKILL)
            Lock(other_home / "running.lock").close()
            (other_home / "prefect.db").write_bytes(b"not a database" * 99)
            (other_home / "prefect.db-wal").unlink()
        serving.told("started again")
        url = serving.told(r"registered again.\nServing tokmill/\S+ (\S+)\n")[1]
        api(before).post(f"/deployments/{url.rpartition('/')[2]}/create_flow_run", json={})
        serving.told("Completed")
        serving.stop()
