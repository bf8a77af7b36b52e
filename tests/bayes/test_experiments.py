"""The Carbon Health records, the paper's figures, and what a network's run writes."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from helpers import QUICK, serving

from outbreaklab import api
from outbreaklab.config.compose import compose
from outbreaklab.data.sources.carbon_health import CarbonHealth
from outbreaklab.data.sources.download import Unavailable
from outbreaklab.evaluation.loop import cross_validate
from outbreaklab.jobs.job import Job

MODELS = {"majority": "baseline", "nb": "naive_bayes", "tan": "tan", "complex": "paper_graph"}


@pytest.fixture
def oracle(real_data):
    def read(name):
        table = pd.read_csv(real_data.parent / f"methods/tables/bayescovid_{name}.csv")
        return table.replace("covid_severity", "symptom_group", regex=True)

    return read


def test_the_papers_figures(oracle):
    result = api.run("experiment=symptom_networks_paper", *QUICK)
    correct = [result.metrics[f"{model}_correct"] for model in MODELS.values()]
    assert (correct, result.metrics["tasks"]) == ([786, 872, 912, 889], 1044)
    by_column = result.tables["correct_by_column"].set_index("column")
    expected = oracle("holdout_correct").set_index("column")
    for theirs, ours in MODELS.items():
        assert by_column[ours].to_dict() == expected[f"{theirs}_correct"].to_dict()
    checks = 100 * result.tables["table_checks"]["probability"]
    assert checks.tolist() == pytest.approx(
        oracle("cpt_checks")["reproduced_pct"].tolist(), abs=1e-4
    )
    assert "paper" in result.title
    assert any("non-commercial" in note for note in result.notes)

    job = Job(compose(["experiment=symptom_networks_paper"]))
    assert sorted(job.problem.folds[0].test) == oracle("holdout_rows").iloc[:, 0].tolist()
    for theirs, edges in oracle("edges").groupby("model"):
        model = job.contestants()[MODELS[theirs]]
        learned = cross_validate(job.problem, model, theirs).models[0].network_.edges
        assert set(learned) == set(zip(edges["parent"], edges["child"], strict=True))


@pytest.mark.parametrize(
    ("cohort", "name"),
    [("positive", "positive_432"), ("examined", "complete_18537"), ("symptoms", "symptoms_71035")],
)
def test_cohorts_and_their_groups(oracle, cohort, name):
    words = ["data=carbon_health", "severity@data.rule=paper", f"data.cohort={cohort}"]
    frame = Job(compose(words)).dataset.frame
    groups = oracle("severity_counts").query("cohort == @name")["count"]
    assert frame["symptom_group"].value_counts().sort_index().tolist() == groups.tolist()
    present = oracle("majority").query("cohort == @name").dropna().set_index("column")["n_true"]
    assert (frame[present.index] == "yes").sum().tolist() == present.tolist()


def test_the_download_is_checked_against_its_pins(real_data, monkeypatch):
    monkeypatch.delenv("OUTBREAKLAB_DATA")
    with serving(real_data / "carbonhealth") as (url, asked):
        source = CarbonHealth(url=url, cohort="all", target="covid19_test_results", features="age")
        table = source.load()
        source.locate()
    assert (len(table), (table.outcome == "Positive").sum(), len(asked)) == (93_995, 1_313, 29)
    assert table.frame["age"].min() == 0
    shutil.copytree(source.locate(), "altered")
    min(Path("altered").glob("*.csv")).write_text("altered")
    with serving("altered") as (url, _), pytest.raises(Unavailable, match="checksum"):
        CarbonHealth(url=f"{url}/.").locate()


def test_the_honest_experiment_hides_the_label_and_uses_the_safe_rule():
    parts = Job(compose(["experiment=symptom_networks"])).parts()
    assert not parts["symptoms"].splitter.show_target
    assert not any(part.source.rule.unsafe for part in parts.values())
    assert {"logistic", "xgboost", "neural_hill_climb"} < set(parts["pcr"].rivals)


def test_a_run_writes_its_network_and_keeps_records_private():
    stability = "{_target_:outbreaklab.papers.networks.EdgeStability,resamples:10}"
    result = api.run(
        "data=simulated_symptoms",
        "model=tan",
        "cv.folds=3",
        f"analyses=[{stability}]",
        "tracking=none",
    )
    plots = {path.stem for path in (result.out / "plots").iterdir()}
    assert {"graph", "probability_by_target", "calibration"} < plots
    tables = pd.read_csv(result.out / "network/probability_tables.csv", keep_default_na=False)
    assert tables.groupby(["node", "given"])["probability"].sum().to_numpy() == pytest.approx(1)
    profile = result.tables["probability_by_target"].set_index(["node", "state", "target"])
    assert profile.loc[("fever", "yes", "1"), "probability"] < 0.01
    assert profile.loc[("fever", "yes", "2"), "probability"] > 0.99
    edges = result.tables["edge_stability"].query("in_network").set_index(["parent", "child"])
    assert edges.loc[("cough", "runny_nose"), "linked"] == 1
    assert edges["linked"].min() < 1
    private = json.loads((result.out / "run.json").read_text())["private"]
    assert set(private) == {"predictions.parquet", "scores.parquet"}


def test_tables_fine_enough_to_show_single_records_stay_private():
    graph = ["model.structure=fixed", "model.parents={cough:[fever,sob,fatigue,headache]}"]
    result = api.run("data=simulated_symptoms", "model=tan", "cv.folds=2", *graph, *QUICK)
    assert {"model", "network"} < set(json.loads((result.out / "run.json").read_text())["private"])
