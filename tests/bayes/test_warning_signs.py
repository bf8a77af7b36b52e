import numpy as np
import pandas as pd
import pytest
from helpers import QUICK

from outbreaklab import api
from outbreaklab.data.sources.signs import sign_answer, sign_named
from outbreaklab.data.sources.simulated_symptoms import simulate_records


def fitted(rows, *words):
    rows.to_csv("people.csv", index=False)
    api.run(*words, "data.path=people.csv", "model=tan", "cv.folds=2", "out=run", *QUICK)
    return lambda **given: api.query(
        "from=run", *(f"query.given.{k}={v}" for k, v in given.items())
    )


@pytest.mark.parametrize(
    ("header", "sign"),
    [
        *(
            (words, "sob")
            for words in (
                "sob_severity",
                "Trouble breathing",
                "ShortnessOfBreath",
                "Dyspnoea grade",
            )
        ),
        *(
            (words, "chest_pain")
            for words in ("Chest pains", "pain in the chest", "chest-tightness")
        ),
        *((words, None) for words in ("breathing rate", "sobriety", "chest x-ray", "muscle pain")),
        ("Feels confused?", "confusion"),
    ],
)
def test_signs_are_known_by_any_wording(header, sign):
    assert sign_named(header) == sign


def test_every_grade_is_the_sign_and_no_denial_is():
    assert {sign_answer(word) for word in ("Severe", "mild", "present", "2", "TRUE")} == {"yes"}
    assert {sign_answer(word) for word in ("Absent", "none", "0", "negative", "up to 0.5")} == {
        "no"
    }


def test_a_graded_sign_warns_and_gives_its_group():
    ask = fitted(
        simulate_records(3000).drop(columns=["temperature", "test_result"]), "data=symptoms"
    )
    answer = ask(sob_severity="severe")
    assert answer.findings[0].startswith("Warning")
    assert answer.table.set_index("symptom_group")["probability"].idxmax() == "6"
    assert "sob (breathlessness), sob_severity (breathlessness)" in answer.notes[-1]


def test_the_prior_is_not_shown_as_an_answer():
    ask = fitted(
        simulate_records(3000).drop(columns=["temperature", "test_result"]), "data=symptoms"
    )
    answer = ask(chest_pain="yes", sob="no", fever="no")
    assert (answer.table, answer.title) == (None, "Symptom group 4 or above")
    assert "no such case" in answer.findings[-1]
    assert (
        ask(chest_pain="yes", sob="no", fever="yes", fatigue="yes").table["probability"][0] > 0.99
    )


def test_a_rule_reads_a_sign_that_is_only_graded():
    rows = simulate_records(400).drop(columns=["sob", "sob_severity"])
    rows["Trouble breathing"] = np.resize(["none", "mild", "none", "severe"], len(rows))
    rows.to_csv("people.csv", index=False)
    groups = api.data(
        "data=symptoms", "data.path=people.csv", "data.features=[fever]", "out=x"
    ).tables["data"]
    assert list(groups["symptom_group"] >= "5") == list(rows["Trouble breathing"] != "none")


def test_absent_does_not_warn():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {name: rng.choice(["present", "absent"], 200) for name in ("Breathlessness", "Chest pains")}
    )
    ask = fitted(
        rows.assign(pcr=rng.choice(["pos", "neg"], 200)), "data=records", "data.target=pcr"
    )
    assert [ask(breathlessness=word).metrics["warning"] for word in ("absent", "present")] == [0, 1]
    assert "chest pain" in ask(**{"Chest pains": "present"}).findings[0]
