"""One real Prefect server for all these tests, with a state folder of its own."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch
from uuid import UUID

import polars as pl
import pytest

from tests.conftest import ROOT
from tokmill.cli.commands import invoke
from tokmill.server.local import NO_TRACKING, LocalServer, connect, stop_server

COMMAND = [sys.executable, "-P", "-m", "tokmill"]


def plain_environment():
    """A user's, who has set nothing of Prefect's."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    return kept | NO_TRACKING | {"PYTHONPATH": str(ROOT)}


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Prefect reads its settings once, so tests import it only after asking for this."""
    home = {"TOKMILL_HOME": str(tmp_path_factory.mktemp("home"))}
    with patch.dict(os.environ, plain_environment() | home, clear=True):
        own = connect()
        own.wait()
        from prefect.events.worker import EventsWorker
        from prefect.logging.handlers import APILogWorker
        from prefect.settings import get_current_settings

        assert get_current_settings().api.url == f"{own.url}/api"
        yield own
        EventsWorker.drain_all()
        APILogWorker.drain_all()
        own.release()
        stop_server()


@pytest.fixture
def client(server):
    from prefect import get_client

    with get_client(sync_client=True) as client:
        yield client


@pytest.fixture
def other_home(tokmill, monkeypatch):
    """Commands in processes of their own start another server, which a test may harm."""
    monkeypatch.delenv("PREFECT_API_URL")
    monkeypatch.setenv("TOKMILL_HOME", str(Path("home").absolute()))
    yield Path("home/server")
    stop_server()


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


class Tokmill:
    """The command line, in this process."""

    def __init__(self, capfd):
        self.capfd = capfd

    def __call__(self, *arguments):
        self.capfd.readouterr()
        return Outcome(invoke(list(map(str, arguments))), *self.capfd.readouterr())

    def json(self, *arguments):
        outcome = self(*arguments, "--json")
        assert outcome.code == 0, outcome.err
        return json.loads(outcome.out)

    def computed(self, *arguments):
        """How many chunks each stage computed."""
        return [stage["computed"] for stage in self.json(*arguments)["stages"].values()]

    def refused(self, *arguments):
        outcome = self(*arguments)
        assert (outcome.code, outcome.out) == (1, "")
        assert outcome.err.count("Error: ") == 1
        assert "Traceback" not in outcome.err and "TOKMILL_DEBUG" not in outcome.err
        return outcome.err.partition("Error: ")[2]


@pytest.fixture
def tokmill(server: LocalServer, capfd, tmp_path, monkeypatch):
    """Works in a folder that holds the sample as corpus/."""
    shutil.copytree(ROOT / "data", tmp_path / "corpus", ignore=shutil.ignore_patterns("*.toml"))
    monkeypatch.chdir(tmp_path)
    return Tokmill(capfd)


def start(*arguments, **options):
    """The command line, in a process of its own."""
    options = {"env": plain_environment(), "text": True, "encoding": "utf-8"} | options
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*COMMAND, *map(str, arguments)], **pipes | options)


def finished(*arguments, **options):
    process = start(*arguments, **options)
    out, err = process.communicate(timeout=600)
    assert "Traceback" not in err and "TOKMILL_DEBUG" not in err, err
    return Outcome(process.returncode, out, err)


class Serving:
    """`tokmill serve` in a process group of its own, with what it tells in a file."""

    def __init__(self, *arguments, **environment):
        environment = plain_environment() | dict(os.environ) | environment
        with Path("told").open("w") as told:
            options = {"stdout": told, "stderr": told, "start_new_session": True}
            self.process = start("serve", *arguments, env=environment, **options)

    @property
    def text(self):
        return Path("told").read_text("utf-8")

    def told(self, pattern, seconds=180):
        def find():
            is_over = self.process.poll() is not None
            found = re.search(pattern, self.text)
            assert found or not is_over, self.text
            return found

        return eventually(find, seconds)

    def url(self, flow="tokmill"):
        return self.told(rf"Serving {flow}/\S+ (\S+)\n")[1]

    def deployment(self, flow="tokmill"):
        return UUID(self.url(flow).rpartition("/")[2])

    def stop(self):
        self.process.terminate()
        assert self.process.wait(180) == 0 and "Traceback" not in self.text, self.text

    def __enter__(self):
        return self

    def __exit__(self, *_):
        """As a power cut would."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        print(self.text)


def final_state(client, run):
    def find():
        state = client.read_flow_run(run).state
        return state.is_final() and state

    return eventually(find)


def tasks_of(client, run):
    from prefect.client.schemas.filters import FlowRunFilter

    found = client.read_task_runs(flow_run_filter=FlowRunFilter(id={"any_": [run]}))
    return {task.name: task for task in found}


def eventually(find, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def outputs(out):
    """All that must not depend on how a run got there."""
    run = out / "latest"
    tables = ["segmented/*.parquet", "frequencies.parquet", "vocab.parquet", "shards/*.parquet"]
    tables += ["valid/*.parquet"] * (run / "valid").exists()
    found = {name: pl.read_parquet(run / name).rows() for name in tables}
    return found | {path.name: path.read_bytes() for path in (run / "model").iterdir()}


def lines_of(folder):
    """Each document as (source, row, text), read the plain way."""
    return [
        (path.name, row, line)
        for path in sorted(folder.glob("*.txt"))
        for row, line in enumerate(path.read_text("utf-8").split("\n"), 1)
        if line
    ]


def run_id(told):
    return re.search(r"/flow-run/([0-9a-f-]+)", told)[1]
