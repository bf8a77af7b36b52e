"""No config is run twice, and a search takes the user's own objective."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, cases

from outbreaklab import api
from outbreaklab.errors import UserError

WORDS = ("data=csv", "data.path=cases.csv", "cv.folds=4", "model=climatology", *QUICK)
SPACE = "model.space={years: {low: 1, high: 3}, days: {choices: [0, 7, 14], when: {years: [1, 2]}}}"


@pytest.fixture(autouse=True)
def file():
    cases(120, ["a"]).to_csv("cases.csv", index=False)


def configs(result):
    return list(
        result.tables["trials"][["years", "days"]].fillna(-1).itertuples(index=False, name=None)
    )


@pytest.mark.parametrize("sampler", ["tpe", "random", "cmaes", "shsoa", "pso"])
def test_each_config_is_run_once_and_the_search_ends_with_the_space(sampler):
    words = (*WORDS, SPACE, f"search.sampler={sampler}", "search.batch=3", "out=study")
    begun = api.tune(*words, "search.trials=4")
    assert len(set(configs(begun))) == 4
    done = api.tune(*words, "search.trials=30")
    assert configs(done)[:4] == configs(begun)
    assert sorted(configs(done)) == [*itertools.product([1, 2], [0, 7, 14]), (3, -1)]
    assert "The space has 7 configs, and all were tried." in done.notes


def test_a_search_minimises_the_users_own_objective():
    Path("own_scores.py").write_text(
        "def width(tasks):\n    assert {'phase', 'location', 'horizon'} <= set(tasks)\n"
        "    return -tasks['dispersion'].mean()\n"
        "def broken(tasks):\n    return tasks['absent']\n"
    )
    words = (*WORDS, "model.space={days: {choices: [0, 7, 70]}}")
    result = api.tune(*words, "search.objectives=[own_scores.width]", "out=study")
    trials = result.tables["trials"]
    assert trials.loc[trials["value"].idxmin(), "days"] == 70
    held_out = pd.read_parquet("study/scores.parquet").query("model_id == 'climatology'")
    assert np.isclose(
        result.metrics["climatology_own_scores.width"], -held_out["dispersion"].mean()
    )
    for name, message in (("broken", "gave no number"), ("absent", "cannot import")):
        with pytest.raises(UserError, match=message):
            api.tune(*words, f"search.objectives=[own_scores.{name}]")
