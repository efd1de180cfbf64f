"""Chromium, on an offline page or on the dashboard."""

import re
import shutil
import socket
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from threading import Thread

import pytest
from playwright.sync_api import expect, sync_playwright


@contextmanager
def _new_page(**options):
    """Prefect takes the block for asynchronous code, so call no flow inside it."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium).new_context(**options).new_page()


@contextmanager
def opened(path, **options):
    """The page, which must ask for nothing but itself, hold no script and log no fault."""
    with _new_page(**options) as page:
        requests, messages = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: messages.append(message.text))  # Such as a blocked load.
        page.goto(url := path.resolve().as_uri())
        yield page
        assert (requests, messages) == ([url], [])
        assert page.locator("script, img, unk").count() == 0


def table_of(element):
    return [row.locator("td").all_text_contents() for row in element.locator("tr:has(td)").all()]


@contextmanager
def logged_in(address, password, **options):
    """The dashboard, which must ask no other address for anything."""
    with _new_page(**options) as page:
        page.context.set_default_timeout(90_000)
        expect.set_options(timeout=90_000)
        elsewhere = []
        page.context.route(
            re.compile(f"^(?!{re.escape(address)}/)"),
            lambda route: (elsewhere.append(route.request.url), route.abort()),
        )
        page.goto(f"{address}/runs")
        page.locator("input[type=password]").fill(password)
        page.keyboard.press("Enter")
        expect(page.get_by_text("Logout")).to_be_attached()
        yield page
        assert elsewhere == []


class Form:
    """A deployment's form, reached from its page as a person would."""

    def __init__(self, page, deployment_url, kind="Custom run"):
        self.page = page
        page.goto(deployment_url)
        page.get_by_role("button", name="Run", exact=True).click()
        page.get_by_text(kind).click()
        expect(self.field("Out")).to_be_visible()

    def field(self, title):
        label = self.page.locator("label", has_text=re.compile(rf"^{title}( \(Optional\))?$"))
        return label.locator("xpath=ancestor::div[fieldset][1]/fieldset")

    def type(self, title, text):
        self.field(title).locator("input, textarea").fill(str(text))

    def choose(self, title, choice):
        self.field(title).get_by_role("button", name="Select").click()
        self.page.get_by_role("option", name=choice, exact=True).click()

    def unfold(self, group):
        self.field(group.upper()).get_by_role("tab", name="Set", exact=True).click()

    def submit(self):
        """The new run's id."""
        with self.page.expect_response("**/create_flow_run") as answer:
            self.page.get_by_role("button", name=re.compile("^(Submit|Run)$")).last.click()
        assert answer.value.ok, answer.value.text()
        return answer.value.json()["id"]


@contextmanager
def forwarded(port):
    """Another port of this machine that leads to that one, as `ssh -L` makes."""

    def copy(source, sink):
        with suppress(OSError):
            while data := source.recv(2**16):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    class Forward(BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as far:
                Thread(target=copy, args=(self.request, far), daemon=True).start()
                copy(far, self.request)

    with ThreadingTCPServer(("127.0.0.1", 0), Forward) as listener:
        listener.daemon_threads = True
        Thread(target=listener.serve_forever, daemon=True).start()
        try:
            yield listener.server_address[1]
        finally:
            listener.shutdown()
