import numpy as np
import pandas as pd
import pytest
import scoringrules
from helpers import QUICK, cases, panel_of
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from outbreaklab import api
from outbreaklab.core.forecast import HUB_LEVELS, Forecast
from outbreaklab.errors import UserError
from outbreaklab.evaluation.backtest import Backtest
from outbreaklab.evaluation.loop import cross_validate
from outbreaklab.models.baseline import Baseline
from outbreaklab.scoring.classes import score_classes
from outbreaklab.scoring.paired import paired_difference
from outbreaklab.scoring.quantile import score_quantiles
from outbreaklab.scoring.summary import compare, summarise

LEVELS = np.array(HUB_LEVELS)
SEEDS = st.integers(0, 2**32 - 1)


def random_tasks(seed, count=50):
    rng = np.random.default_rng(seed)
    return rng.poisson(20, count) + 1.0, np.sort(rng.poisson(20, (count, len(LEVELS))) * 1.0)


@given(SEEDS)
def test_wis_matches_scoringrules_and_is_the_sum_of_its_parts(seed):
    observed, predicted = random_tasks(seed)
    scores = score_quantiles(observed, predicted, LEVELS)
    np.testing.assert_allclose(
        scores["wis"], scoringrules.crps_quantile(observed, predicted, LEVELS)
    )
    logged = scoringrules.crps_quantile(np.log1p(observed), np.log1p(predicted), LEVELS)
    np.testing.assert_allclose(scores["log_wis"], logged)
    np.testing.assert_allclose(
        scores[["dispersion", "overprediction", "underprediction"]].sum(axis=1), scores["wis"]
    )


@given(SEEDS)
def test_point_scores_match_scikit_learn(seed):
    scored = score_quantiles(*random_tasks(seed), LEVELS).assign(group=0)
    summary, pair = summarise(scored, ["group"]).iloc[0], (scored["observed"], scored["predicted"])
    mean = np.full(len(scored), pair[0].mean())
    expected = {
        "mae": metrics.mean_absolute_error(*pair),
        "mse": metrics.mean_squared_error(*pair),
        "rmse": metrics.root_mean_squared_error(*pair),
        "mape": metrics.mean_absolute_percentage_error(*pair),
        "r2": metrics.r2_score(*pair),
        "rae": metrics.mean_absolute_error(*pair) / metrics.mean_absolute_error(pair[0], mean),
        "mean_error": pair[1].mean() - pair[0].mean(),
    }
    assert summary[list(expected)].to_dict() == pytest.approx(expected)


def test_class_scores_match_scikit_learn():
    rng = np.random.default_rng(0)
    chances = pd.DataFrame(rng.dirichlet([1, 1, 1], 200), columns=list("abc"))
    observed = rng.choice(list("abc"), 200, p=[0.7, 0.2, 0.1]).astype(object)
    summary = summarise(score_classes(observed, chances).assign(group=0), ["group"]).iloc[0]
    assert summary["log_loss"] == pytest.approx(metrics.log_loss(observed, chances))
    assert summary["balanced_accuracy"] == pytest.approx(
        metrics.balanced_accuracy_score(observed, chances.idxmax(axis=1))
    )


def test_mase_of_the_baseline_on_a_line_is_the_horizon():
    problem = Backtest(panel_of(cases(30, ["a"]).assign(value=np.arange(30) * 3)), Baseline())
    scored = cross_validate(problem, Baseline(), "baseline").scored
    assert summarise(scored, ["horizon"])["mase"].tolist() == pytest.approx([1, 2, 3, 4])


def test_relative_scores_use_shared_tasks_only():
    observed, predicted = random_tasks(0)
    whole = score_quantiles(observed, predicted, LEVELS).assign(task=range(50), model_id="baseline")
    easy = whole.nsmallest(10, "wis").assign(model_id="picky")
    picky = compare(pd.concat([whole, easy]), [], "baseline").iloc[1]
    assert (picky["tasks"], picky["relative_wis"]) == (10, pytest.approx(1))


def test_paired_intervals_cover_a_true_difference():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(60):
        own = pd.DataFrame({"fold": np.arange(400) // 10, "task": range(400), "model_id": "a"})
        # All tasks of a fold share their luck, which resampling single tasks would miss.
        own["wis"] = 11 + rng.normal(size=40).repeat(10)
        result = paired_difference(
            pd.concat([own, own.assign(model_id="b", wis=10.0)]), "a", "b", "wis", overlap=2
        )
        covered += result["difference_low"] < 1 < result["difference_high"]
    assert 52 <= covered < 60


def test_swapping_two_models_only_changes_the_sign_of_their_difference():
    own = pd.DataFrame({"fold": range(40), "task": range(40)})
    losses = zip("ab", np.random.default_rng(0).gamma([[5], [8]], size=(2, 40)), strict=True)
    scored = pd.concat(own.assign(model_id=name, wis=wis) for name, wis in losses)
    one, other = (paired_difference(scored, *pair, "wis", overlap=2) for pair in ("ab", "ba"))
    assert one["difference_low"] == pytest.approx(-other["difference_high"])


@given(SEEDS)
def test_a_long_table_is_gathered_in_any_order(seed):
    tasks = pd.DataFrame({"location": list("aabbc"), "horizon": [1, 2, 1, 2, 1]})
    forecasts = Forecast(tasks, random_tasks(seed, 5)[1], HUB_LEVELS)
    rows = forecasts.to_long().sample(frac=1, random_state=seed)
    gathered = Forecast.from_long(rows, list(tasks))
    order = gathered.tasks.sort_values(list(tasks)).index
    np.testing.assert_array_equal(gathered.quantiles[order], forecasts.quantiles)
    with pytest.raises(UserError, match="twice"):
        Forecast.from_long(pd.concat([rows, rows[:1]]), list(tasks))


def test_scoringutils_example_to_its_printed_digits(real_data):
    rows = pd.read_parquet(real_data / "scoringutils/example_quantile.parquet").dropna()
    rows = rows.rename(columns={"quantile_level": "output_type_id", "predicted": "value"})
    keys = ["model", "target_type", "location", "target_end_date", "horizon", "observed"]
    forecasts = Forecast.from_long(rows, keys)
    scored = score_quantiles(forecasts.tasks["observed"].to_numpy(), forecasts.quantiles, LEVELS)
    ours = summarise(scored.join(forecasts.tasks[keys[:2]]), keys[:2])
    expected = pd.read_csv(real_data / "scoringutils/expected.csv", index_col=keys[:2])
    expected = expected.rename(
        columns=lambda name: name.removeprefix("interval_").replace("ae_median", "mae")
    )
    printed = ours.loc[expected.index, expected.columns].map(lambda value: float(f"{value:.3g}"))
    pd.testing.assert_frame_equal(printed, expected)


@pytest.mark.parametrize(
    ("words", "ensemble", "seasons"),
    [
        (
            ["data=flusight"],
            "FluSight-ensemble",
            [(6234, 47.207, 34.924, 0.491, 0.920), (5616, 142.007, 95.142, 0.523, 0.827)],
        ),
        (["data=covidhub"], "CovidHub-ensemble", [(8632, 33.373, 24.298, 0.535, 0.945)]),
        (
            ["data=hub", "data.path={}/hubs/respicast-ili", "data.target=ILI incidence"],
            "respicast-hubEnsemble",
            [(3950, 203.676, 166.514, 0.487, 0.796)],
        ),
    ],
)
def test_hub_scores_to_their_printed_digits(real_data, monkeypatch, words, ensemble, seasons):
    # The largest hub is then read by two processes.
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    words = [word.format(real_data) for word in words]
    table = api.score(*words, f"score.reference={ensemble}", *QUICK).table.round(3)
    naive, hub = (
        table[table["model_id"].str.contains("aseline")],
        table[table["model_id"] == ensemble],
    )
    found = zip(
        hub["tasks"], naive["wis"], hub["wis"], hub["coverage_50"], hub["coverage_95"], strict=True
    )
    assert list(found) == seasons
