"""However records write yes and no, an answer equals a hand count, or the coding is asked for."""

import io

import mlflow
import numpy as np
import pandas as pd
import pytest
from helpers import QUICK

from outbreaklab import api
from outbreaklab.errors import UserError

RNG = np.random.default_rng(0)
SICK = RNG.random(2000) < 0.3
HAS = pd.DataFrame(
    {name: RNG.random(2000) < 0.1 + 0.5 * SICK for name in ("fever", "fatigue", "diarrhea", "sob")}
)
RECORDS = ("data=records", "data.path=people.csv", "data.target=pcr")
CODINGS = {
    "1 and blank": ("1", "", ["data.coded_no=[blank]"]),
    "ticks": ("x", "", ["data.coded_no=[blank]"]),
    "TRUE and NA": ("TRUE", "NA", ["data.coded_no=[blank]"]),
    "1 is yes": ("1", "2", ["data.coded_yes=[1]", "data.coded_no=[2]"]),
    "2 is yes": ("2.0", "1.0", ["data.coded_yes=[2]", "data.coded_no=[1]"]),
}


def write(yes, no, **columns):
    rows = HAS.map(lambda has: yes if has else no).assign(
        pcr=np.where(SICK, "pos", "neg"), **columns
    )
    rows.to_csv("people.csv", index=False)
    return rows


def fit(*words):
    return api.run(*words, "model=naive_bayes", "cv.folds=2", "out=run", *QUICK)


def chance(**given):
    answer = api.query("from=run", *(f"query.given.{k}={v}" for k, v in given.items()))
    return answer.table.set_index("pcr")["probability"]["pos"]


@pytest.mark.parametrize("name", CODINGS)
def test_an_open_coding_is_asked_for_and_then_serves_queries_and_requests(name):
    yes, no, words = CODINGS[name]
    rows = write(yes, no)
    with pytest.raises(UserError, match=r"column 'fever' holds only.*data\.coded_no"):
        fit(*RECORDS)
    fit(*RECORDS, *words)
    assert chance(fever="yes") == pytest.approx(SICK[HAS["fever"]].mean(), abs=0.005)
    assert chance(fever=yes) == chance(fever="yes")
    assert api.query("from=run", f"query.given.sob={no or 'no'}").metrics["warning"] == 0
    model = mlflow.pyfunc.load_model("run/model")
    as_served = pd.read_csv(io.StringIO(rows[:50].to_csv(index=False)))
    pd.testing.assert_frame_equal(model.predict(as_served), model.predict(HAS[:50]))


@pytest.mark.parametrize("name", CODINGS)
def test_the_rule_gives_the_same_groups_in_any_coding(name):
    def groups(*words):
        return api.data("data=symptoms", "data.path=people.csv", *words, "out=x").tables["data"]

    write("yes", "no")
    plain, (yes, no, words) = groups(), CODINGS[name]
    write(yes, no)
    pd.testing.assert_frame_equal(groups(*words), plain)


def test_codes_for_unknown_and_columns_that_are_no_answers():
    sex, cough = np.resize([1, 2], 2000), np.resize([1, 2, 9, 2], 2000)
    write("1", "0", sex=sex, cough=cough, seen=np.resize(["yes", "no", ""], 2000))
    words = ["data.coded_yes=[1]", "data.coded_no=[2,blank]", "data.categorical=[sex]"]
    with pytest.raises(UserError, match=r"'cough' holds only 1, 2, 9.*coded_unknown=\[9\]"):
        api.data(*RECORDS, *words)
    rows = (
        api.data(*RECORDS, *words, "data.coded_unknown=[9]", "out=x").tables["data"][:4].fillna("?")
    )
    assert rows[["sex", "cough", "seen"]].to_numpy().T.tolist() == [
        ["1", "2", "1", "2"],
        ["yes", "no", "?", "no"],
        ["yes", "no", "?", "yes"],
    ]


def test_a_table_asks_about_blanks_too():
    write("1", "")
    words = ["data=table", "data.path=people.csv", "data.target=pcr", "model=logistic", *QUICK]
    with pytest.raises(UserError, match="what a blank means"):
        api.run(*words)
    assert api.run(*words, "data.coded_no=[blank]").metrics["auc"] > 0.9


def test_a_second_column_for_the_same_sign_is_not_taken_as_given():
    other = RNG.random(2000) < 0.2
    write("yes", "no", trouble_breathing=np.where(other, "yes", "no"))
    fit(*RECORDS)
    assert chance(trouble_breathing="yes") == pytest.approx(SICK[other].mean(), abs=0.005)
    assert chance(breathlessness="yes") == chance(sob="yes")
    with pytest.raises(UserError, match=r"(?s)could mean sob or trouble_breathing.*Warning"):
        chance(gasping="yes")
    with pytest.raises(UserError, match="contradicts sob=no"):
        chance(sob="no", breathlessness="yes")


def test_codes_hold_for_a_symptom_under_another_name_and_for_a_sign_without_a_column():
    write("1", "2")
    fit(*RECORDS, "data.coded_yes=[1]", "data.coded_no=[2]")
    without = SICK[~HAS["sob"]].mean()
    assert chance(breathlessness="2", confusion="2") == pytest.approx(without, abs=0.005)
    asked = [api.query("from=run", f"query.given.confusion={code}") for code in "21"]
    assert [own.metrics["warning"] for own in asked] == [0, 1]


def test_a_code_with_two_meanings_is_refused():
    write("1", "2")
    with pytest.raises(UserError, match="code 1 has two meanings"):
        fit(*RECORDS, "data.coded_yes=[1]", "data.coded_no=[1,2]")


def test_a_word_that_fits_two_columns_of_a_sign_is_asked_about():
    write("yes", "no", trouble_breathing=np.where(RNG.random(2000) < 0.2, "yes", "no"))
    rows = pd.read_csv("people.csv").rename(columns={"sob": "Short of breath"})
    rows.to_csv("people.csv", index=False)
    fit(*RECORDS)
    with pytest.raises(UserError, match="could mean Short of breath or trouble_breathing"):
        chance(breathlessness="yes")
