"""Reading records from one file or many, and cross-validating on their counts."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK
from sklearn import metrics

from outbreaklab import api
from outbreaklab.data.sources import counting, pieces
from outbreaklab.data.sources.counting import load_on
from outbreaklab.data.sources.records import RecordFiles
from outbreaklab.data.sources.simulated_symptoms import simulate_records
from outbreaklab.data.sources.table import TableSource
from outbreaklab.errors import UserError
from outbreaklab.evaluation.columns import EveryColumn
from outbreaklab.evaluation.folds import CrossValidation
from outbreaklab.evaluation.kfold import KFold
from outbreaklab.evaluation.loop import cross_validate
from outbreaklab.executor import Executor
from outbreaklab.executor.pools import InProcess
from outbreaklab.models.baseline import Baseline
from outbreaklab.scoring.classes import calibration, calibration_error, score_classes
from outbreaklab.tables.bayes.model import BayesianNetwork

COLUMNS = ["cough", "fever", "sob", "test_result"]


@pytest.fixture
def records():
    rows = simulate_records(900)[COLUMNS]
    rows.to_csv("all.csv", index=False)
    return rows


@pytest.fixture
def folder(records):
    """The same records in three files, each spelled in its own way."""
    Path("parts").mkdir()
    records[:300].replace({"yes": "TRUE", "no": "FALSE"}).to_csv("parts/a.csv", index=False)
    shouted = records[300:600].rename(columns=str.upper).iloc[:, ::-1]
    shouted.replace({"yes": "1", "no": "0"}).to_csv("parts/b.csv", sep=";", index=False)
    records[600:].assign(cough=records["cough"] == "yes").to_parquet("parts/c.parquet")
    Path("parts/README.md").write_text("not records")
    return Path("parts")


def load(path, **options):
    return RecordFiles(path=path, target="test_result", **options).load()


def test_counts_add_over_files(records, folder):
    table = load(folder)
    expected = records.value_counts().sort_index()
    assert table.counts.tolist() == expected.tolist()
    assert list(table.frame.itertuples(index=False, name=None)) == list(expected.index)
    assert table.fingerprint() == load("all.csv", counted=True).fingerprint()
    assert table.fingerprint() != replace(table, counts=table.counts + 1).fingerprint()
    assert load(folder, counted=False).fingerprint() == load("all.csv").fingerprint()
    assert load("parts/*.csv").counts.sum() == 600


def test_workers_count_the_same(folder):
    source = RecordFiles(path=folder, target="test_result", counted=False)
    assert load_on(Executor(workers=2), source).fingerprint() == source.load().fingerprint()


def test_workers_without_this_disk_are_sent_the_files(folder, monkeypatch):
    monkeypatch.setattr(InProcess, "shares_disk", False)
    monkeypatch.setattr(counting, "_BYTES_PER_WAVE", 1)
    source = RecordFiles(path=folder, target="test_result", counted=False)
    assert load_on(Executor(workers=1), source).fingerprint() == source.load().fingerprint()
    (folder / "d.csv").touch()
    with pytest.raises(UserError, match=r"parts/d\.csv is empty"):
        load_on(Executor(workers=1), source)


@pytest.mark.parametrize("name", ["long.csv", "long.parquet"])
def test_a_long_file_is_counted_in_pieces(records, monkeypatch, name):
    def write(rows):
        if name.endswith("csv"):
            Path(name).write_text("Clinic export\n\n" + rows.to_csv(index=False, sep=";") + "\n")
        else:
            rows.to_parquet(name)

    write(records.assign(remark=np.resize(["a;\n\n\n\n\n\n\n\nb", 'said "no"'], 900)))
    whole = load(name, counted=True)
    assert load(name).counts is None
    monkeypatch.setattr(pieces, "PIECE_BYTES", 5000)
    monkeypatch.setattr(pieces, "PIECE_ROWS", 250)
    assert load(name).fingerprint() == whole.fingerprint()
    write(records.assign(fever=["no"] * 799 + ["yse"] + ["no"] * 100))
    with pytest.raises(UserError, match=f"{name}, row {803 if name.endswith('csv') else 800},"):
        load(name)


def test_a_filter_may_match_in_some_files_only(records):
    Path("parts").mkdir()
    for result, rows in records.groupby("test_result"):
        rows.assign(site=result[0]).to_csv(f"parts/{result}.csv", index=False)
    kept = load("parts", filter={"site": "p"}).counts.sum()
    assert kept == (records["test_result"] == "positive").sum()


def test_a_fault_names_its_file_and_row(records, folder):
    records.assign(fever=["yes"] * 4 + ["yse"] + ["no"] * 895).to_csv("parts/d.csv", index=False)
    with pytest.raises(UserError, match=r"row 6 of d\.csv, column 'fever': 'yse' is not yes or no"):
        load(folder)
    records.drop(columns="sob").to_csv("parts/d.csv", index=False)
    with pytest.raises(UserError, match=r"d\.csv has no column 'sob'"):
        load(folder)


def test_only_answers_become_yes_and_no():
    columns = {
        "said": ["Yes", "TRUE", " y", "1", "no", "False", "", "NA"],
        "sex": list("FFFFFFFM"),
        "visits": [0, 1, 0, 1, 0, 1, 0, 2],
        "test_result": list("abababab"),
    }
    pd.DataFrame(columns).to_csv("r.csv", index=False)
    for frame in (load("r.csv").frame, TableSource(path="r.csv").load().frame):
        assert frame["said"].fillna("?").tolist() == [*["yes"] * 4, "no", "no", "?", "?"]
        assert frame["sex"].tolist() == columns["sex"]
        assert frame["visits"].tolist() == columns["visits"]


def test_each_counted_record_is_tested_once_and_never_trained_on_then(records):
    table = load("all.csv", counted=True)
    problem = KFold(table, cv=CrossValidation(folds=5))
    tested = [problem.table.take(split.test) for split in problem.folds]
    assert sum(part.counts.sum() for part in tested) == len(records)
    for fold, part in enumerate(tested):
        trained = problem.view(fold).table
        both = replace(
            table,
            frame=pd.concat([part.frame, trained.frame]),
            counts=np.concatenate([part.counts, trained.counts]),
        )
        assert both.counted().fingerprint() == table.fingerprint()


def test_scores_on_counts_equal_scikit_learns_on_the_records(folder):
    result = api.run(
        "data=records", "data.path=parts", "data.target=test_result", "model=tan", *QUICK
    )
    scored = pd.read_parquet(result.out / "scores.parquet")
    for model, prefix in (("tan", ""), ("baseline", "baseline_")):
        rows = scored[scored["model_id"] == model]
        rows = rows.loc[rows.index.repeat(rows["weight"])]
        observed, chances = rows["observed"], rows["probability_positive"]
        areas = [
            metrics.roc_auc_score(fold["observed"], fold["probability_positive"].round(12))
            for _, fold in rows.groupby("fold")
        ]
        expected = {
            "log_loss": metrics.log_loss(observed, chances),
            "accuracy": metrics.accuracy_score(observed, rows["predicted"]),
            "balanced_accuracy": metrics.balanced_accuracy_score(observed, rows["predicted"]),
            "auc": np.mean(areas),
        }
        assert {name: result.metrics[prefix + name] for name in expected} == pytest.approx(expected)
    assert result.metrics["tasks"] == 900
    assert result.metrics["baseline_auc"] == 0.5
    assert result.metrics["baseline_accuracy"] > 0.65


def test_bins_are_chosen_inside_each_fold():
    simulate_records(400)[["temperature", "test_result"]].to_csv("r.csv", index=False)
    problem = KFold(load("r.csv"), cv=CrossValidation(folds=3))

    def cuts():
        (model,) = cross_validate(problem, BayesianNetwork(), "m", folds=[0]).models
        return model.network_.states[0].names

    before = cuts()
    problem.table.frame.loc[problem.folds[0].test, "temperature"] = 45.0
    assert cuts() == before
    problem.table.frame.loc[problem.folds[0].train[::3], "temperature"] = 45.0
    assert cuts() != before


@pytest.mark.parametrize("model", [BayesianNetwork(), Baseline().for_table(True)])
def test_a_hidden_target_tells_nothing_about_the_symptoms(records, model):
    records.assign(test_result=records["fever"]).to_csv("r.csv", index=False)
    accuracy = {}
    for shown in (True, False):
        problem = EveryColumn(show_target=shown)(load("r.csv"), cv=CrossValidation(folds=2))
        scored = cross_validate(problem, model, "m").scored
        assert scored["task"].nunique() == len(scored) == 4 * 900
        accuracy[shown] = scored.query("column == 'fever'")["accuracy"].mean()
    majority = (records["fever"] == "no").mean()
    assert accuracy[False] == pytest.approx(majority, abs=0.02)
    assert accuracy[True] == pytest.approx(1 if isinstance(model, BayesianNetwork) else majority)


def test_calibration_error_is_the_gap_between_confidence_and_accuracy():
    chances = pd.DataFrame({"a": [0.6] * 10 + [0.04] * 10, "b": [0.4] * 10 + [0.96] * 10})
    observed = np.array(list("aaaaaabbbb" + "aaaaabbbbb"), dtype=object)
    bins = calibration(score_classes(observed, chances).assign(model_id="m"))
    assert calibration_error(bins)["m"] == pytest.approx((0 + 0.46) / 2)
