import shutil
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import yaml
from browsing import served
from helpers import ROOT

from outbreaklab.config.nested import merged
from outbreaklab.core.workspace import write_files

CHROMIUM_FLAGS = [
    *("--disable-gpu", "--disable-quic", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
MODELS = """
import time
from pathlib import Path

from outbreaklab.errors import UserError
from outbreaklab.models.baseline import Baseline


class Gated(Baseline):
    def predict(self, view, dates):
        while Path("closed").exists():
            time.sleep(0.05)
        return super().predict(view, dates)


class Unsuitable(Baseline):
    def predict(self, view, dates):
        raise UserError("It needs hourly data.")
"""


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        # Without one on the PATH, Playwright looks for the Chromium that it installed.
        path = shutil.which("chromium") or shutil.which("chromium-browser")
        yield playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)


@pytest.fixture(scope="session")
def expect(browser):
    from playwright.sync_api import expect

    return expect


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    """A fresh clone's `experiments`, with a small default model and two models for tests."""
    folder = tmp_path_factory.mktemp("site")
    shutil.copytree(
        ROOT / "experiments", folder / "experiments", ignore=shutil.ignore_patterns("output")
    )
    quick = yaml.safe_load((ROOT / "tests/models/quick/ensemble.yaml").read_text())
    small = merged(yaml.safe_load((ROOT / "conf/model/ensemble.yaml").read_text()), quick)
    files = {
        "conf/model/ensemble.yaml": "# The default, made small.\n" + yaml.safe_dump(small),
        "conf/model/gated.yaml": "_target_: custom.models.Gated",
        "conf/model/unsuitable.yaml": "_target_: custom.models.Unsuitable",
        "custom/models.py": MODELS,
    }
    write_files({name: text.encode() for name, text in files.items()}, folder)
    return folder


@pytest.fixture(scope="session")
def uploads(tmp_path_factory):
    """Where the site keeps its visitors' files."""
    return tmp_path_factory.mktemp("uploads")


@pytest.fixture(scope="session")
def site(home, uploads):
    """The address of `outbreaklab app`, which may leave nothing behind."""
    before = set(home.iterdir())
    with served("app", home, TMPDIR=str(uploads)) as address:
        yield address
    assert set(home.iterdir()) == before
    assert list(uploads.glob("outbreaklab-*")) == []


@pytest.fixture
def gate(home):
    """While this file exists, the model `gated` does not finish."""
    (path := home / "closed").touch()
    yield path
    path.unlink(missing_ok=True)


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
