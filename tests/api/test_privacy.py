"""Markers are planted in people's records, and then sought in all that is shared."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

from outbreaklab import api
from outbreaklab.core.privacy import identifies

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
