"""Each way to start a run, from each install, in a project with its own tasks.py and flows/."""

import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import httpx
import pytest

from tests.conftest import ROOT
from tests.installs.conftest import WAYS, output, users_environment
from tests.pipeline.conftest import eventually
from tokmill import Tokenizer

pytestmark = pytest.mark.slow

FLAGS = ["corpus", "--out", "out", "--vocab-size", "300"]

CALL = """
import os, signal, sys
import flows, tasks, tokmill

def state():
    return dict(os.environ), [signal.getsignal(one) for one in (signal.SIGINT, signal.SIGTERM)]

before = state()
run = tokmill.run("corpus", out="out", vocab_size=300)
assert state() == before and tokmill.__file__.startswith(sys.prefix)
print(flows.OWNER, tasks.OWNER, run.tokenizer.vocab_size)
"""

NOTEBOOK = """
import sys, nbclient, nbformat.v4 as cells
notebook = cells.new_notebook(cells=[cells.new_code_cell(sys.argv[1])])
[cell] = nbclient.execute(notebook, kernel_name="python3").cells
print("".join(shown.text for shown in cell.outputs if shown.get("name") == "stdout"), end="")
"""

FLOW = """
import os, signal
from prefect import flow
from prefect.settings import get_current_settings
import tasks, tokmill

def state():
    handlers = [signal.getsignal(one) for one in (signal.SIGINT, signal.SIGTERM)]
    return dict(os.environ), handlers, get_current_settings().model_dump()

@flow(flow_run_name=tasks.OWNER)
def nightly():
    before = state()
    tokmill.run("corpus", out="out", vocab_size=300)
    assert state() == before

nightly()
"""

FILES = {
    "tasks.py": "OWNER = 'mine'",
    "flows/__init__.py": "OWNER = 'mine'",
    "flows/pipeline.py": FLOW,
    "script.py": CALL,
}


class Install(NamedTuple):
    bin: Path
    environment: dict[str, str]

    def run(self, program, *arguments, **variables):
        return output(self.bin / program, *arguments, cwd=".", env=self.environment | variables)


@pytest.fixture(scope="module", params=WAYS)
def install(request, installed, tmp_path_factory):
    """Each starts a server of its own, since that too must work from the install."""
    home, folder = tmp_path_factory.mktemp("home"), installed(request.param)
    homes = ["TOKMILL_HOME", "PREFECT_HOME", "IPYTHONDIR", "JUPYTER_DATA_DIR"]
    environment = users_environment() | {name: str(home / name) for name in homes}
    yield Install(folder / "bin", environment)
    output(folder / "bin/tokmill", "dashboard", "--stop", cwd=home, env=environment)


@pytest.fixture(autouse=True)
def _project(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data", tmp_path / "corpus", ignore=shutil.ignore_patterns("*.toml"))
    monkeypatch.chdir(tmp_path)
    Path("flows").mkdir()
    for name, text in FILES.items():
        Path(name).write_text(text)


@contextmanager
def in_background(*command, log, **options):
    with log.open("w") as told:
        process = subprocess.Popen(command, stdout=told, stderr=told, **options)
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


@pytest.fixture(scope="module")
def users_server(tmp_path_factory):
    home = tmp_path_factory.mktemp("prefect")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url, log = f"http://127.0.0.1:{port}/api", home / "log"
    command = [sys.executable, "-m", "prefect", "server", "start", "--no-ui", "--port", str(port)]
    environment = users_environment() | {"PREFECT_HOME": str(home), "PREFECT_API_URL": url}

    def answers():
        assert process.poll() is None, log.read_text()
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/health").is_success

    with in_background(*command, "--host", "127.0.0.1", log=log, env=environment) as process:
        eventually(answers, 300)
        yield url


def is_our_model(out):
    return Tokenizer.load(out).model == Tokenizer.train([Path("corpus")], vocab_size=300).model


@pytest.mark.parametrize("command", ["tokmill", "python -m tokmill"])
def test_the_command_line(install, command):
    install.run(*command.split(), "run", *FLAGS)
    assert is_our_model("out") and Path("out/latest/report.html").exists()


def test_a_scheduled_run(install):
    log = Path("told")

    def has_run():
        assert serving.poll() is None, log.read_text()
        return Path("out/latest").exists()

    command = [install.bin / "tokmill", "serve", *FLAGS, "--interval", "10s"]
    with in_background(*command, log=log, env=install.environment) as serving:
        eventually(has_run, 300)
    assert is_our_model("out")


def test_a_script(install):
    assert install.run("python", "script.py") == "mine mine 300\n"
    assert is_our_model("out")


def test_a_notebook(install):
    pytest.importorskip("nbclient")
    assert install.run("python", "-c", NOTEBOOK, CALL) == "mine mine 300\n"
    assert is_our_model("out")


def test_a_users_flow_on_the_users_server(install, users_server):
    def flow_runs(**wanted):
        asked = {"flow_runs": wanted, "sort": "START_TIME_DESC"}
        return httpx.post(f"{users_server}/flow_runs/filter", json=asked).json()

    install.run("python", "-m", "flows.pipeline", PREFECT_API_URL=users_server)
    parent = flow_runs(name={"any_": ["mine"]})[0]
    [child] = eventually(lambda: flow_runs(parent_flow_run_id={"any_": [parent["id"]]}))
    assert (child["name"], child["state_name"]) == ("corpus → out", "Completed")
    assert is_our_model("out")
