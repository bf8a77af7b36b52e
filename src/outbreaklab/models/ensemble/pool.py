"""Several forecasters pooled by their recent skill, and calibrated on their recent errors."""

import copy
from collections.abc import Sequence
from dataclasses import field, replace
from functools import cache
from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from outbreaklab.core import Panel
from outbreaklab.errors import listed
from outbreaklab.evaluation import Forecaster, Tags, View
from outbreaklab.evaluation.contracts import FitsTogether
from outbreaklab.evaluation.progress import announced, part
from outbreaklab.models.ensemble.calibration import (
    Calibration,
    Pooling,
    Record,
    pooled,
    skill_weights,
)
from outbreaklab.models.ensemble.history import earlier, origin_calendar, refit_before
from outbreaklab.models.ensemble.record import Hindcast, record_of
from outbreaklab.models.ensemble.reuse import reused
from outbreaklab.nowcast.outliers import outlier_changes, without_outliers
from outbreaklab.nowcast.revisions import corrected, revision_changes
from outbreaklab.options import Names, learned, options
from outbreaklab.training.transfer import Transfer
from outbreaklab.transforms.changes import Changes
from outbreaklab.transforms.features import has_short_history
from outbreaklab.transforms.quantiles import KNOTS, interpolation
from outbreaklab.transforms.scaling import Roots

Members = list[Forecaster | None]


@options
class Ensemble(FitsTogether, Forecaster):
    """Pools any forecasters by their recent skill, and calibrates the result.

    `model=ensemble` is this class with the members and settings in docs/ensemble.md.

    Attributes:
        weights: Each model's weight before any record exists; 1 by default.
        alone: The models that learn without donors.
        memory: How many weeks of earlier forecasts make the record; months, for monthly series.
        refit_weeks: How often the models behind those forecasts are refitted.
        fewest_cases: Forecasts of fewer cases, for series that have had a zero, stay out of the record.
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
    fewest_cases: NonNegativeInt = 0
    pooling: Pooling = field(default_factory=Pooling)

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
        members = {name: model for name, model in self.models.items() if model is not None}
        return members | {
            name: plan.applied(model)
            for name, model in members.items()
            if model.tags.transfer and not model.tags.pretrained and name not in self.alone
        }

    def can_forecast(self, view: View) -> np.ndarray:
        members = vars(self).get("members_") or self._named().values()
        return np.logical_or.reduce([member.can_forecast(view) for member in members if member])

    def cleaned(self, view: View) -> View:
        """The view that members get."""
        panel = corrected(view.panel, view.cutoff) if self.revisions else view.panel
        return replace(
            view,
            panel=without_outliers(panel) if self.outliers else panel,
            levels=KNOTS,
            provisional=view.provisional or view.panel.releases is not None,
        )

    def changes(self, view: View) -> list[Changes]:
        def find() -> list[Changes]:
            found = [revision_changes(view.panel, view.cutoff)] if self.revisions else []
            if self.outliers:
                revised = view.panel.with_values(found[0].used) if found else view.panel
                found.append(replace(outlier_changes(revised), panel=view.panel))
            clean, members = self.cleaned(view), filter(None, self.members_)
            theirs = {own.repair: own for member in members for own in member.changes(clean)}
            return [*found, *theirs.values()]

        return reused(find, lambda: ("changes", id(self.members_), _key(view)))

    def fit_many(self, views: Sequence[View], seeds: Sequence[int]) -> list[Self]:
        unpooled = replace(self, weights={}, pooling=Pooling())
        fits = reused(
            lambda: self._fits(views, seeds),
            lambda: (repr(unpooled), repr(self.transfer), *map(_key, views), *seeds),
        )
        models = [copy.copy(self) for _ in views]
        for model, view, (members, hindcasts, record) in zip(models, views, fits, strict=True):
            model.members_, model.hindcasts_ = members, hindcasts
            model.fitted_to_, model.weights_ = view.panel.dates[-1], self._weights(record)
        return models

    def _fits(
        self, views: Sequence[View], seeds: Sequence[int]
    ) -> list[tuple[Members, list[Hindcast], Record]]:
        """For each view, the fitted members and their forecasts from earlier origins."""
        # Origins of one replay share most of their past, so each past view is handled once.
        seen: dict[str, View] = {}

        def key_of(view: View | None) -> str | None:
            if view is None:
                return None
            if (key := _key(view)) not in seen:
                seen[key] = self.cleaned(view)
            return key

        def past_of(view: View) -> list[tuple[str, str]]:
            """For each origin of the record, its key and that of the fit that served it."""
            origins = range(1, self._memory + 1)
            refits = [refit_before(view.panel, back, self.refit_weeks) for back in origins]
            keys = {back: key_of(earlier(view, back)) for back in {*origins, *refits}}
            pairs = ((keys[back], keys[refit]) for back, refit in zip(origins, refits, strict=True))
            return [(origin, fit) for origin, fit in pairs if origin and fit]

        own = [(str(key_of(view)), seed) for view, seed in zip(views, seeds, strict=True)]
        pasts = list(map(past_of, views))
        past_fits = [
            (fit, seed) for past, seed in zip(pasts, seeds, strict=True) for _, fit in past
        ]
        with part(0, 2):
            fitted = self._fit_members(seen, list(dict.fromkeys([*own, *past_fits])))
        hindcast = cache(lambda origin, fit, seed: _hindcast(fitted[fit, seed], seen[origin]))
        fits = []
        with part(1, 2):
            for (key, seed), past in announced(list(zip(own, pasts, strict=True))):
                hindcasts = [hindcast(*pair, seed) for pair in announced(past)]
                fits.append(
                    (fitted[key, seed], hindcasts, self._record(seen[key].panel, hindcasts))
                )
        return fits

    @property
    def _memory(self) -> int:
        return self.memory if self.calibrate or self.skill else 0

    def _fit_members(
        self, views: dict[str, View], fits: list[tuple[str, int]]
    ) -> dict[tuple[str, int], Members]:
        fitted: dict[tuple[str, int], Members] = {fit: [] for fit in fits}
        for member in announced(self._named().values()):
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
        record, roots, forecasts = reused(
            lambda: self._evidence(view, dates),
            lambda: ("evidence", id(self.members_), _key(view), len(dates)),
        )
        weights = self._weights(record)
        quantiles = pooled(self.pooling.winsorised(forecasts, weights), weights)
        if self.calibrate:
            short = has_short_history(view.panel)
            calibration = Calibration.of(record, weights, self.pooling, short_history=short)
            quantiles = calibration.applied(quantiles)
        values = roots.to_values(quantiles @ interpolation(KNOTS, view.levels))
        return np.where(view.panel.are_counts()[:, None, None], values.round(), values)

    def _evidence(self, view: View, dates: np.ndarray) -> tuple[Record, Roots, np.ndarray]:
        """The members' record, the root scale, and their forecasts on it."""
        since = int(
            origin_calendar(view.panel).steps_between(self.fitted_to_, view.panel.dates[-1])
        )
        later = filter(None, (earlier(view, back + 1) for back in range(min(since, self._memory))))
        hindcasts = [*map(self._since_fit, later), *self.hindcasts_]
        clean = self.cleaned(view)
        roots = Roots.of(clean.panel.values)
        forecasts = np.stack(
            [roots.of_values(own) for own in _forecasts(self.members_, clean, dates)]
        )
        return self._record(clean.panel, hindcasts[: self.memory]), roots, forecasts

    def _since_fit(self, view: View) -> Hindcast:
        """The members' forecast from an origin after their fit, which later origins ask for again."""
        made = vars(self).setdefault("_made_since_fit", {})
        if (key := (id(self.members_), _key(view))) not in made:
            made[key] = _hindcast(self.members_, self.cleaned(view))
        return made[key]

    def _record(self, panel: Panel, hindcasts: Sequence[Hindcast]) -> Record:
        return record_of(panel, hindcasts, len(self._named()), self.fewest_cases)

    def _weights(self, record: Record) -> np.ndarray:
        prior = np.array([self.weights.get(name, 1.0) for name in self._named()])
        if not self.skill:
            return prior / prior.sum()
        return skill_weights(record, prior, self.pooling.learning_rate)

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
        names = (name for name, member in zip(self._named(), self.members_, strict=True) if member)
        shares = ", ".join(
            f"{name} {weight:.0%}"
            for name, (_, weight) in zip(names, self.weighted_members(), strict=True)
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


def _key(view: View) -> str:
    """Equal for views from which every member forecasts alike."""
    parts = (panel.fingerprint() for panel in (view.panel, *view.donors))
    reading = view.panel.confirmed, view.panel.verbatim
    return " ".join(map(str, [view.cutoff, view.prediction_length, *reading, *parts]))
