"""The background process: Prefect's server behind a guard, until it has idled long enough.

`local.py` starts it in the state folder, with a listening socket and a held lock.
"""

import gc
import os
import socket
import sqlite3
import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from threading import Thread

import uvicorn

from tokenizer_core.files.locks import try_lock
from tokmill.server.guard import Guard, RetryWhenBusy
from tokmill.server.local import HOST, NOTICE, Record, read_record, write_record
from tokmill.server.pages import Pages

IDLE_SECONDS = float(os.environ.get("TOKMILL_IDLE_MINUTES", 30)) * 60
HISTORY_DAYS = 90


def stop_when_idle(
    server: uvicorn.Server, guard: Guard, users: Path, meanwhile: Callable[[], None]
) -> None:
    while users.exists():  # Without its folder, nobody can find the server again.
        meanwhile()
        lock = try_lock(users)
        if lock is None or not server.started:
            guard.last_use = time.monotonic()
        elif time.monotonic() - guard.last_use > IDLE_SECONDS:
            os.dup(lock.fileno())  # Held until we exit: a new run waits, then starts another.
            break
        del lock
        time.sleep(min(IDLE_SECONDS / 4, 2))
    server.should_exit = True


def set_aside_if_damaged(database: Path) -> None:
    """It holds only the history of runs. Outputs and caches are in their own folders."""
    with closing(sqlite3.connect(database)) as connection:
        try:
            if connection.execute("PRAGMA quick_check(1)").fetchone() == ("ok",):
                return
        except sqlite3.OperationalError:  # Such as a full disk, which is no damage.
            raise
        except sqlite3.DatabaseError:
            pass
    kept = database.rename(database.with_suffix(".damaged"))
    for suffix in "-wal", "-shm":
        Path(f"{database}{suffix}").unlink(missing_ok=True)
    database.with_name(NOTICE).write_text(
        f"The dashboard's history was damaged, so it starts afresh. The old one is {kept}."
    )


def main(listener: int, running_lock: int) -> None:
    folder = Path.cwd()
    sock = socket.socket(fileno=listener)
    # Otherwise each small reply waits 40 ms for the acknowledgement of its headers.
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    record = Record(os.getpid(), sock.getsockname()[1], (folder / "password").read_text().strip())
    os.environ.update(
        PREFECT_HOME=str(folder),
        PREFECT_SERVER_API_AUTH_STRING=record.password,
        PREFECT_SERVER_CORS_ALLOWED_ORIGINS=f"http://{HOST}:{record.port}",
        PREFECT_SERVER_UI_API_URL="/api",
        PREFECT_SERVER_UI_STATIC_DIRECTORY=str(folder / "ui"),
        PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT="false",
        PREFECT_SERVER_REGISTER_BLOCKS_ON_START="false",
        # One by one, recording a run's tasks would take a sixth of two cores from the run.
        PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE="500",
        PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL="1",
        PREFECT_SERVER_SERVICES_EVENT_PERSISTER_BATCH_SIZE="500",
        PREFECT_SERVER_SERVICES_DB_VACUUM_ENABLED="events,flow_runs",
        PREFECT_SERVER_SERVICES_DB_VACUUM_RETENTION_PERIOD=str(HISTORY_DAYS * 86400),
    )

    def stay_findable() -> None:
        with suppress(OSError):
            if read_record(folder) is None:
                write_record(folder, record)

    set_aside_if_damaged(folder / "prefect.db")
    gc.disable()
    from prefect.server.api.server import create_app

    guard = Guard(Pages(RetryWhenBusy(create_app(final=True)), folder, record.password))
    gc.freeze()
    gc.enable()
    config = uvicorn.Config(guard, log_level="warning", timeout_graceful_shutdown=3)
    server = uvicorn.Server(config)
    watched = server, guard, folder / "users.lock", stay_findable
    Thread(target=stop_when_idle, args=watched, daemon=True).start()
    server.run(sockets=[sock])
    os.close(running_lock)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
