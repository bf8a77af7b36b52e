"""Forecasters that turn their members' forecasts into one, in the light of their recent record."""

import copy
from abc import abstractmethod
from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import Self

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt, PositiveInt

from outbreaklab.evaluation import Forecaster, Tags, View
from outbreaklab.evaluation.contracts import SharesFits
from outbreaklab.models.ensemble.record import Record, record_of
from outbreaklab.models.ensemble.replay import Replay
from outbreaklab.nowcast.corrections import Corrections
from outbreaklab.options import learned, options
from outbreaklab.transforms.changes import Changes
from outbreaklab.transforms.quantiles import KNOTS, interpolation
from outbreaklab.transforms.scaling import Roots


@options
class Replayed(SharesFits, Forecaster):
    """Subclasses give `members` and `combined`.

    Args:
        memory: How many weeks of earlier forecasts make the record; months, for monthly series.
        refit_weeks: How often the models behind those forecasts are refitted.
        fewest_cases: Forecasts of fewer cases, for series that have had a zero, stay out of the record.
    """

    tags = Tags(series=True, covariates=True, transfer=True, layers=True)

    memory: NonNegativeInt = 16
    refit_weeks: PositiveInt = 8
    fewest_cases: NonNegativeInt = 0

    replay_: Replay = learned()

    @abstractmethod
    def members(self) -> dict[str, Forecaster]:
        """By name, not yet fitted."""

    @abstractmethod
    def combined(self, forecasts: np.ndarray, record: Record, view: View) -> np.ndarray:
        """From roots of shape (members, ..., knots) to those of one forecast."""

    @property
    def origins(self) -> int:
        """How many the record needs."""
        return self.memory

    @property
    def corrections(self) -> Corrections:
        return reduce(
            or_, (own.corrections for own in self.members().values()), super().corrections
        )

    def _fitted(self) -> list[Forecaster]:
        return [member for member in self.replay_.members if member]

    def can_forecast(self, view: View) -> np.ndarray:
        members = self._fitted() if "replay_" in vars(self) else self.members().values()
        return np.logical_or.reduce([member.can_forecast(view) for member in members])

    def fit_key(self) -> str:
        members = [(own, own.transfer) for own in self.members().values()]
        return repr([type(self), members, self.origins, self.refit_weeks])

    def fit_many(self, views: Sequence[View], seeds: Sequence[int]) -> list[Self]:
        members = list(self.members().values())
        replays = Replay.of(members, views, seeds, self.origins, self.refit_weeks)
        return list(map(self._with_replay, replays, views, strict=True))

    def with_fit_of(self, fitted: Self, view: View) -> Self:
        return self._with_replay(fitted.replay_, view)

    def _with_replay(self, replay: Replay, view: View) -> Self:
        model = copy.copy(self)
        model.replay_ = replay
        return model

    def record(self, view: View) -> Record:
        hindcasts = self.replay_.hindcasts_before(view, self.origins)
        return record_of(view.panel, hindcasts, len(self.replay_.members), self.fewest_cases)

    def predict(self, view: View, dates: np.ndarray) -> np.ndarray:
        return self.predict_many([view], dates)[0]

    def predict_many(self, views: Sequence[View], dates: np.ndarray) -> list[np.ndarray]:
        likeliest, roots = views[0], Roots.of(views[0].panel.values)
        forecasts = roots.of_values(self.replay_.forecasts(views, dates).swapaxes(0, 2))
        made = self.combined(forecasts.swapaxes(0, 1), self.record(likeliest), likeliest)
        values = roots.to_values(made @ interpolation(KNOTS, likeliest.levels))
        return list(likeliest.panel.bounded(values).swapaxes(0, 1))

    def changes(self, view: View) -> list[Changes]:
        return [own for member in self._fitted() for own in member.changes(view)]

    def losses(self) -> pd.DataFrame | None:
        curves = (member.losses() for member in self._fitted())
        return next((curve for curve in curves if curve is not None), None)

    def remarks(self) -> list[str]:
        return list(dict.fromkeys(own for member in self._fitted() for own in member.remarks()))
