import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, cases, panel_of, with_vintages
from hypothesis import given
from hypothesis import strategies as st

import outbreaklab
from outbreaklab import api
from outbreaklab.nowcast.late_reports import completion
from outbreaklab.nowcast.truncation import suspected_truncation

SHARES = np.array([0.3, 0.6, 0.85, 1.0])


def late_reports(means, freq="W-SAT", shares=SHARES, seed=0, location="A"):
    """Vintages in which each case is reported after a delay. Also gives the final counts."""
    rng, dates = (
        np.random.default_rng(seed),
        pd.date_range("2016-01-02", periods=len(means), freq=freq),
    )
    final = rng.poisson(means)
    so_far = rng.multinomial(final, np.diff(shares, prepend=0)).cumsum(axis=1)
    rows = [
        (date, location, so_far[time, age], dates[time + age])
        for time, date in enumerate(dates)
        for age in range(min(len(shares), len(dates) - time))
    ]
    return pd.DataFrame(rows, columns=["date", "location", "value", "as_of"]), final


@pytest.mark.parametrize("freq", ["D", "W-SAT", "ME"])
def test_the_nowcast_completes_the_newest_values_and_learns_the_delay(freq):
    rows, final = late_reports(np.full(80, 4000), freq)
    made = outbreaklab.forecast(rows, 2, model="stf").nowcast
    medians = made[made["output_type_id"] == 0.5]
    assert medians["horizon"].tolist() == [-2, -1, 0]
    assert medians["value"].to_numpy() == pytest.approx(final[-3:], rel=0.05)


def test_its_intervals_hold_what_they_claim():
    means = 300 * (1.3 + np.sin(np.arange(160) / 6))
    parts = [late_reports(means, seed=seed, location=f"L{seed}")[0] for seed in range(4)]
    panel, inside = panel_of(pd.concat(parts)), []
    for time in range(40, 155):
        day = panel.dates[time]
        ends = completion(panel.as_of(day), day).quantiles((0.025, 0.25, 0.75, 0.975))[:, -1]
        final = panel.values[:, time, None]
        inside.append((ends[:, :2] <= final) & (final <= ends[:, :1:-1]))
    wide, narrow = np.concatenate(inside).mean(axis=0)
    assert 0.92 < wide < 0.995
    assert 0.42 < narrow < 0.62


def test_a_growing_outbreak_in_a_line_list_is_not_forecast_to_fall():
    rng, days = np.random.default_rng(1), pd.date_range("2025-01-01", periods=70)
    means = 40 * np.exp(0.02 * np.arange(84))
    onsets = days.repeat(rng.poisson(means[:70]))
    people = pd.DataFrame(
        {"date": onsets, "as_of": onsets + pd.to_timedelta(rng.poisson(4, len(onsets)), "D")}
    )
    made = outbreaklab.forecast(people[people["as_of"] <= days[-1]], model="stf", aggregate="count")
    assert made.summary["median"].mean() == pytest.approx(means[70:].mean(), rel=0.3)
    assert made.outlook["growth_rate"].item() > 0
    assert any("start from a nowcast" in note for note in made.notes)


def test_weekdays_have_their_own_delays():
    dates = pd.date_range("2025-01-06", periods=97)
    first = pd.DataFrame(
        {"date": dates, "value": np.where(dates.day_of_week > 4, 200, 900), "as_of": dates}
    )
    later = first.assign(value=1000, as_of=dates + pd.Timedelta(days=1))[:-1]
    panel = panel_of(pd.concat([first, later]))
    assert panel.values[0, -1] == 200
    assert completion(panel, panel.dates[-1]).expected[0, -1] == pytest.approx(1000, rel=0.15)


def test_downward_revisions_and_a_skipped_release():
    rows = with_vintages(cases(locations=["A"]).assign(value=1000))
    newest = rows["date"] == rows["date"].max()
    too_high = panel_of(rows.replace({"value": {800: 1300}}))
    assert completion(too_high, too_high.releases.day.max()).expected[0, -1] == pytest.approx(
        1000, abs=5
    )
    skipped = panel_of(rows.assign(value=rows["value"].mask(newest, 0)))
    assert completion(skipped, skipped.releases.day.max()).expected[0, -1] == pytest.approx(
        1000, abs=5
    )


@given(st.integers(30, 55))
def test_later_reports_never_reach_an_earlier_nowcast(time):
    rows = late_reports(np.full(60, 200))[0]
    day = np.datetime64(np.unique(rows["as_of"])[time], "D")
    changed = rows.assign(value=rows["value"].where(rows["as_of"] <= day, 9999))
    one, other = (completion(panel_of(own).as_of(day), day) for own in (rows, changed))
    np.testing.assert_array_equal(one.quantiles((0.1, 0.5)), other.quantiles((0.1, 0.5)))


def test_a_rise_is_measured_from_the_nowcast_and_the_baseline_stays_naive():
    rows = late_reports(np.full(60, 4000))[0]
    naive, fair = (
        outbreaklab.forecast(rows, 1, model=name).summary
        for name in ("baseline", "nowcast_baseline")
    )
    assert naive["median"].item() == rows["value"].iloc[-1]
    assert fair["median"].item() == pytest.approx(4000, rel=0.05)
    assert fair["p_rise"].item() == pytest.approx(0.5, abs=0.02)
    assert (
        outbreaklab.forecast(rows, 1, model="nowcast_baseline", nowcast=False)
        .summary["median"]
        .item()
        < 1500
    )


def test_the_forecast_inherits_the_nowcasts_uncertainty():
    late = late_reports(np.full(80, 60), shares=np.array([0.05, 0.3, 0.7, 1.0]))[0]
    made = outbreaklab.forecast(late, 1, model="nowcast_baseline")
    completed = made.issued[0].snapshot.completed.to_frame()[["date", "value"]]
    certain = outbreaklab.forecast(completed, 1, model="baseline").summary
    assert made.summary["median"].item() == certain["median"].item()
    assert made.summary["upper_95"].item() > certain["upper_95"].item()


def test_running_totals_are_nowcast_as_totals():
    dates = pd.date_range("2024-01-06", periods=40, freq="7D")
    final = pd.DataFrame(
        {"date": dates, "value": 100 * np.arange(1, 41), "as_of": dates + pd.Timedelta(weeks=1)}
    )
    rows = pd.concat([final[:-1], final.assign(value=final["value"] - 50, as_of=dates)])
    made = outbreaklab.forecast(rows, 1, model="nowcast_baseline", cumulative=True)
    assert made.nowcast.query("horizon == 0 and output_type_id == 0.5")["value"].item() == 4000
    assert made.summary["median"].item() == pytest.approx(4100, abs=2)


@pytest.mark.parametrize(("freq", "ending"), [("D", [0.85, 0.7, 0.4, 0.1]), ("W-SAT", [0.4])])
def test_without_vintages_a_slide_widens_the_interval_and_gets_a_note(freq, ending):
    shares = np.concatenate([np.ones(100), ending])
    rows = pd.DataFrame(
        {
            "date": pd.date_range("2023-01-07", periods=len(shares), freq=freq),
            "value": np.random.default_rng(2).poisson(200 * shares),
        }
    )
    made, whole = (outbreaklab.forecast(own, 2, model="stf") for own in (rows, rows[:100]))
    assert (made.summary["lower_95"] < 120).all() and (made.summary["upper_95"] > 200).all()
    assert any("still to come" in note for note in made.notes)
    assert not any("still to come" in note for note in whole.notes)


def test_a_backtest_scores_nowcasts_beside_the_reported_values():
    late_reports(np.full(60, 500))[0].to_csv("late.csv", index=False)
    run = api.run(
        "data=csv", "data.path=late.csv", "model=stf", "score.derived=true", "cv.folds=8", *QUICK
    )
    scores = run.tables["scores_of_derived"].query("quantity == 'nowcast'")
    assert (scores["relative_to_naive"] < 0.2).all() and scores["tasks"].sum() == 24


def test_a_waves_steep_decline_is_not_taken_for_late_reports():
    days = np.arange(70)
    counts = np.random.default_rng(0).poisson(5000 * np.exp(-(((days - 35) / 14) ** 2)))
    panel = panel_of(
        pd.DataFrame({"date": pd.date_range("2024-01-01", periods=70), "value": counts})
    )
    suspected = [
        suspected_truncation(panel.between(end=day))[0].where.any() for day in panel.dates[40:]
    ]
    assert sum(suspected) <= 3
