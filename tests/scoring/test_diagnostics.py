"""Phases, PIT histograms and worst forecasts, where the right answer is known."""

import itertools

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, cases, panel_of
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from outbreaklab import api
from outbreaklab.core.forecast import HUB_LEVELS
from outbreaklab.derived.phases import PHASES, phases
from outbreaklab.evaluation import View
from outbreaklab.models.climatology import Climatology
from outbreaklab.scoring.quantile import pit_histogram

EDGES, LEVELS = np.linspace(0, 1, 11), np.array(HUB_LEVELS)
WAVES = 20 + 2000 * np.exp(-(((np.arange(104) % 52 - 25) / 6) ** 2))


def phases_of(values):
    dates = pd.date_range("2020-01-04", periods=len(values), freq="7D")
    return np.array(PHASES)[phases(panel_of(pd.DataFrame({"date": dates, "value": values})))[0]]


def in_turn(names):
    return [name for name, _ in itertools.groupby(names)]


@given(st.floats(1e-3, 1e3))
def test_each_wave_passes_through_the_phases_in_order_in_any_unit(unit):
    found = phases_of(WAVES * unit)
    assert in_turn(found) == ["trough", *PHASES, *PHASES]
    assert list(found[[25, 77]]) == ["peak", "peak"]


@pytest.mark.parametrize("mean", [0.3, 3, 30, 3000])
def test_counting_noise_makes_no_wave(mean):
    assert set(phases_of(np.random.default_rng(0).poisson(mean, 150))) == {"trough"}


def test_a_wave_that_is_cut_off_has_no_peak():
    assert in_turn(phases_of(WAVES[:23])) == ["trough", "onset", "growth"]
    assert in_turn(phases_of(WAVES[28:52])) == ["decline", "trough"]


@pytest.mark.parametrize("truth", [stats.norm(50, 5), stats.poisson(4)])
def test_the_pit_of_the_true_distribution_is_flat(truth):
    observed = truth.rvs(20_000, random_state=0)
    quantiles = np.tile(truth.ppf(LEVELS), (len(observed), 1))
    np.testing.assert_allclose(pit_histogram(observed, quantiles, LEVELS, EDGES), 0.1, atol=0.03)


def test_the_pit_of_a_forecast_that_is_too_low_leans_as_theory_says():
    observed = stats.norm(1).rvs(20_000, random_state=0)
    shares = pit_histogram(observed, np.tile(stats.norm.ppf(LEVELS), (20_000, 1)), LEVELS, EDGES)
    np.testing.assert_allclose(shares, np.diff(stats.norm(1).cdf(stats.norm.ppf(EDGES))), atol=0.01)


def test_a_backtest_scores_every_task_in_one_phase_and_finds_a_planted_miss():
    rows = cases(80)
    planted = (rows["location"] == "01") & (rows["date"] == rows["date"].iloc[70])
    rows.loc[planted, "value"] = 50_000
    rows.to_csv("cases.csv", index=False)
    words = ("data=csv", "data.path=cases.csv", "model=seasonal_naive", *QUICK, "plots=true")
    result = api.run(*words)
    by_phase = result.tables["scores_by_phase"].query("model_id == 'seasonal_naive'")
    assert by_phase["tasks"].sum() == result.metrics["tasks"]
    assert np.average(by_phase["wis"], weights=by_phase["tasks"]) == pytest.approx(
        result.metrics["wis"]
    )
    np.testing.assert_allclose(result.tables["pit"].groupby("model_id")["share"].sum(), 1)
    worst = result.tables["worst_forecasts"].iloc[0]
    assert worst["location"] == "01"
    assert 0 < (rows["date"].iloc[70] - worst["reference_date"]).days <= 28
    assert {"phases_and_pit.png", "worst_forecasts.png"} <= {
        p.name for p in result.out.glob("plots/*")
    }


def test_climatology_gives_the_quantiles_of_the_same_weeks_in_earlier_years():
    panel = panel_of(cases(170, ["a"]).drop(index=[66]))
    view = View(panel=panel, cutoff=panel.dates[-1], prediction_length=1, levels=HUB_LEVELS)
    same_weeks = 170 - np.add.outer([52, 104, 157], np.arange(-2, 3))
    made = Climatology().predict(view, panel.dates_after(1))[0, 0]
    np.testing.assert_allclose(made, np.nanquantile(panel.values[0, same_weeks], HUB_LEVELS))
