"""What a reviewer opens: the report, MLflow, and a clone after `dvc pull`."""

import re
from pathlib import Path

import pytest
import yaml
from browsing import PHONE, served
from helpers import ROOT, shell

from outbreaklab import api
from outbreaklab.config.nested import merged

pytestmark = pytest.mark.browser


def test_the_report_opens_offline_and_fits_a_phone(page, expect):
    for window in (4, 9):
        api.run("model=stf", f"model.window={window}", "cv.folds=6", "tracking=none")
    page.set_viewport_size(PHONE)
    page.goto((api.report().out / "report.html").resolve().as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    row = page.get_by_role("row").filter(has=page.get_by_role("cell", name="stf (window=9)"))
    score = row.first.get_by_role("cell").nth(1).bounding_box()
    assert score["x"] + score["width"] < PHONE["width"]
    headings = page.locator("h2, h3, summary, th").all_text_contents()
    assert len(headings) > 30
    assert [own for own in headings if re.search(r"\w_\w|simulated-stf|\bpit\b", own)] == []
    sizes = page.locator("img:visible").evaluate_all(
        "all => all.map(i => [i.width, i.naturalWidth])"
    )
    assert len(sizes) > 10
    assert all(natural / 2.1 < shown <= PHONE["width"] for shown, natural in sizes)


def test_mlflow_tells_the_commands_apart(page, workspace, expect):
    words = ("model=stf", "cv.folds=4", "plots=false", "executor.workers=1")
    api.run(*words)
    api.tune(*words, "search.trials=2")
    api.forecast(*words)
    with served("ui", workspace) as site:
        page.goto(site)
        for name in ("simulated-stf", "tune simulated-stf", "forecast simulated-stf"):
            expect(page.get_by_role("link", name=name, exact=True)).to_have_count(1)


def test_a_pulled_clone_shows_its_variants_and_its_runs(page, workspace, monkeypatch, expect):
    api.init("study")
    monkeypatch.chdir("study")
    config = yaml.safe_load((ROOT / "conf/experiment/simulated_variants.yaml").read_text())
    small = {"model": {"steps": 5, "members": 1}, "transfer": {"steps": 5}, "plots": False}
    config = merged(config, small | {"executor": {"workers": 1}, "tracking": {"enabled": False}})
    config["analyses"][1]["rows"] = 4
    del config["parts"]["variant 4"]
    text = "# @package _global_\n" + yaml.safe_dump(config, sort_keys=False)
    Path("conf/experiment/first.yaml").write_text(text)
    shell("dvc", "repro", "run@first")
    shell("dvc", "remote", "add", "--default", "store", str(workspace / "remote"))
    shell("git", "add", ".")
    shell("git", "commit", "-m", "Run the experiment")
    shell("dvc", "push", "run@first")
    shell("git", "clone", ".", clone := workspace / "review")
    shell("dvc", "--cd", clone, "pull", "run@first")

    with served("app", clone) as site:
        page.goto(f"{site}/variants")
        expect(page.get_by_text("each variant's first 8 weeks").first).to_be_visible()
        page.get_by_role("tab", name="SHAP").click()
        # Git keeps no plots, so this one came from the remote.
        expect(page.get_by_alt_text("Each input's effect on each row")).to_be_visible()
        page.goto("about:blank")
    with served("ui", clone, "from=experiments") as site:
        page.goto(site)
        expect(page).to_have_url(re.compile(r"#/experiments/1/runs"))
        expect(page.get_by_role("link", name="first", exact=True).first).to_be_visible()
        page.screenshot(path="runs.png")
        page.goto(f"{site}/#/models")
        page.reload()
        expect(page).to_have_url(re.compile(r"#/models"))
