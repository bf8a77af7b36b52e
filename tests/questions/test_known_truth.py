"""The figures around a forecast, against simulated truth, and what must not change them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, cases, panel_of, with_vintages
from hypothesis import given, settings
from hypothesis import strategies as st

import outbreaklab
from outbreaklab import api
from outbreaklab.config.compose import compose
from outbreaklab.derived.growth import Growth
from outbreaklab.nowcast.late_reports import completion
from outbreaklab.nowcast.trend import Trend
from outbreaklab.suites import known_truth
from outbreaklab.suites.outbreaks import Outbreak
from outbreaklab.tracking.saved_model import load_model

LINE_LIST = {"aggregate": "count", "end": "2025-03-15"}


def series(values, freq="W-SAT", **columns):
    """A row of `values` for each location."""
    values = np.atleast_2d(values)
    dates = pd.date_range("2023-01-07", periods=values.shape[1], freq=freq)
    names = np.repeat([f"L{n:03}" for n in range(len(values))], len(dates))
    rows = {"date": np.tile(dates, len(values)), "location": names, "value": values.ravel()}
    return pd.DataFrame(rows | columns)


def growth_of(values, freq):
    panel = panel_of(series(values, freq))
    return Growth.of(panel, np.ones_like(panel.values), np.zeros_like(panel.values))


@pytest.mark.parametrize(("freq", "days"), [("D", 1), ("W-SAT", 7)])
@pytest.mark.parametrize("dispersion", [1e6, 20])
@pytest.mark.parametrize("level", [10, 1000])
def test_trends_are_called_with_known_error_rates(freq, days, dispersion, level):
    rng, times = np.random.default_rng(0), np.arange(-69 if days == 1 else -19, 1) * days
    for rate in (0, np.log(2) / 9):
        means = level * days * np.exp(rate * times)
        drawn = rng.negative_binomial(
            dispersion, dispersion / (dispersion + means), (200, len(times))
        )
        growth = growth_of(drawn, freq)
        called = pd.Series(growth.trends()).str.contains("growing" if rate else "growing|declining")
        assert called.mean() >= 0.9 if rate else called.mean() <= 0.05
        assert np.mean(np.abs(growth.rate - rate) < 1.96 * growth.error) >= 0.92
        assert np.median(growth.rate) == pytest.approx(rate, abs=0.005)


def test_a_level_series_of_many_cases_is_stable_and_one_of_few_is_unclear():
    counts = np.random.default_rng(0).poisson([[2000], [2]], (2, 30))
    assert list(growth_of(counts, "W-SAT").trends()) == ["stable", "unclear"]


def test_the_trends_variance_is_that_of_a_dense_inverse():
    counts = np.random.default_rng(0).poisson(30, (2, 12)).astype(float)
    trend = Trend.of(counts, np.ones_like(counts), np.zeros_like(counts), 1)
    lower = sum(np.diag(trend.factor[lag, : 24 - lag], -lag) for lag in range(3))
    inverse = np.linalg.inv(lower @ lower.T)
    np.testing.assert_allclose(trend.variance(np.eye(12)).ravel(), np.diag(inverse))
    assert not inverse[:12, 12:].any()


@pytest.mark.parametrize("course", ["fast growth", "flat", "declining"])
def test_the_nowcast_is_unbiased_at_each_growth_rate(course):
    ratios = []
    for seed in range(8):
        outbreak = Outbreak(course, ("small", "large")[seed % 2], "daily", "delays", seed)
        panel = panel_of(outbreak.line_list(), **LINE_LIST)
        made = completion(panel, panel.dates[-1])
        ratios.append(made.expected[0, -7:].sum() / outbreak.final(outbreak.last_dates).sum())
    assert 0.92 < np.median(ratios) < 1.08


@pytest.mark.parametrize("frequency", ["daily", "weekly"])
def test_how_cases_are_split_does_not_change_their_total(frequency):
    rows = Outbreak("fast growth", "small", frequency, "delays", 0).line_list()
    options = LINE_LIST | {"frequency": frequency, "model": "nowcast_baseline"}
    whole = outbreaklab.forecast(rows, location="province", **options)
    split = outbreaklab.forecast(rows, location="district", parent="province", **options)
    total = split.summary["location"] == "province"
    ends = ["median", "lower_95", "upper_95"]
    np.testing.assert_array_equal(split.summary[total][ends], whole.summary[ends])
    paths = split.samples(50).pivot_table("value", ["output_type_id", "horizon"], "location")
    np.testing.assert_array_equal(paths.pop("province"), paths.sum(axis=1))
    assert (paths % 1 == 0).all(axis=None) and (paths >= 0).all(axis=None)


@pytest.mark.parametrize("seed", [0, 1])
def test_the_ensembles_total_hardly_depends_on_the_split(seed):
    outbreak = Outbreak("fast growth", "large", "daily", "delays", seed)
    config = {"model": compose(["model=ensemble"])["model"]}
    whole, split = (known_truth.figures_of(outbreak, config, split=own) for own in (False, True))
    assert split["total_ratio"] == pytest.approx(whole["total_ratio"], rel=0.1)
    assert split["nowcast_ratio"] == whole["nowcast_ratio"]


def test_crossed_margins_add_up_in_every_path():
    cells = cases(40, [f"{region} {age}" for region in "ns" for age in "yo"])
    cells[["region", "age"]] = cells.pop("location").str.split(expand=True)
    margins = [
        cells.assign(**dict.fromkeys(keys, "all"))
        .groupby(["date", "region", "age"], as_index=False)
        .sum()
        for keys in (["age"], ["region"], ["age", "region"])
    ]
    made = outbreaklab.forecast(
        pd.concat([cells, *margins]), model="stf", location=["region", "age"], totals=["all"]
    )
    paths = made.samples(20).pivot_table("value", ["output_type_id", "horizon"], "location")
    for total, parts in (
        ("n / all", "n / [yo]"),
        ("all / y", "[ns] / y"),
        ("all / all", "[ns] / [yo]"),
    ):
        np.testing.assert_array_equal(paths[total], paths.filter(regex=parts).sum(axis=1))


@settings(max_examples=5)
@given(
    st.lists(st.sampled_from([0.001, 0.025, 0.1, 0.33, 0.9, 0.975]), unique=True), st.integers(0, 9)
)
def test_neither_the_levels_asked_for_nor_the_order_of_rows_changes_a_figure(levels, seed):
    rows = with_vintages(cases(40))
    rows.loc[rows.index[-1], "value"] *= 10
    whole = outbreaklab.forecast(rows, model="stf", thresholds=[900])
    other = outbreaklab.forecast(
        rows.sample(frac=1, random_state=seed),
        model="stf",
        thresholds=[900],
        quantiles=[0.5, *levels],
    )
    pd.testing.assert_frame_equal(other.summary, whole.summary)
    pd.testing.assert_frame_equal(other.outlook, whole.outlook)
    keys = ["location", "horizon", "output_type_id"]
    both = other.quantiles.merge(whole.quantiles, on=keys)
    assert len(both) and both["value_x"].equals(both["value_y"])
    assert set(other.quantiles["output_type_id"]) == {0.5, *levels}
    assert (other.quantiles["value"] % 1 == 0).all()


def test_the_command_the_function_and_the_saved_model_agree():
    rows = Outbreak("slow growth", "small", "daily", "delays", 0).line_list()
    rows.to_csv("list.csv", index=False)
    options = {"aggregate": "count", "location": "district", "parent": "province"}
    words = [f"data.{key}={value}" for key, value in options.items()]
    asked = ["model=ridge", "quantiles=[0.2,0.33]", *QUICK]
    command = api.forecast("data=csv", "data.path=list.csv", *words, *asked)
    function = outbreaklab.forecast(rows, model="ridge", quantiles=[0.2, 0.33], **options)
    saved = load_model(command.out / "model")
    for other in (function.quantiles, saved.predict(None)):
        np.testing.assert_array_equal(other["value"], command.tables["forecast"]["value"])


def test_no_figure_passes_the_population_or_100_percent():
    rising = np.round(np.r_[np.full(20, 3), 3 * 1.6 ** np.arange(1, 8)])
    town = outbreaklab.forecast(series(rising, population=500), 10, model="stf")
    assert town.quantiles["value"].max() == town.samples(500)["value"].max() == 500
    shares = series(rising + 0.5).rename(columns={"value": "pct_positive"})
    positive = outbreaklab.forecast(shares, 10, model="stf", target="pct_positive")
    assert positive.quantiles["value"].max() == 100
    assert positive.outlook["total_median"].isna().all() and "In all over" not in positive.brief()


def test_silent_releases_do_not_make_the_nowcast_explode():
    final = series(np.random.default_rng(0).poisson(1000, 40))
    late = final.assign(as_of=final["date"] + pd.Timedelta(weeks=4))
    rows = pd.concat([final.assign(value=0, as_of=final["date"]), late])
    made = outbreaklab.forecast(rows[rows["as_of"] <= final["date"].max()], model="stf")
    assert made.summary["median"].between(800, 1200).all()
    assert made.quantiles["value"].max() < 4000


def test_a_declared_closure_is_no_decline():
    closed = np.isin(np.arange(44), [5, 18, 27, 39]).astype(int)
    counts = np.random.default_rng(0).poisson(1000 - 600 * closed).astype(float)
    rows = series(np.where(np.arange(44) < 40, counts, np.nan), closed=closed)
    made = outbreaklab.forecast(rows, model="stf", future=["closed"])
    assert made.outlook["trend"].item() == "stable"


def test_a_doubted_report_makes_no_trend():
    counts = np.random.default_rng(0).poisson(100, (8, 30))
    counts[0, -1] = 1000
    assert outbreaklab.forecast(series(counts)).outlook["trend"][0] == "unclear"


def test_without_a_nowcast_the_ensemble_changes_no_value():
    counts = np.random.default_rng(0).poisson(100, (8, 30))
    counts[0, -1] = 1000
    rows = with_vintages(series(counts))
    assert len(outbreaklab.forecast(rows).tables["repairs"])
    assert "repairs" not in outbreaklab.forecast(rows, nowcast=False).tables


def test_a_backtest_scores_only_against_complete_values():
    outbreak = Outbreak("flat", "large", "daily", "delays", 0)
    made = outbreaklab.backtest(
        outbreak.line_list(), "stf", folds=5, horizon=3, out="run", **LINE_LIST
    )
    scored = pd.read_parquet(made.out / "scores.parquet")
    assert len(scored) == 2 * 5 * 3
    assert (scored["observed"] / outbreak.final(scored["target_end_date"])).mean() > 0.95


class TestTheBrief:
    def test_has_the_bounds_of_the_summary(self):
        made = outbreaklab.forecast(cases(locations=["A"]), model="stf")
        last = made.summary.iloc[-1]
        assert "{median:,.0f} ({lower_95:,.0f} to {upper_95:,.0f})".format(**last) in made.brief()

    def test_does_not_take_half_of_all_cases_for_their_total(self):
        counts = np.random.default_rng(0).poisson([[600], [200], [200], [200]], (4, 30))
        assert "<h1>All locations" in outbreaklab.forecast(series(counts), model="stf").brief()

    def test_adds_up_several_parents_once(self):
        rows = series(np.full((4, 30), 100)).assign(state=np.repeat(["east", "west"], 60))
        brief = outbreaklab.forecast(rows, model="baseline", parent="state").brief()
        assert "<h1>All locations: stable" in brief and "<dd>400</dd>" in brief

    def test_says_no_doubling_above_a_falling_forecast(self):
        season = np.tile(np.r_[np.full(44, 50), 50 * 1.5 ** np.arange(1, 9)].round(), 3)
        made = outbreaklab.forecast(series(season), model="seasonal_naive")
        assert made.outlook["trend"].item() == "growing"
        assert "expected to be lower" in made.brief() and "doubling" not in made.brief()

    def test_gives_a_running_totals_chance_for_the_running_total(self):
        totals = series(np.random.default_rng(0).poisson(50_000, 30).cumsum())
        made = outbreaklab.forecast(totals, model="stf", cumulative=True, thresholds=[1_600_000])
        assert "the running total is above 1,600,000 by" in made.brief()
        assert made.outlook["p_any_above_1600000"].item() == 1

    def test_states_no_nowcast_as_an_outcome(self):
        with_vintages(cases(locations=["A"])).to_csv("cases.csv", index=False)
        words = ("data=csv", "data.path=cases.csv", "model=stf", "out=weekly", *QUICK)
        api.forecast(*words, "data.until=2024-02-22")
        api.forecast(*words)
        brief = Path("weekly/brief.html").read_text("utf-8")
        assert "reports so far point to" in brief and "it came to" not in brief
        assert "can be checked yet" in brief


def test_the_judge_tells_a_model_from_the_baseline_and_repeats(monkeypatch):
    few = [Outbreak(course, "large", "daily", "delays", 0) for course in ("fast growth", "flat")]
    monkeypatch.setattr(known_truth, "outbreaks", lambda _: few)
    made = api.benchmark("suite=known_truth", "model=stf", "executor.workers=1", *QUICK)
    assert made.metrics["baseline_fast_growth_total_ratio"] < 0.3
    assert made.metrics["stf_flat_total_ratio"] == pytest.approx(1, abs=0.15)
    assert made.metrics["stf_fast_growth_called_growing"] == 1
    assert made.metrics["stf_flat_called_growing"] == 0
    assert api.benchmark(str(made.out / "config.yaml"), "out=again").metrics == made.metrics


@pytest.mark.parametrize("silent", [3, 8, 20])
def test_a_part_that_stops_reporting_takes_nothing_from_the_others(silent):
    rows = series(np.tile(np.round(100 * np.exp(0.04 * np.arange(40))), (3, 1)), state="all")[
        :-silent
    ]
    apart, joined = (outbreaklab.forecast(rows, model="stf", parent=own) for own in (None, "state"))
    medians = (own.summary.query("location == 'L000'")["median"] for own in (apart, joined))
    np.testing.assert_array_equal(*medians)


@pytest.mark.parametrize("parent", [None, "state"])
def test_a_part_that_joins_is_no_growth(parent):
    values = np.full((3, 40), 1000.0)
    values[2] = [np.nan] * 38 + [3000] * 2
    made = outbreaklab.forecast(series(values, state="all").dropna(), model="stf", parent=parent)
    assert ": stable</h1>" in made.brief()
    assert made.summary.query("location == 'L000'")["median"].tolist() == [1000] * 4


def test_a_parent_adds_up_no_percentages():
    rows = series([[60.5] * 30, [70.5] * 30], state="all").rename(columns={"value": "percent"})
    made = outbreaklab.forecast(
        rows, 1, model="stf", target="percent", parent="state", thresholds=[100]
    )
    assert made.summary["median"].tolist() == pytest.approx([60.5, 70.5])
    assert not made.summary["p_above_100"].any()
    assert "makes no totals" in " ".join(made.notes)


@pytest.mark.parametrize("until", ["2025-03-10", "2025-03-13", "2025-03-16"])
def test_cases_that_are_reported_on_mondays_do_not_decline_through_the_week(until):
    rng = np.random.default_rng(2)
    onset = pd.date_range(end="2025-03-16", periods=120).repeat(rng.poisson(100, 120))
    known = onset + pd.to_timedelta(rng.poisson(4, len(onset)), "D")
    rows = pd.DataFrame(
        {"date": onset, "as_of": known + pd.to_timedelta(-known.day_of_week % 7, "D")}
    )
    made = outbreaklab.forecast(rows, model="nowcast_baseline", aggregate="count", until=until)
    assert made.outlook["trend"].item() in ("stable", "unclear")
    assert made.summary["median"].iloc[0] == pytest.approx(100, rel=0.2)


def test_a_doubted_report_is_doubted_in_its_total_and_leaves_the_other_parts_alone():
    counts = np.random.default_rng(5).poisson(100, (6, 60))
    counts[0, -1] = 900
    rows = pd.concat(
        series(own, location=name, state="T") for name, own in zip("ABCDEF", counts, strict=True)
    )
    made = outbreaklab.forecast(rows, parent="state")
    first = made.summary.query("horizon == 1").set_index("location")
    assert first.loc[["B", "T"], "median"].tolist() == pytest.approx([100, 600], rel=0.12)
    assert made.outlook.set_index("location").loc["T", "trend"] == "unclear"


def flat_line_list():
    rng, days = np.random.default_rng(1), pd.date_range("2025-03-01", "2025-05-31")
    onset = days.repeat(rng.poisson(90, len(days)))
    people = pd.DataFrame(
        {"date": onset, "location": rng.choice(list("NSE"), len(onset)), "state": "All"}
    )
    return people.assign(as_of=onset + pd.to_timedelta(rng.poisson(3, len(onset)), "D")).query(
        "as_of <= '2025-05-31'"
    )


@pytest.mark.parametrize("last_report", ["2025-05-19", "2025-05-25", "2025-05-29"])
def test_a_district_that_falls_silent_is_no_decline(last_report):
    people = flat_line_list().query("location != 'E' or as_of <= @last_report")
    made = outbreaklab.forecast(people, 7, aggregate="count", parent="state", model="stf")
    assert (
        not made.outlook.set_index("location")
        .loc[["All", "N"], "trend"]
        .str.contains("declining")
        .any()
    )
    assert made.summary.query("location == 'N'")["median"].mean() == pytest.approx(30, rel=0.2)
    assert "look incomplete" in made.brief()


def test_the_brief_names_a_district_that_has_just_joined_and_corrections_that_are_off():
    people = flat_line_list()
    options = {"aggregate": "count", "parent": "state", "model": "stf"}
    joined = outbreaklab.forecast(
        people.query("location != 'E' or date >= '2025-05-18'"), **options
    ).brief()
    assert "start of reporting (E)" in joined
    assert "switched off" not in joined
    plain = outbreaklab.forecast(people, nowcast=False, **options).brief()
    assert "switched off" in plain
    assert "start of reporting" not in plain


@pytest.mark.parametrize("days", [103, 110])
def test_a_closure_without_any_case_spoils_no_open_day(days):
    closed = (np.arange(days + 17) % 17 == 0).astype(int)
    counts = np.where(
        np.arange(len(closed)) < days, np.random.default_rng(0).poisson(100 * (1 - closed)), np.nan
    )
    made = outbreaklab.forecast(series(counts, "D", closed=closed), 17, future=["closed"]).summary
    is_open = closed[days:] == 0
    assert made["lower_95"][is_open].min() > 60
    assert made["median"][is_open].between(85, 115).all()
    assert made["upper_95"][~is_open].max() <= 1


def test_a_collapse_is_doubted_with_vintages_as_it_is_without():
    rows = series([*np.random.default_rng(0).poisson(500, 60), 100], location="A")
    first = rows.assign(as_of=rows["date"], value=(0.97 * rows["value"]).round())
    later = rows.assign(as_of=rows["date"] + pd.Timedelta(days=7))[:-1]
    for own in (rows, pd.concat([first, later])):
        assert outbreaklab.forecast(own, model="stf").outlook["trend"].item() == "unclear"


def test_the_brief_gives_no_old_or_substituted_value_as_the_newest():
    counts = np.random.default_rng(0).poisson(100, 30)
    behind = pd.concat([series(counts, location="A"), series(counts, location="B")[:-3]])
    assert f"not reported; {counts[-4]} up to " in outbreaklab.forecast(behind, model="stf").brief()
    fallen = series(np.r_[counts[:-1], -300].cumsum())
    assert (
        "running total fell" in outbreaklab.forecast(fallen, cumulative=True, model="stf").brief()
    )


@pytest.mark.parametrize("level", [5, 50, 500])
def test_any_date_is_at_least_as_likely_to_pass_a_threshold_as_one_of_them(level):
    rows = pd.DataFrame(
        {"date": pd.date_range("2024-01-06", periods=60, freq="7D"), "value": level}
    )
    tables = outbreaklab.forecast(rows, thresholds=[level]).tables
    most = tables["summary"][f"p_above_{level}"].max()
    assert tables["outlook"][f"p_any_above_{level}"].item() >= most - 0.01
