"""What stands between the network and Prefect's application."""

import asyncio
import random
import time
from contextlib import suppress
from itertools import count
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tokmill.server.local import HOST

# Some of the dashboard's pages would otherwise fetch from the internet.
_STAY_LOCAL = "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; frame-ancestors 'none'"
_MOST_TRIES = 100


class Guard:
    """Refuses what another site's page sends through the user's browser, and notes each use."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self.last_use = time.monotonic()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).setdefault("content-security-policy", _STAY_LOCAL)
            await send(message)

        app = self.app
        if scope["type"] != "lifespan":
            headers = Headers(scope=scope)
            own = f"http://{headers.get('host')}"
            is_local = urlsplit(own).hostname in (HOST, "localhost", "::1")
            if is_local and headers.get("origin", own) == own:
                self.last_use = time.monotonic()
            else:
                app = PlainTextResponse("Requests from another origin are refused.", 403)
        await app(scope, receive, send_with_policy)


class RetryWhenBusy:
    """Makes a request again if it lost a race for the database.

    SQLite rolls back a transaction that read, was overtaken by a writer, and then wants to write.
    Prefect answers 503 and leaves the retry to the client, but its dashboard makes none.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] == "GET":
            return await self.app(scope, receive, send)
        with suppress(ClientDisconnect):
            body = await Request(scope, receive).body()
            for tries in count(1):
                if await self._answered(scope, body, receive, send, tries == _MOST_TRIES):
                    return
                await asyncio.sleep(random.uniform(0, 0.005 * tries))

    async def _answered(
        self, scope: Scope, body: bytes, receive: Receive, send: Send, is_last: bool
    ) -> bool:
        unread = [{"type": "http.request", "body": body}]
        is_busy = False

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        async def send_unless_busy(message: Message) -> None:
            nonlocal is_busy
            is_busy = is_busy or (message.get("status") == 503 and not is_last)
            if not is_busy:
                await send(message)

        try:
            await self.app(dict(scope), replay, send_unless_busy)
        except Exception:  # The application answers, and then raises the cause.
            if not is_busy:
                raise
        return not is_busy
