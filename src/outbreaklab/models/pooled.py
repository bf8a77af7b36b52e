"""Forecasters that learn one mapping, from a window to its future, across all series."""

import copy
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist
from typing import Annotated, Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from outbreaklab.data import Panel
from outbreaklab.errors import UserError
from outbreaklab.evaluation import Forecaster, View
from outbreaklab.evaluation.contracts import FitsTogether
from outbreaklab.models.features import YOUNG_DAYS, Features, Windows
from outbreaklab.models.transfer import Lesson, Rows, Transferable
from outbreaklab.options import learned, options

KNOTS = (0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975)
"""The levels that are learned. The others are interpolated on the normal scale."""

_BLOCK_DAYS = 42


@options
class PooledForecaster(FitsTogether, Forecaster, Transferable):
    """Subclasses give `learn` and `infer`.

    Attributes:
        window: Recent steps among the inputs; by default 8 weeks or 14 days.
        min_history: Values that a series needs to be forecast by this model.
        seasonal: Whether the time of year is an input; by default, given five years of history.
        lateness: Steps by which a series may lag behind the newest one.
        max_rows: Larger panels are sampled down to this many training windows.
    """

    window: Annotated[int, Field(ge=2, le=400)] | None = None
    min_history: Annotated[int, Field(ge=2)] = 6
    seasonal: bool | None = None
    lateness: NonNegativeInt = 2
    max_rows: PositiveInt = 50_000

    features_: Features = learned()

    @abstractmethod
    def learn(
        self, models: Sequence[Self], lessons: Sequence[Lesson], seeds: Sequence[int]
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
        taught = any(len(p.dates) > view.steps + 1 for p in (panel, *self._donors(view)))
        learnable = taught and (seen[:, 1:] & seen[:, :-1]).any()
        return current & (seen.sum(axis=1) >= self.min_history) & learnable

    def _donors(self, view: View) -> tuple[Panel, ...]:
        return view.donors if self.transfer else ()

    def features_for(self, view: View) -> Features:
        panels = [view.panel, *self._donors(view)]
        return Features.for_panels(
            panels, window=self.window, steps=view.steps + self.lateness, seasonal=self.seasonal
        )

    def fit_many(self, views: Sequence[View], seeds: Sequence[int]) -> list[Self]:
        made: dict[tuple[object, ...], Rows] = {}

        def rows_of(panel: Panel, features: Features, donor: bool) -> Rows:
            # Equal donors become one object, which networks then pretrain on only once.
            key = (panel.fingerprint() if donor else id(panel), features, donor)
            if key not in made:
                made[key] = (donor_rows if donor else training_rows)(panel, features, self.max_rows)
            return made[key]

        models, lessons = [copy.copy(self) for _ in views], []
        for model, view in zip(models, views, strict=True):
            features = self.features_for(view)
            donors = tuple(rows_of(donor, features, True) for donor in self._donors(view))
            lessons.append(
                Lesson(rows_of(view.panel, features, False), donors).under(self.transfer)
            )
            if not len(lessons[-1].own):
                raise UserError(
                    f"{view.panel.name} has too few values to train on by {view.cutoff}."
                )
            taught = [lessons[-1].own, *(() if self.transfer and self.transfer.control else donors)]
            model.features_ = features.within(*(rows.inputs for rows in taught))
        self.learn(models, lessons, seeds)
        return models

    def newest_windows(self, panel: Panel) -> Windows:
        return self.features_.windows(panel, np.arange(len(panel)), panel.last_time())

    def predict(self, view: View, dates: np.ndarray) -> np.ndarray:
        windows = self.newest_windows(view.panel)
        changes = np.sort(self.infer(windows.inputs), axis=2) @ interpolation(KNOTS, view.levels)
        steps = np.minimum(view.panel.steps_to(dates), changes.shape[1])
        return np.take_along_axis(windows.to_values(changes), steps[:, :, None] - 1, axis=1)


def training_rows(panel: Panel, features: Features, most: int, *, donor: bool = False) -> Rows:
    """A window for each observed value that is followed by another within the steps ahead."""
    seen = np.isfinite(panel.values)
    so_far = seen.cumsum(axis=1)
    ahead = so_far[:, np.minimum(np.arange(seen.shape[1]) + features.steps, seen.shape[1] - 1)]
    cells = np.flatnonzero(seen & (ahead > so_far))
    if len(cells) > most:
        cells = np.sort(np.random.default_rng(0).choice(cells, most, replace=False))
    if not len(cells):
        return Rows(
            np.empty((0, len(features.names())), "f4"), np.empty((0, features.steps), "f4"), cells
        )
    rows, times = np.divmod(cells, seen.shape[1])
    windows = features.windows(panel, rows, times, donor=donor)
    padded = np.pad(panel.values, [(0, 0), (0, features.steps)], constant_values=np.nan)
    future = padded[rows[:, None], times[:, None] + np.arange(1, features.steps + 1)]
    # Places move together, so validation holds out stretches of time and not single rows.
    block = max(1, min(_BLOCK_DAYS // panel.step, seen.shape[1] // 12))
    return Rows(windows.inputs, windows.to_changes(future).astype(np.float32), times // block)


def donor_rows(panel: Panel, features: Features, most: int) -> Rows:
    """For a young dataset, a long donor is seen as if its record began at many different times.

    Otherwise a short history would look like the start of an epidemic, and its highest value like
    a season's peak.
    """
    length = YOUNG_DAYS // panel.step
    if not features.young or len(panel.dates) < 2 * length:
        return training_rows(panel, features, most, donor=True)
    starts = panel.dates[: -length // 2 : round(0.3 * length)]
    pieces = [piece for start in starts if len(piece := panel.between(start, start + YOUNG_DAYS))]
    # The pieces overlap, so it takes more of their rows to cover the donor.
    each = -(-2 * most // len(pieces))
    parts = [training_rows(piece, features, each, donor=True) for piece in pieces]
    return Rows.concat(
        [replace(rows, blocks=np.full(len(rows), n)) for n, rows in enumerate(parts) if len(rows)]
    )


def interpolation(known: Sequence[float], wanted: Sequence[float]) -> np.ndarray:
    """The matrix that takes quantiles at `known` levels to `wanted` ones, linearly in z."""
    have, want = (np.array([NormalDist().inv_cdf(p) for p in levels]) for levels in (known, wanted))
    left = np.clip(have.searchsorted(want) - 1, 0, len(have) - 2)
    share = (want - have[left]) / (have[left + 1] - have[left])
    weights, columns = np.zeros((len(have), len(want))), np.arange(len(want))
    weights[left, columns], weights[left + 1, columns] = 1 - share, share
    return weights
