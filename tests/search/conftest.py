import sys
from pathlib import Path

import pytest

TOY = '''
import os
import time

import numpy as np

from outbreaklab.models.baseline import Baseline
from outbreaklab.options import options


@options
class Toy(Baseline):
    """The baseline, scaled. It can misbehave, and it notes each fit in `diary`."""

    scale: float = 1.3
    width: float = 1.0
    mood: str = "calm"
    pause: float = 0.0
    diary: str | None = None

    def fit(self, view, seed=0):
        if self.diary:
            with open(self.diary, "a") as diary:
                print(self.scale, os.getpid(), __file__, file=diary)
        time.sleep(self.pause)
        if self.mood == "raises":
            raise RuntimeError("out of sorts")
        if self.mood == "dies":
            os._exit(1)
        return self

    def predict(self, view, dates):
        quantiles = super().predict(view, dates)
        middle = np.median(quantiles, axis=2, keepdims=True)
        scale = np.nan if self.mood == "blank" else self.scale
        return scale * middle + self.width * (quantiles - middle)
'''
CONFIG = """
_target_: toy.Toy
space:
  scale: {low: 0.5, high: 2.0}
  width: {low: 0.2, high: 5.0, log: true}
"""


@pytest.fixture
def toy(workspace, monkeypatch):
    """The words for a user's own quick model on a user's own file."""
    from helpers import cases, with_vintages

    Path("toy.py").write_text(TOY)
    Path("conf/model").mkdir(parents=True)
    Path("conf/model/toy.yaml").write_text(CONFIG)
    with_vintages(cases()).to_csv("cases.csv", index=False)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield (
        "model=toy",
        "data=csv",
        "data.path=cases.csv",
        "cv.folds=9",
        "cv.refit_every=2",
        "horizon=2",
    )
    sys.modules.pop("toy", None)


@pytest.fixture
def quick(toy):
    return (*toy, "tracking=none", "plots=false", "executor.workers=1")


@pytest.fixture
def logged():
    """A function that lists the runs of an MLflow store, by default the workspace's."""
    from outbreaklab.tracking.store import Tracking

    def runs(uri=None):
        with Tracking(uri=uri).connect() as (client, experiment):
            return list(client.search_runs([experiment]))

    return runs
