import numpy as np
import pandas as pd
import pytest
from helpers import TINY_MLP, cases
from scipy import integrate, stats

import outbreaklab
from outbreaklab.derived.growth import reproduction_number
from outbreaklab.errors import UserError
from outbreaklab.evaluation import Forecaster


def growing(rate, freq, length, places=1, level=300):
    dates = pd.date_range("2024-01-06", periods=length, freq=freq)
    means = (
        level * np.exp(rate * (dates - dates[-1]).days) * np.where(dates.day_of_week == 6, 0.4, 1)
    )
    rng = np.random.default_rng(0)
    return pd.concat(
        pd.DataFrame({"date": dates, "location": f"L{n}", "value": rng.poisson(means)})
        for n in range(places)
    )


@pytest.mark.parametrize(("freq", "length"), [("D", 60), ("W-SAT", 14)])
@pytest.mark.parametrize(("rate", "trend"), [(0.05, "growing"), (-0.04, "declining")])
def test_growth_finds_a_known_rate(freq, length, rate, trend):
    outlook = outbreaklab.forecast(growing(rate, freq, length, 60), model="baseline").outlook
    assert outlook["growth_rate"].mean() == pytest.approx(rate, abs=0.003)
    assert outlook["doubling_time"].median() == pytest.approx(np.log(2) / rate, rel=0.1)
    assert outlook["growth_rate_lower_95"].le(rate).mean() > 0.9
    assert (outlook["trend"] == trend).mean() > 0.95


def test_a_flat_series_is_seldom_given_a_trend():
    trends = outbreaklab.forecast(growing(0, "W-SAT", 60, 200, 30), model="baseline").outlook[
        "trend"
    ]
    assert trends.isin(["growing", "declining"]).mean() < 0.22


def test_the_reproduction_number_solves_the_euler_lotka_equation():
    generation = stats.gamma(a=(5 / 2) ** 2, scale=2**2 / 5)
    discounted = integrate.quad(lambda days: np.exp(-0.07 * days) * generation.pdf(days), 0, 200)[0]
    assert reproduction_number(np.array(0.07), 5, 2) == pytest.approx(1 / discounted)
    made = outbreaklab.forecast(
        growing(0.07, "D", 40, level=1e5), model="baseline", generation_time=[5, 2]
    )
    assert made.outlook["R"].item() == pytest.approx(1 / discounted, rel=0.01)


class Hill(Forecaster):
    """Peaks at 5,000 on the ninth step."""

    def predict(self, view, dates):
        curve = 5000 * np.exp(-(((np.arange(len(dates)) - 8) / 3) ** 2))
        return np.tile(
            curve[:, None] * (0.99 + 0.02 * np.array(view.levels)), (len(view.panel), 1, 1)
        )


def test_a_peak_is_the_highest_of_what_was_seen_and_what_is_to_come():
    rows = cases(locations=["A", "B"])
    newest = rows["date"].max()
    rows.loc[
        (rows["location"] == "B") & (rows["date"] == newest - pd.Timedelta(weeks=3)), "value"
    ] = 9000
    made = outbreaklab.forecast(
        rows, model=Hill(), peak_by=(newest + pd.Timedelta(weeks=15)).date()
    )
    assert (made.outlook["peak_date"] - newest).dt.days.tolist() == [63, -21]
    assert made.outlook["peak_median"].tolist() == pytest.approx([5000, 9000], abs=5)
    assert made.summary["horizon"].max() == 4
    with pytest.raises(UserError, match="over a year"):
        outbreaklab.forecast(rows, model=Hill(), peak_by="2030-01-01")


def holidays(ahead):
    rng, dates = (
        np.random.default_rng(0),
        pd.date_range("2022-01-01", periods=120 + len(ahead), freq="7D"),
    )
    holiday = np.append(rng.random(120) < 0.12, ahead).astype(float)
    rows = pd.DataFrame({"date": dates, "holiday": holiday, "noise": rng.normal(size=len(dates))})
    return rows.assign(value=pd.Series(rng.poisson(400 * 0.5 ** holiday[:120])))


@pytest.mark.parametrize(
    "model", ["stf", dict(word.removeprefix("model.").split("=") for word in TINY_MLP[:3])]
)
def test_a_covariate_known_in_advance_moves_its_dates_alone(model):
    made = outbreaklab.forecast(
        holidays([0, 1, 0, 0]), model=model, target="value", future=["holiday", "noise"]
    )
    assert made.summary["median"].tolist() == pytest.approx([400, 200, 400, 400], rel=0.15)


def test_only_declared_covariates_are_seen_ahead_and_a_gap_in_them_is_named():
    rows, options = holidays([0, 1]), {"target": "value", "horizon": 2}
    known, unknown = (
        outbreaklab.backtest(
            rows, "stf", cv={"stride": 1, "folds": 40}, **options, **{role: ["holiday"]}
        ).metrics
        for role in ("future", "signals")
    )
    assert known["wis"] < 0.6 * unknown["wis"]
    assert known["baseline_wis"] == unknown["baseline_wis"]
    notes = outbreaklab.forecast(rows, 4, model="stf", target="value", future=["holiday"]).notes
    assert any("holiday is not given for every date" in note for note in notes)


def test_a_series_that_has_ended_is_left_out_and_old_data_is_called_stale():
    rows = cases()
    rows = rows[(rows["location"] != "NA") | (rows["date"] < "2023-06-01")]
    made = outbreaklab.forecast(rows, model="stf")
    for table in (made.summary, made.quantiles, made.outlook, made.samples(2)):
        assert set(table["location"]) == {"01", "NO"}
    assert "NA (2023-05-27)" in " ".join(made.notes) and "stale" in " ".join(made.notes)
    fresh = rows.assign(date=rows["date"] + (pd.Timestamp.today().normalize() - rows["date"].max()))
    assert "stale" not in " ".join(outbreaklab.forecast(fresh, model="stf").notes)
