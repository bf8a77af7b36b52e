"""The rule, the checklist and the `query` command. No warning sign may pass as mild."""

import itertools
from pathlib import Path

import pandas as pd
import pytest
from helpers import QUICK
from hypothesis import given
from hypothesis import strategies as st

from outbreaklab import api
from outbreaklab.config.compose import compose
from outbreaklab.config.groups import PACKAGED
from outbreaklab.errors import UserError
from outbreaklab.jobs.job import Job
from outbreaklab.queries.query import assess, load_checklist

SIGNS = ["sob", "chest_pain", "confusion"]
SYMPTOMS = list(load_checklist().symptoms)
MILDEST = ["headache", "loss_of_smell", "cough", "sore_throat", "muscle_sore"]


def labelled(rows, *words):
    pd.DataFrame(rows).to_csv("r.csv", index=False)
    return Job(compose(["data=symptoms", "data.path=r.csv", *words])).dataset


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    api.run("data=simulated_symptoms", "model=tan", "cv.folds=2", f"out={out}", *QUICK)
    return f"from={out}"


def test_the_rule_lifts_every_warning_sign_and_the_papers_does_not():
    columns = ["Shortness of breath", "chest pain", "Confusion", "fever", "fatigue", "diarrhea"]
    rows = pd.DataFrame(itertools.product([0, 1], repeat=6), columns=columns)
    warned = rows[columns[:3]].any(axis=1)
    safe, paper = labelled(rows), labelled(rows, "severity@data.rule=paper")
    assert set(safe.outcome[warned]) == {"4", "5"}
    assert safe.outcome[~warned].tolist() == paper.outcome[~warned].tolist() == list("11112344")
    assert "1" in paper.outcome[rows[columns[0]] == 1]
    assert any("only reproduces a paper" in note for note in paper.notes)
    assert any("not a diagnosis" in note for note in safe.notes)


def test_an_unknown_symptom_leaves_the_group_open_only_where_it_matters():
    rows = {
        "sob": [1, None, 0, 0],
        "fever": [None, 0, None, 0],
        "fatigue": 0,
        "diarrhea": [0, 0, 0, None],
    }
    table = labelled(rows)
    assert table.outcome.tolist() == ["5", "1"]
    assert "2 records that lack symptom_group are left out." in table.notes


def test_a_config_cannot_drop_a_warning_sign():
    with pytest.raises(UserError, match="must lift confusion"):
        labelled({"sob": [1]}, "data.rule.at_least.confusion=1")
    Path("conf/checklist").mkdir(parents=True)
    text = (PACKAGED / "checklist/default.yaml").read_text()
    Path("conf/checklist/mine.yaml").write_text(text.replace(", chest_pain: 4", ""))
    with pytest.raises(UserError, match="must lift chest_pain"):
        api.query("query.checklist=mine", "query.symptoms=fever")


def test_every_set_of_symptoms_with_a_warning_sign_gets_a_severe_group():
    checklist, reached = load_checklist(), set()
    others = [name for name in SYMPTOMS if name not in (*SIGNS, *MILDEST[1:], "hoarseness")]
    for ticks in itertools.product([0, 1], repeat=len(SIGNS + others)):
        ticked = [*itertools.compress(SIGNS + others, ticks), *MILDEST[1:]]
        verdict = checklist.assess(ticked)
        assert bool(verdict.signs) == any(ticks[:3])
        assert not verdict.signs or verdict.group >= 4
        reached.add(verdict.group)
    assert reached == {1, 2, 3, 4, 5, 6}


@given(st.sets(st.sampled_from(SYMPTOMS)), st.sampled_from(SIGNS))
def test_the_warning_comes_first(ticked, sign):
    findings = assess([*ticked, sign], load_checklist()).findings
    assert "seek medical care" in findings[0]
    assert "No match" not in findings[1]


def test_one_lacking_symptom_does_not_cost_the_group():
    ten = [name for name in SYMPTOMS if name not in (*SIGNS, "loss_of_smell")]
    result = assess(ten, load_checklist())
    assert (len(ten), result.metrics["group"]) == (10, 4)
    assert result.findings[0].endswith("it also has: loss of smell.")


@given(st.sets(st.sampled_from(SYMPTOMS)), st.sampled_from(SYMPTOMS))
def test_a_further_symptom_never_lowers_the_group(ticked, further):
    fewer, more = (load_checklist().assess(own).group or 0 for own in (ticked, {*ticked, further}))
    assert fewer <= more


def test_the_checklist_by_command():
    assert api.query(f"query.symptoms=[{','.join(MILDEST)},Fever]").metrics == {
        "warning": 0,
        "group": 2,
    }
    assert api.query("query.symptoms=cough").findings[0].startswith("No match")
    assert api.query("query.symptoms=breathlessness,confusion").metrics == {
        "warning": 1,
        "group": 5,
    }
    assert api.query().table["symptom"].tolist() == SYMPTOMS
    with pytest.raises(UserError, match=r"no fevr\. .*\n.*seek medical care"):
        api.query("query.symptoms=[fevr,chest pain]")


@pytest.mark.parametrize(
    "sign", ["sob=TRUE", "breathlessness=yes", "chest_pain=mild", "confusion=1"]
)
def test_a_network_never_calls_a_warning_sign_mild(run, sign):
    result = api.query(run, "query.given.fever=no", f"query.given.{sign}")
    assert "seek medical care" in result.findings[0]
    assert result.table["symptom_group"].min() >= "4"
    assert result.table["probability"].sum() == pytest.approx(1)


def test_a_network_answers_by_command(run):
    result = api.query(
        run, "query.given.fever=no", "query.given.sob=no", "query.given.confusion=no"
    )
    assert result.metrics["warning"] == 0
    assert result.table["probability"].iloc[0] > 0.99
    other = api.query(run, "query.target=loss_of_taste", "query.symptoms=[loss_of_smell]")
    assert other.table["probability"].iloc[1] == pytest.approx(0.65, abs=0.08)
    with pytest.raises(UserError, match=r"no column 'rash'.*\n.*seek medical care"):
        api.query(run, "query.given.rash=yes", "query.given.sob=yes")
    with pytest.raises(UserError, match="not the output folder"):
        api.query("from=nowhere")
