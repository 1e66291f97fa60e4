"""Open an HTML report in real Chromium."""

import os
import shutil
from contextlib import contextmanager

import pytest

# Without these, Chromium contacts its maker's services at every start.
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    names = [os.environ.get("MCPFLOW_CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        pytest.fail("Install Chromium, or set MCPFLOW_CHROMIUM to its program.", pytrace=False)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=FLAGS) as browser:
        yield browser


@contextmanager
def opened(browser, path, **options):
    """The page of a file. A script error, a breach of the page's policy or a request for anything else fails."""
    trouble = []
    with browser.new_context(offline=True, **options) as context:
        context.set_default_timeout(120_000)
        page = context.new_page()
        page.on("pageerror", lambda error: trouble.append(str(error)))
        page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
        page.on(
            "request", lambda request: request.url.partition("#")[0] == path.as_uri() or trouble.append(request.url)
        )
        page.goto(path.as_uri())
        yield page
    assert trouble == []
