"""Gradient-boosted trees with the quantile loss, pooled over series and steps ahead."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from threading import Event
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt
from tqdm.auto import tqdm

from outbreaklab.evaluation import TableModel
from outbreaklab.models.pooled import PooledForecaster
from outbreaklab.options import learned, options
from outbreaklab.training.transfer import Rows, TrainingData
from outbreaklab.transforms.quantiles import KNOTS

Fraction = Annotated[float, Field(gt=0, le=1)]


@options
class XGBoost(PooledForecaster):
    """Boosted trees with the quantile loss, pooled over series and steps ahead.

    Args:
        max_examples: A fit samples at most this many pairs of a window and a step ahead.

    Example:
        >>> XGBoost(trees=200, depth=3).depth
        3
    """

    tags = replace(PooledForecaster.tags, tables=True)

    trees: PositiveInt = 60
    depth: PositiveInt = 5
    lr: PositiveFloat = 0.15
    min_child_weight: NonNegativeFloat = 20
    subsample: Fraction = 1.0
    colsample: Fraction = 0.4
    max_examples: PositiveInt = 30_000

    booster_: bytearray = learned()

    def _parameters(self) -> dict[str, Any]:
        return {
            "max_depth": self.depth,
            "learning_rate": self.lr,
            "subsample": self.subsample,
            "colsample_bytree": self.colsample,
        }

    def learn(
        self, models: Sequence[Self], datasets: Sequence[TrainingData], seeds: Sequence[int]
    ) -> None:
        import xgboost

        from outbreaklab.executor.threads import in_threads, thread_share

        def fit(task: tuple[Self, TrainingData, int], _: Event) -> None:
            model, data, seed = task
            inputs, targets = self._examples(data, np.random.default_rng(seed))
            parameters = self._parameters() | {
                "objective": "reg:quantileerror",
                "quantile_alpha": KNOTS,
                "min_child_weight": self.min_child_weight,
                "max_bin": 64,
                "seed": seed,
                "nthread": 1,
            }
            matrix = xgboost.QuantileDMatrix(inputs, targets, max_bin=64, nthread=1)
            model.booster_ = xgboost.train(parameters, matrix, self.trees).save_raw("json")
            vars(model).pop("_booster", None)
            progress.update()

        with tqdm(desc="trees", total=len(models), disable=None, leave=False, delay=1) as progress:
            in_threads(fit, list(zip(models, datasets, seeds, strict=True)), thread_share())

    def _examples(
        self, data: TrainingData, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Donors fill what the dataset's own examples leave, or `rehearsal` of the sample."""
        if not (self.transfer and data.donors) or self.transfer.control:
            return _sample(data.own, self.max_examples, rng)
        own = _sample(data.own, round(self.max_examples * (1 - self.transfer.rehearsal)), rng)
        donated = _sample(Rows.concat(data.donors), self.max_examples - len(own[1]), rng)
        return np.vstack([own[0], donated[0]]), np.concatenate([own[1], donated[1]])

    def booster(self) -> Any:
        return self._booster

    @cached_property
    def _booster(self) -> Any:
        import xgboost

        return xgboost.Booster({"nthread": 1}, model_file=self.booster_)

    def infer(self, inputs: np.ndarray) -> np.ndarray:
        steps = self.features_.prediction_length
        rows, step = np.divmod(np.arange(len(inputs) * steps), steps)
        outputs = self._booster.inplace_predict(np.column_stack([inputs[rows], step]))
        return outputs.reshape(len(inputs), steps, -1) * step_spread(np.arange(steps))[:, None]

    def for_table(self, classifies: bool) -> TableModel:
        from xgboost import XGBClassifier, XGBRegressor

        from outbreaklab.tables.models import EstimatorModel

        kind = XGBClassifier if classifies else XGBRegressor
        return EstimatorModel(estimator=kind(n_estimators=self.trees, **self._parameters()))


def step_spread(step: np.ndarray) -> np.ndarray:
    """Changes grow with the step ahead; dividing that out lets one tree serve every step."""
    return np.sqrt(step + 1.0)


def _sample(rows: Rows, most: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    cells = np.flatnonzero(np.isfinite(rows.targets))
    if len(cells) > most:
        cells = np.sort(rng.choice(cells, most, replace=False))
    row, step = np.divmod(cells, rows.targets.shape[1])
    inputs = np.column_stack([rows.inputs[row], step.astype(np.float32)])
    return inputs, rows.targets[row, step] / step_spread(step)
