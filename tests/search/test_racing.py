import numpy as np
import pandas as pd
import pytest

from outbreaklab import api
from outbreaklab.config.compose import compose
from outbreaklab.jobs.job import Job
from outbreaklab.options import option_values
from outbreaklab.search.objectives import Entrant, Stage, evaluate
from outbreaklab.training.module import Stack

SMALL = (
    "model.steps=30",
    "model.check_every=5",
    "model.members=2",
    "model.batch_size=16",
    "cv.folds=2",
)
DONORS = ("transfer=simulated", "transfer.steps=10", "transfer.donors.simulated.worlds=1")
TRIALS = [
    {"lr": 0.01, "dropout": 0.0},
    {"lr": 0.002, "dropout": 0.4},
    {"lr": 0.3, "dropout": 0.1, "l2": 0.01},
]


@pytest.fixture
def updates(monkeypatch):
    """The number of members in each update that is made."""
    made, update = [], Stack._update
    monkeypatch.setattr(
        Stack, "_update", lambda own, g: made.append(len(own.batches)) or update(own, g)
    )
    return made


@pytest.mark.parametrize(
    "words",
    [
        ("model=mlp",),
        ("model=lstm",),
        ("model=tdnn",),
        ("model.patience=5",),
        ("model.check_every=50",),
        (*DONORS, "transfer.freeze=[hidden1]"),
        ("data=table", "data.path=t.csv", "data.target=y"),
    ],
    ids=" ".join,
)
def test_a_trial_that_runs_every_lap_learns_what_it_would_unpaused(words):
    pd.DataFrame(np.random.default_rng(0).random((60, 3)), columns=["a", "b", "y"]).to_csv(
        "t.csv", index=False
    )
    job = Job(compose([*SMALL, *words]))

    def build(params):
        known = {name: own for name, own in params.items() if name in option_values(job.model)}
        return job.changed({"model": known}).learner()

    def run(trials, until):
        return evaluate(job.problem, build, trials, [0, 1], Stage([0, 1], 0, until))

    entrants = list(map(Entrant, TRIALS))
    unpaused = [run([entrant], None)[0] for entrant in entrants]
    # Each lap finds a trial in other company.
    for until, stacks in ((1 / 6, [[0], [1, 2]]), (1 / 3, [[2, 0, 1]]), (1, [[1], [0, 2]])):
        raced = {
            n: own
            for stack in stacks
            for n, own in zip(stack, run([entrants[n] for n in stack], until), strict=True)
        }
        assert [own.error for own in raced.values()] == [None] * 3
        entrants = [Entrant(params, raced[n].paused) for n, params in enumerate(TRIALS)]
    for n in (0, 1):
        np.testing.assert_allclose(
            raced[n].scored["predicted"], unpaused[n].scored["predicted"], rtol=2e-3, atol=1e-4
        )
    assert not np.allclose(raced[0].scored["predicted"], raced[1].scored["predicted"], rtol=2e-3)


def test_a_race_prunes_on_every_fold_and_repeats_no_update(updates):
    words = (
        *SMALL,
        "cv.folds=6",
        "cv.refit_every=1",
        "model.members=1",
        "search=random",
        "search.trials=10",
    )
    words += ("executor.workers=1", "plots=false", "tracking=none", "model.space.hidden=null")
    full = api.tune(*words, "search.prune=false").tables["trials"]
    in_full = sum(updates)
    updates.clear()
    raced = api.tune(*words).tables["trials"]
    complete = raced["state"] == "COMPLETE"
    assert set(raced["trained"][~complete]) == {0.17, 0.33}
    assert raced["folds"].equals(full["folds"])
    np.testing.assert_allclose(raced["value"][complete], full["value"][complete], rtol=2e-3)
    spared = raced["trained"].map({0.17: 25, 0.33: 20, 1: 0}) @ raced["folds"]
    assert sum(updates) == in_full - spared
