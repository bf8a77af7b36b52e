"""Forecasters that learn one mapping, from a window to its future, across all series."""

import copy
import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from outbreaklab.core import Panel
from outbreaklab.core.calendar import DAY
from outbreaklab.errors import UserError
from outbreaklab.evaluation import Forecaster, Tags, View
from outbreaklab.evaluation.contracts import FitsTogether
from outbreaklab.nowcast.corrections import Corrections
from outbreaklab.options import learned, options
from outbreaklab.training.transfer import Rows, TrainingData
from outbreaklab.transforms.features import SHORT_HISTORY_DAYS, Features, Windows
from outbreaklab.transforms.quantiles import KNOTS, interpolation

_BLOCK_DAYS = 42


@options
class PooledForecaster(FitsTogether, Forecaster):
    """Learns one mapping from a window to its future, across all series.

    Subclasses give `learn` and `infer`.

    Args:
        window: Recent steps among the inputs; by default 8 weeks or 14 days.
        min_history: Values that a series needs to be forecast by this model.
        seasonal: Whether the time of year is an input; by default, given five years of history.
        lateness: Steps by which a series may lag behind the newest one.
        max_rows: Larger panels are sampled down to this many training windows.
    """

    tags = Tags(series=True, covariates=True, transfer=True)

    window: Annotated[int, Field(ge=2, le=400)] | None = None
    min_history: Annotated[int, Field(ge=2)] = 6
    seasonal: bool | None = None
    lateness: NonNegativeInt = 2
    max_rows: PositiveInt = 50_000

    features_: Features = learned()

    @abstractmethod
    def learn(
        self, models: Sequence[Self], datasets: Sequence[TrainingData], seeds: Sequence[int]
    ) -> None:
        """Fit each of `models`, which are copies of this one with their `features_` set."""

    @abstractmethod
    def infer(self, inputs: np.ndarray) -> np.ndarray:
        """Changes at each of `KNOTS`, shape (rows, steps, knots), which may cross."""

    def can_forecast(self, view: View) -> np.ndarray:
        panel = view.panel
        current = panel.last_time() >= len(panel.dates) - 1 - self.lateness
        seen = np.isfinite(panel.values)
        # Every step ahead must have been seen at least once, here or in a donor.
        taught = any(
            len(p.dates) > view.prediction_length + 1 for p in (panel, *self._donors(view))
        )
        learnable = taught and (seen[:, 1:] & seen[:, :-1]).any()
        return current & (seen.sum(axis=1) >= self.min_history) & learnable

    def _donors(self, view: View) -> tuple[Panel, ...]:
        return view.donors if self.transfer else ()

    def features_for(self, view: View) -> Features:
        panels = [view.panel, *self._donors(view)]
        return Features.for_panels(
            panels,
            window=self.window,
            prediction_length=view.prediction_length + self.lateness,
            seasonal=self.seasonal,
        )

    @property
    def corrections(self) -> Corrections:
        return Corrections.ALL

    def fit_many(self, views: Sequence[View], seeds: Sequence[int]) -> list[Self]:
        models, datasets = self.prepare(views)
        self.learn(models, datasets, seeds)
        return models

    def prepare(self, views: Sequence[View]) -> tuple[list[Self], list[TrainingData]]:
        """For each view, a copy with its `features_` set, and the rows that it learns from."""
        made: dict[tuple[object, ...], Rows] = {}

        def rows_of(panel: Panel, features: Features, donor: bool) -> Rows:
            # Equal donors become one object, which networks then pretrain on only once.
            key = (panel.fingerprint() if donor else id(panel), features, donor)
            if key not in made:
                made[key] = (donor_rows if donor else training_rows)(panel, features, self.max_rows)
            return made[key]

        models, datasets = [copy.copy(self) for _ in views], []
        for model, view in zip(models, views, strict=True):
            features = self.features_for(view)
            donors = tuple(rows_of(donor, features, True) for donor in self._donors(view))
            datasets.append(
                TrainingData(rows_of(view.panel, features, False), donors).under(self.transfer)
            )
            if not len(datasets[-1].own):
                raise UserError(
                    f"{view.panel.name} has too few values to train on by {view.cutoff}."
                )
            taught = [
                datasets[-1].own,
                *(() if self.transfer and self.transfer.control else donors),
            ]
            model.features_ = features.within(*(rows.inputs for rows in taught))
        return models, datasets

    def newest_windows(self, panel: Panel) -> Windows:
        return self.features_.windows(panel, np.arange(len(panel)), panel.last_time())

    def changes_after(self, view: View, inputs: np.ndarray) -> np.ndarray:
        """`infer` for the newest window of each of the view's series."""
        return self.infer(inputs)

    def predict(self, view: View, dates: np.ndarray) -> np.ndarray:
        windows = self.newest_windows(view.panel)
        changes = np.sort(self.changes_after(view, windows.inputs), axis=2)
        changes = changes @ interpolation(KNOTS, view.levels)
        steps = np.minimum(view.panel.steps_to(dates), changes.shape[1])
        return np.take_along_axis(windows.to_values(changes), steps[:, :, None] - 1, axis=1)


def training_cells(panel: Panel, features: Features) -> tuple[np.ndarray, ...]:
    """The series and time of each observed value that is followed by another within the steps ahead."""
    seen = np.isfinite(panel.values)
    so_far = seen.cumsum(axis=1)
    ahead = so_far[
        :, np.minimum(np.arange(seen.shape[1]) + features.prediction_length, seen.shape[1] - 1)
    ]
    return np.nonzero(seen & (ahead > so_far))


def training_rows(panel: Panel, features: Features, most: int, *, donor: bool = False) -> Rows:
    """A window for each of the `training_cells`, or for a sample of `most`."""
    rows, times = training_cells(panel, features)
    if len(rows) > most:
        kept = np.sort(np.random.default_rng(0).choice(len(rows), most, replace=False))
        rows, times = rows[kept], times[kept]
    return rows_at(panel, features, rows, times, donor=donor)


def rows_at(
    panel: Panel, features: Features, rows: np.ndarray, times: np.ndarray, *, donor: bool
) -> Rows:
    if not len(rows):
        return Rows(
            np.empty((0, len(features.names())), "f4"),
            np.empty((0, features.prediction_length), "f4"),
            times,
        )
    windows = features.windows(panel, rows, times, donor=donor)
    padded = np.pad(panel.values, [(0, 0), (0, features.prediction_length)], constant_values=np.nan)
    future = padded[rows[:, None], times[:, None] + np.arange(1, features.prediction_length + 1)]
    # Places move together, so validation holds out stretches of time and not single rows.
    block = max(1, min(panel.calendar.steps_in(_BLOCK_DAYS), len(panel.dates) // 12))
    return Rows(windows.inputs, windows.to_changes(future).astype(np.float32), times // block)


def donor_rows(panel: Panel, features: Features, most: int) -> Rows:
    """For a short dataset, a long donor is seen as if its record began at many different times.

    Otherwise a short history would look like the start of an epidemic, and its highest value like
    a season's peak.
    """
    length = panel.calendar.steps_in(SHORT_HISTORY_DAYS)
    if not features.short_history or len(panel.dates) < 2 * length:
        return training_rows(panel, features, most, donor=True)
    starts = panel.dates[: -length // 2 : round(0.3 * length)]
    pieces = [
        piece
        for start in starts
        if len(piece := panel.between(start, start + SHORT_HISTORY_DAYS * DAY))
    ]
    # The pieces overlap, so it takes more of their rows to cover the donor.
    each = math.ceil(2 * most / len(pieces))
    parts = [training_rows(piece, features, each, donor=True) for piece in pieces]
    return Rows.concat(
        [replace(rows, blocks=np.full(len(rows), n)) for n, rows in enumerate(parts) if len(rows)]
    )
