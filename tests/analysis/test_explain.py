from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, cases
from mlflow import MlflowClient

from outbreaklab import api
from outbreaklab.config.compose import compose
from outbreaklab.errors import UserError
from outbreaklab.evaluation.loop import cross_validate
from outbreaklab.explain.attribution import explain_forecasts, explain_rows
from outbreaklab.jobs.job import Job
from outbreaklab.models.ensemble.pool import Ensemble
from outbreaklab.transforms.quantiles import KNOTS

DRIVEN = [
    "data=csv",
    "data.path=driven.csv",
    "data.signals=[driver,noise]",
    "horizon=1",
    "cv.folds=2",
]
SMALL = {"mlp": ["model.steps=200", "model.members=1"], "xgboost": ["model.trees=25"]}


@pytest.fixture(autouse=True)
def files(workspace):
    """Next week's change follows this week's driver."""
    rng, rows = np.random.default_rng(0), cases(70, list("abcdef"))
    driver, noise = rng.uniform(0, 1, (2, 6, 70))
    root = 20 + np.cumsum(np.roll(np.sqrt(driver), 1, axis=1) - 2 / 3, axis=1)
    rows.assign(value=root.ravel() ** 4, driver=driver.ravel(), noise=noise.ravel()).to_csv(
        "driven.csv", index=False
    )
    table = pd.DataFrame(
        {"noise": noise[:3].ravel(), "driver": driver[:3].ravel(), "kind": ["x", "y"] * 105}
    )
    table.assign(y=10 * table["driver"], high=np.where(table["driver"] > 0.7, "yes", "no")).to_csv(
        "table.csv", index=False
    )


@pytest.mark.parametrize(
    ("name", "explainer"), [("mlp", "permutation"), ("xgboost", "tree"), ("ridge", "linear")]
)
def test_attributions_add_up_to_the_raw_median_and_find_the_driver(name, explainer):
    job = Job(compose([*DRIVEN, f"model={name}", *SMALL.get(name, [])]))
    model, snapshots = (
        cross_validate(job.problem, job.learner(), name).models[-1],
        [job.problem.snapshot(n) for n in (0, 1)],
    )
    found = explain_forecasts(model, snapshots, np.ones(12, bool), 0)
    inputs = found.inputs[model.features_.names()].to_numpy()
    raw = (
        model.infer(inputs, 1)[:, 0]
        if name == "ridge"
        else model.infer(inputs)[:, 0, KNOTS.index(0.5)]
    )
    np.testing.assert_allclose(found.base + found.values.sum(axis=1), raw, atol=1e-5)
    assert (found.explainer, found.values.abs().mean().idxmax().split()[0]) == (explainer, "driver")


@pytest.mark.parametrize(
    ("name", "target", "column"),
    [("xgboost", "y", "predicted"), ("mlp", "high", "yes"), ("naive_bayes", "high", "yes")],
)
def test_table_models_are_explained_on_their_own_scale(name, target, column):
    words = [
        "data=table",
        "data.path=table.csv",
        "data.features=[noise,driver,kind]",
        "cv.holdout=0.1",
    ]
    job = Job(compose([*words, f"data.target={target}", f"model={name}", *SMALL.get(name, [])]))
    model, held_out = (
        cross_validate(job.problem, job.learner(), name).models[0],
        job.dataset.take(job.problem.folds[0].test),
    )
    found = explain_rows(model, job.problem.view(0).table, held_out)
    np.testing.assert_allclose(
        found.base + found.values.sum(axis=1), model.predict(held_out.inputs)[column], atol=1e-4
    )
    assert found.values.abs().mean().idxmax() == "driver"


def test_explain_writes_plots_and_logs_them_to_the_run():
    run = api.run(*DRIVEN, "model=xgboost", "model.trees=5", "out=run", "plots=false")
    result = api.explain("from=run", "explain.location=c")
    values = pd.read_csv(result.out / "shap_values.csv")
    np.testing.assert_allclose(
        values["base"] + values.filter(like="shap: ").sum(axis=1), values["output"], atol=1e-5
    )
    logged = MlflowClient(f"sqlite:///{Path.cwd()}/mlflow.db").list_artifacts(
        run.run_id, "explanation/plots"
    )
    assert {Path(item.path).stem for item in logged} == {
        "shap_bar",
        "shap_beeswarm",
        "shap_waterfall",
    }
    Path("driven.csv").write_text(Path("driven.csv").read_text().replace(",a,", ",z,"))
    with pytest.raises(UserError, match="has changed since"):
        api.explain("run")


def test_an_ensemble_within_an_ensemble_is_explained_as_its_members_are():
    job = Job(compose([*DRIVEN, "model=ridge"]))
    view, snapshots = job.problem.view(0, job.learner()), [job.problem.snapshot(0)]
    inner = Ensemble(models={"ridge": job.learner()}, memory=0)
    flat, nested = (
        explain_forecasts(model.fit(view), snapshots, np.ones(6, bool), 0).values
        for model in (inner, Ensemble(models={"inner": inner}, memory=0))
    )
    assert flat.abs().mean().idxmax().split()[0] == "driver"
    pd.testing.assert_frame_equal(nested, flat)


def test_a_formula_has_nothing_to_explain():
    with pytest.raises(UserError, match="has none to explain"):
        api.explain(*DRIVEN, "model=baseline", *QUICK)
