"""The shipped weights, alone and in the default ensemble, on series whose right forecast is plain."""

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, cases, panel_of
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import outbreaklab
from outbreaklab import api
from outbreaklab.errors import UserError
from outbreaklab.evaluation import View
from outbreaklab.models.foundation.forecaster import Foundation
from outbreaklab.models.foundation.shipped import FOLDER, shipped_weights

LEVELS = (0.025, 0.25, 0.5, 0.75, 0.975)
both_models = pytest.mark.parametrize("model", ["foundation", "ensemble"])


def frame_of(series, freq="7D", end="2025-10-31"):
    return pd.concat(
        pd.DataFrame(
            {
                "date": pd.date_range(end=end, periods=len(own), freq=freq),
                "location": name,
                "value": own,
            }
        )
        for name, own in series.items()
    ).reset_index(drop=True)


def forecast(series, model, horizon=4, freq="7D"):
    made = outbreaklab.forecast(frame_of(series, freq), model=model, horizon=horizon)
    return made.summary.set_index("location")


def view_of(rows, signals=(), steps=4):
    panel = panel_of(rows, signals=signals)
    return View(panel=panel, cutoff=panel.dates[-1], prediction_length=steps, levels=LEVELS)


def predicted(view, model=None):
    model = model or Foundation(rounded=False)
    return model.predict(view, view.panel.dates_after(view.prediction_length))


def quiet(length, count=4, seed=0):
    rng = np.random.default_rng(seed)
    return {f"quiet{n}": rng.poisson(30 * (n + 1), length) for n in range(count)}


def test_the_shipped_weights_are_small_and_have_one_set_without_real_data():
    assert sum(path.stat().st_size for path in FOLDER.iterdir()) < 30e6
    *dated, simulated = shipped_weights()
    assert (simulated.last_date, simulated.datasets) == (None, ())
    assert len(dated) + 1 == len(list(FOLDER.iterdir()))
    for path in FOLDER.glob("20*.safetensors"):
        assert type(simulated).read(path).last_date <= path.stem


def test_the_shipped_weights_saw_only_sets_with_open_terms(real_data):
    index = pd.read_csv(real_data / "corpus/index.csv")
    seen = {name for weights in shipped_weights() for name in weights.datasets}
    for_training = set(index.query("use == 'train'")["name"]) - {"au_flu"}
    assert (
        seen and {name for name in seen if not name.startswith(("jhu_", "owid_"))} <= for_training
    )


@given(
    st.sampled_from([own.last_date for own in shipped_weights() if own.last_date]),
    st.integers(-400, 400),
)
def test_a_forecast_uses_the_newest_weights_that_saw_nothing_after_its_origin(last, days):
    origin = pd.Timestamp(last) + pd.Timedelta(days=days)
    view = view_of(frame_of(quiet(8, 1), end=origin))
    used = Foundation().fit(view).weights_.last_date or ""
    dates = [own.last_date or "" for own in shipped_weights()]
    assert used == max(date for date in dates if date <= str(origin.date()))


def test_a_model_fitted_later_drops_its_weights_for_an_earlier_origin():
    early, late = (view_of(frame_of(quiet(20), end=end)) for end in ("2010-01-02", "2026-01-03"))
    np.testing.assert_array_equal(
        predicted(early, Foundation(rounded=False).fit(late)), predicted(early)
    )


@pytest.mark.parametrize("freq", ["D", "7D", "ME"])
@pytest.mark.parametrize("length", [3, 30, 400])
def test_any_history_is_forecast_and_less_surely_further_ahead(freq, length):
    walk = 500 * np.exp(np.random.default_rng(length).normal(0, 0.1, length).cumsum())
    made = predicted(view_of(frame_of({"a": walk.round()}, freq), steps=40))[0]
    assert (np.diff(made, axis=1) > 0).all()
    assert made[0, 0] < walk[-1] < made[0, -1]
    widths = np.log1p(made[:, -1]) - np.log1p(made[:, 0])
    # Three values do not show a random walk, so a year ahead may be as sure as a season.
    steps = [0, 3, 11, 25, 39] if length > 3 else [0, 3, 25]
    assert (np.diff(widths[steps]) > 0).all()


@given(st.floats(0.01, 1e4), st.permutations(range(4)))
def test_neither_the_unit_nor_the_order_of_locations_matters(factor, order):
    series = {name: own * 0.37 + 0.01 for name, own in quiet(30).items()}
    renamed = {str(n): own * factor * 1.001 for n, own in zip(order, series.values(), strict=True)}
    plain, other = (predicted(view_of(frame_of(own))) for own in (series, renamed))
    np.testing.assert_allclose(other[order] / factor / 1.001, plain, rtol=0.01)


def test_peers_and_signals_inform_a_forecast():
    rise = np.r_[np.full(27, 100), 130, 180, 260]
    own = np.random.default_rng(0).poisson(100, 30).astype(float)
    own[-2:] = np.nan
    calm, rising = (
        predicted(
            view_of(
                frame_of(
                    {"late": own}
                    | {f"p{n}": q * shape // 100 for n, q in enumerate(quiet(30, 8).values())}
                )
            )
        )
        for shape in (100, rise)
    )
    assert rising[0, 0, 2] > 1.2 * calm[0, 0, 2]
    path = 300 * np.exp(np.random.default_rng(1).normal(0, 0.15, 61).cumsum())
    rows = frame_of({"a": path[:-1].round()})
    low, high = (
        predicted(view_of(rows.assign(lead=np.r_[path[1:-1], path[-2] * change]), ["lead"]))[
            0, 0, 2
        ]
        for change in (0.75, 1.3)
    )
    assert high > 1.1 * low


@both_models
@pytest.mark.parametrize("before", [0, 70])
def test_weekly_doubling_goes_on(model, before):
    values = np.r_[np.full(before, 3), 3 * 2 ** np.arange(8)]
    medians = forecast({"a": values}, model)["median"].to_numpy()
    assert 1.6 * values[-1] < medians[0] < 2.3 * values[-1]
    assert (np.diff(medians) >= 0).all()


@both_models
def test_a_rise_out_of_season_among_quiet_places_does_not_turn_next_week(model):
    rng = np.random.default_rng(3)
    rising = rng.poisson(60 * np.exp(0.14 * np.maximum(np.arange(110) - 94, 0)))
    made = outbreaklab.forecast(
        frame_of(quiet(110) | {"rising": rising}, end="2024-06-08"), model=model
    )
    assert made.summary.query("location == 'rising'")["median"].iloc[0] >= rising[-1]


@both_models
def test_daily_growth_steps_and_stops_are_believed(model):
    growth = np.r_[np.full(55, 4), 4 * 2 ** (np.arange(25) / 3.5)].round()
    step, stop = quiet(80, 2, seed=1).values()
    step[-4:] *= 8
    stop[-12:] = 0
    made = forecast(quiet(80) | {"growth": growth, "step": step, "stop": stop}, model, 7, "D")
    assert made.loc["growth", "median"].iloc[0] == pytest.approx(
        growth[-1] * 2 ** (1 / 3.5), rel=0.2
    )
    assert made.loc["growth", "upper_95"].iloc[-1] > 4 * growth[-1]
    assert made.loc["step", "median"].iloc[0] == pytest.approx(240, rel=0.3)
    assert made.loc["stop", "median"].max() <= 1


@both_models
def test_steady_counts_get_about_the_poisson_interval(model):
    rng = np.random.default_rng(5)
    made = forecast({"steady": rng.poisson(250, 110), "rare": rng.poisson(0.1, 110)}, model)
    interval = made.loc["steady", ["lower_95", "upper_95"]].iloc[0]
    np.testing.assert_allclose(interval, stats.poisson.interval(0.95, 250), rtol=0.05)
    assert made.loc["rare", "median"].max() == 0


@both_models
def test_a_share_that_has_levelled_off_stays_level(model):
    shares = {
        str(n): (97 / (1 + np.exp(-0.45 * (np.arange(32) - 19 - n)))).round(1) for n in range(3)
    }
    assert forecast(shares, model)["median"].between(88, 102).all()


def test_fine_tuning_stands_beside_a_control_with_as_many_updates():
    cases(60).to_csv("cases.csv", index=False)
    words = [
        "data=csv",
        "data.path=cases.csv",
        "cv.folds=8",
        "cv.refit_every=8",
        "transfer=pretrained",
        *QUICK,
    ]
    # From random weights, one seed's score can be twice another's.
    result = api.run(*words, "model=foundation", "model.steps=100", "repeats=2")
    scores = result.tables["leaderboard"].set_index("model_id")["wis"]
    assert scores["foundation"] < scores["control"]
    assert result.tables["losses"]["step"].max() == 100
    with pytest.raises(UserError, match="no pretrained weights to start from"):
        api.run(*words, "model=mlp")
