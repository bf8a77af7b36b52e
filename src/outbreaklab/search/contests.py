"""Problems on which search methods race with equal numbers of evaluations."""

import json
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, FloatDistribution
from optuna.trial import TrialState

from outbreaklab.errors import UserError
from outbreaklab.evaluation import Model
from outbreaklab.evaluation.backtest import Backtest
from outbreaklab.evaluation.loop import Problem
from outbreaklab.models.regression import Examples, examples_by_step
from outbreaklab.models.three_layer.selection import Selection, forward_folds
from outbreaklab.samplers.methods import make_sampler, quiet_optuna
from outbreaklab.samplers.population import PopulationSampler
from outbreaklab.search.nesting import Nested
from outbreaklab.search.objectives import Entrant, evaluate, measure
from outbreaklab.search.space import Params, Space
from outbreaklab.transforms.window_statistics import WindowStatistics

_SHIFT = 0.8
_SELECTION_ROWS, _SELECTION_FOLDS, _HELD_OUT_ROWS = 400, 3, 3000


def sphere(x: np.ndarray) -> float:
    return float(x @ x)


def rastrigin(x: np.ndarray) -> float:
    return float(np.sum(x**2 + 10 * (1 - np.cos(2 * np.pi * x))))


def ackley(x: np.ndarray) -> float:
    bowl, ripples = np.sqrt(np.mean(x**2)), np.mean(np.cos(2 * np.pi * x))
    return float(20 * (1 - np.exp(-0.2 * bowl)) + np.e - np.exp(ripples))


def rosenbrock(x: np.ndarray) -> float:
    x = x + 1
    return float(np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2))


FUNCTIONS: dict[str, tuple[Callable[[np.ndarray], float], float]] = {
    "sphere": (sphere, 100),
    "rastrigin": (rastrigin, 5.12),
    "ackley": (ackley, 32.768),
    "rosenbrock": (rosenbrock, 30),
}
"""Functions with their least value, 0, at the origin, and the half-width of their range."""


class Contest(ABC):
    """Something to minimise."""

    @abstractmethod
    def ask(self, study: optuna.Study) -> optuna.Trial: ...

    @abstractmethod
    def value(self, params: Params) -> float:
        """NaN if the evaluation fails."""

    def held_out(self, params: Params) -> float:
        """The error on data that the search never saw, relative to the naive forecast's."""
        return np.nan


class FunctionContest(Contest):
    """A test function, whose optimum the seed may shift by up to 80% of the half-range."""

    def __init__(self, name: str, dimensions: int, shifted: bool, seed: int) -> None:
        self.function, reach = FUNCTIONS[name]
        # Not the bare seed: a random sampler's first draws would then lie next to the optimum.
        rng = np.random.default_rng([seed, *b"shift"])
        self.optimum = (_SHIFT * reach if shifted else 0) * rng.uniform(-1, 1, dimensions)
        self.space: dict[str, BaseDistribution] = {
            f"x{n}": FloatDistribution(-reach, reach) for n in range(dimensions)
        }

    def ask(self, study: optuna.Study) -> optuna.Trial:
        return study.ask(self.space)

    def value(self, params: Params) -> float:
        return self.function(np.array([params[name] for name in self.space]) - self.optimum)


class TuningContest(Contest):
    """A model's headline score on the inner folds, relative to the baseline's."""

    def __init__(
        self, folds: Nested, space: Space, build: Callable[[Params], Model], naive: Model, seed: int
    ) -> None:
        self.folds, self.space, self.build, self.seed = folds, space, build, seed
        self.inner_naive, self.held_out_naive = (
            self._score(problem, lambda _: naive, {}) for problem in (folds.inner, folds.held_out)
        )
        # Loads the model's libraries before any clock runs, and shows a config that cannot work.
        (first,) = evaluate(folds.inner, build, [Entrant({})], [seed])
        if first.error:
            raise UserError(f"compare.tuning.models: {space.model['name']} fails: {first.error}")

    def _score(self, problem: Problem, build: Callable[[Params], Model], params: Params) -> float:
        (evaluation,) = evaluate(problem, build, [Entrant(params)], [self.seed])
        return np.nan if evaluation.error else measure(evaluation, [problem.headline])[0]

    def ask(self, study: optuna.Study) -> optuna.Trial:
        trial = study.ask()
        self.space.suggest(trial)
        return trial

    def value(self, params: Params) -> float:
        return self._score(self.folds.inner, self.build, params) / (self.inner_naive or 1)

    def held_out(self, params: Params) -> float:
        return self._score(self.folds.held_out, self.build, params) / (self.held_out_naive or 1)


class SelectionContest(Contest):
    """`size` window statistics for forecasting the middle horizon with nearest neighbours."""

    def __init__(self, folds: Nested, size: int) -> None:
        from outbreaklab.models.three_layer.cleaning import Cleaner

        later = folds.held_out
        if not isinstance(later, Backtest):
            raise UserError("Feature selection is compared on series. Add compare.selection=null.")
        view = later.view(0)
        features = WindowStatistics.for_panels(
            [view.panel], window=None, prediction_length=math.ceil(view.prediction_length / 2)
        )
        if size > len(features.names()):
            raise UserError(f"compare.selection.sizes: there are {len(features.names())} features.")
        searched, trained = (
            _last(examples_by_step(view.panel, features, most))
            for most in (_SELECTION_ROWS, _HELD_OUT_ROWS)
        )
        clean, naive = Cleaner().fit(trained.inputs).transform, np.zeros(1)
        inner = forward_folds(len(searched.inputs), _SELECTION_FOLDS, searched.gap)
        self.search = Selection(
            clean(searched.inputs), searched.targets[:, None], naive, inner, size
        )
        tested = _held_out_examples(later, features)
        inputs = clean(np.vstack([trained.inputs, tested.inputs]))
        targets = np.concatenate([trained.targets, tested.targets])[:, None]
        split = (slice(0, len(trained.inputs)), slice(len(trained.inputs), None))
        self.test, self.space = Selection(inputs, targets, naive, [split]), self.search.space()

    def ask(self, study: optuna.Study) -> optuna.Trial:
        return study.ask(self.space)

    def value(self, params: Params) -> float:
        return self.search.fitness(params)

    def held_out(self, params: Params) -> float:
        return self.test.relative_error(self.search.features(params))


def _last(examples: list[Examples]) -> Examples:
    if not examples:
        raise UserError("Too little data to compare feature selection. Add compare.selection=null.")
    return examples[-1]


def _held_out_examples(problem: Backtest, features: WindowStatistics) -> Examples:
    """Each origin's newest windows, as they were known then, and what followed in the end."""
    whole, inputs, targets = problem.panel, [], []
    for fold in range(len(problem.folds)):
        known, view = problem.snapshot(fold).known, problem.view(fold)
        panel, newest = view.panel, view.panel.last_time()
        windows = features.windows(panel, np.arange(len(panel)), newest)
        times = whole.time_of(panel.dates[newest]) + features.prediction_length
        truth = np.pad(
            problem.truth.values, [(0, 0), (0, features.prediction_length)], constant_values=np.nan
        )
        rows = whole.rows_of(panel.series)
        totals = panel.series["target"].isin(known.cumulative).to_numpy()
        observed = truth[rows, times] - np.where(totals, truth[rows, times - 1], 0)
        inputs.append(windows.inputs)
        targets.append(windows.to_changes(observed[:, None])[:, -1])
    seen = np.isfinite(changes := np.concatenate(targets))
    return Examples(np.vstack(inputs)[seen], changes[seen], 0)


def race(contest: Contest, budgets: Mapping[str, int], seed: int) -> list[dict[str, Any]]:
    """Run each method for its budget, one evaluation after another.

    Each record has, after every evaluation, the `best` value and the processor `seconds` so far.
    `held_out` has the error of the best parameters at each of the budgets that the method reached.
    """
    # Methods often try the same point. It is computed once, but each is charged its full time.
    known: dict[str, tuple[float, float]] = {}
    judged: dict[str, float] = {}
    records = []
    for method, budget in budgets.items():
        _load_libraries(method)
        best, leader, spent, curve, seconds, held_out = np.inf, {}, 0.0, [], [], {}
        with quiet_optuna():
            study = _started(contest, method, seed, budget)
            for count in range(1, budget + 1):
                started = time.process_time()
                trial = contest.ask(study)
                asked, params = time.process_time(), trial.params
                if (key := json.dumps(params)) not in known:
                    known[key] = contest.value(params), time.process_time() - asked
                value, cost = known[key]
                if np.isfinite(value):
                    study.tell(trial, value)
                else:
                    study.tell(trial, state=TrialState.FAIL)
                if value < best:
                    best, leader = value, params
                spent += asked - started + cost
                curve.append(best)
                seconds.append(spent)
                if count in budgets.values():
                    if (key := json.dumps(leader)) not in judged:
                        judged[key] = contest.held_out(leader) if leader else np.nan
                    held_out[str(count)] = judged[key]
        curves = {"best": curve, "seconds": seconds, "held_out": held_out}
        records.append({"method": method, "params": leader, **curves})
    return records


def _started(contest: Contest, method: str, seed: int, budget: int) -> optuna.Study:
    """Every method begins with the same random points, so that luck there decides no pairing."""
    sampler = make_sampler(method, seed=seed, budget=budget)
    study = optuna.create_study(sampler=sampler)
    if isinstance(sampler, PopulationSampler):
        # Optuna's own samplers take their first points from this very sequence.
        draws = optuna.create_study(sampler=make_sampler("random", seed=seed, budget=budget))
        for _ in range(sampler.population):
            study.enqueue_trial(contest.ask(draws).params)
    return study


def _load_libraries(method: str) -> None:
    """Keep imports out of a method's time."""
    if method == "gp":
        import scipy.stats  # noqa: F401
        import torch  # noqa: F401
