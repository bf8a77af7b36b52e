"""Forecasting with pretrained networks, as they are or after fine-tuning."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from outbreaklab.errors import UserError
from outbreaklab.evaluation import Forecaster, Tags, View
from outbreaklab.evaluation.contracts import FitsTogether
from outbreaklab.models.foundation.context import HISTORY, RECENT, context_at
from outbreaklab.models.foundation.counting_noise import with_counting_noise
from outbreaklab.models.foundation.inputs import Inputs, encode
from outbreaklab.models.foundation.pretrained_weights import PretrainedWeights
from outbreaklab.models.foundation.series import FEWEST_VALUES, SeriesSet
from outbreaklab.models.foundation.shipped import newest_before
from outbreaklab.options import learned, options
from outbreaklab.transforms.quantiles import KNOTS, interpolation
from outbreaklab.transforms.scaling import Roots


@options
class Foundation(FitsTogether, Forecaster):
    """Networks pretrained on simulated and real epidemics, which forecast with no fit.

    A guide and the model card are in docs/foundation.md.

    Args:
        weights: What `outbreaklab pretrain` wrote. By default, the newest shipped weights whose
            real data ends by the origin.
        fall_back: For origins before the end of the real data in `weights`, use shipped weights
            in place of refusing.
        lateness: Steps by which a series may lag behind the newest one.
        rounded: Whether the quantiles of a count are whole numbers.
        steps: Updates on the dataset itself. Only a transfer makes any.
        accelerator: Where it makes them; by default on the CPU.

    Example:
        >>> import outbreaklab, pandas as pd
        >>> weeks = pd.date_range("2024-01-06", periods=4, freq="7D")
        >>> rows = pd.DataFrame({"date": weeks, "value": [20, 41, 79, 162]})
        >>> bool(outbreaklab.forecast(rows, model=Foundation(), horizon=1).summary["median"][0] > 162)
        True
    """

    tags = Tags(series=True, covariates=True, transfer=True, pretrained=True)

    weights: Path | None = None
    fall_back: bool = False
    lateness: NonNegativeInt = 12
    rounded: bool = True
    steps: PositiveInt = 200
    lr: PositiveFloat = 0.0005
    accelerator: Literal["cpu", "gpu", "auto"] | None = None

    weights_: PretrainedWeights = learned()
    losses_: pd.DataFrame | None = learned()

    def can_forecast(self, view: View) -> np.ndarray:
        panel = view.panel
        current = panel.last_time() >= len(panel.dates) - 1 - self.lateness
        seen = np.isfinite(panel.values[:, -RECENT:])
        return current & (seen.sum(axis=1) >= FEWEST_VALUES)

    def peer_groups(self, view: View) -> list[np.ndarray]:
        """For each target, the series that it can forecast, and then any totals that lead once more.

        A total's forecast is that of the later group, so that how it is split does not change it.
        """
        able, series = self.can_forecast(view), view.panel.series
        is_total = series["location"].isin(view.panel.sums or ()).to_numpy() & view.reconciles
        targets = series.groupby("target", observed=True).indices.values()
        groups = (rows[chosen[rows]] for rows in targets for chosen in (able, able & is_total))
        return [rows for rows in groups if len(rows)]

    @cached_property
    def _own_weights(self) -> PretrainedWeights | None:
        return PretrainedWeights.read(self.weights.expanduser()) if self.weights else None

    def _weights_for(self, view: View) -> PretrainedWeights:
        origin, own = _origin(view), self._own_weights
        if own and own.precedes(origin):
            return own
        if own and not self.fall_back:
            raise UserError(
                f"model.weights={self.weights} saw real data up to {own.last_date}, so a forecast "
                f"from {origin} would have hindsight. Start later with cv.start, pretrain with "
                f"until={origin}, or set model.fall_back=true to use shipped weights until then."
            )
        return newest_before(origin)

    def fit_many(self, views: Sequence[View], seeds: Sequence[int]) -> list[Self]:
        chosen = [self._weights_for(view) for view in views]
        models = [copy.copy(self) for _ in views]
        for model, weights, view, seed in zip(models, chosen, views, seeds, strict=True):
            model.weights_, model.losses_ = weights, None
            if self.transfer:
                from outbreaklab.models.foundation.pretraining.fine_tuning import fine_tuned

                model.weights_, model.losses_ = fine_tuned(
                    weights,
                    view,
                    self.transfer,
                    updates=self.steps,
                    lr=self.lr,
                    seed=seed,
                    accelerator=self.accelerator or "cpu",
                )
        return models

    def predict(self, view: View, dates: np.ndarray) -> np.ndarray:
        panel, weights = view.panel, vars(self).get("weights_")
        if weights is None or not weights.precedes(_origin(view)):
            weights = self._weights_for(view)
        steps = panel.time_of(dates) - len(panel.dates) + 1
        knots = np.full((len(panel), len(dates), len(KNOTS)), np.nan)
        for rows in self.peer_groups(view):
            inputs, outputs = outputs_at_end(weights, series_of(view, rows), view, steps)
            knots[rows] = inputs.to_values(outputs)
        counts = panel.are_counts()
        knots[counts] = with_counting_noise(knots[counts], panel.values[counts])
        # On the log scale, the tails beyond the outer knots would grow out of all measure.
        roots = Roots.of(panel.values)
        quantiles = roots.to_values(roots.of_values(knots) @ interpolation(KNOTS, view.levels))
        whole = self.rounded & counts
        return np.where(whole[:, None, None], quantiles.round(), quantiles)

    def losses(self) -> pd.DataFrame | None:
        return self.losses_

    def remarks(self) -> list[str]:
        if self.transfer and self.transfer.control:
            return []
        last = self.weights_.last_date
        return [
            f"The pretrained weights at the last fit saw real data up to {last}."
            if last
            else "The pretrained weights at the last fit saw only simulations."
        ]


def _origin(view: View) -> np.datetime64:
    return min(view.cutoff, view.panel.dates[-1])


def series_of(view: View, rows: np.ndarray) -> SeriesSet:
    """The series `rows`, which are each other's peers."""
    panel, cube = view.panel, view.panel.cube[rows, -HISTORY:].astype(np.float32)
    last, count = cube.shape[1] - 1, len(rows)
    return SeriesSet(
        calendar=panel.calendar,
        values=np.maximum(cube[..., 0], 0),
        panel=np.zeros(count, int),
        first_day=np.full(count, panel.dates[-1].astype(int) - last * panel.calendar.mean_days),
        signals=cube[..., 1:].swapaxes(1, 2),
        population=panel.people()[rows],
        ceiling=np.full(count, panel.ceiling),
    )


def outputs_at_end(
    weights: PretrainedWeights, series: SeriesSet, view: View, steps: np.ndarray
) -> tuple[Inputs, np.ndarray]:
    """The networks' outputs from the newest date, and inputs that have their scale."""
    count, length = series.values.shape
    context = context_at(series, np.arange(count), np.full(count, length - 1))
    provisional = np.full(count, view.provisional or view.panel.releases is not None)
    readings = list(encode(replace(context, provisional=provisional), np.tile(steps, (count, 1))))
    return readings[0], np.mean([weights.outputs(inputs) for inputs in readings], axis=0)
