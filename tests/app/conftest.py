import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from helpers import free_port

CHROMIUM_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        # Without one on the PATH, Playwright looks for the Chromium that it installed.
        path = shutil.which("chromium") or shutil.which("chromium-browser")
        yield playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """The address of `outbreaklab app`, which may leave nothing in its working directory."""
    folder, port = tmp_path_factory.mktemp("site"), free_port()
    command = [sys.executable, "-m", "outbreaklab", "app", f"port={port}"]
    with subprocess.Popen(command, cwd=folder) as server:
        while server.poll() is None and not _listens(port):
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}"
        server.terminate()
    assert list(folder.iterdir()) == []


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def page(browser, request):
    """A tab that may ask nothing of other hosts. Its last state is kept as a screenshot."""
    tab, outside = browser.new_page(viewport={"width": 1280, "height": 1900}), []

    def keep_inside(route):
        if urlsplit(route.request.url).hostname in ("127.0.0.1", None):
            route.continue_()
        else:
            outside.append(route.request.url)
            route.abort()

    tab.route("**/*", keep_inside)
    tab.set_default_timeout(120_000)
    yield tab
    tab.screenshot(path=Path(f"{request.node.originalname}.png"))
    assert tab.get_by_test_id("stException").count() == 0
    tab.close()
    assert outside == []
