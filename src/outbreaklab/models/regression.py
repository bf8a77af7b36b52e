"""Any scikit-learn regressor as a forecaster."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, PositiveInt
from tqdm.auto import tqdm

from outbreaklab.data import Panel
from outbreaklab.errors import UserError
from outbreaklab.evaluation import TableModel, View
from outbreaklab.models.features import Features
from outbreaklab.models.point import PointForecaster
from outbreaklab.models.pooled import training_rows
from outbreaklab.options import learned, options

_FEWEST_ROWS = 6


@options
class Regression(PointForecaster):
    """Fits `estimator` once for each step ahead, on the windows of all series."""

    estimator: Any
    window: Annotated[int, Field(ge=2, le=400)] | None = None
    max_rows: PositiveInt = 5000

    features_: Features = learned()
    estimators_: list[Any] = learned()

    def history_needed(self, panel: Panel) -> int:
        return 8

    def features_for(self, view: View) -> Features:
        return Features.for_panels([view.panel], window=self.window, steps=view.steps)

    def learn(self, views: Sequence[View], seeds: Sequence[int]) -> list[Self]:
        from sklearn.base import is_classifier

        from outbreaklab.models.tables import seeded

        if is_classifier(self.estimator):
            raise UserError(f"{type(self.estimator).__name__} predicts classes, not counts.")
        models = [copy.copy(self) for _ in views]
        fits = list(zip(models, views, seeds, strict=True))
        for model, view, seed in tqdm(fits, "fitting", disable=None, leave=False, delay=1):
            features = model.features_ = self.features_for(view)
            rows = training_rows(view.panel, features, self.max_rows)
            model.estimators_ = []
            for targets in rows.targets.T:
                known = np.isfinite(targets)
                if known.sum() >= _FEWEST_ROWS:
                    model.estimators_.append(
                        seeded(self.estimator, seed).fit(rows.inputs[known], targets[known])
                    )
        return models

    def infer(self, inputs: np.ndarray, steps: int) -> np.ndarray:
        """Changes of shape (rows, steps). Steps beyond the last learned one repeat it."""
        changes = [estimator.predict(inputs) for estimator in self.estimators_]
        changes = changes or [np.zeros(len(inputs))]
        return np.column_stack(changes)[:, np.minimum(np.arange(steps), len(changes) - 1)]

    def points(self, panel: Panel, times: np.ndarray, steps: int) -> np.ndarray:
        features = replace(self.features_, steps=steps)
        windows = features.windows(
            panel, np.arange(len(panel)).repeat(times.shape[1]), times.ravel()
        )
        changes = self.infer(windows.inputs, steps)
        return windows.to_values(changes[:, :, None]).reshape(*times.shape, steps)

    def for_table(self, classifies: bool) -> TableModel:
        from outbreaklab.models.tables import EstimatorModel

        return EstimatorModel(estimator=self.estimator)
