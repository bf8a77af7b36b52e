"""The three-layer predictor as a forecaster of series, and as a model of tables."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from threadpoolctl import threadpool_limits

from outbreaklab.evaluation import TableModel, View
from outbreaklab.executor.threads import in_threads, thread_share
from outbreaklab.models.regression import Examples, StepRegression
from outbreaklab.options import options
from outbreaklab.samplers import Method
from outbreaklab.samplers.methods import quiet_optuna

Layer = Literal["svm", "knn", "xgboost"]
# For one thread's turn.
_FEWEST_ROWS, _MOST_ROWS = 200, 4000


@contextmanager
def _side_by_side() -> Iterator[int]:
    """Yield how many threads to use. What each would set for the whole process is set once here."""
    from sklearn.exceptions import ConvergenceWarning

    with (
        threadpool_limits(1),
        quiet_optuna(),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        yield thread_share()


@options
class ThreeLayer(StepRegression):
    """Options: docs/three-layer.md."""

    inputs: Literal["windows", "statistics"] = "statistics"
    max_rows: PositiveInt = 1500
    layers: Annotated[tuple[Layer, ...], Field(min_length=1)] = ("svm", "knn", "xgboost")
    sampler: Method = "shsoa"
    selection_trials: NonNegativeInt = 60
    n_features: PositiveInt | None = None
    tuning_trials: NonNegativeInt = 25
    search_rows: Annotated[int, Field(ge=4)] = 400
    neighbours: PositiveInt = 5
    metric: Literal["euclidean", "manhattan"] = "euclidean"
    trees: PositiveInt = 200
    depth: PositiveInt = 3
    lr: PositiveFloat = 0.05

    def estimator(self, classifies: bool = False, **settings: Any) -> Any:
        from outbreaklab.models.three_layer import estimators

        kind = estimators.ThreeLayerClassifier if classifies else estimators.ThreeLayerRegressor
        inherited = {field.name for field in fields(StepRegression)}
        own = {f.name: getattr(self, f.name) for f in fields(self) if f.name not in inherited}
        return kind(**own, **settings)

    def learn(self, views: Sequence[View], seeds: Sequence[int]) -> list[Self]:
        learn = super().learn
        fits = list(zip(views, seeds, strict=True))
        with _side_by_side() as threads:
            return in_threads(lambda fit, _: learn([fit[0]], [fit[1]])[0], fits, threads)

    def infer(self, inputs: np.ndarray, steps: int) -> np.ndarray:
        infer = super().infer
        with _side_by_side() as threads:
            count = threads * math.ceil(len(inputs) / _MOST_ROWS / threads)
            shares = np.array_split(inputs, min(count, math.ceil(len(inputs) / _FEWEST_ROWS)))
            return np.vstack(in_threads(lambda rows, _: infer(rows, steps), shares, threads))

    def fit_steps(self, examples: Sequence[Examples], seed: int) -> list[Any]:
        """The features and SVM settings that are found for the middle step serve every step."""

        def fit(own: Examples, like: Any = None) -> Any:
            estimator = self.estimator(ordered=True, random_state=seed)
            # Targets are changes, so the last value's forecast is zero.
            return estimator.fit(own.inputs, own.targets, naive=0.0, gap=own.gap, like=like)

        middle = examples[(len(examples) - 1) // 2]
        searched = fit(middle)
        return [searched if own is middle else fit(own, searched) for own in examples]

    def for_table(self, classifies: bool) -> TableModel:
        from outbreaklab.tables.models import EstimatorModel

        return EstimatorModel(estimator=self.estimator(classifies))
