import re

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, cases
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import outbreaklab
from outbreaklab import api
from outbreaklab.core import Forecast
from outbreaklab.derived.paths import quantiles_of
from outbreaklab.derived.probabilities import probability_above, read_quantiles
from outbreaklab.errors import UserError
from outbreaklab.evaluation import Forecaster


class Known(Forecaster):
    """The true distribution of Poisson counts around 100."""

    def predict(self, view, dates):
        return np.tile(stats.poisson(100).ppf(view.levels), (len(view.panel), len(dates), 1))


def frame(values, freq="W-SAT", names=None):
    dates = pd.date_range("2022-01-01", periods=values.shape[1], freq=freq)
    rows = pd.DataFrame(values.T, dates, names or [f"L{n}" for n in range(len(values))])
    return rows.rename_axis(index="date", columns="location").stack().rename("value").reset_index()


def wide(samples):
    return samples.pivot(index="output_type_id", columns=["location", "horizon"], values="value")


@given(st.floats(1, 50), st.integers(0, 100))
def test_reading_normal_quantiles_gives_that_normal_distribution(deviation, seed):
    levels, scores = (0.05, 0.3, 0.5, 0.9), np.random.default_rng(seed).normal(size=50)
    drawn = read_quantiles(stats.norm(1000, deviation).ppf(levels), levels, scores)
    np.testing.assert_allclose(drawn, 1000 + deviation * scores)
    np.testing.assert_array_equal(
        quantiles_of(drawn, levels), np.quantile(drawn, levels, method="inverted_cdf")
    )


@given(st.lists(st.integers(0, 9), min_size=5, max_size=5), st.floats(-4, 4))
def test_paths_and_chances_are_of_one_distribution_in_the_tails_too(steps, score):
    levels, quantiles = (0.05, 0.25, 0.5, 0.75, 0.95), 500 + np.cumsum([steps], axis=1, dtype=float)
    value = read_quantiles(quantiles, levels, np.array([[score]]))[0]
    forecast = Forecast(pd.DataFrame({"horizon": [1]}), quantiles, levels)
    # Equal quantiles are a mass at one value, so the chance jumps there.
    above, at_least = (probability_above(forecast, value + own)[0] for own in (1e-6, -1e-6))
    assert above - 1e-9 <= stats.norm.sf(score) <= at_least + 1e-9


def test_samples_keep_the_quantiles_and_are_repeatable_whole_numbers():
    made = outbreaklab.forecast(cases(), model="stf")
    samples = made.samples(4000)
    by_task = samples.groupby(["location", "horizon"])["value"]
    for name, level in (("lower_50", 0.25), ("median", 0.5), ("upper_95", 0.975)):
        assert by_task.quantile(level).to_numpy() == pytest.approx(made.summary[name], rel=0.06)
    assert (samples["value"] % 1 == 0).all() and samples.equals(made.samples(4000))


def test_errors_go_together_as_they_did_in_the_past():
    steps = np.random.default_rng(0).normal(size=(3, 104)) * 0.05
    walks = 5000 * np.exp(np.cumsum([steps[0], 0.9 * steps[0] + 0.44 * steps[1], steps[2]], axis=1))
    drawn = wide(outbreaklab.forecast(frame(walks), model="baseline").samples(2000)).corr()
    assert drawn.loc[("L0", 1), ("L0", 4)] == pytest.approx(0.5, abs=0.15)
    assert drawn.loc[("L0", 2), ("L1", 2)] == pytest.approx(0.9, abs=0.1)
    assert abs(drawn.loc[("L0", 2), ("L2", 2)]) < 0.3


def test_running_totals_of_independent_counts_cover_as_they_claim():
    totals = np.random.default_rng(0).poisson(100, (40, 260)).cumsum(axis=1)
    tried = outbreaklab.backtest(
        frame(totals, "D"), Known(), cumulative=True, cv={"folds": 8, "stride": 14}
    )
    last = tried.scores.query("model_id == 'known' and horizon == 14")
    assert 0.45 < last["coverage_50"].mean() < 0.65


def test_the_chance_of_any_date_above_a_threshold():
    rows = frame(np.random.default_rng(0).poisson(100, (2, 100)))
    made = outbreaklab.forecast(rows, 8, model=Known(), thresholds=[110])
    once = stats.poisson(100).sf(110)
    assert made.outlook["p_any_above_110"].to_numpy() == pytest.approx(
        1 - (1 - once) ** 8, abs=0.08
    )
    assert made.outlook["total_median"].to_numpy() == pytest.approx(800, abs=4)


def test_thresholds_by_location_and_as_rates():
    rows = frame(np.random.default_rng(0).poisson(100, (2, 60)))
    rows["population"] = rows["location"].map({"L0": 1e5, "L1": 1e6})
    made = outbreaklab.forecast(
        rows, 1, model=Known(), thresholds={"L1": 100}, rate_thresholds=[50]
    )
    assert made.summary["p_above_threshold"].tolist() == pytest.approx(
        [np.nan, 0.48], abs=0.04, nan_ok=True
    )
    assert made.outlook["p_any_above_50_per_100k"].tolist() == [1, 0]
    with pytest.raises(UserError, match="no location L7"):
        outbreaklab.forecast(rows, model=Known(), thresholds={"L7": 1})
    with pytest.raises(UserError, match="needs populations"):
        outbreaklab.forecast(rows.drop(columns="population"), model=Known(), rate_thresholds=[1])


def test_paths_add_up_across_strata_and_totals():
    parts = cases(locations=["a/young", "a/old", "b/young", "b/old"])
    parts[["county", "age"]] = parts.pop("location").str.split("/", expand=True)
    sums = [
        parts.assign(**dict.fromkeys(keys, "all"))
        for keys in (["county"], ["age"], ["county", "age"])
    ]
    rows = pd.concat([parts, *sums]).groupby(["date", "county", "age"], as_index=False).sum()
    made = outbreaklab.forecast(rows, model="stf", location=["county", "age"], totals=["all"])
    drawn = wide(made.samples(50))
    assert drawn["all / all"].equals(drawn["a / all"] + drawn["b / all"])
    assert drawn["all / old"].equals(drawn["a / old"] + drawn["b / old"])
    medians = made.summary.query("horizon == 1").set_index("location")["median"]
    assert medians["all / young"] + medians["all / old"] == pytest.approx(
        medians["all / all"], rel=0.02
    )


def test_a_parent_without_rows_is_forecast_and_a_false_total_is_named():
    rows = cases(locations=["a", "b"])
    drawn = wide(
        outbreaklab.forecast(rows.assign(state="S"), model="stf", parent="state").samples(20)
    )
    assert drawn["S"].equals(drawn["a"] + drawn["b"])
    made = outbreaklab.forecast(cases(locations=["a", "b", "c", "T"]), model="stf", totals=["T"])
    assert any("not the sums" in note and "T" in note for note in made.notes)


def test_samples_are_written_in_hubverse_columns_within_a_limit():
    cases().to_csv("cases.csv", index=False)
    words = ("data=csv", "data.path=cases.csv", "model=baseline", *QUICK)
    samples = pd.read_parquet(api.forecast(*words, "samples=7").out / "samples.parquet")
    assert set(samples["output_type"]) == {"sample"}
    assert samples.groupby("output_type_id").size().to_dict() == dict.fromkeys(range(1, 8), 12)
    with pytest.raises(UserError, match="is the limit"):
        api.forecast(*words, "samples=100000", "horizon=100")


def test_the_chance_for_one_date_is_that_of_its_paths_for_small_counts():
    rows = frame(np.random.default_rng(0).poisson(1, (3, 60)))
    made = outbreaklab.forecast(rows, 1, model="stf", thresholds=[1])
    assert made.summary["p_above_1"].tolist() == pytest.approx(
        made.outlook["p_any_above_1"].tolist(), abs=0.03
    )


def test_a_median_alone_still_has_its_whole_outlook():
    made = outbreaklab.forecast(
        cases(), model="stf", quantiles=[0.5], thresholds=[9], peak_by="2024-04-01"
    )
    assert made.outlook[["total_lower_95", "peak_upper_50", "p_any_above_9"]].notna().all(axis=None)
    assert "nan" not in re.sub(r"<img.*", "", made.brief())
