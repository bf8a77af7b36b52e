import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import yaml
from helpers import ROOT, cases, shell

from outbreaklab import api
from outbreaklab.config.groups import choices
from outbreaklab.tracking.metrics import summary

EXPERIMENT = """# @package _global_
defaults: [{override /data: csv}, {override /model: baseline}, {override /tracking: none}]
data: {path: inputs/cases.csv}
cv: {folds: 3}
plots: false
"""


def reproduced(*words):
    return set(re.findall(r"Running stage '(.+)'", shell("dvc", *(words or ["repro"]))))


def test_a_workspace_reruns_only_what_changed(workspace, monkeypatch):
    api.init("study")
    monkeypatch.chdir("study")
    assert "analytics = false" in Path(".dvc/config").read_text()
    cases().to_csv("inputs/cases.csv", index=False)
    for name in ("first", "second"):
        Path(f"conf/experiment/{name}.yaml").write_text(EXPERIMENT)
    Path("params.yaml").write_text("first: {}\nsecond: {}\n")
    Path("dvc.yaml").write_text(
        Path("dvc.yaml").read_text().replace("- first\n", "- first\n      - second\n")
    )
    assert {"download@first", "prepare@first", "run@first", "run@second"} <= reproduced()
    assert reproduced() == set()
    shell("dvc", "remote", "add", "--default", "store", str(workspace / "remote"))
    shell("git", "add", ".")
    shell("git", "commit", "-m", "Run both")

    shell("dvc", "push")
    shell("git", "clone", ".", "../review")
    shell("dvc", "--cd", "../review", "pull")
    assert "2 runs" in api.ui("from=../review/experiments", "serve=false").findings[0]

    assert reproduced("exp", "run", "-S", "+second.model.window=4") == {
        "resolve",
        "run@second",
        "report",
    }
    changes = json.loads(shell("dvc", "metrics", "diff", "--json"))
    assert [name for name in changes if changes[name]] == ["experiments/second/headline.json"]
    assert max(map(len, shell("dvc", "metrics", "show").splitlines())) <= 100
    shell("dvc", "plots", "show")
    assert "baseline" in Path("dvc_plots/index.html").read_text()


def test_a_model_whose_edits_dvc_would_miss_is_refused():
    api.init()
    code = "from outbreaklab.models.baseline import Baseline\nclass Own(Baseline): pass\n"
    Path("conf/experiment/first.yaml").write_text(
        "# @package _global_\ndefaults: [override /model: own]"
    )
    Path("conf/model").mkdir()
    for module in ("custom.watched", "unwatched"):
        Path(f"{module.replace('.', '/')}.py").write_text(code)
        Path("conf/model/own.yaml").write_text(f"_target_: {module}.Own")
        done = subprocess.run(
            [sys.executable, "-m", "outbreaklab", "stage", "resolve"],
            capture_output=True,
            text=True,
        )
        assert ("DVC would miss" in done.stderr) == (module == "unwatched") == bool(done.returncode)


def test_all_kinds_of_experiment_share_a_few_columns():
    backtest = {"tasks": 9, "wis": 5, "relative_wis": 0.5, "mae": 7, "transfer_wis_ratio": 0.8}
    assert summary(backtest) == {"metric": "wis", "value": 5, "vs_baseline": 0.5, "vs_control": 0.8}
    parts = {"a_log_loss": 2, "a_relative_log_loss": 0.4, "b_log_loss": 3, "b_relative_log_loss": 1}
    assert summary(parts) == {"metric": "a_log_loss", "value": 2, "vs_baseline": 0.4}
    assert summary({"rank_kept": 0.7, "other": 1}) == {"metric": "rank_kept", "value": 0.7}


def test_the_projects_pipeline_covers_every_experiment():
    staged = yaml.safe_load((ROOT / "dvc.yaml").read_text())["vars"][0]["experiments"]
    assert sorted(staged) == sorted(yaml.safe_load((ROOT / "params.yaml").read_text()))
    assert sorted(staged) == [name for name in choices("experiment") if not name.endswith("_large")]
    shutil.copy(ROOT / "params.yaml", ".")
    api.stage("resolve")
    assert {f"{name}.yaml" for name in staged} <= {path.name for path in Path("resolved").iterdir()}
