"""Finds, starts and stops tokmill's own Prefect server. Nothing here imports Prefect."""

import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from platformdirs import user_state_path

from tokenizer_core.errors import TokmillError
from tokenizer_core.files.atomic import write_atomically
from tokenizer_core.files.locks import Lock, try_lock

HOST = "127.0.0.1"
START_SECONDS = 300
NO_TRACKING = {"DO_NOT_TRACK": "1", "PREFECT_SERVER_ANALYTICS_ENABLED": "false"}
PACKAGE_ROOT = Path(__file__).parents[2]


def state_folder() -> Path:
    """Private to this user: it holds the password and the history of runs."""
    folder = Path(os.environ.get("TOKMILL_HOME") or user_state_path("tokmill")).absolute()
    (folder / "server").mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder / "server"


class LocalServer:
    """Starts the server unless it is up, without waiting. It cannot idle out while this lives."""

    def __init__(self) -> None:
        self.folder = state_folder()
        with Lock(self.folder / "starting.lock"):
            (self.folder / "users.lock").touch()
            self._use = Lock(self.folder / "users.lock", shared=True)
            running = try_lock(self.folder / "running.lock")
            self.started_it = running is not None
            if running:
                with running:
                    self._start(running)
            self.port = _recorded(self.folder)["port"]
        self.url = f"http://{HOST}:{self.port}"
        self.password = (self.folder / "password").read_text().strip()

    def _start(self, running: Lock) -> None:
        password = self.folder / "password"
        if not password.exists() or not password.stat().st_size:
            password.touch(mode=0o600)
            password.write_text(f"tokmill:{secrets.token_urlsafe(24)}\n")
        try:  # The same port as last time keeps old links working.
            listener = socket.create_server((HOST, _recorded(self.folder)["port"]))
        except OSError:
            listener = socket.create_server((HOST, 0))
        # The user's Prefect settings, such as a database, belong to the user's own server.
        environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("PREFECT_") or name in NO_TRACKING
        }
        # The child inherits the socket and the lock, so no moment passes with neither owned.
        with listener, (self.folder / "server.log").open("w") as log:
            inherited = (listener.fileno(), running.fileno())
            process = subprocess.Popen(
                [sys.executable, "-m", "tokmill.server.process", *map(str, inherited)],
                cwd=self.folder,
                env=NO_TRACKING | environment | {"PYTHONPATH": python_path()},
                pass_fds=inherited,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
            process.returncode = 0  # It outlives us on purpose: nobody waits for it.
            record = {"format_version": 1, "pid": process.pid, "port": listener.getsockname()[1]}
            write_atomically(self.folder / "server.json", json.dumps(record))

    def release(self) -> None:
        self._use.close()

    def wait(self) -> None:
        """The socket already listens, so one request blocks until the server answers or dies."""
        connection = HTTPConnection(HOST, self.port, timeout=START_SECONDS)
        try:
            connection.request("GET", "/api/health")
            connection.getresponse().read()
        except (OSError, HTTPException):
            raise TokmillError(
                f"tokmill's Prefect server did not start: see {self.folder / 'server.log'}."
            ) from None
        finally:
            connection.close()


def keep_running(tell: Callable[[str], None]) -> None:
    """Start the server again whenever it dies, as it may with the login that first started it."""
    try:
        while True:
            time.sleep(1)
            if (server := LocalServer()).started_it:
                server.wait()
                tell("tokmill's Prefect server had stopped, and was started again.")
    except TokmillError as error:
        tell(str(error))


def python_path() -> str:
    """Lets a child in another folder import this very copy of tokmill."""
    given = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    paths = [PACKAGE_ROOT, *(Path(path).absolute() for path in given)]
    return os.pathsep.join(dict.fromkeys(map(str, paths)))


def _recorded(folder: Path) -> dict[str, int]:
    return json.loads((folder / "server.json").read_text())


def stop_server() -> bool:
    """Stop the server and wait until it has gone. False if it was not running."""
    folder = state_folder()
    with Lock(folder / "starting.lock"):
        if try_lock(folder / "running.lock"):
            return False
        if not try_lock(folder / "users.lock"):
            raise TokmillError("a run or `tokmill serve` is using the server. Stop that first.")
        os.kill(_recorded(folder)["pid"], signal.SIGTERM)
        Lock(folder / "running.lock").close()
    return True


def connect() -> LocalServer | None:
    """Point Prefect at the user's server if PREFECT_API_URL names one, else at our own.

    Prefect reads its settings as it is imported, so call this first.
    """
    quiet = {
        "PREFECT_LOGGING_LEVEL": "WARNING",
        "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",  # Tracebacks go to the dashboard.
        "PREFECT_LOGGING_INTERNAL_LEVEL": "CRITICAL",
    }
    for name, value in (NO_TRACKING | quiet).items():
        os.environ.setdefault(name, value)
    if os.environ.get("PREFECT_API_URL"):
        return None
    server = LocalServer()
    for name in ("PREFECT_API_KEY", "PREFECT_PROFILE"):
        os.environ.pop(name, None)
    # A proxy would see the password.
    direct = ",".join(filter(None, [os.environ.get("no_proxy", os.environ.get("NO_PROXY")), HOST]))
    os.environ.update(
        PREFECT_HOME=str(server.folder),
        PREFECT_API_URL=f"{server.url}/api",
        PREFECT_UI_URL=server.url,
        PREFECT_API_AUTH_STRING=server.password,
        PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED="false",
        no_proxy=direct,
        NO_PROXY=direct,
    )
    return server
