import numpy as np
import pandas as pd
import pytest

from outbreaklab.config.compose import compose
from outbreaklab.config.groups import choices
from outbreaklab.config.nested import read_config
from outbreaklab.evaluation.loop import cross_validate, cross_validate_many
from outbreaklab.jobs.job import Job
from outbreaklab.options import option_values
from outbreaklab.training import trainer as stack
from outbreaklab.training.together import fit_together, stack_key

RATES = [
    {"lr": 0.01, "weight_decay": 0.0, "dropout": 0.0},
    {"lr": 0.002, "weight_decay": 2.0, "dropout": 0.4},
    {"lr": 0.02, "weight_decay": 0.1, "dropout": 0.1, "l2": 0.01},
]
SMALL = ("model.steps=20", "model.members=2", "model.batch_size=16", "cv.folds=2")
NETWORKS = [
    name
    for name, path in choices("model").items()
    if {"steps", "lr"} <= read_config(path).keys() and name != "torch"
]


def assert_same_as_alone(job, score, monkeypatch):
    known = option_values(job.model)
    models = {
        str(n): job.changed({"model": {k: v for k, v in rates.items() if k in known}}).learner()
        for n, rates in enumerate(RATES)
    }
    stacks, train = [], stack.train_stack
    monkeypatch.setattr(stack, "train_stack", lambda *a, **k: stacks.append(a) or train(*a, **k))
    together = cross_validate_many(job.problem, models, fit=fit_together)
    shared = len(stacks)
    for name, model in models.items():
        alone = cross_validate(job.problem, model, name).scored[score]
        np.testing.assert_allclose(together[name].scored[score], alone, rtol=2e-3)
        assert not np.allclose(together[str((int(name) + 1) % 3)].scored[score], alone, rtol=2e-3)
    assert (2 * shared < len(stacks)) == (stack_key(models["0"]) is not None)


@pytest.mark.parametrize("name", NETWORKS)
def test_trials_in_one_stack_learn_what_each_would_alone(name, monkeypatch):
    assert_same_as_alone(Job(compose([f"model={name}", *SMALL])), "wis", monkeypatch)


def test_that_holds_with_donors(monkeypatch):
    donors = ("transfer=simulated", "transfer.steps=10", "transfer.donors.simulated.worlds=1")
    assert_same_as_alone(Job(compose([*SMALL, *donors])), "wis", monkeypatch)


def test_that_holds_for_tables(monkeypatch):
    rows = pd.DataFrame(np.random.default_rng(0).random((60, 3)) + 1, columns=["a", "b", "y"])
    rows.to_csv("t.csv", index=False)
    job = Job(compose([*SMALL, "data=table", "data.path=t.csv", "data.target=y"]))
    assert_same_as_alone(job, "predicted", monkeypatch)


def test_other_shapes_get_other_stacks():
    keys = [
        stack_key(Job(compose(["model=mlp", word])).learner())
        for word in ("model.lr=0.1", "model.dropout=0.2", "model.hidden=[3]", "model.steps=7")
    ]
    assert keys[0] == keys[1]
    assert len(set(keys)) == 3
