import numpy as np
import pandas as pd
import pytest
from helpers import panel_of
from hypothesis import given
from hypothesis import strategies as st

from outbreaklab.evaluation import View
from outbreaklab.models.curves import grid
from outbreaklab.models.curves.fitting import DECAY, FLOOR, PERIOD, Curves
from outbreaklab.models.curves.grid import fit_on_grid
from outbreaklab.models.curves.hybrid import Hybrid
from outbreaklab.models.curves.polishing import polish
from outbreaklab.models.curves.trend import trend
from outbreaklab.models.curves.wave import LTF
from outbreaklab.papers.waves import outlook, wave_table

DAYS = np.arange(500.0)


def wave(days, scale=900, decay=-0.002, period=127.0, shift=30, floor=0.1):
    return scale * np.exp(decay * days) * (np.sin(np.pi * (days + shift) / period) ** 2 + floor)


def daily(values):
    return panel_of(
        pd.DataFrame({"date": pd.date_range("2020", periods=len(values)), "value": values})
    )


@given(st.integers(0, 999), st.integers(5, 40))
def test_the_trend_matches_polyfit_at_every_origin_despite_gaps(seed, window):
    values = np.random.default_rng(seed).normal(size=(1, 60))
    values[0, ::4] = np.nan
    lines = trend(values, np.arange(60)[None], window, np.array([1, 7]))[0]
    for origin in range(2, 60):
        days = np.flatnonzero(
            np.isfinite(values[0]) & (DAYS[:60] > origin - window) & (DAYS[:60] <= origin)
        )
        np.testing.assert_allclose(
            lines[origin],
            np.polyval(np.polyfit(days, values[0, days], 1), origin + np.array([1, 7])),
            atol=1e-9,
        )


def test_the_curve_gives_the_reconstructions_values(real_data):
    table = pd.read_csv(real_data.parent / "methods/tables/jordan_ltf_reconstruction_values.csv")
    curve = Curves.of(np.array([185, -0.003, 365 * np.pi / 9.01, 1080, 0.07, 0]))
    np.testing.assert_allclose(curve.at(table["t"].to_numpy()), table["ltf"], atol=1e-6)


def test_a_planted_curve_is_recovered_and_its_next_peak_foreseen():
    panel = daily(wave(DAYS))
    found = LTF().curves(panel, np.array([[399]])).stacked().ravel()
    np.testing.assert_allclose(found[:5], [900, -0.002, 127, 30, 0.1], rtol=1e-3)
    coming, past = outlook(panel, LTF())
    later = np.arange(500.0, 630)
    assert (
        abs((coming["peak_date"].item() - pd.Timestamp("2020")).days - later[wave(later).argmax()])
        <= 2
    )
    assert past["error_height"].abs().median() < past["naive_error_height"].abs().median()


def test_origins_fitted_together_match_each_fitted_on_its_own_past():
    rng, days = np.random.default_rng(0), np.arange(400.0)
    values = 100 * np.sin(days / rng.uniform(30, 60, (3, 1))) ** 2 + rng.poisson(20, (3, 400))
    values[rng.random(values.shape) < 0.1] = np.nan
    ends = rng.integers(150, 400, (3, 4))
    together = fit_on_grid(values, days, ends).stacked()
    for (row, column), end in np.ndenumerate(ends):
        alone = fit_on_grid(values[[row], : end + 1], days[: end + 1], np.array([[end]]))
        np.testing.assert_allclose(together[:, row, column], alone.stacked()[:, 0, 0], rtol=1e-6)


def test_a_new_segment_keeps_the_shape_and_refits_scale_and_phase():
    values = np.concatenate([wave(DAYS[:400]), wave(DAYS[:100], scale=2000, shift=5)])
    panel, model = daily(values), LTF(segments=["2021-02-04"], repair=False)
    old, young, rephased = (
        model.curves(panel, np.array([[day]])).stacked().ravel() for day in (399, 405, 440)
    )
    np.testing.assert_array_equal(young, old)
    np.testing.assert_array_equal(rephased[[1, 2, 4]], old[[1, 2, 4]])
    assert (rephased[0], rephased[3]) == (pytest.approx(2000, rel=0.03), pytest.approx(5, abs=1.5))


@pytest.mark.parametrize(
    ("values", "expected"),
    [(wave(DAYS, period=130, decay=0), 0), (100 + 3 * DAYS, 1), (wave(DAYS[:130]), 0.5)],
)
def test_the_blend_leans_on_whichever_part_did_better(values, expected):
    panel = daily(values)
    view = View(panel=panel, cutoff=panel.dates[-1], prediction_length=14, levels=(0.5,))
    assert Hybrid().fit(view).trend_weights_["all"][-1] == expected


def test_a_short_history_is_flagged():
    panel = daily(wave(DAYS[:200]))
    remarks = (
        LTF()
        .fit(View(panel=panel, cutoff=panel.dates[-1], prediction_length=1, levels=(0.5,)))
        .remarks()
    )
    assert "reconstruction" in remarks[0]
    assert "fewer than two fitted periods" in remarks[1]


def test_the_wave_table_finds_peaks_and_troughs_through_noise():
    clean = wave(DAYS[:450], decay=0, period=130, shift=0)
    waves = wave_table(daily(clean * np.random.default_rng(0).normal(1, 0.05, 450)))
    day = {
        name: (waves[name] - pd.Timestamp("2020")).dt.days.to_numpy()
        for name in ("peak_date", "end")
    }
    np.testing.assert_allclose(day["peak_date"][:3], [65, 195, 325], atol=8)
    np.testing.assert_allclose(day["end"][:3], [130, 260, 390], atol=3)
    assert list(waves["ongoing"]) == [False, False, False, True]


@pytest.fixture(params=[0, 0.1], ids=["whole", "with gaps"])
def noisy_waves(request):
    """Some are flat or deep enough for the floor's bounds to bind. Each has its own last day."""
    rng, days = np.random.default_rng(0), np.arange(400.0)
    shapes = np.sin(np.pi * (days + rng.uniform(0, 99, (12, 1))) / rng.uniform(70, 350, (12, 1)))
    values = rng.poisson(80 * (shapes**6 + np.geomspace(0.001, 5, 12)[:, None])).astype(float)
    values[rng.random(values.shape) < request.param] = np.nan
    return values, days, rng.integers(250, 400, (12, 1))


def test_the_grids_shortcut_finds_what_trying_every_point_does(noisy_waves, monkeypatch):
    quick = fit_on_grid(*noisy_waves)
    assert {FLOOR[0], FLOOR[1]} <= set(quick.floor.ravel())
    monkeypatch.setattr(grid, "_free_gains", lambda _, moments: np.full(moments.shape[1:], np.inf))
    np.testing.assert_array_equal(quick.stacked(), fit_on_grid(*noisy_waves).stacked())


def test_polishing_follows_the_valley_of_half_a_wave():
    days = np.arange(130.0)
    true = Curves(*np.array([2800, -0.016, 250, 235, 0.3, 0])[:, None, None])
    values, ends = true.at(days)[:, 0], np.array([[129]])
    polished = polish(fit_on_grid(values, days, ends), values, days, ends)
    # The grid's best is 6% off, and plain Levenberg-Marquardt steps stall there.
    np.testing.assert_allclose(polished.at(days + 14), true.at(days + 14), rtol=0.03)


def test_polishing_fits_as_well_as_scipy(noisy_waves):
    from scipy.optimize import least_squares

    values, days, ends = noisy_waves
    start = fit_on_grid(*noisy_waves)
    polished = polish(start, *noisy_waves).stacked()[:5, :, 0].T
    bounds = np.array([(0, np.inf), DECAY, PERIOD, (-np.inf, np.inf), FLOOR]).T

    def residuals(own, row):
        errors = Curves(*own, np.zeros(())).at(days) - values[row]
        return np.nan_to_num(errors[: ends[row, 0] + 1])

    for row, first in enumerate(start.stacked()[:5, :, 0].T):
        best = least_squares(residuals, first, bounds=bounds, x_scale="jac", args=(row,))
        assert np.sum(residuals(polished[row], row) ** 2) / 2 <= 1.0001 * best.cost
    assert ((polished >= bounds[0]) & (polished <= bounds[1])).all()
