"""Markers are planted in people's records, and then sought in all that is shared."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import cases
from matplotlib.figure import Figure
from matplotlib.text import Text

from outbreaklab import api
from outbreaklab.core.privacy import identifies
from outbreaklab.errors import UserError
from outbreaklab.tracking.saved_model import load_model

MARKERS = (b"Zq~", b"1931-")
EXPERIMENT = """# @package _global_
defaults: [{override /data: %s}, {override /model: %s}]
data: {path: inputs/visits.csv, target: pcr, features: %s}
cv: {folds: 2}
analyses: [{_target_: outbreaklab.explain.explanation.Explanation, rows: 4}]
"""


@pytest.fixture(autouse=True)
def visits(workspace):
    rng, person = np.random.default_rng(0), np.arange(240) % 30
    Path("inputs").mkdir()
    pd.DataFrame(
        {
            "kennung": [f"Zq~{n:03}" for n in person],
            "geboren": [f"1931-01-{n + 1:02}" for n in person],
            "fever": rng.choice(["yes", "no"], 240),
            "age": rng.normal(50, 9, 240).round(),
            "pcr": np.where(person % 2, "positive", "negative"),
        }
    ).to_csv("inputs/visits.csv", index=False)


@pytest.fixture(autouse=True)
def legible_plots(monkeypatch):
    """Puts each figure's text into its file, where a search finds it."""
    save = Figure.savefig

    def with_text(self, path, **options):
        self.draw_without_rendering()
        save(
            self,
            path,
            metadata={"Comment": ascii([own.get_text() for own in self.findobj(Text)])},
            **options,
        )

    monkeypatch.setattr(Figure, "savefig", with_text)


def leaks(*places):
    files = [
        path
        for place in places
        for path in (Path(place), *Path(place).rglob("*"))
        if path.is_file()
    ]
    assert files
    return [path for path in files if any(marker in readable(path) for marker in MARKERS)]


def readable(path):
    return (
        pd.read_parquet(path).to_csv().encode() if path.suffix == ".parquet" else path.read_bytes()
    )


@pytest.mark.parametrize(
    ("data", "model", "features"),
    [
        ("records", "tan", "[]"),
        ("table", "logistic", "[]"),
        ("records", "tan", "[kennung, fever]"),
        ("table", "logistic", "[geboren, age]"),
    ],
)
def test_no_label_of_a_person_leaves_the_output_folder(data, model, features):
    Path("conf/experiment").mkdir(parents=True)
    Path("conf/experiment/own.yaml").write_text(EXPERIMENT % (data, model, features))
    Path("params.yaml").write_text("own: {}")
    for words in (["resolve"], ["download", "own"], ["prepare", "own"]):
        api.stage(*words)
    result = api.stage("run", "own")
    api.explain("from=experiments/own/output", "explain.rows=4")
    api.report("from=experiments", "from=outputs")
    assert (
        leaks(
            "mlruns",
            "mlflow.db",
            "report",
            "experiments/own/tables",
            "experiments/own/metrics.json",
        )
        == []
    )
    assert ("may identify people: kennung, geboren" in " ".join(result.notes)) == (features == "[]")
    assert bool(leaks("experiments/own/output")) == (features != "[]")


@pytest.mark.parametrize("people", [True, False])
def test_a_ranking_of_people_is_not_logged(people):
    rows = pd.DataFrame(np.random.default_rng(1).random((9, 3)), columns=list("abc"))
    rows.assign(who=[f"Zq~{n}" for n in range(9)]).to_csv("t.csv", index=False)
    api.rank(
        "data=table", "data.path=t.csv", "data.id=who", f"data.individuals={str(people).lower()}"
    )
    api.report()
    assert bool(leaks("mlruns", "mlflow.db")) == bool(leaks("report")) == (not people)


@pytest.mark.parametrize(
    ("header", "values", "expected"),
    [
        ("PatientID", [1.0, 2.0, 3.0] * 90, True),
        ("date of birth", [19800101.0, 19751224.0, 20010507.0], True),
        ("x", [f"Anna {letter}{other}" for letter in "abcdef" for other in "abcde"] * 4, True),
        ("x", ["a@b.org", "c@d.org", "e@f.org"] * 9, True),
        ("x", [4400121.0 + 37 * n for n in range(40)] * 3, True),
        ("patient_age", np.arange(90.0), False),
        ("birth_weight", np.arange(2500.0, 2600), False),
        ("cases", np.arange(50.0), False),
        ("age group", ["0-19", "20-64", "65+"] * 9, False),
        ("income", ["100-200", "200-300", "300-400"] * 9, False),
        (
            "state",
            [f"state {letter}{other}" for letter in "abcdef" for other in "abcde"] * 60,
            False,
        ),
    ],
)
def test_what_identifies(header, values, expected):
    assert identifies(header, pd.Series(values), np.ones(len(values), int)) == expected


def line_list(**columns):
    rng = np.random.default_rng(0)
    onset = pd.date_range("2024-01-01", periods=60).repeat(rng.poisson(8, 60))
    rows = pd.DataFrame({"date": onset, "location": rng.choice(["north", "south"], len(onset))})
    rows["as_of"] = onset + pd.to_timedelta(rng.poisson(2, len(onset)), "D")
    rows = rows[rows["as_of"] <= onset.max()]
    rows.assign(**{name: np.resize(own, len(rows)) for name, own in columns.items()}).to_csv(
        "list.csv", index=False
    )
    return ["data=csv", "data.path=list.csv", "data.aggregate=count", "horizon=2", "cv.folds=3"]


def test_a_line_lists_counts_stay_in_the_folder_and_its_logged_model_still_forecasts():
    words = [*line_list(), "model=stf", "plots=false"]
    made = api.forecast(*words, "register=cases")
    api.run(*words)
    weekly = pd.read_csv("list.csv")["date"].value_counts().rename("value")
    weekly.to_csv("sums.csv")
    donor = [
        "transfer=csv",
        "transfer.donors.csv.path=list.csv",
        "transfer.donors.csv.aggregate=count",
    ]
    api.forecast("data=csv", "data.path=sums.csv", "model=xgboost", "model.trees=2", *donor)
    logged = {path.name for path in Path("mlruns").rglob("*")}
    assert {"forecast.csv", "leaderboard.csv"} <= logged
    assert not logged & {"nowcast.csv", "repairs.csv", "scores.parquet", "predictions.parquet"}
    assert (made.out / "nowcast.csv").is_file()
    models = [load_model(path.parent) for path in Path("mlruns").rglob("MLmodel")]
    panels = [panel for own in models for panel in (own.known, *own.pipeline.donors)]
    assert [np.isfinite(panel.cube).any() for panel in panels if panel.name == "list.csv"] == [
        False
    ] * 2
    assert len(models) == 3 and not any(panel.releases for panel in panels)
    for request in (pd.DataFrame(), pd.read_csv("list.csv")):
        again = load_model(made.out / "model").predict(request)
        np.testing.assert_allclose(again["value"], made.tables["forecast"]["value"])


def test_a_model_that_keeps_a_line_lists_panel_is_not_logged():
    Path("keeper.py").write_text(
        "from outbreaklab.models.curves.trend import STF\n"
        "class Keeper(STF):\n"
        "    def fit_many(self, views, seeds):\n"
        "        self.seen_ = [view.panel for view in views]\n"
        "        return super().fit_many(views, seeds)\n"
    )
    made = api.forecast(*line_list(), "model=stf", "model._target_=keeper.Keeper", "plots=false")
    assert (made.out / "model/MLmodel").is_file() and not [*Path("mlruns").rglob("MLmodel")]


@pytest.mark.parametrize("kind", ["line list", "readings"])
def test_ids_used_as_locations_stay_in_the_folder(kind):
    ids = [f"Zq~{n:03}" for n in range(24)]
    words = [*line_list(kennung=ids), "data.location=kennung"]
    if kind == "readings":
        cases(30, ids).rename(columns={"location": "Patient ID"}).to_csv("list.csv", index=False)
        words = ["data=csv", "data.path=list.csv", "data.location=Patient ID", "cv.folds=6"]
    words += ["model=stf", "executor.workers=1", "data.locations=[Zq~000,Zq~001,Zq~002]"]
    api.forecast(*words)
    api.run(*words, "seed=0,1", multirun=True)
    api.run(*words[:-1], "data.locations=[Zq~000],[Zq~001]", multirun=True)
    api.tune(*words, "search.trials=2", "cv.folds=6")
    api.report()
    assert leaks("mlruns", "mlflow.db", "report") == []
    with pytest.raises(UserError, match="may identify people"):
        api.forecast(*words, "register=own")
    api.forecast(*words, "register=own", "data.individuals=false")
    assert leaks("mlruns")


def test_rows_that_were_chosen_by_a_persons_id_stay_in_the_folder():
    rows = cases(30, ["Zq~000", "Zq~001"]).rename(columns={"location": "patient_id"})
    rows.to_csv("readings.csv", index=False)
    words = ["data=csv", "data.path=readings.csv", "model=stf", "cv.folds=3", "executor.workers=1"]
    made = api.forecast(*words, "data.filter.patient_id=Zq~000")
    api.run(*words, "data.filter.patient_id=Zq~000,Zq~001", multirun=True)
    api.report()
    assert "patient_id may identify people" in " ".join(made.notes)
    assert leaks("mlruns", "mlflow.db", "report") == []
    assert not [*Path("mlruns").rglob("MLmodel")]
