"""Any scikit-learn regressor as a forecaster."""

import copy
import warnings
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, PositiveInt
from tqdm.auto import tqdm

from outbreaklab.core import Panel
from outbreaklab.errors import UserError
from outbreaklab.evaluation import TableModel, Tags, View
from outbreaklab.models.point import PointForecaster
from outbreaklab.nowcast.corrections import Corrections
from outbreaklab.options import learned, options
from outbreaklab.transforms.features import Features
from outbreaklab.transforms.window_statistics import WindowStatistics

_FEWEST_ROWS = 6


@dataclass(frozen=True)
class Examples:
    """Windows from the oldest to the newest, and the changes that followed them at one step.

    Args:
        gap: So many rows before any window have targets that were not yet known at its date.
    """

    inputs: np.ndarray
    targets: np.ndarray
    gap: int


def examples_by_step(panel: Panel, features: Features, most: int) -> list[Examples]:
    """The examples of each step ahead that has enough, from a sample of at most `most` windows."""
    times, rows = np.nonzero(np.isfinite(panel.values[:, :-1]).T)
    if len(rows) > most:
        kept = np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False))
        times, rows = times[kept], rows[kept]
    if len(rows) < _FEWEST_ROWS:
        return []
    windows = features.windows(panel, rows, times)
    padded = np.pad(panel.values, [(0, 0), (0, features.prediction_length)], constant_values=np.nan)
    future = padded[rows[:, None], times[:, None] + np.arange(1, features.prediction_length + 1)]
    examples = []
    for step, targets in enumerate(windows.to_changes(future).astype(np.float32).T, start=1):
        if (known := np.isfinite(targets)).sum() >= _FEWEST_ROWS:
            dates = times[known]
            unknown = np.arange(len(dates)) - dates.searchsorted(dates - step, "right")
            examples.append(Examples(windows.inputs[known], targets[known], int(unknown.max())))
    return examples


@options
class StepRegression(PointForecaster):
    """One scikit-learn regressor for each step ahead, on the windows of all series.

    Args:
        inputs: The windows and context that the networks get, or the window statistics.
    """

    tags = Tags(series=True, tables=True, covariates=True)

    inputs: Literal["windows", "statistics"] = "windows"
    window: Annotated[int, Field(ge=2, le=400)] | None = None
    max_rows: PositiveInt = 5000

    features_: Features = learned()
    estimators_: list[Any] = learned()

    @abstractmethod
    def fit_steps(self, examples: Sequence[Examples], seed: int) -> list[Any]:
        """A fitted regressor for the examples of each step."""

    def history_needed(self, panel: Panel) -> int:
        return 8

    @property
    def corrections(self) -> Corrections:
        return Corrections.ALL if self.inputs == "windows" else ~Corrections.REPAIRS

    def features_for(self, view: View) -> Features:
        kind = WindowStatistics if self.inputs == "statistics" else Features
        return kind.for_panels(
            [view.panel], window=self.window, prediction_length=view.prediction_length
        )

    def learn(self, views: Sequence[View], seeds: Sequence[int]) -> list[Self]:
        models = [copy.copy(self) for _ in views]
        fits = list(zip(models, views, seeds, strict=True))
        for model, view, seed in tqdm(fits, "fitting", disable=None, leave=False, delay=1):
            model.features_ = self.features_for(view)
            examples = examples_by_step(view.panel, model.features_, self.max_rows)
            if examples:
                model.features_ = model.features_.within(examples[0].inputs)
            model.estimators_ = self.fit_steps(examples, seed) if examples else []
        return models

    def infer(self, inputs: np.ndarray, steps: int) -> np.ndarray:
        """Changes of shape (rows, steps). Steps beyond the last learned one repeat it."""
        changes = [estimator.predict(inputs) for estimator in self.estimators_]
        changes = changes or [np.zeros(len(inputs))]
        return np.column_stack(changes)[:, np.minimum(np.arange(steps), len(changes) - 1)]

    def points(self, panel: Panel, times: np.ndarray, steps: int) -> np.ndarray:
        features = replace(self.features_, prediction_length=steps)
        rows, earliest = np.arange(len(panel)).repeat(times.shape[1]), int(times.min(axis=1).max())
        windows = features.windows(panel, rows, times.ravel(), known=earliest + 1)
        changes = self.infer(windows.inputs, steps)
        return windows.to_values(changes[:, :, None]).reshape(*times.shape, steps)


@options
class Regression(StepRegression):
    """Any scikit-learn regressor, fitted afresh for each step ahead.

    Example:
        >>> from sklearn.linear_model import Ridge
        >>> Regression(estimator=Ridge(alpha=3), window=4).estimator
        Ridge(alpha=3)
    """

    estimator: Any

    def fit_steps(self, examples: Sequence[Examples], seed: int) -> list[Any]:
        from sklearn.base import is_classifier
        from sklearn.exceptions import ConvergenceWarning

        from outbreaklab.tables.models import seeded

        if is_classifier(self.estimator):
            raise UserError(f"{type(self.estimator).__name__} predicts classes, not counts.")
        # An iteration limit is a setting like any other, which the scores then judge.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return [seeded(self.estimator, seed).fit(e.inputs, e.targets) for e in examples]

    def for_table(self, classifies: bool) -> TableModel:
        from outbreaklab.tables.models import EstimatorModel

        return EstimatorModel(estimator=self.estimator)
