"""What every config in conf/model must satisfy. `quick/NAME.yaml` may shrink a slow one."""

import copy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import cases, panel_of, with_vintages
from sklearn.base import is_classifier

from outbreaklab.config.compose import compose
from outbreaklab.config.groups import choices
from outbreaklab.config.nested import merged, read_config
from outbreaklab.core import storage
from outbreaklab.core.build import with_defaults
from outbreaklab.errors import UserError
from outbreaklab.evaluation import Forecaster, TableModel, Tags
from outbreaklab.evaluation.loop import cross_validate
from outbreaklab.issuing.forecasting import issue
from outbreaklab.jobs.job import Job
from outbreaklab.transforms.increments import increments

MODELS = list(choices("model"))
PRETRAINED = {"chronos"}
ORIGIN, CUTOFF = pd.Timestamp("2024-05-04"), pd.Timestamp("2024-05-08")


def job_for(name, *words):
    quick = Path(__file__).parent / "quick" / f"{name}.yaml"
    changes = read_config(quick) if quick.is_file() else {}
    words = [*words, *(["model.network._target_=networks.Small"] if name == "torch" else [])]
    return Job(merged(compose([f"model={name}", *words]), {"model": changes}))


def forecasts(name):
    model = job_for(name).model
    return isinstance(model, Forecaster) or not (
        isinstance(model, TableModel) or is_classifier(model)
    )


FORECASTERS = [
    pytest.param(name, marks=[pytest.mark.pretrained] * (name in PRETRAINED))
    for name in MODELS
    if forecasts(name)
]
TABLE_MODELS = [name for name in MODELS if not forecasts(name)] + [
    "baseline",
    "mlp",
    "xgboost",
    "ridge",
]


def backtest(name, rows, *words, donor=None):
    rows.to_csv("own.csv", index=False)
    words = ["data=csv", "data.path=own.csv", *words]
    if donor is not None and getattr(job_for(name).model, "tags", Tags()).transfer:
        donor.to_csv("donor.csv", index=False)
        words += ["transfer=csv", "transfer.donors.csv.path=donor.csv", "transfer.steps=20"]
    job = job_for(name, *words)
    return job, cross_validate(job.problem, job.learner(), name)


def corrupted(rows):
    """Other numbers in everything published after the cutoff, and a new place with a long past."""
    later = rows["as_of"] > CUTOFF
    rows = rows.assign(value=rows["value"].where(~later, rows["value"] * 7 + 1000))
    rows["tests"] = rows["tests"].where(~later, 5.0)
    newcomer = rows[rows["location"] == "01"].drop_duplicates("date").assign(location="00")
    return pd.concat([rows, newcomer.assign(as_of=rows["as_of"].max())])


@pytest.mark.parametrize("name", FORECASTERS)
def test_nothing_published_after_an_origin_changes_its_forecast(name):
    own, donor = (
        with_vintages(cases(80, seed=seed)).assign(tests=lambda r: r["value"] * 3)
        for seed in (0, 1)
    )
    words = ["cv.start=2024-04-20", "cv.end=2024-05-18", "cv.refit_every=2", "data.signals=tests"]
    clean = backtest(name, own, *words, donor=donor)[1].predictions
    dirty = backtest(name, corrupted(own), *words, donor=corrupted(donor))[1].predictions
    before = (clean.tasks["reference_date"] <= ORIGIN).to_numpy()
    assert not clean.tasks["fallback"].any()
    pd.testing.assert_frame_equal(clean.tasks, dirty.tasks)
    np.testing.assert_array_equal(clean.quantiles[before], dirty.quantiles[before])
    assert not np.allclose(clean.quantiles[~before], dirty.quantiles[~before])


@pytest.mark.parametrize(
    "name", [name for name in MODELS if getattr(job_for(name).model, "tags", Tags()).local]
)
def test_a_local_model_forecasts_a_series_alike_without_the_others(name):
    job, outcome = backtest(name, cases(200, freq="D"), "cv.folds=1", "horizon=3")
    view, dates = job.problem.view(0), job.problem.folds[0].target_dates
    alone = replace(view, panel=view.panel.select(np.array([False, True, False])))
    np.testing.assert_allclose(
        outcome.models[0].predict(alone, dates), outcome.models[0].predict(view, dates)[1:2]
    )


@pytest.mark.parametrize("name", FORECASTERS)
def test_a_forecaster_repeats_itself_also_after_saving(name, workspace):
    job, outcome = backtest(name, cases(140, freq="D"), "cv.folds=1", "horizon=3")
    view, dates = job.problem.view(0), job.problem.folds[0].target_dates
    expected = outcome.models[0].predict(view, dates)
    assert expected.shape == (3, 3, 23)
    assert (np.diff(expected, axis=2) >= -1e-9).all()
    assert (expected >= 0).all()
    assert (expected[..., -1] > expected[..., 0]).all()
    assert not [key for key in vars(job.learner()) if key.endswith("_")]
    np.testing.assert_array_equal(
        copy.deepcopy(job.learner()).fit(view).predict(view, dates), expected
    )
    storage.save(outcome.models[0], workspace / "saved")
    assert {path.suffix for path in (workspace / "saved").iterdir()} <= {
        ".json",
        ".safetensors",
        ".parquet",
        ".skops",
    }
    np.testing.assert_array_equal(storage.load(workspace / "saved").predict(view, dates), expected)


@pytest.mark.parametrize("name", FORECASTERS)
def test_awkward_series_get_sane_forecasts(name):
    rows = cases(140, ["usual", "zero", "flat", "late", "stops", "gaps"], "D")
    place, day = rows["location"], rows.groupby("location").cumcount()
    rows["value"] = rows["value"].mask(place == "zero", 0).mask(place == "flat", 50)
    absent = (
        ((place == "late") & (day < 135))
        | ((place == "stops") & (day > 60))
        | ((place == "gaps") & (day % 3 == 1))
    )
    made = backtest(name, rows[~absent], "cv.folds=1", "horizon=3")[1].predictions
    medians = pd.Series(made.at(0.5)).groupby(made.tasks["location"]).max()
    assert len(medians) == 6
    assert np.isfinite(made.quantiles).all()
    assert medians["zero"] < 1
    assert 25 < medians["flat"] < 100


@pytest.mark.parametrize("name", FORECASTERS)
def test_forecasts_of_running_totals_never_fall(name):
    rows = cases(140, freq="D")
    rows["value"] = rows.groupby("location")["value"].cumsum()
    rows.loc[130:139, "value"] -= 2000
    job, outcome = backtest(name, rows, "cv.folds=1", "horizon=3", "data.cumulative=true")
    paths = outcome.predictions.quantiles.reshape(3, 3, -1)
    assert (np.diff(paths, axis=1) >= 0).all()
    assert (paths[:, 0, 0] >= job.problem.snapshot(0).known.last_value()).all()


def totals_with_vintages(rows):
    vintages = with_vintages(rows)
    before = (rows.groupby("location")["value"].cumsum() - rows["value"]).set_axis(
        pd.MultiIndex.from_frame(rows[["location", "date"]])
    )
    return vintages.assign(
        value=vintages["value"]
        + vintages.join(before.rename("before"), ["location", "date"])["before"]
    )


HISTORIES = {
    "short": cases(6),
    "long": with_vintages(cases(70)),
    "totals": totals_with_vintages(cases(70)),
}


@pytest.mark.parametrize("history", HISTORIES)
@pytest.mark.parametrize("name", FORECASTERS)
def test_a_forecast_a_replay_and_a_saved_model_agree(name, history, workspace):
    rows, date = HISTORIES[history], HISTORIES[history]["date"].max() - pd.Timedelta(weeks=2)
    words = [
        "horizon=4",
        f"cv.end={date:%F}",
        "cv.min_history=2",
        f"cv.start={date:%F}",
        f"data.cumulative={str(history == 'totals').lower()}",
    ]
    try:
        job, replay = backtest(
            name,
            rows,
            *words,
            donor=cases(60).assign(date=lambda r: r["date"] - pd.Timedelta(weeks=99)),
        )
    except UserError as error:
        assert history == "short" and "too short for" in str(error)
        return
    known = rows[rows.get("as_of", rows["date"]) <= job.problem.folds[0].cutoff]
    known.to_csv("own.csv", index=False)
    (made,) = issue(Job(job.config))[1]
    storage.save(made.saved, workspace / "saved")
    saved = storage.load(workspace / "saved")
    for quantiles in (
        made.forecast.quantiles,
        saved.predict()["value"],
        saved.predict(known)["value"],
    ):
        np.testing.assert_allclose(
            np.ravel(quantiles), replay.predictions.quantiles.ravel(), rtol=1e-5
        )


def test_running_totals_keep_their_vintages_and_gain_no_first_zero():
    panel = panel_of(HISTORIES["totals"], cumulative=True)
    for day in panel.dates[[1, 9, 30]] + np.timedelta64(4, "D"):
        totals = panel.as_of(day).values
        change = np.diff(totals)
        assert (change > 0).all()
        np.testing.assert_array_equal(increments(panel).as_of(day).values, change)


@pytest.mark.parametrize("name", TABLE_MODELS)
def test_a_table_model_repeats_itself_and_never_sees_held_out_outcomes(name, workspace):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {"a": rng.normal(size=150), "b": rng.choice(["x", "y"], 150), "c": rng.normal(size=150)}
    )
    rows["y"] = rows["a"] + rng.normal(0, 0.3, 150)
    if not forecasts(name) and name != "variant_paper_mlp":
        rows["y"] = np.where(rows["y"] > 0, "high", "low")
    rows.to_csv("table.csv", index=False)
    job = job_for(
        name, "data=table", "data.path=table.csv", "data.target=y", "cv=kfold", "cv.folds=2"
    )
    problem = job.problem
    outcome = cross_validate(problem, job.learner(), name, folds=[0])
    expected = outcome.models[0].predict(job.dataset.inputs)
    storage.save(outcome.models[0], workspace / "saved")
    pd.testing.assert_frame_equal(
        storage.load(workspace / "saved").predict(job.dataset.inputs), expected
    )
    frame, test = job.dataset.frame.copy(), problem.folds[0].test
    frame.loc[test, "y"] = frame.loc[test[::-1], "y"].to_numpy()
    frame.loc[test, "c"] = 1e6
    problem.table = replace(job.dataset, frame=frame)
    again = cross_validate(problem, job.learner(), name, folds=[0]).models[0]
    pd.testing.assert_frame_equal(again.predict(job.dataset.inputs), expected)


@pytest.mark.parametrize("name", ["mlp", "xgboost", "seasonal_naive"])
def test_unfitted_use_fails_clearly(name):
    panel_of(cases())
    job = job_for(name, "data=csv", "data.path=cases.csv")
    with pytest.raises(UserError, match="not fitted"):
        job.model.predict(job.problem.view(19), job.problem.folds[19].target_dates)


@pytest.mark.parametrize("name", ["mlp", "xgboost", "lstm", "tdnn"])
def test_the_config_shows_the_classs_defaults(name):
    job = Job(compose([f"model={name}"]))
    assert with_defaults({}, job.model) == with_defaults({}, type(job.model)())
