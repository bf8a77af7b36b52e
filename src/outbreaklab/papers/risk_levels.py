"""Sorting each series' near future into risk levels, replayed from a backtest's origins."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from outbreaklab.core import Panel
from outbreaklab.errors import UserError
from outbreaklab.evaluation import Model
from outbreaklab.evaluation.backtest import Backtest
from outbreaklab.evaluation.loop import Problem
from outbreaklab.models.three_layer.forecaster import ThreeLayer
from outbreaklab.options import learned, options
from outbreaklab.scoring.classes import score_classes
from outbreaklab.transforms.window_statistics import WindowStatistics


@dataclass(frozen=True)
class Levels:
    """Windows from old to new, each with its level `now` and the level that `followed`."""

    inputs: np.ndarray
    now: np.ndarray
    followed: np.ndarray
    count: int
    gap: int


class RiskProblem(Problem):
    """The level `ahead` steps after each origin's newest value. Level n is from threshold n up."""

    headline = "log_loss"

    def __init__(
        self, backtest: Backtest, thresholds: Sequence[float], per: float | None, ahead: int
    ) -> None:
        panel = backtest.panel
        if panel.cumulative:
            raise UserError("Risk levels need new counts, and this data holds running totals.")
        if per and panel.series["population"].isna().all():
            raise UserError(
                "Thresholds per head need populations. Set data.population=COLUMN, or per: null."
            )
        self.backtest, self.thresholds, self.per, self.ahead = backtest, thresholds, per, ahead
        self.folds, self.protocol, self.notes = backtest.folds, backtest.protocol, []
        self.overlap = backtest.overlap
        self.features = WindowStatistics.for_panels([panel], window=None, prediction_length=ahead)

    def _rates(self, panel: Panel, values: np.ndarray) -> np.ndarray:
        heads = panel.series["population"].to_numpy(float)[:, None]
        return values * self.per / heads if self.per else values

    def _levels(
        self, panel: Panel, rows: np.ndarray, times: np.ndarray, later: np.ndarray
    ) -> Levels:
        rates = self._rates(panel, panel.values)[rows, times]
        inputs = np.column_stack([self.features.windows(panel, rows, times).inputs, rates**0.25])
        now, followed = (np.searchsorted(self.thresholds, r, "right") for r in (rates, later))
        return Levels(inputs, now, followed, len(self.thresholds) + 1, len(panel) * self.ahead)

    def view(self, fold: int, model: Any = None) -> Levels:
        panel = self.backtest.view(fold).panel
        rates = self._rates(panel, panel.values)
        times, rows = np.nonzero(np.isfinite(rates[:, : -self.ahead] + rates[:, self.ahead :]).T)
        if len(rows) < 4:
            raise UserError(
                "Too little history for risk levels at the first origin. Raise cv.start."
            )
        return self._levels(panel, rows, times, rates[rows, times + self.ahead])

    def schedule(self, model: Any) -> list[int | None]:
        return [fold - fold % self.backtest.cv.refit_every for fold in range(len(self.folds))]

    def predict(self, model: Any, fold: int) -> pd.DataFrame:
        known, whole = self.backtest.view(fold).panel, self.backtest.panel
        series, time = whole.rows_of(known.series), whole.time_of(known.dates[-1:])[0] + self.ahead
        truth = self._rates(whole, self.backtest.truth.values)
        later = truth[series, time] if time < len(whole.dates) else np.full(len(known), np.nan)
        rows = np.flatnonzero(np.isfinite(later + known.values[:, -1]))
        if not len(rows):
            return pd.DataFrame()
        asked = self._levels(known, rows, np.full(len(rows), len(known.dates) - 1), later[rows])
        chances = pd.DataFrame(model.chances(asked.inputs, asked.now))
        return score_classes(asked.followed, chances).assign(task=fold * len(whole) + series[rows])

    def score(
        self, predictions: Sequence[pd.DataFrame], labels: pd.DataFrame
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        parts = zip(predictions, labels.to_dict("records"), strict=True)
        if not (made := [part.assign(**label) for part, label in parts if len(part)]):
            raise self.backtest.truth.nothing_scored()
        scored = pd.concat(made, ignore_index=True)
        return scored, scored


@options
class LevelPersistence(Model):
    """The naive forecast: what has followed the present level so far, most often the same."""

    shares_: np.ndarray = learned()

    def fit(self, view: Levels, seed: int = 0) -> Self:
        counts = np.eye(view.count) + 0.5
        np.add.at(counts, (view.now, view.followed), 1)
        self.shares_ = counts / counts.sum(axis=1, keepdims=True)
        return self

    def chances(self, inputs: np.ndarray, now: np.ndarray) -> np.ndarray:
        return self.shares_[now]


@options
class LevelClassifier(Model):
    """The classifier with the options of `layers`."""

    layers: ThreeLayer

    estimator_: Any = learned()
    count_: int = learned()

    def fit(self, view: Levels, seed: int = 0) -> Self:
        total = len(view.inputs)
        rows = np.linspace(0, total - 1, min(total, self.layers.max_rows)).astype(int)
        self.estimator_ = self.layers.estimator(True, ordered=True, random_state=seed)
        self.estimator_.fit(
            view.inputs[rows], view.followed[rows], gap=view.gap * len(rows) // total
        )
        self.count_ = view.count
        return self

    def chances(self, inputs: np.ndarray, now: np.ndarray) -> np.ndarray:
        chances = np.zeros((len(inputs), self.count_))
        chances[:, self.estimator_.classes_] = self.estimator_.predict_proba(inputs)
        return chances
