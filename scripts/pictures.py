"""Takes the manual's screenshots: python scripts/pictures.py

It needs the extras `app` and `browser`, and Chromium. Run it after `dvc repro`.
"""

import io
import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from outbreaklab import api

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests"))

from browsing import click, served, settled  # noqa: E402

WINDOW = {"width": 1200, "height": 6000}
MARGIN = 18


def save(page, name, first, last):
    """The page from the top of the element `first` to the bottom of `last`."""
    last.wait_for()
    top, bottom = first.bounding_box(), last.bounding_box()
    area = {"x": top["x"] - MARGIN, "y": top["y"] - MARGIN}
    area["width"] = WINDOW["width"] - 2 * area["x"]
    area["height"] = bottom["y"] + bottom["height"] + MARGIN - area["y"]
    picture = Image.open(io.BytesIO(page.screenshot(clip=area))).convert("RGB")
    picture.quantize(dither=Image.Dither.NONE).save(ROOT / f"docs/images/{name}.png", optimize=True)


def forecast(page, site):
    page.goto(site)
    click(page, "Use example data")
    click(page, "Backtest and forecast")
    last = page.get_by_role("button", name="Download the brief")
    last.wait_for()
    settled(page)
    save(page, "page-forecast", page.get_by_role("heading", name="Forecast", level=3), last)


def networks(page, site):
    page.goto(f"{site}/networks")
    click(page, "Use example data")
    click(page, "Learn the network")
    page.get_by_role("button", name="Download the tables").wait_for()
    settled(page)
    figures = page.locator("figure")
    save(page, "page-networks", figures.first, figures.first)


def variants(page, site):
    page.goto(f"{site}/variants")
    page.locator("figure").first.wait_for()
    settled(page)
    save(page, "page-variants", page.get_by_role("heading", level=1), page.locator("figure").first)


def report(page):
    api.run("model=ensemble", "rivals=[mlp,xgboost,seasonal_naive]", "tracking=none")
    page.goto((api.report("from=outputs").out / "report.html").resolve().as_uri())
    save(page, "report", page.locator("h1"), page.locator("figure").first)


def main():
    with tempfile.TemporaryDirectory() as folder, chdir(folder), sync_playwright() as driver:
        shutil.copytree(
            ROOT / "experiments", "experiments", ignore=shutil.ignore_patterns("output")
        )
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport=WINDOW)
        page.set_default_timeout(180_000)
        with served("app", folder) as site:
            for take in (forecast, networks, variants):
                take(page, site)
        report(page)


if __name__ == "__main__":
    main()
