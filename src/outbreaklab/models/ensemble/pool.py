"""Several forecasters pooled by their recent skill, and calibrated on their recent errors."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from outbreaklab.core.storage import Storable
from outbreaklab.errors import listed
from outbreaklab.evaluation import Forecaster, Tags, View
from outbreaklab.evaluation.contracts import FitsTogether
from outbreaklab.models.ensemble.calibration import Calibration, Record, pooled, skill_weights
from outbreaklab.models.ensemble.history import ORIGIN_DAYS, days_since_refit, earlier
from outbreaklab.options import Names, learned, options
from outbreaklab.training.transfer import Transfer
from outbreaklab.transforms.changes import Changes
from outbreaklab.transforms.features import has_short_history
from outbreaklab.transforms.outliers import outlier_changes, without_outliers
from outbreaklab.transforms.quantiles import KNOTS, interpolation
from outbreaklab.transforms.revisions import corrected, revision_changes
from outbreaklab.transforms.scaling import Roots

Members = list[Forecaster | None]
_HALF_LIFE_DAYS = 70
# A lone series gives a far noisier record than many do.
_SERIES_FOR_HALF_WEIGHT = 1.0


@dataclass(frozen=True)
class Hindcast(Storable):
    """The members' forecasts from an earlier origin, shape (members, series, steps, knots)."""

    series: pd.DataFrame
    dates: np.ndarray
    quantiles: np.ndarray


@options
class Ensemble(FitsTogether, Forecaster):
    """Options: docs/ensemble.md.

    Attributes:
        weights: Each model's weight before any record exists; 1 by default.
        alone: The models that learn without donors.
        memory: How many weeks of earlier forecasts make the record.
        refit_weeks: How often the models behind those forecasts are refitted.
    """

    tags = Tags(series=True, covariates=True, transfer=True, layers=True)

    models: Annotated[dict[str, Forecaster | None], Field(min_length=1)]
    weights: dict[str, PositiveFloat] = field(default_factory=dict)
    pretraining: Transfer = field(default_factory=Transfer)
    alone: Names = ()
    revisions: bool = True
    outliers: bool = True
    calibrate: bool = True
    skill: bool = True
    memory: NonNegativeInt = 16
    refit_weeks: PositiveInt = 8

    members_: Members = learned()
    hindcasts_: list[Hindcast] = learned()
    fitted_to_: np.datetime64 = learned()
    weights_: np.ndarray = learned()

    def __post_init__(self) -> None:
        if unknown := {*self.weights, *self.alone} - set(self.models):
            raise ValueError(f"weights and alone must name models, and {listed(unknown)} is none")
        if not any(self.models.values()):
            raise ValueError("models must hold at least one model")

    def _named(self) -> dict[str, Forecaster]:
        plan = self.transfer or self.pretraining
        return {
            name: plan.applied(model) if model.tags.transfer and name not in self.alone else model
            for name, model in self.models.items()
            if model is not None
        }

    def can_forecast(self, view: View) -> np.ndarray:
        members = vars(self).get("members_") or self._named().values()
        return np.logical_or.reduce([member.can_forecast(view) for member in members if member])

    def cleaned(self, view: View) -> View:
        """The view that members get."""
        panel = corrected(view.panel, view.cutoff) if self.revisions else view.panel
        return replace(
            view, panel=without_outliers(panel) if self.outliers else panel, levels=KNOTS
        )

    def changes(self, view: View) -> list[Changes]:
        found = [revision_changes(view.panel, view.cutoff)] if self.revisions else []
        if self.outliers:
            revised = view.panel.with_values(found[0].used) if found else view.panel
            found.append(replace(outlier_changes(revised), panel=view.panel))
        clean = self.cleaned(view)
        theirs = {
            own.repair: own for member in self.members_ if member for own in member.changes(clean)
        }
        return [*found, *theirs.values()]

    def fit_many(self, views: Sequence[View], seeds: Sequence[int]) -> list[Self]:
        # Origins of one replay share most of their past, so each past view is handled once.
        seen: dict[str, View] = {}

        def key_of(view: View | None) -> str | None:
            if view is None:
                return None
            parts = (panel.fingerprint() for panel in (view.panel, *view.donors))
            key = " ".join([str(view.cutoff), str(view.prediction_length), *parts])
            if key not in seen:
                seen[key] = self.cleaned(view)
            return key

        own = [(str(key_of(view)), seed) for view, seed in zip(views, seeds, strict=True)]
        pasts = [
            [
                (key_of(earlier(view, origin)), key_of(earlier(view, refit)))
                for origin, refit in self._past(view)
            ]
            for view in views
        ]
        past_fits = [
            (fit, seed) for past, seed in zip(pasts, seeds, strict=True) for _, fit in past if fit
        ]
        fitted = self._fit_members(seen, list(dict.fromkeys([*own, *past_fits])))
        made: dict[tuple[str, str, int], Hindcast] = {}
        models = [copy.copy(self) for _ in views]
        for model, view, (key, seed), past in zip(models, views, own, pasts, strict=True):
            wanted = [(origin, fit, seed) for origin, fit in past if origin and fit]
            for origin, fit, _ in set(wanted) - made.keys():
                made[origin, fit, seed] = _hindcast(fitted[fit, seed], seen[origin])
            model.members_, model.hindcasts_ = fitted[key, seed], [made[entry] for entry in wanted]
            model.fitted_to_ = view.panel.dates[-1]
            model.weights_ = model._weights(model._record(seen[key], model.hindcasts_))
        return models

    def _past(self, view: View) -> list[tuple[int, int]]:
        """For each origin of the record, the days back to it and to the fit that served it."""
        weeks = self.memory if self.calibrate or self.skill else 0
        origins = [ORIGIN_DAYS * back for back in range(1, weeks + 1)]
        return [
            (days, days + days_since_refit(view.panel.dates[-1] - days, self.refit_weeks))
            for days in origins
        ]

    def _fit_members(
        self, views: dict[str, View], fits: list[tuple[str, int]]
    ) -> dict[tuple[str, int], Members]:
        fitted: dict[tuple[str, int], Members] = {fit: [] for fit in fits}
        for member in self._named().values():
            able = [(key, seed) for key, seed in fits if member.can_forecast(views[key]).any()]
            copies = (
                member.fit_many([views[key] for key, _ in able], [seed for _, seed in able])
                if able
                else []
            )
            by_fit = dict(zip(able, copies, strict=True))
            for fit, members in fitted.items():
                members.append(by_fit.get(fit))
        return fitted

    def predict(self, view: View, dates: np.ndarray) -> np.ndarray:
        since = int((view.panel.dates[-1] - self.fitted_to_).astype(int))
        weeks = min(since // ORIGIN_DAYS, self.memory if self.calibrate or self.skill else 0)
        later = filter(None, (earlier(view, ORIGIN_DAYS * back) for back in range(1, weeks + 1)))
        hindcasts = [
            *(_hindcast(self.members_, self.cleaned(then)) for then in later),
            *self.hindcasts_,
        ]
        clean = self.cleaned(view)
        record, roots = self._record(clean, hindcasts[: self.memory]), Roots.of(clean.panel.values)
        weights = self._weights(record)
        quantiles = pooled(
            np.stack([roots.of_values(own) for own in _forecasts(self.members_, clean, dates)]),
            weights,
        )
        if self.calibrate:
            quantiles = Calibration.of(
                record, weights, short_history=has_short_history(view.panel)
            ).applied(quantiles)
        values = roots.to_values(quantiles @ interpolation(KNOTS, view.levels))
        # The quantiles of a count are whole numbers.
        counts = (np.nan_to_num(view.panel.values) % 1 == 0).all(axis=1)
        return np.where(counts[:, None, None], values.round(), values)

    def _weights(self, record: Record) -> np.ndarray:
        prior = np.array([self.weights.get(name, 1.0) for name in self._named()])
        return skill_weights(record, prior) if self.skill else prior / prior.sum()

    def _record(self, view: View, hindcasts: Sequence[Hindcast]) -> Record:
        panel, roots = view.panel, Roots.of(view.panel.values)
        parts = [(np.empty((len(self.members_), 0, len(KNOTS))), np.empty(0), np.empty(0))]
        for past in hindcasts:
            rows, times = panel.rows_of(past.series), panel.time_of(past.dates)
            due, kept = (times >= 0) & (times < len(panel.dates)), rows >= 0
            own = roots.take(rows[kept])
            observed = own.of_values(panel.values[np.ix_(rows[kept], times[due])])
            quantiles = np.stack([own.of_values(member[kept][:, due]) for member in past.quantiles])
            # Dividing by the level puts large and small series on one footing.
            level = np.fmax(observed, np.fmax.reduce(quantiles[..., len(KNOTS) // 2]))
            age = (panel.dates[-1] - past.dates[due]).astype(int)
            weight = (
                0.5 ** (age / _HALF_LIFE_DAYS) / len(times) / (kept.sum() + _SERIES_FOR_HALF_WEIGHT)
            )
            known = np.isfinite(observed)
            parts.append(
                (
                    (quantiles / level[..., None])[:, known],
                    (observed / level)[known],
                    (weight * known)[known],
                )
            )
        made, outcomes, weights = zip(*parts, strict=True)
        return Record(
            np.concatenate(made, axis=1), np.concatenate(outcomes), np.concatenate(weights)
        )

    def weighted_members(self) -> list[tuple[Forecaster, float]]:
        """The fitted members, with the weights that they had when they were fitted."""
        pairs = [
            (member, weight)
            for member, weight in zip(self.members_, self.weights_, strict=True)
            if member
        ]
        total = sum(weight for _, weight in pairs)
        return [(member, float(weight / total)) for member, weight in pairs]

    def losses(self) -> pd.DataFrame | None:
        curves = (member.losses() for member in self.members_ if member)
        return next((curve for curve in curves if curve is not None), None)

    def remarks(self) -> list[str]:
        shares = ", ".join(
            f"{name} {weight:.0%}"
            for name, weight in zip(self._named(), self.weights_, strict=True)
        )
        theirs = [remark for member in self.members_ if member for remark in member.remarks()]
        return [f"The ensemble's weights at its last fit: {shares}.", *dict.fromkeys(theirs)]


def _forecasts(members: Members, view: View, dates: np.ndarray) -> np.ndarray:
    """Shape (members, series, dates, knots), NaN where a member cannot forecast."""
    made = np.full((len(members), len(view.panel), len(dates), len(KNOTS)), np.nan)
    for own, member in zip(made, members, strict=True):
        if member and (able := member.can_forecast(view)).any():
            own[able] = np.sort(member.predict(view, dates)[able], axis=2)
    return made


def _hindcast(members: Members, view: View) -> Hindcast:
    dates = view.panel.dates_after(view.prediction_length)
    quantiles = _forecasts(members, view, dates).astype(np.float32)
    return Hindcast(view.panel.series[["location", "target"]], dates, quantiles)
