from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, cases, make_hub, panel_of, with_vintages
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from outbreaklab import api
from outbreaklab.evaluation import Forecaster
from outbreaklab.evaluation.backtest import Backtest
from outbreaklab.evaluation.folds import CrossValidation
from outbreaklab.evaluation.loop import cross_validate
from outbreaklab.models.baseline import Baseline
from outbreaklab.models.ensemble.calibration import Calibrated
from outbreaklab.models.ensemble.pool import Ensemble, Pooling
from outbreaklab.nowcast.corrections import Corrections
from outbreaklab.nowcast.readings import Nowcast

SMALL = [
    *("model=ensemble", "model.memory=3", "model.models.trees.trees=3"),
    *("model.models.seasonal.steps=10", "model.models.seasonal.members=1"),
]


class Constant(Forecaster):
    def __init__(self, mean, deviation):
        self.mean, self.deviation = mean, deviation

    def predict(self, view, dates):
        return np.tile(
            stats.norm.ppf(view.levels, self.mean, self.deviation), (len(view.panel), len(dates), 1)
        )


def on_white_noise(model):
    rows = cases(60, [f"p{n}" for n in range(40)])
    rows["value"] = np.random.default_rng(0).normal(1000, 30, len(rows))
    problem = Backtest(panel_of(rows), Baseline(), cv=CrossValidation(folds=8), horizon=1)
    return cross_validate(problem, model, "ensemble")


@pytest.mark.parametrize("deviation", [15, 50])
def test_calibration_moves_any_forecaster_towards_its_nominal_coverage(deviation):
    model = Constant(1000, deviation)
    raw, calibrated, as_an_ensemble = (
        on_white_noise(own).scored["coverage_50"].mean()
        for own in (
            model,
            Calibrated(model=model, memory=40),
            Ensemble(models={"only": model}, memory=40),
        )
    )
    assert calibrated == as_an_ensemble
    assert abs(calibrated - 0.5) < 0.6 * abs(raw - 0.5)


def test_weight_moves_to_the_member_with_the_better_record():
    model = Ensemble(
        models={"wrong": Constant(1100, 30), "right": Constant(1000, 30)}, weights={"wrong": 3}
    )
    assert on_white_noise(model).models[-1].weights_[1] > 0.95
    assert on_white_noise(replace(model, skill=False)).models[-1].weights_[1] == 0.25


def test_first_reports_that_run_low_are_raised_and_settled_values_are_not():
    rows = cases(40, list("abcdef"))
    panel = panel_of(with_vintages(rows))
    fixed, truth = (
        Nowcast(panel, panel.releases.day.max(), Corrections.REVISIONS).panel.values,
        rows["value"].to_numpy().reshape(6, -1),
    )
    np.testing.assert_allclose(fixed[:, -1], truth[:, -1], rtol=0.02)
    np.testing.assert_allclose(fixed[:, :-1], truth[:, :-1])


@given(st.sampled_from([0.0, 0.1, 9.0]), st.booleans())
def test_a_lone_jump_is_doubted_but_a_common_one_is_believed(factor, everywhere):
    panel = panel_of(cases(20, list("abcdefg")).assign(value=500))
    values = panel.values.copy()
    values[: None if everywhere else 1, -1] *= factor
    made = Nowcast(panel.with_values(values), panel.dates[-1], Corrections.OUTLIERS)
    assert made.panel.values[0, -1] == (500 * factor if everywhere else 500)


def test_a_past_round_equals_the_replay_and_names_its_donors():
    donors = ["model.donors.simulated.length=60", "model.pretraining.steps=10"]
    words = ["data=hub", f"data.path={make_hub('hub')}", *SMALL, *donors, *QUICK]
    run = api.run(*words, "cv.start=2024-01-20", "cv.refit_every=2")
    assert "The model learned from donors: simulated." in (run.out / "run.json").read_text()
    replay = pd.read_parquet(run.out / "predictions.parquet").astype({"reference_date": str})
    made = api.forecast(*words, "round=2024-02-03").tables["forecast"]
    expected = replay.query("model_id == 'ensemble' and reference_date == '2024-02-03'")["value"]
    np.testing.assert_allclose(made["value"], expected, atol=1)
    explained = pd.read_csv(
        api.explain(str(run.out), "explain.rows=3", "tracking=none").out / "shap_values.csv"
    )
    np.testing.assert_allclose(
        explained["base"] + explained.filter(like="shap: ").sum(axis=1),
        explained["output"],
        atol=1e-5,
    )


def test_the_default_forecast_of_a_short_own_series_downloads_nothing(workspace):
    cases(10, ["a"]).drop(columns="location").to_csv("short.csv", index=False)
    result = api.forecast("data=csv", "data.path=short.csv", *SMALL[1:], *QUICK)
    assert result.title.startswith("ensemble forecast")
    assert any("foundation 100%" in note for note in result.notes)
    assert not any("baseline's forecast" in note for note in result.notes)
    assert not (workspace / "cache").exists()


def test_the_default_forecast_is_the_same_whatever_data_is_at_hand(real_data, monkeypatch):
    cases(50).to_csv("cases.csv", index=False)
    words = ["data=csv", "data.path=cases.csv", *SMALL, *QUICK]
    with_mirror = api.forecast(*words, "out=first").tables["forecast"]
    monkeypatch.delenv("OUTBREAKLAB_DATA")
    pd.testing.assert_frame_equal(
        api.forecast(*words, "out=second").tables["forecast"], with_mirror
    )


def test_no_member_pulls_the_pool_further_than_its_spread_allows():
    models = {"steady": Constant(1000, 30), "wild": Constant(3000, 30)}
    model = Ensemble(models=models, weights={"steady": 3}, skill=False, calibrate=False)
    free, held = (
        on_white_noise(own).scored["predicted"].iloc[0]
        for own in (model, replace(model, pooling=Pooling(spread=2)))
    )
    assert free > 1300
    # A quarter of the weight, at two half-widths of the 50% interval.
    assert held == pytest.approx(1000 + 0.25 * 2 * stats.norm.ppf(0.75) * 30, abs=0.5)


def test_the_record_of_monthly_series_goes_back_by_months():
    problem = Backtest(panel_of(cases(40, freq="ME")), Baseline(), cv=CrossValidation(folds=1))
    view = problem.view(0)
    fitted = Ensemble(models={"only": Baseline()}, memory=5).fit(view)
    assert [past.dates[0] for past in fitted.replay_.hindcasts] == list(view.panel.dates[:-6:-1])


@pytest.mark.pretrained
def test_chronos_follows_a_clean_wave_alone_and_as_a_member():
    cases(120).to_csv("cases.csv", index=False)
    words = ["data=csv", "data.path=cases.csv", "cv.folds=3", *QUICK]
    assert api.run(*words, "model=chronos").metrics["relative_wis"] < 0.6
    member = "model.models={chronos:{_target_:outbreaklab.models.pretrained.Chronos}}"
    pooled = api.run(*words, "model=ensemble", member, "model.weights={}", "model.memory=2")
    assert pooled.metrics["relative_wis"] < 0.6
    assert any("hindsight" in note for note in pooled.notes)
