import numpy as np
import pandas as pd
import pytest
from helpers import cases, panel_of
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from outbreaklab.core.forecast import HUB_LEVELS
from outbreaklab.evaluation import View
from outbreaklab.models.baseline import Baseline
from outbreaklab.models.seasonal_naive import SeasonalNaive
from outbreaklab.transforms.features import Features
from outbreaklab.transforms.quantiles import KNOTS, interpolation


def forecast(model, values, steps, levels):
    panel = panel_of(
        pd.DataFrame({"date": pd.date_range("2000", periods=len(values)), "value": values})
    )
    view = View(panel=panel, cutoff=panel.dates[-1], prediction_length=steps, levels=levels)
    return model.fit(view).predict(view, panel.dates[-1] + np.arange(1, steps + 1))[0]


def test_the_baseline_recovers_a_random_walks_quantiles():
    values = 1e4 + np.random.default_rng(0).normal(0, 10, 5000).cumsum()
    quantiles = forecast(Baseline(), values, 4, (0.05, 0.5, 0.95)) - values[-1]
    expected = 10 * np.sqrt(np.arange(1, 5))[:, None] * stats.norm.ppf([0.05, 0.5, 0.95])
    np.testing.assert_allclose(quantiles, expected, rtol=0.06, atol=1e-9)


def test_seasonal_naive_repeats_last_week_with_the_spread_of_its_errors():
    values = np.tile([900, 1000, 1100, 1000, 950, 1050, 1000], 200) + np.random.default_rng(
        0
    ).normal(0, 10, 1400)
    low, median, high = forecast(SeasonalNaive(error_origins=700), values, 9, (0.1, 0.5, 0.9)).T
    np.testing.assert_allclose(median, np.tile(values[-7:], 2)[:9])
    assert (high - low).mean() == pytest.approx(2 * stats.norm.ppf(0.9) * 10 * np.sqrt(2), rel=0.1)


def test_interpolation_is_exact_for_a_normal_distribution():
    np.testing.assert_allclose(
        stats.norm.ppf(KNOTS, 3, 2) @ interpolation(KNOTS, HUB_LEVELS),
        stats.norm.ppf(HUB_LEVELS, 3, 2),
    )


@given(st.floats(1e-4, 1e4), st.integers(0, 59), st.sampled_from(["D", "W-SAT"]))
def test_windows_have_no_unit_and_lead_back_to_the_values(factor, time, freq):
    panel = panel_of(cases(freq=freq))
    features, rows, times = (
        Features.for_panels([panel], window=8, prediction_length=2),
        np.arange(3),
        np.full(3, time),
    )
    windows = features.windows(panel, rows, times)
    scaled = features.windows(panel.with_values(panel.values * factor), rows, times)
    np.testing.assert_allclose(scaled.inputs, windows.inputs, atol=1e-5)
    assert windows.inputs.shape[1] == len(features.names())
    values = panel.values[:, :2]
    np.testing.assert_allclose(
        windows.to_values(windows.to_changes(values)[:, :, None])[:, :, 0], values
    )
