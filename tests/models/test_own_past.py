"""What the pretrained networks learn from the series in front of them, where the truth is known."""

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, cases, panel_of
from scipy.special import expit
from scipy.stats import poisson

import outbreaklab
from outbreaklab import api
from outbreaklab.evaluation import View
from outbreaklab.explain.pretrained import shapley_values
from outbreaklab.models.foundation.counting_noise import with_counting_noise
from outbreaklab.models.foundation.forecaster import Foundation
from outbreaklab.tracking.saved_model import load_model
from outbreaklab.transforms.quantiles import KNOTS

DATES = pd.date_range(end="2025-10-25", periods=5 * 52, freq="7D")
# The week that holds 29 October.
CLOSED = ((DATES - pd.Timedelta(days=28)).month == 10) & ((DATES - pd.Timedelta(days=28)).day <= 7)
both_models = pytest.mark.parametrize("model", ["foundation", "ensemble"])


def forecast(values, model, horizon, end="2025-11-01", **columns):
    dates = pd.date_range(end=end, periods=len(values), freq="7D")
    rows = pd.DataFrame({"date": dates, "value": values} | columns)
    signals = [name for name in columns if name != "population"]
    return outbreaklab.forecast(rows, model=model, horizon=horizon, signals=signals).summary


@both_models
@pytest.mark.parametrize("lead", [1, 3])
def test_a_signal_is_read_at_its_own_lead_beside_a_useless_one(model, lead):
    rng = np.random.default_rng(lead)
    cases, other = 4000 * np.exp(rng.normal(0, 0.25, (2, 130)).cumsum(axis=1) * 0.6)
    admissions = rng.poisson(np.roll(cases, lead) / 10)[10:]
    made = forecast(admissions, model, lead, cases=cases[10:].round(), other=other[10:].round())
    truth, alone = cases[-lead:] / 10, forecast(admissions, model, lead)
    np.testing.assert_allclose(made["median"], truth, rtol=0.1)
    width, without = ((own["upper_95"] - own["lower_95"]).iloc[-1] for own in (made, alone))
    assert width < 0.6 * without


@pytest.mark.parametrize("lead", [5, 10])
def test_a_daily_signal_is_read_at_its_own_lead(lead):
    rng, dates = np.random.default_rng(lead), pd.date_range(end="2025-11-01", periods=150)
    cases = 5000 * np.exp(rng.normal(0, 0.08, (10, 150 + lead)).cumsum(axis=1))
    keys = {"date": np.tile(dates, 10), "location": np.arange(10).repeat(150)}
    values = {"value": rng.poisson(cases[:, :-lead] / 10), "cases": cases[:, lead:].round()}
    rows = pd.DataFrame(keys | {name: own.ravel() for name, own in values.items()})
    made = (
        outbreaklab.forecast(rows, lead, model="foundation", signals=own) for own in (["cases"], [])
    )
    truth = cases[:, -lead:].ravel() / 10
    error, without = (np.abs(np.log(own.summary["median"] / truth)).mean() for own in made)
    assert error < min(0.06, without / 2)


def test_a_signal_on_a_log_scale_is_read_as_well():
    rng = np.random.default_rng(2)
    logs = 8 + rng.normal(0, 0.2, (122, 1)).cumsum()
    admissions = rng.poisson(np.exp(logs[:-2]) / 10)
    for signal in (logs[2:] / np.log(10), logs[2:] - logs.mean()):
        made = forecast(admissions, "foundation", 2, wastewater=signal)
        np.testing.assert_allclose(made["median"], np.exp(logs[-2:]) / 10, rtol=0.1)


def of_week(number):
    return lambda ends: ends.isocalendar().week.to_numpy() == number


def holding(month, day):
    return lambda ends: (
        (ends - pd.to_datetime([f"{y}-{month}-{day}" for y in ends.year])).days // 7 == 0
    )


@pytest.mark.parametrize(
    ("end", "dips"),
    [
        ("2025-11-02", of_week(46)),
        ("2026-03-01", of_week(11)),
        ("2026-05-17", of_week(22)),
        ("2026-07-04", holding(7, 14)),
        ("2021-04-18", holding(5, 1)),
    ],
)
def test_a_dip_that_keeps_to_a_weeks_number_or_a_date_is_expected_in_that_week_alone(end, dips):
    dates = pd.date_range(end=end, periods=320, freq="7D")
    values = np.random.default_rng(0).poisson(np.where(dips(dates), 400, 800))
    assert dips(dates.shift(2))[-1]
    np.testing.assert_allclose(
        forecast(values, "foundation", 3, end)["median"], [800, 400, 800], rtol=0.2
    )


@pytest.mark.parametrize("mean", [300, 10_000, 100_000])
def test_steady_daily_counts_get_poissons_interval(mean):
    values = np.random.default_rng(0).poisson(mean, (100, 121))
    keys = {
        "date": np.tile(pd.date_range(end="2025-11-01", periods=120), 100),
        "location": np.arange(100).repeat(120),
    }
    rows = pd.DataFrame(keys | {"value": values[:, :-1].ravel()})
    made = outbreaklab.forecast(rows, 1, model="foundation").summary
    outcomes = values[made["location"].astype(int), -1]
    assert ((made["lower_95"] <= outcomes) & (outcomes <= made["upper_95"])).mean() >= 0.9
    assert (made["upper_95"] - made["lower_95"]).median() < 1.3 * 3.92 * np.sqrt(mean)


def test_counts_keep_only_as_much_of_poissons_noise_as_they_show():
    noisy = np.random.default_rng(0).poisson(10_000, 200)
    counts, sure = np.array([noisy, np.full(200, 10_000)], float), np.full((2, 1, len(KNOTS)), 1e4)
    made = with_counting_noise(sure, counts)[:, 0]
    np.testing.assert_allclose(made, [poisson.ppf(KNOTS, 10_000), sure[1, 0]], atol=30)


@pytest.mark.parametrize(("size", "widest"), [(150, 1.5), (1000, 2.5)])
def test_a_signal_that_foretells_a_count_leaves_little_but_counting_noise(size, widest):
    rng = np.random.default_rng(size)
    cases = rng.poisson(10 * size * np.exp(rng.normal(0, 0.15, 122)))
    made, truth = (
        forecast(rng.poisson(cases[:-2] / 10), "foundation", 2, cases=cases[2:]),
        cases[-2:] / 10,
    )
    assert (np.abs(made["median"] - truth) < 1.5 * np.sqrt(truth)).all()
    assert (made["upper_95"] - made["lower_95"] < widest * 3.92 * np.sqrt(truth)).all()


@both_models
def test_an_epidemic_after_a_quiet_record_may_go_on_until_people_run_out(model):
    """Reed-Frost with R of 3.5 in a million people, forecast once 1% have been struck."""
    values = [1.0]
    while len(values) < 10:
        values.append((1e6 - sum(values)) * -np.expm1(-3.5 * values[-1] / 1e6))
    quiet = np.random.default_rng(0).poisson(1, 30)
    made = forecast([*quiet, *np.round(values[:-2])], model, 2, population=1e6)
    assert ((made["lower_95"] < values[-2:]) & (values[-2:] < made["upper_95"])).all()


@pytest.mark.parametrize("rate", [0.15, 0.3])
def test_a_share_keeps_rising_towards_its_ceiling(rate):
    share = expit(rate * np.arange(-18, 6))
    found = np.random.default_rng(0).binomial(4000, share[:-4]) / 40
    rows = pd.DataFrame({"date": DATES[-20:], "percent": found})
    made = outbreaklab.forecast(rows, 4, model="foundation", target="percent").summary
    np.testing.assert_allclose(made["median"], 100 * share[-4:], atol=3)


@both_models
def test_seasons_that_have_repeated_are_expected_a_year_ahead(model):
    weeks = np.arange(7 * 52 + 52)
    mean = 40 + 900 * np.exp(-(((weeks % 52.18 - 20) / 5) ** 2))
    made = forecast(np.random.default_rng(0).poisson(mean[:-52]), model, 52)
    assert np.abs(np.log(made["median"] / mean[-52:])).mean() < 0.15
    assert abs(made["median"].argmax() - mean[-52:].argmax()) <= 1
    assert ((made["lower_95"] < mean[-52:]) & (mean[-52:] < made["upper_95"])).all()
    assert np.median((made["upper_95"] - made["lower_95"]) / np.sqrt(mean[-52:])) < 3 * 3.92


@both_models
def test_a_dip_that_has_come_each_year_is_expected_at_any_time_of_year(model):
    values = np.random.default_rng(0).poisson(np.where(CLOSED, 400, 800))
    made = forecast(values, model, 2, end=DATES[-1])
    np.testing.assert_allclose(made["median"], [400, 800], rtol=0.25)


@both_models
def test_growth_ends_sooner_where_people_run_out(model):
    values = (20 * 1.7 ** np.arange(9)).round()
    town, country = (forecast(values, model, 6, population=n)["median"] for n in (12_000, 5e7))
    assert town.sum() < country.sum() / 2
    assert town.iloc[-1] < town.max()


@pytest.mark.parametrize("reproduction", [1.8, 2.5])
def test_an_epidemic_that_has_struck_a_tenth_of_a_town_stays_within_the_rest(reproduction):
    """A Reed-Frost epidemic with a generation each week, of which every case is counted."""
    values = [5.0]
    while sum(values) < 1000:
        values.append((10_000 - sum(values)) * -np.expm1(-reproduction * values[-1] / 10_000))
    made = forecast(np.round(values), "foundation", 8, population=10_000)
    assert made["median"].sum() <= 10_000 - sum(values)


def test_an_explanation_credits_the_earlier_years_with_a_dip_and_adds_up_to_the_forecast():
    values = np.random.default_rng(0).poisson(np.where(CLOSED, 400, 800))
    panel = panel_of(pd.DataFrame({"date": DATES, "value": values}))
    view = View(panel=panel, cutoff=panel.dates[-1], prediction_length=1, levels=(0.5,))
    model = Foundation(rounded=False).fit(view)
    parts = shapley_values(model, view, 0).iloc[0]
    median = model.predict(view, panel.dates_after(1)).item()
    assert parts.sum() == pytest.approx(np.log((median + 1) / (values[-1] + 1)), abs=1e-3)
    assert (parts.idxmin(), parts["other locations"]) == ("earlier years", 0)


@pytest.mark.parametrize(
    ("words", "members"),
    [
        ([], ["foundation"]),
        (["data.signals=[tests]"], ["foundation", "seasonal", "trees"]),
        (
            ["model.donors=simulated", "model.pretraining.steps=5"],
            ["foundation", "seasonal", "trees"],
        ),
        (["model.standby=[]"], ["foundation", "seasonal", "trees"]),
        (["model.models.trees.depth=2"], ["foundation", "trees"]),
        (["model.models.foundation=null"], ["seasonal", "trees"]),
    ],
)
def test_the_default_fits_members_only_where_they_have_more_to_read_or_are_asked_for(
    words, members
):
    cases().assign(tests=lambda rows: 3 * rows["value"]).to_csv("cases.csv", index=False)
    made = api.forecast("data=csv", "data.path=cases.csv", "model.memory=0", *words, *QUICK)
    assert list(load_model(made.out / "model").model.weighted_members()) == members


def test_a_total_is_at_most_the_population():
    rows = pd.DataFrame({"date": DATES[-9:], "value": (20 * 1.7 ** np.arange(9)).round()})
    outlook = outbreaklab.forecast(rows.assign(population=12_000), horizon=8).tables["outlook"]
    assert outlook["total_upper_95"].item() == 12_000
