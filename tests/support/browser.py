"""Pages in a real headless Chromium, which is found on PATH."""

import os
import shutil
from contextlib import contextmanager

import pytest

NAMES = ("chromium", "chromium-browser", "google-chrome")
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
    """The browser. Without one the test is skipped, unless LOOKDOWN_REQUIRE_BROWSER is set, as it is in CI."""
    program = next(filter(None, map(shutil.which, NAMES)), None)
    if program is None:
        (pytest.fail if os.environ.get("LOOKDOWN_REQUIRE_BROWSER") else pytest.skip)("Chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    root = hasattr(os, "geteuid") and os.geteuid() == 0  # as root, Chromium does not start with its sandbox
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=FLAGS, chromium_sandbox=not root)


@contextmanager
def open_page(browser, path, width=1280, height=800):
    """A file in an offline tab. On leaving, it must have asked for nothing, raised no error and opened no dialog."""
    address, trouble = path.absolute().as_uri(), []
    with browser.new_context(viewport={"width": width, "height": height}, offline=True) as context:
        page = context.new_page()
        page.on("request", lambda sent: sent.url.startswith((address, "data:")) or trouble.append(sent.url))
        page.on("pageerror", lambda error: trouble.append(error.stack or error.message))
        page.on("console", lambda line: line.type == "error" and trouble.append(line.text))
        page.on("dialog", lambda dialog: (trouble.append(f"dialog: {dialog.message}"), dialog.dismiss()))
        page.goto(address)
        yield page
    assert not trouble, trouble
