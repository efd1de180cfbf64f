"""Serves the pages that runs have registered. They quote the corpus, so they need the password."""

import hmac
import re
from base64 import b64encode
from pathlib import Path

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tokmill.server.local import HOST
from tokmill.tasks.page_links import PAGES_PATH, open_registry, read_page

# The sandbox gives a page an origin of its own, and runs no script.
_POLICY = (
    "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'"
)
_HEADERS = {"content-security-policy": _POLICY, "cache-control": "no-store"}
_OWN_LINK = re.compile(rf"http://{re.escape(HOST)}:\d+(?={PAGES_PATH}/)".encode())


class Pages:
    """A click on a link sends no password, so a browser that has logged in is given a cookie.

    The cookie opens pages and nothing else, and the password cannot be worked out from it.
    """

    def __init__(self, app: ASGIApp, folder: Path, password: str) -> None:
        self.app, self._registry = app, open_registry(folder)
        self._login = b"Basic " + b64encode(password.encode())
        digest = hmac.digest(password.encode(), b"pages", "sha256").hex()
        # Cookies ignore ports, so two servers seen through one host must not share a name.
        self._cookie, self._ticket = f"tokmill-{digest[:8]}", digest[8:]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request, path = Request(scope), scope["path"]
        if path.startswith(f"{PAGES_PATH}/"):
            return await self._page(request, path.rpartition("/")[2])(scope, receive, send)
        if path == "/api/admin/version" and self._has_password(request):  # Asked on every login.
            send = self._with_cookie(send)
        elif path == "/api/logs/filter":
            send = _with_links_to(request.headers["host"], send)
            del MutableHeaders(scope=scope)["accept-encoding"]
        await self.app(scope, receive, send)

    def _has_password(self, request: Request) -> bool:
        return hmac.compare_digest(request.headers.get("authorization", "").encode(), self._login)

    def _page(self, request: Request, name: str) -> Response:
        ticket = request.cookies.get(self._cookie, "")
        has_ticket = hmac.compare_digest(ticket.encode(), self._ticket.encode())
        if not (has_ticket or self._has_password(request)):
            return PlainTextResponse("Log in to the dashboard, then open this link again.", 401)
        if page := read_page(self._registry, name):
            return HTMLResponse(page, headers=_HEADERS)
        gone = "This page is gone: its run was removed, or a later comparison took its place."
        return PlainTextResponse(gone, 404)

    def _with_cookie(self, send: Send) -> Send:
        cookie = f"{self._cookie}={self._ticket}; Path={PAGES_PATH}; HttpOnly; SameSite=Strict"

        async def send_with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).append("set-cookie", cookie)
            await send(message)

        return send_with_cookie


def _with_links_to(host: str, send: Send) -> Send:
    """A log can only link to a whole address, and a forwarded port makes that another one."""
    parts: list[bytes] = []

    async def send_rewritten(message: Message) -> None:
        if message["type"] == "http.response.start":
            del MutableHeaders(scope=message)["content-length"]
            return await send(message)
        parts.append(message.get("body", b""))
        if not message.get("more_body"):
            body = _OWN_LINK.sub(lambda _: f"http://{host}".encode(), b"".join(parts))
            await send({**message, "body": body})

    return send_rewritten
