"""Alarms, intensity, scenarios, beds and the reasons for a change, against known answers."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, cases, panel_of, with_vintages
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import outbreaklab
from outbreaklab import api
from outbreaklab.derived.delays import still_to_end
from outbreaklab.derived.intensity import THRESHOLDS, Intensity
from outbreaklab.derived.unusual import Alarms
from outbreaklab.errors import UserError
from outbreaklab.evaluation import Forecaster
from outbreaklab.suites.outbreaks import Outbreak

CUT = {"generation_time": [5, 2], "what_if": {"cut": {"transmission": 0.8}}}


def series(values, freq="W-SAT", end="2025-03-15", **columns):
    values = np.atleast_2d(values)
    dates = pd.date_range(end=end, periods=values.shape[1], freq=freq)
    names = np.repeat([f"L{n:03}" for n in range(len(values))], len(dates))
    rows = {"date": np.tile(dates, len(values)), "location": names, "value": values.ravel()}
    return pd.DataFrame(rows | columns)


class Poisson(Forecaster):
    """The true distribution of steady counts."""

    def __init__(self, mean=30):
        self.mean = mean

    def predict(self, view, dates):
        return np.tile(stats.poisson.ppf(view.levels, self.mean), (len(view.panel), len(dates), 1))


def alarms(counts, freq="W-SAT"):
    panel = panel_of(series(counts, freq))
    return Alarms.of(panel, np.ones_like(panel.values), np.zeros_like(panel.values))


@pytest.mark.parametrize(("freq", "length"), [("W-SAT", 12), ("W-SAT", 260), ("D", 90), ("ME", 60)])
@pytest.mark.parametrize(("level", "size"), [(0.3, 1e6), (20, 1e6), (300, 15)])
def test_p_values_are_no_smaller_than_chance_makes_them(freq, length, level, size):
    period = {"W-SAT": 52.18, "D": 7, "ME": 12}[freq]
    mean = level * np.exp(0.5 * (length > 12) * np.sin(2 * np.pi * np.arange(length) / period))
    counts = np.random.default_rng(0).negative_binomial(size, size / (size + mean), (400, length))
    found = alarms(counts, freq)
    assert np.mean(found.p_value < 0.05) <= 0.06
    assert found.table(0.05)["unusual"].sum() <= 1


def test_planted_outbreaks_are_ranked_and_a_seasons_usual_rise_is_none():
    mean = 20 + 400 * np.exp(-((((np.arange(260) - 262 + 26) % 52.18 - 26) / 4) ** 2))
    counts = np.random.default_rng(0).poisson(mean, (200, 260))
    counts[[5, 9], -1] += [250, 500]
    table = alarms(counts).table(0.05)
    assert mean[-1] > 1.3 * mean[-2]
    assert list(table.query("unusual").sort_values("unusual_rank").index) == [9, 5]
    assert table.loc[9, "unusual_expected"] == pytest.approx(mean[-1], rel=0.15)
    assert table.loc[9, "unusual_observed"] == counts[9, -1]


def test_the_flag_says_which_question_it_answers():
    rng, time = np.random.default_rng(0), np.arange(300)
    high_for_months = np.where(time >= 285, 200, 100)
    low_year = np.where(time >= 290, 30, 100) + 50 * (time == 299)
    table = alarms(rng.poisson([high_for_months, low_year])).table(0.05)
    assert list(table["unusual_for"]) == ["time of year", "recent course"]


def test_an_outbreak_is_seen_through_late_reports():
    rng = np.random.default_rng(0)
    final = series(rng.poisson(200, (10, 60)))
    final.loc[59, "value"] = 420
    early = final.assign(value=rng.binomial(final["value"], 0.4), as_of=final["date"])
    rows = pd.concat([early, final.assign(as_of=final["date"] + pd.Timedelta(days=7))])
    outlook = outbreaklab.forecast(rows[rows["as_of"] <= "2025-03-15"], model="baseline").outlook
    assert list(outlook["unusual"]) == [True] + 9 * [False]
    assert outlook["unusual_expected"][0] == pytest.approx(80, rel=0.1)


def seasons(heights, peak=30, rest=0):
    """Years of 52 weeks from a trough. Of the last there are only `rest` weeks."""
    shape = np.exp(-(((np.arange(52) - peak) / 5) ** 2))
    return np.concatenate([10 + height * shape for height in heights])[: rest - 52]


def test_thresholds_are_those_of_the_method_worked_by_hand():
    heights = [300, 500, 400, 700, 350, 450]
    before, within = [], []
    for season in seasons([*heights, 0], peak=26.3).reshape(6, 52):
        densest = np.argsort(-season, kind="stable")
        kernel = stats.norm.pdf(np.arange(-5, 6))
        gains = np.convolve(np.pad(season[densest], 5, "edge"), kernel, "valid") / season.sum()
        run = densest[: np.argmax(gains < 0.028)]
        before += sorted(season[: min(run)])[-5:]
        within += sorted(np.log(season[run]))[-5:]
    epidemic = np.mean(before) + 1.645 * np.std(before, ddof=1)
    bands = np.exp(np.mean(within) + stats.norm.ppf([0.4, 0.9, 0.975]) * np.std(within, ddof=1))
    found = Intensity.of(panel_of(series(seasons([*heights, 400], peak=26.3, rest=15))))
    assert found.seasons[0] == 6
    np.testing.assert_allclose(found.thresholds[0, 1:], bands, rtol=1e-3)
    assert found.thresholds[0, 0] == pytest.approx(epidemic, rel=1e-3)


@settings(max_examples=8)
@given(st.integers(0, 51), st.sampled_from([0.01, 1, 1000]))
def test_bands_follow_the_series_and_not_the_calendar_or_the_unit(weeks, unit):
    values = seasons([300, 500, 400, 700, 350, 450], rest=28)
    end = pd.Timestamp("2025-03-15") - pd.Timedelta(weeks=weeks)
    usual, moved = (
        Intensity.of(panel_of(rows)) for rows in (series(values), series(values * unit, end=end))
    )
    np.testing.assert_allclose(moved.thresholds, usual.thresholds * unit, rtol=1e-6)
    assert moved.table()["intensity"][0] == usual.table()["intensity"][0] == "low"


def test_a_pandemic_season_can_be_left_out_and_too_few_are_said():
    rows = series(seasons([400, 400, 9000, 400, 400, 400, 400], rest=30).round())
    peak = str(rows.loc[rows["value"].idxmax(), "date"].date())
    every, usual = (
        outbreaklab.forecast(rows, model="baseline", skip_seasons=own).outlook.iloc[0]
        for own in ([], [peak])
    )
    assert (every["seasons"], usual["seasons"]) == (6, 5)
    assert usual["very_high_threshold"] < 500 < 2000 < every["very_high_threshold"]
    for short, reason in (
        (rows[-120:], "need 3 earlier seasons"),
        (rows.assign(value=50), "no epidemic"),
    ):
        made = outbreaklab.forecast(short, model="baseline")
        assert made.outlook["intensity"].isna().all() and "intensity" not in made.tables
        assert any(reason in note for note in made.notes)


@pytest.mark.parametrize("freq", ["W-SAT", "D"])
def test_chances_of_bands_are_those_of_the_forecasts_distribution(freq):
    days = 7 if freq == "D" else 1
    values = seasons([300, 500, 400, 700, 350, 450], rest=20).round().repeat(days)
    threshold = outbreaklab.forecast(series(values, freq), model="baseline").outlook[THRESHOLDS[0]][
        0
    ]
    made = outbreaklab.forecast(series(values, freq), 2 * days, model=Poisson(threshold))
    table = made.tables["intensity"]
    np.testing.assert_allclose(table.filter(regex="^p_(?!begun)").sum(axis=1), 1, atol=0.003)
    above = stats.poisson.sf(threshold, threshold) if days == 1 else 0.5
    assert table["p_low"].iloc[-1] == pytest.approx(above, abs=0.05)
    assert table["p_begun"].iloc[-1] >= table["p_low"].max()
    assert (made.outlook["intensity"][0], made.outlook["season_began"].isna()[0]) == (
        "baseline",
        True,
    )


@pytest.mark.parametrize(("freq", "days"), [("D", 1), ("W-SAT", 7)])
def test_a_cut_to_four_fifths_makes_a_flat_series_fall_as_euler_and_lotka_say(freq, days):
    made = outbreaklab.forecast(
        series([100_000] * 60, freq), 42 // days, model=Poisson(100_000), **CUT
    )
    medians = made.tables["what_if"]["median"].to_numpy()
    assert np.log(medians[-1] / medians[-1 - 14 // days]) / 14 == pytest.approx(-0.0438, abs=0.001)
    averted = made.tables["averted"]["median"].item()
    assert averted == pytest.approx((made.summary["median"].to_numpy() - medians).sum(), rel=0.005)


@pytest.mark.parametrize("options", [{}, {"cumulative": True}, {"thresholds": [500]}])
def test_a_scenario_changes_nothing_at_a_factor_of_one_or_before_its_date(options):
    rows = cases().assign(value=lambda own: own.groupby("location")["value"].cumsum())
    rows = rows if "cumulative" in options else with_vintages(cases())
    scenarios = {"same": {"transmission": 1}, "later": {"transmission": 0.5, "from": "2024-03-10"}}
    plain = outbreaklab.forecast(rows, model="stf", **options)
    made = outbreaklab.forecast(rows, model="stf", **options | CUT | {"what_if": scenarios})
    same, later = (made.tables["what_if"].query(f"scenario == {name!r}") for name in scenarios)
    pd.testing.assert_frame_equal(made.quantiles, plain.quantiles)
    pd.testing.assert_frame_equal(same.drop(columns="scenario"), plain.summary)
    lower = later["median"].to_numpy() < plain.summary["median"]
    assert list(lower) == list(later["target_end_date"] >= "2024-03-10")
    assert not made.tables["averted"].query("scenario == 'same'")["upper_95"].any()


def test_a_delay_puts_off_a_scenarios_effect_and_small_counts_keep_their_mean():
    scenario = {"what_if": {"cut": {"transmission": 0.8, "delay": 5}}}
    made = outbreaklab.forecast(series([1] * 60, "D"), 7, model=Poisson(1), **CUT | scenario)
    plain, (_, cut) = made.issued[0].outlook, made.issued[0].answers.scenarios["cut"]
    np.testing.assert_allclose(
        cut.paths[0].mean(1) / plain.paths[0].mean(1), [1] * 5 + [0.8] * 2, atol=0.03
    )


def test_r_over_time_follows_a_turn_and_ends_in_that_of_the_outlook():
    rates = np.where(np.arange(100) < 65, 0.05, -0.05)
    counts = np.random.default_rng(0).poisson(300 * np.exp(rates.cumsum()))
    made = outbreaklab.forecast(series(counts, "D"), model="baseline", generation_time=[5, 2])
    over_time = made.tables["reproduction"]["R"].to_numpy()
    np.testing.assert_allclose(over_time[[0, -1]], [1.04**6.25, 0.96**6.25], rtol=0.04)
    assert over_time[-1] == pytest.approx(made.outlook["R"].item())


@given(st.floats(0.5, 30), st.floats(0, 1.5), st.sampled_from([0.25, 1, 7]))
def test_the_chances_of_still_being_in_add_up_to_the_mean_stay(mean, spread, step):
    chances = still_to_end(mean, round(spread, 2) * mean, step)
    assert chances.sum() * step == pytest.approx(mean, rel=0.002)
    assert (np.diff(chances) <= 1e-9).all()


@pytest.mark.parametrize(("freq", "days"), [("D", 1), ("W-SAT", 7)])
@pytest.mark.parametrize("deviation", [0, 3, 7])
def test_beds_follow_littles_law_with_poisson_spread(freq, days, deviation):
    rows = series(np.random.default_rng(0).poisson(30 * days, 104), freq)
    made = outbreaklab.forecast(rows, 35 // days, model=Poisson(30 * days), stay=[7, deviation])
    last = made.tables["occupancy"].iloc[-1]
    assert list(made.tables["occupancy"]) == list(made.summary)
    truth = stats.poisson.ppf([0.025, 0.5, 0.975], 210)
    np.testing.assert_allclose(
        last[["lower_95", "median", "upper_95"]].astype(float), truth, atol=5
    )


def test_beds_start_from_the_files_count_and_pass_a_capacity_as_simulated_patients_do():
    rng, days = np.random.default_rng(0), np.arange(1, 15)
    rows = series(rng.poisson(30, 104), "D", Occupancy=150)
    made = outbreaklab.forecast(rows, model=Poisson(), stay=[7, 7], capacity={"L000": 205})
    beds = np.full((4000, 1), 150)
    for _ in days:
        stayed, came = (
            rng.binomial(beds[:, -1], np.exp(-1 / 7)),
            rng.poisson(210 * -np.expm1(-1 / 7), 4000),
        )
        beds = np.column_stack([beds, stayed + came])
    over, outlook = np.logical_or.accumulate(beds[:, 1:] > 205, axis=1), made.outlook.iloc[0]
    np.testing.assert_allclose(
        made.tables["occupancy"]["median"], 210 - 60 * np.exp(-days / 7), atol=2
    )
    assert (outlook["beds_now"], outlook["p_over_capacity"]) == (
        150,
        pytest.approx(over[:, -1].mean(), abs=0.05),
    )
    first = np.median(over[over[:, -1]].argmax(axis=1)) + 1
    assert abs((outlook["capacity_date"] - rows["date"].max()).days - first) <= 1
    assert any("far from what admissions" in note for note in made.notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"what_if": CUT["what_if"]}, "needs generation_time"),
        (
            CUT | {"what_if": {"x": {"transmission": 0.5, "from": "2020-01-01"}}},
            "after the newest data",
        ),
        (CUT | {"what_if": {"x": {"transmision": 0.5}}}, "transmis"),
        ({"capacity": 100}, "length of stay"),
        ({"stay": [7, 2], "capacity": {"nowhere": 5}}, "no location nowhere"),
        ({"stay": [7, 2], "occupancy": "icu"}, "no column 'icu'"),
        ({"stay": [7, 2], "ceiling": 100}, "percentage"),
    ],
)
def test_a_question_that_cannot_be_answered_is_refused(options, message):
    with pytest.raises(UserError, match=message):
        outbreaklab.forecast(series(np.arange(30)), model="baseline", **options)


@pytest.mark.parametrize(
    ("revised", "newest", "model", "parts", "cause"),
    [
        (100, 150, "baseline", [0, 50, 0], r"the new observations \(\+50\)"),
        (140, 130, "baseline", [40, -10, 0], r"revised data \(\+40\)"),
        (100, 100, Poisson(70), [0, 0, -30], r"the model \(-30\)"),
    ],
)
def test_a_change_is_put_down_to_its_cause(revised, newest, model, parts, cause):
    outbreaklab.forecast(
        series([100] * 30, end="2025-03-08"), model="baseline", out="weekly", plots=False
    )
    made = outbreaklab.forecast(
        series([100] * 29 + [revised, newest]), model=model, out="weekly", plots=False
    )
    changes = made.tables["changes"]
    assert changes[["revisions", "new_data", "model"]].values.tolist() == [parts] * 3
    assert (changes["earlier"] + sum(parts) == changes["now"]).all()
    assert re.search(f"comes most from {cause}", Path("weekly/brief.html").read_text("utf-8"))


def test_a_repeated_forecast_is_still_compared_with_another_models_earlier_one():
    keep = {"out": "weekly", "plots": False}
    outbreaklab.forecast(series([100] * 30, end="2025-03-08"), model="baseline", **keep)
    for model in ("baseline", "stf", "stf"):
        made = outbreaklab.forecast(series([100] * 30 + [150]), model=model, **keep)
        assert set(made.tables["changes"]["earlier"]) == {100}


def test_a_monthly_scenario_starts_with_the_first_month():
    made = outbreaklab.forecast(series([3000] * 40, "ME"), 1, model=Poisson(3000), **CUT)
    assert made.tables["averted"]["from"].item() == made.summary["target_end_date"].item()
    assert made.tables["what_if"]["median"].item() < 0.8 * 3000


def test_a_series_that_lags_is_judged_on_its_own_newest_values():
    counts = np.random.default_rng(0).poisson(50, (2, 100)).astype(float)
    counts[1, -4:] = [200, np.nan, np.nan, np.nan]
    made = outbreaklab.forecast(series(counts), model="baseline", plots=False)
    assert list(made.outlook["unusual"]) == [False, True]
    assert (
        "200 in the week to 22 February 2025" in made.brief() and "<dt>Unusual" not in made.brief()
    )


@pytest.mark.parametrize(
    ("freq", "length", "mean"), [("W-SAT", 312, 0.1), ("W-SAT", 312, 2), ("ME", 72, 50)]
)
def test_noise_has_no_seasons(freq, length, mean):
    counts = np.random.default_rng(0).poisson(mean, (100, length))
    assert Intensity.of(panel_of(series(counts, freq))).known.sum() <= 1


def test_a_stray_week_is_no_onset():
    values = seasons([300, 500, 400, 700, 350, 450], rest=15)
    values[-4] = 250
    assert Intensity.of(panel_of(series(values))).table()["season_began"].isna().all()


def test_beds_that_are_over_capacity_now_are_said_to_be():
    rows = series([100] * 60, "D", occupancy=1500)
    made = outbreaklab.forecast(rows, model="baseline", stay=[7, 4], capacity=1450, plots=False)
    assert made.outlook[["p_over_capacity", "beds_highest"]].values.tolist() == [[1, 1500]]
    assert "over 1,450 beds already" in made.brief()
    with pytest.raises(UserError, match="is beds in use"):
        outbreaklab.forecast(rows, model="baseline", stay=[7, 4], target="occupancy")


def test_with_many_series_the_brief_leads_with_those_that_need_attention():
    counts = np.random.default_rng(0).poisson(np.arange(10, 70)[:, None], (60, 40))
    counts[[2, 30], -1] += [80, 40]
    brief = outbreaklab.forecast(series(counts), model="baseline", plots=False).brief()
    assert re.findall(r"<tr><td>(L\d+)", brief)[:2] == ["L002", "L030"]
    assert brief.count("<tr>") <= 7 and "Assuming" not in brief and "Beds" not in brief


def test_an_explanation_of_a_forecast_names_its_signals_and_holidays():
    rng = np.random.default_rng(0)
    leading, other = 4000 * np.exp(rng.normal(0, 0.2, (2, 4, 100)).cumsum(axis=2))
    counts = rng.poisson(np.roll(leading, 2, axis=1) / 10)
    columns = {"cases": leading[:, 2:].ravel().round(), "noise": other[:, 2:].ravel().round()}
    series(counts[:, 2:], **columns).to_csv("cases.csv", index=False)
    words = ["data=csv", "data.path=cases.csv", "data.signals=[noise,cases]", "data.holidays=US"]
    made = api.forecast(*words, "model.memory=0", "out=next", *QUICK)
    explained = api.explain("from=next", "explain.step=2", "tracking=none")
    order = list(explained.tables["shap_importance"]["input"])
    assert order[0] == "cases" and {"noise", "holidays", "recent trend", "earlier years"} < set(
        order
    )
    medians = made.tables["summary"].query("horizon == 2")["median"]
    output = pd.read_csv(explained.out / "shap_values.csv")["output"]
    np.testing.assert_allclose(output, np.log(medians / counts[:, -1]), atol=0.06)


def test_the_suites_truth_is_littles_law_and_the_renewal_equations():
    flat = Outbreak("flat", "large", "daily", "delays", 0)
    assert flat.beds((7, 4)) == pytest.approx(1050, abs=100)
    shares = flat.shares_left(0.8, (5, 2))
    assert (shares[0], np.log(shares[-1] / shares[-6]) / 5) == pytest.approx(
        (0.8, -0.044), abs=0.004
    )
