"""A backtest of 32 origins with eight refits, against the faster of neuralforecast and darts."""

from dataclasses import replace

from benchmarks.peers import PEERS
from benchmarks.timing import row, timed, use_fastest_threads
from outbreaklab.data.sources.simulated import Simulated
from outbreaklab.evaluation import Forecaster
from outbreaklab.evaluation.backtest import Backtest
from outbreaklab.evaluation.folds import CrossValidation
from outbreaklab.evaluation.loop import cross_validate
from outbreaklab.models.baseline import Baseline
from outbreaklab.models.lstm import LSTM
from outbreaklab.models.mlp import MLP

_EQUAL = {"window": 8, "steps": 400, "batch_size": 128, "lr": 0.003}
_ONE_NETWORK = {"members": 1, "validation": 0.0, "lateness": 0}


def backtest(model: Forecaster, folds: int = 32) -> float:
    panel = Simulated(regions=50, length=208, seed=7).load()
    problem = Backtest(panel, Baseline(), cv=CrossValidation(folds=folds, refit_every=4))
    return cross_validate(problem, model, "model").scored["wis"].mean()


def measure() -> list[dict]:
    rows = []
    for kind, hidden, own in (
        ("mlp", 64, MLP(hidden=(64, 64), **_EQUAL, **_ONE_NETWORK)),
        ("lstm", 32, LSTM(hidden=32, dropout=0.0, weight_decay=0.3, **_EQUAL, **_ONE_NETWORK)),
    ):
        backtest(replace(own, steps=2), folds=1)
        ours = timed(backtest, own)
        for name, peer in PEERS.items():
            use_fastest_threads(backtest, peer(kind, hidden, **_EQUAL | {"steps": 50}), 1)
            theirs = timed(backtest, peer(kind, hidden, **_EQUAL))
            rows.append(row(f"Backtest with refits, {kind.upper()}", name, 4, ours, theirs))
    return rows
