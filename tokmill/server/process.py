"""The background process: Prefect's server behind a guard, until it has idled long enough.

`local.py` starts it in the state folder, with a listening socket and a held lock.
"""

import gc
import os
import socket
import sys
import time
from pathlib import Path
from threading import Thread
from urllib.parse import urlsplit

import uvicorn
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tokenizer_core.files.locks import try_lock
from tokmill.server.local import HOST

IDLE_SECONDS = float(os.environ.get("TOKMILL_IDLE_MINUTES", 30)) * 60
# Some of the dashboard's pages would otherwise fetch from the internet.
STAY_LOCAL = "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; frame-ancestors 'none'"


class Guard:
    """Refuses what another site's page sends through the user's browser, and notes each use."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self.last_use = time.monotonic()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["content-security-policy"] = STAY_LOCAL
            await send(message)

        app = self.app
        if scope["type"] != "lifespan":
            headers = Headers(scope=scope)
            own = f"http://{headers.get('host')}"
            if urlsplit(own).hostname in (HOST, "localhost") and headers.get("origin", own) == own:
                self.last_use = time.monotonic()
            else:
                app = PlainTextResponse("Requests from another origin are refused.", 403)
        await app(scope, receive, send_with_policy)


def stop_when_idle(server: uvicorn.Server, guard: Guard, users: Path) -> None:
    while users.exists():  # Without its folder, nobody can find the server again.
        lock = try_lock(users)
        if lock is None or not server.started:
            guard.last_use = time.monotonic()
        elif time.monotonic() - guard.last_use > IDLE_SECONDS:
            os.dup(lock.fileno())  # Held until we exit: a new run waits, then starts another.
            break
        del lock
        time.sleep(min(IDLE_SECONDS / 4, 10))
    server.should_exit = True


def main(listener: int, running_lock: int) -> None:
    folder = Path.cwd()
    sock = socket.socket(fileno=listener)
    # Otherwise each small reply waits 40 ms for the acknowledgement of its headers.
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    origin = f"http://{HOST}:{sock.getsockname()[1]}"
    os.environ.update(
        PREFECT_HOME=str(folder),
        PREFECT_SERVER_API_AUTH_STRING=(folder / "password").read_text().strip(),
        PREFECT_SERVER_CORS_ALLOWED_ORIGINS=origin,
        PREFECT_SERVER_UI_API_URL="/api",
        PREFECT_SERVER_UI_STATIC_DIRECTORY=str(folder / "ui"),
        PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT="false",
        PREFECT_SERVER_REGISTER_BLOCKS_ON_START="false",
    )
    gc.disable()
    from prefect.server.api.server import create_app

    guard = Guard(create_app(final=True))
    gc.freeze()
    gc.enable()
    config = uvicorn.Config(guard, log_level="warning", timeout_graceful_shutdown=3)
    server = uvicorn.Server(config)
    Thread(target=stop_when_idle, args=(server, guard, folder / "users.lock"), daemon=True).start()
    server.run(sockets=[sock])
    os.close(running_lock)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
