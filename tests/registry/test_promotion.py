"""Promotion, lineage and `diff`, read back through MLflow's own client."""

import json
import re
from pathlib import Path

import mlflow
import pytest
import yaml
from helpers import QUICK, cases, cli, shell

from outbreaklab import api
from outbreaklab.errors import UserError

DATA = ("data=csv", "data.path=cases.csv", "plots=false")
FOLDS = ("cv.folds=40", "horizon=2")
ORACLE = """
import numpy as np
from scipy import stats
from outbreaklab.evaluation import Forecaster
from outbreaklab.options import options

@options
class Oracle(Forecaster):
    width: float = 1.0
    bias: float = 0.0

    def predict(self, view, dates):
        wave = 1.2 + np.sin(view.panel.time_of(dates) / 5)
        mean = 400 * np.arange(1, 4)[:, None, None] * wave[:, None]
        return mean + np.sqrt(mean) * (self.bias + self.width * stats.norm.ppf(view.levels))
"""


@pytest.fixture(autouse=True)
def file():
    cases(90).to_csv("cases.csv", index=False)
    Path("own_oracle.py").write_text(ORACLE)


def client():
    return mlflow.MlflowClient(f"sqlite:///{Path('mlflow.db').resolve()}")


def enter(entry, **options):
    model = {"_target_": "own_oracle.Oracle", "name": "oracle"} | options
    Path("model.yaml").write_text(yaml.safe_dump({"model": model}))
    return api.run(*DATA, "model=model.yaml", "cv.folds=1", f"register={entry}")


def promote(reference="flu@challenger", *words):
    return api.promote(*DATA, *FOLDS, f"model=models:/{reference}", *words)


def champion():
    return {k: int(v) for k, v in client().get_registered_model("flu").aliases.items()}.get(
        "champion"
    )


def test_a_better_model_is_promoted_with_its_reason_and_that_can_be_undone():
    enter("flu@challenger", width=5)
    first = promote("flu@challenger", "tolerance=1")
    assert (first.failed, champion()) == (False, 1)
    enter("flu@challenger")
    second = promote()
    assert (second.failed, second.metrics["promoted"], champion()) == (False, 1, 2)
    tags = client().get_model_version("flu", "2").tags
    assert "beats flu@champion" in tags["promotion.verdict"]
    assert client().get_run(tags["promotion.run"]).data.metrics["wis"] == second.metrics["wis"]
    assert "champion already" in promote().findings[0]
    for holder in (1, None):
        api.promote("undo=flu")
        assert champion() == holder
    with pytest.raises(UserError, match="no alias champion"):
        api.promote("undo=flu")


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ({}, {"width": 5}, "loses to"),
        ({}, {}, "not clearly different"),
        ({"bias": 1.3, "width": 1.7}, {"width": 0.55}, "beats .* more than tolerance"),
    ],
)
def test_a_worse_an_equal_or_an_overconfident_model_is_not_promoted(old, new, reason):
    enter("flu@champion", **old)
    enter("flu@challenger", **new)
    result = promote()
    assert (result.failed, result.metrics["promoted"], champion()) == (True, 0, 1)
    assert re.search(reason, client().get_model_version("flu", "2").tags["promotion.verdict"])
    with pytest.raises(UserError, match="nothing to undo"):
        api.promote("undo=flu")


def test_too_few_folds_promote_nothing_and_the_command_exits_non_zero():
    enter("flu@champion", width=5)
    enter("flu@challenger")
    done = cli("promote", *DATA, "model=models:/flu@challenger", "cv.folds=3")
    assert (done.returncode, champion()) == (1, 1)
    assert "too few folds" in done.stdout
    for words in (["model=ridge"], ["model=models:/flu/2", "model.width=2"]):
        with pytest.raises(UserError, match="registered"):
            api.promote(*DATA, *words)


def test_a_version_leads_to_its_run_its_study_and_its_data_as_dvc_knows_it():
    shell("dvc", "init", "--no-scm", "-q")
    shell("dvc", "add", "-q", "cases.csv")
    md5 = yaml.safe_load(Path("cases.csv.dvc").read_text())["outs"][0]["md5"]
    words = ("model=ridge", "search.trials=2", "out=study", "executor.workers=1")
    api.tune(
        *DATA, *words, "register=flu", "tracking.tags.team=north", "tracking.tags.ticket.id=007"
    )
    version = client().get_model_version("flu", "1")
    run = client().get_run(version.run_id)
    (used,) = run.inputs.dataset_inputs
    assert (version.tags["dvc_hash"], version.tags["study"]) == (md5, "study in study/study.log")
    assert {tag.key: tag.value for tag in used.tags}["dvc_hash"] == md5
    assert version.tags["data_hash"].startswith(used.dataset.digest)
    assert mlflow.data.get_source(used.dataset).uri == "cases.csv"
    assert (run.data.tags["team"], run.data.tags["ticket.id"]) == ("north", "007")
    assert version.source.startswith("file://")


def test_diff_names_what_differs_and_compares_only_scores_of_the_same_tasks():
    enter("flu")
    words = (*DATA, *FOLDS, "model=model.yaml", *QUICK)
    first, second = (api.run(*words, f"model.width={n}", f"out=w{n}") for n in (1, 5))
    result = api.diff("w1", "w5")
    rows = result.tables["diff"].set_index(["section", "key"])
    assert list(rows.loc["config"].index) == ["model.width"]
    assert list(rows.loc["scores", "wis"]) == [first.metrics["wis"], second.metrics["wis"]]
    assert "No difference in: data, code." in result.findings
    assert "the second loses to the first" in result.findings[-1]
    cases(90, seed=1).to_csv("cases.csv", index=False)
    Path("own_oracle.py").write_text(f"{ORACLE}\n")
    api.run(*words, "out=later")
    result = api.diff("models:/flu/1", "later")
    assert {"data_hash", "dvc_hash", "own_oracle.py", "cv.folds"} <= set(
        result.tables["diff"]["key"]
    )
    assert "cannot be compared" in result.findings[-1]
    assert json.loads(Path("later/run.json").read_text())["datasets"][0]["path"] == "cases.csv"


def test_no_model_is_promoted_at_levels_that_hide_its_calibration():
    enter("flu@challenger", width=0.2)
    result = promote("flu@challenger", "quantiles=[0.4,0.5,0.6]")
    assert (result.failed, champion()) == (True, None)
    assert "beats baseline" in result.findings[-1] and "cannot be judged" in result.findings[-1]
