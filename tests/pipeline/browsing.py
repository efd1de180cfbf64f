"""Opening an offline page in Chromium."""

import shutil
from contextlib import contextmanager

import pytest


@contextmanager
def opened(path):
    """The page, which must ask for nothing but itself, hold no script and log no fault."""
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        requests, messages = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: messages.append(message.text))  # Such as a blocked load.
        page.goto(url := path.resolve().as_uri())
        yield page
        assert (requests, messages) == ([url], [])
        assert page.locator("script, img, unk").count() == 0


def table_of(element):
    return [row.locator("td").all_text_contents() for row in element.locator("tr:has(td)").all()]
