"""Finds, starts and stops tokmill's own Prefect server. Nothing here imports Prefect."""

import json
import os
import re
import secrets
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from threading import Event
from typing import NamedTuple

from platformdirs import user_state_path

from tokenizer_core.errors import TokmillError
from tokenizer_core.files.atomic import atomic_path, write_atomically
from tokenizer_core.files.locks import Lock, try_lock

HOST = "127.0.0.1"
START_SECONDS = 300
NO_TRACKING = {"DO_NOT_TRACK": "1", "PREFECT_SERVER_ANALYTICS_ENABLED": "false"}
PACKAGE_ROOT = Path(__file__).parents[2]
NOTICE = "notice"  # A file in which a starting server leaves word for its next user.
_RECORD_SECONDS = 60


class Record(NamedTuple):
    """How to find a server, and how to log in."""

    pid: int
    port: int
    password: str


def read_record(folder: Path) -> Record | None:
    """None if either of its files is missing or damaged."""
    with suppress(FileNotFoundError, ValueError, LookupError, TypeError):
        found, password = json.loads((folder / "server.json").read_bytes()), _password(folder)
        if password and found["pid"] > 0 and found["port"] in range(1, 2**16):
            return Record(found["pid"], found["port"], password)
    return None


def write_record(folder: Path, record: Record) -> None:
    _write_password(folder, record.password)
    found = {"format_version": 1, "pid": record.pid, "port": record.port}
    write_atomically(folder / "server.json", json.dumps(found))


def _password(folder: Path) -> str | None:
    with suppress(FileNotFoundError, ValueError):
        password = (folder / "password").read_text("ascii").strip()
        return password if password and password.isprintable() else None
    return None


def _write_password(folder: Path, password: str) -> None:
    with atomic_path(folder / "password") as draft:
        draft.touch(mode=0o600)
        draft.write_text(f"{password}\n")


def _record_of_running(folder: Path) -> Record:
    """A running server writes its record again if that is damaged."""
    deadline = time.monotonic() + _RECORD_SECONDS
    while (record := read_record(folder)) is None:
        if time.monotonic() > deadline:
            raise TokmillError(
                f"{folder}: the record of the running server is damaged. "
                "End the process `tokmill.server.process`, and try again."
            )
        time.sleep(0.1)
    return record


@contextmanager
def _writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TokmillError(
            f"{folder}: tokmill cannot keep its server's files here ({error.strerror}). "
            "Mend that, or set TOKMILL_HOME to another folder."
        ) from None


def state_folder() -> Path:
    """Private to this user: it holds the password and the history of runs."""
    folder = Path(os.environ.get("TOKMILL_HOME") or user_state_path("tokmill")).absolute()
    with _writing_to(folder):
        (folder / "server").mkdir(mode=0o700, parents=True, exist_ok=True)
        (folder / "server" / "users.lock").touch()
    return folder / "server"


class LocalServer:
    """Starts the server unless it is up, without waiting. It cannot idle out while this lives."""

    def __init__(self) -> None:
        self.folder = state_folder()
        with _writing_to(self.folder), Lock(self.folder / "starting.lock"):
            self._use = Lock(self.folder / "users.lock", shared=True)
            running = try_lock(self.folder / "running.lock")
            self.started_it = running is not None
            if running:
                with running:
                    self._start(running)
            _, self.port, self.password = _record_of_running(self.folder)
        self.url = f"http://{HOST}:{self.port}"

    def _start(self, running: Lock) -> None:
        before = read_record(self.folder)
        password = _password(self.folder) or f"tokmill:{secrets.token_urlsafe(24)}"
        _write_password(self.folder, password)
        try:  # The same port as last time keeps old links working.
            listener = socket.create_server((HOST, before.port if before else 0))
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
            write_record(self.folder, Record(process.pid, listener.getsockname()[1], password))

    def release(self) -> None:
        self._use.close()

    def wait(self, tell: Callable[[str], None] = print) -> None:
        """The socket already listens, so one request blocks until the server answers or dies."""
        connection = HTTPConnection(HOST, self.port, timeout=START_SECONDS)
        try:
            connection.request("GET", "/api/health")
            connection.getresponse().read()
        except OSError, HTTPException:
            raise TokmillError(f"tokmill's Prefect server did not start. {self.remedy}") from None
        finally:
            connection.close()
        with suppress(FileNotFoundError):
            tell((self.folder / NOTICE).read_text())
            (self.folder / NOTICE).unlink()

    @property
    def remedy(self) -> str:
        return (
            f"See server.log in {self.folder}. If that disk is full, free some space or set "
            "TOKMILL_HOME to another folder. Otherwise run `tokmill dashboard --stop` and try "
            "again; removing the folder loses only the dashboard's history."
        )


def keep_running(tell: Callable[[str], None], done: Event) -> None:
    """Start the server again whenever it dies, as it may with the login that first started it."""
    while not done.wait(1):
        try:
            if (server := LocalServer()).started_it:
                server.wait(tell)
                tell("tokmill's Prefect server had stopped, and was started again.")
        except TokmillError as error:
            tell(str(error))
            done.wait(60)


def python_path() -> str:
    """Lets a child in another folder import this very copy of tokmill."""
    given = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    paths = [PACKAGE_ROOT, *(Path(path).absolute() for path in given)]
    return os.pathsep.join(dict.fromkeys(map(str, paths)))


def stop_server() -> bool:
    """Stop the server and wait until it has gone. False if it was not running."""
    folder = state_folder()
    with Lock(folder / "starting.lock"):
        if try_lock(folder / "running.lock"):
            return False
        if not try_lock(folder / "users.lock"):
            raise TokmillError("a run or `tokmill serve` is using the server. Stop that first.")
        os.kill(_record_of_running(folder).pid, signal.SIGTERM)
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
    _respell_proxies()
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


def _respell_proxies() -> None:
    """httpx refuses to start with a kind of proxy that it does not know, even one that it skips.

    Desktops say `socks://` for SOCKS 5. Dropping the variable would send downloads past the proxy.
    """
    for name, value in os.environ.items():
        if name.lower() in ("all_proxy", "http_proxy", "https_proxy"):
            os.environ[name] = re.sub(r"(?i)^socks(4a?)?://", "socks5://", value)
