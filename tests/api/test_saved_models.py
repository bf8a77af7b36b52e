import io
import shutil
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, ROOT, cases, cli, python
from mlflow.pyfunc.scoring_server import parse_csv_input

from outbreaklab import api

ESTIMATOR = """
from sklearn.base import BaseEstimator, RegressorMixin
from custom.shared import shrink

class Mean(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        self.mean_ = y.mean()
        return self

    def predict(self, X):
        return shrink(X[:, 0] * 0 + self.mean_)
"""
ROWS = cases().set_axis(["Week", "County", "Admissions"], axis=1)
OWN = (
    "data=csv",
    "data.path=cases.csv",
    "data.date=week",
    "data.location=county",
    "data.target=admissions",
)


@pytest.fixture(autouse=True)
def own_files(workspace):
    ROWS.to_csv("cases.csv", index=False)
    Path("custom").mkdir()
    Path("custom/mean.py").write_text(ESTIMATOR)
    Path("custom/shared.py").write_text("def shrink(values):\n    return values / 2\n")
    shutil.copy(ROOT / "tests/networks.py", "custom/nets.py")
    Path("conf/model").mkdir(parents=True)
    Path("conf/model/mean.yaml").write_text("_target_: custom.mean.Mean")


@pytest.mark.parametrize(
    "model",
    [["model=mean"], ["model=torch", "model.network._target_=custom.nets.Noisy", "model.steps=10"]],
    ids=["estimator", "network"],
)
def test_a_registered_model_runs_its_own_code_after_the_workspace_has_moved_and_changed(
    model, tmp_path_factory
):
    assert cli("forecast", *OWN, *model, "register=own", "plots=false", "out=made").returncode == 0
    moved = tmp_path_factory.mktemp("moved")
    for name in ("mlruns", "mlflow.db", "custom"):
        shutil.move(name, moved)
    for name in ("shared", "nets"):
        (moved / "custom" / f"{name}.py").write_text("shrink = Noisy = None")
    python(
        "import mlflow, pandas, custom.shared; mlflow.set_tracking_uri('sqlite:///mlflow.db');"
        "mlflow.pyfunc.load_model('models:/own/1').predict(pandas.DataFrame()).to_parquet('again');"
        "import custom.nets; assert custom.nets.Noisy is None",
        cwd=moved,
    )
    np.testing.assert_allclose(
        pd.read_parquet(moved / "again")["value"], pd.read_csv("made/forecast.csv")["value"]
    )
    assert not [path for path in Path("made").rglob("*") if path.suffix in (".pkl", ".pt", ".pyc")]


def test_a_request_may_have_the_trained_columns_or_the_usual_ones_and_keeps_its_codes():
    made = api.forecast(*OWN, "model=stf", *QUICK)
    model = mlflow.pyfunc.load_model(str(made.out / "model"))
    schema = model.metadata.get_input_schema()
    as_csv = parse_csv_input(io.StringIO(ROWS.to_csv(index=False)), schema)
    for request in (ROWS, cases(), as_csv):
        answer = model.predict(request)
        assert list(answer["location"]) == list(made.tables["forecast"]["location"])
        np.testing.assert_allclose(answer["value"], made.tables["forecast"]["value"])


def test_a_model_that_cannot_be_saved_costs_no_score():
    Path("custom/stuck.py").write_text(
        "from outbreaklab.models.baseline import Baseline\n"
        "class Stuck(Baseline):\n"
        "    def fit(self, view, seed=0):\n        self.step_ = lambda: 0\n        return self\n"
    )
    done = cli(
        "run",
        *OWN,
        "model=stf",
        "~model.window",
        "model._target_=custom.stuck.Stuck",
        "cv.folds=2",
        "plots=false",
        "out=run",
    )
    assert "The model was not saved" in done.stdout, done.stderr
    assert Path("run/metrics.json").is_file() and not Path("run/model").exists()
