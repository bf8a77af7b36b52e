import statistics as by_python

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, cases, panel_of
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import check_estimator

from outbreaklab import api
from outbreaklab.core import storage
from outbreaklab.evaluation.backtest import Backtest
from outbreaklab.evaluation.folds import CrossValidation
from outbreaklab.models.baseline import Baseline
from outbreaklab.models.regression import examples_by_step
from outbreaklab.models.three_layer import forecaster
from outbreaklab.models.three_layer.cleaning import Cleaner
from outbreaklab.models.three_layer.estimators import ThreeLayerClassifier, ThreeLayerRegressor
from outbreaklab.models.three_layer.selection import forward_folds, kept_features, neighbour_means
from outbreaklab.papers.risk_levels import RiskProblem
from outbreaklab.transforms.window_statistics import WindowStatistics, statistics

SMALL = {"selection_trials": 8, "tuning_trials": 2, "trees": 12, "lr": 0.4}


def planted(rows=240, features=8):
    inputs = np.random.default_rng(0).random((rows, features))
    return inputs, np.sin(4 * inputs[:, 1]) + inputs[:, 5]


@pytest.mark.parametrize("kind", [ThreeLayerRegressor, ThreeLayerClassifier])
def test_scikit_learns_checks_pass(kind):
    results = check_estimator(kind(**SMALL), on_fail=None, on_skip=None)
    assert not [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"]
    assert len(results) > 40


@given(st.lists(st.integers(0, 5), min_size=2, max_size=12))
def test_window_statistics_match_pythons(values):
    expected = [
        *(by_python.mean(values), by_python.median(values), min(by_python.multimode(values))),
        *(max(values) - min(values), by_python.variance(values), by_python.stdev(values)),
    ]
    np.testing.assert_allclose(statistics(np.array([values], float))[0], expected, atol=1e-12)


def test_cleaning_fills_gaps_tames_outliers_and_scales():
    inputs, _ = planted(100)
    np.testing.assert_allclose(
        Cleaner().fit_transform(inputs), MinMaxScaler().fit_transform(inputs)
    )
    dirty = np.append(np.linspace(0, 1, 499), [1e9, np.nan])[:, None]
    cleaned = Cleaner().fit_transform(dirty)[:, 0]
    assert cleaned[[249, -2, -1]] == pytest.approx([0.5, 1, 0.5], abs=0.01)


def test_the_searchs_neighbours_match_scikit_learns():
    inputs, outcome = planted()
    expected = KNeighborsRegressor().fit(inputs[:200], outcome[:200]).predict(inputs[200:])
    np.testing.assert_allclose(neighbour_means(inputs[:200], outcome[:200], inputs[200:]), expected)


def test_positions_become_feature_sets():
    assert kept_features([0.1, -1, 3], None).tolist() == [0, 2]
    assert kept_features([-2, -1, -3], None).tolist() == [1]
    assert kept_features([-2, -1, -3], 2).tolist() == [0, 1]


@given(st.integers(2, 200), st.integers(1, 6), st.integers(0, 50))
def test_folds_train_on_earlier_rows_and_test_each_later_row_once(rows, count, gap):
    folds = forward_folds(rows, count, gap)
    assert all(
        0 < train.stop <= max(test.start - gap, (test.start + 1) // 2) for train, test in folds
    )
    tested = np.concatenate([np.arange(rows)[test] for _, test in folds])
    assert tested.tolist() == list(range(folds[0][1].start, rows))


@pytest.mark.parametrize("sampler", ["shsoa", "tpe"])
def test_selection_finds_the_planted_features(sampler):
    inputs, outcome = planted(features=6)
    options = SMALL | {"selection_trials": 60, "n_features": 2, "sampler": sampler}
    model = ThreeLayerRegressor(**options, random_state=0).fit(inputs[:200], outcome[:200])
    assert model.features_.tolist() == [1, 5]
    assert model.score(inputs[200:], outcome[200:]) > 0.8


def test_later_layers_learn_only_from_out_of_fold_predictions():
    inputs, _ = planted()
    noise = np.random.default_rng(1).normal(size=len(inputs))
    options = {"selection_trials": 0, "layers": ("knn", "xgboost"), "neighbours": 1, "trees": 30}
    model = ThreeLayerRegressor(**options, random_state=0).fit(inputs, noise)
    # In sample, one neighbour is the target itself, and the trees would use nothing else.
    assert model.layers_[-1].feature_importances_[-1] < 0.3


def test_the_classifier_survives_saving(tmp_path):
    inputs, outcome = planted()
    labels = np.array(["low", "mid", "high"])[np.digitize(outcome, [0.6, 1.2])]
    model = ThreeLayerClassifier(**SMALL, random_state=0).fit(inputs, labels)
    storage.save(model, tmp_path / "saved")
    np.testing.assert_array_equal(
        storage.load(tmp_path / "saved").predict_proba(inputs), model.predict_proba(inputs)
    )


def test_examples_run_from_old_to_new_with_a_gap_that_covers_the_horizon():
    rows = cases(40)
    # The smallest value sets the scale's offset, so it must be among the early ones.
    rows.loc[rows["date"] == rows["date"].min(), "value"] = 1
    panel = panel_of(rows)
    features = WindowStatistics.for_panels([panel], window=None, prediction_length=3)
    examples = examples_by_step(panel, features, 1000)
    assert [len(own.targets) for own in examples] == [117, 114, 111]
    assert [own.gap for own in examples] == [2, 5, 8]
    assert examples[0].inputs.shape[1] == len(features.names())
    early = examples_by_step(panel.between(end=panel.dates[20]), features, 1000)[0]
    np.testing.assert_array_equal(early.inputs, examples[0].inputs[:60])


def test_risk_levels_come_from_the_thresholds_and_the_later_value():
    panel = panel_of(cases())
    backtest = Backtest(panel, Baseline(), cv=CrossValidation(folds=3))
    problem = RiskProblem(backtest, [500, 1500], None, ahead=2)

    class Unsure:
        def chances(self, inputs, now):
            return np.full((len(now), 3), 1 / 3)

    time = panel.time_of(np.array([backtest.folds[0].reference_date]))[0]
    expected = pd.cut(panel.values[:, time + 2], [0, 500, 1500, np.inf], right=False).codes
    assert problem.predict(Unsure(), 0)["observed"].tolist() == expected.tolist()
    assert len(problem.view(0).followed) == 3 * (time - 1)


def test_the_experiment_reports_every_peer_on_the_papers_metrics(real_data):
    small = ["selection_trials=4", "tuning_trials=2", "trees=5", "max_rows=80"]
    layered = ["model", *(f"rivals.{name}_layer" for name in ("svm", "knn", "xgboost"))]
    result = api.run(
        *(
            "experiment=three_layer",
            "cv.folds=2",
            "cv.end=2025-02-15",
            "tracking=none",
            "plots=false",
        ),
        *(f"{owner}.{option}" for owner in layered for option in small),
        *(f"rivals.no_selection.{option}" for option in small[1:]),
        *(
            f"rivals.{peer}.max_rows=80"
            for peer in ("svm", "ann", "random_forest", "decision_tree")
        ),
    )
    table = result.tables["paper_metrics"].set_index("model_id")
    assert len(table) == 10
    assert table.notna().all().all()
    np.testing.assert_allclose(table["rmse"] ** 2, table["mse"])
    assert (table["mean_error"].abs() <= table["mae"]).all()
    assert set(result.tables["risk_levels"]["model_id"]) == {"three_layer", "baseline"}


def test_the_first_layer_predicts_what_libsvm_does():
    inputs = np.random.default_rng(0).normal(size=(150, 4))
    model = ThreeLayerRegressor(
        layers=("svm",), selection_trials=0, tuning_trials=4, random_state=0
    )
    model.fit(inputs, np.sin(inputs[:, 0]) + inputs[:, 1])
    by_libsvm = model.layers_[0].predict(model.cleaner_.transform(inputs))
    assert model.predict(inputs) == pytest.approx(by_libsvm * model.spread_ + model.centre_)


def test_threads_change_no_forecast(monkeypatch):
    cases(40).to_csv("cases.csv", index=False)
    words = ["data=csv", "data.path=cases.csv", "model=three_layer", "horizon=2", "cv.folds=2"]
    words += ["model.selection_trials=4", "model.tuning_trials=4", "model.trees=5", *QUICK]
    alone = api.run(*words).metrics
    monkeypatch.setattr(forecaster, "thread_share", lambda: 3)
    monkeypatch.setattr(forecaster, "_FEWEST_ROWS", 7)
    assert api.run(*words).metrics == pytest.approx(alone, nan_ok=True)
