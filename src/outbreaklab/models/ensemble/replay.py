"""Fitted members with the forecasts that they would have made at earlier origins."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, Self

import numpy as np

from outbreaklab.core import Panel
from outbreaklab.core.storage import Storable
from outbreaklab.evaluation import Forecaster, View
from outbreaklab.evaluation.progress import announced, part
from outbreaklab.models.ensemble.record import Hindcast, origin_calendar
from outbreaklab.nowcast.corrections import Corrections
from outbreaklab.nowcast.readings import Nowcast
from outbreaklab.transforms.quantiles import KNOTS

Members = list[Forecaster | None]

_MOST_SERIES = 300
_MOST_KEPT = 64


@dataclass(frozen=True)
class Replay(Storable):
    """`members` is None for any that could not be fitted, and `hindcasts` has the newest first."""

    members: Members
    hindcasts: list[Hindcast]
    fitted_to: np.datetime64

    @classmethod
    def of(
        cls,
        models: Sequence[Forecaster],
        views: Sequence[View],
        seeds: Sequence[int],
        memory: int,
        refit_every: int,
    ) -> list[Self]:
        """One for each view, with the last `memory` origins before it."""
        # Origins of one backtest share most of their past, so each past view is handled once.
        seen = {_key(view): replace(view, levels=KNOTS) for view in views}

        def key_of(view: View | None) -> str | None:
            if view is None:
                return None
            if (key := _key(view)) not in seen:
                seen[key] = _corrected(view)
            return key

        def past_of(view: View) -> list[tuple[str, str]]:
            """For each origin of the record, its key and that of the fit that served it."""
            origins = range(1, memory + 1)
            refits = [_refit_before(view.panel, back, refit_every) for back in origins]
            keys = {back: key_of(_earlier(view, back)) for back in {*origins, *refits}}
            pairs = ((keys[back], keys[refit]) for back, refit in zip(origins, refits, strict=True))
            return [(origin, fit) for origin, fit in pairs if origin and fit]

        work = [(_key(view), seed, past_of(view)) for view, seed in zip(views, seeds, strict=True)]
        fits = [(fit, seed) for key, seed, past in work for fit in (key, *(fit for _, fit in past))]
        with part(0, 2):
            fitted = _fit_members(models, seen, list(dict.fromkeys(fits)))
        hindcast = cache(lambda origin, fit, seed: _hindcast(fitted[fit, seed], seen[origin]))
        with part(1, 2):
            return [
                cls(
                    fitted[key, seed],
                    [hindcast(*pair, seed) for pair in announced(past)],
                    seen[key].panel.dates[-1],
                )
                for key, seed, past in announced(work)
            ]

    def hindcasts_before(self, view: View, memory: int) -> list[Hindcast]:
        """Those of the last `memory` origins, of which some may lie after the fit."""
        since = int(origin_calendar(view.panel).steps_between(self.fitted_to, view.panel.dates[-1]))
        later = filter(None, (_earlier(view, back + 1) for back in range(min(since, memory))))
        return [*map(self._since_fit, later), *self.hindcasts][:memory]

    def _since_fit(self, view: View) -> Hindcast:
        return self._once(
            ("hindcast", _key(view)), lambda: _hindcast(self.members, _corrected(view))
        )

    def forecasts(self, views: Sequence[View], dates: np.ndarray) -> np.ndarray:
        """Shape (views, members, series, dates, knots), NaN where a member cannot forecast."""
        key = ("forecasts", len(dates), *map(_key, views))
        return self._once(key, lambda: _forecasts(self.members, views, dates))

    @cached_property
    def _kept(self) -> dict[tuple[object, ...], Any]:
        return {}

    def _once[T](self, key: tuple[object, ...], work: Callable[[], T]) -> T:
        """Later origins ask for the same again, and so do the configs that share this fit."""
        if len(self._kept) > _MOST_KEPT:
            self._kept.clear()
        if key not in self._kept:
            self._kept[key] = work()
        return self._kept[key]


def _fit_members(
    models: Sequence[Forecaster], views: dict[str, View], fits: list[tuple[str, int]]
) -> dict[tuple[str, int], Members]:
    fitted: dict[tuple[str, int], Members] = {fit: [] for fit in fits}
    for model in announced(models):
        able = [(key, seed) for key, seed in fits if model.can_forecast(views[key]).any()]
        arguments = [views[key] for key, _ in able], [seed for _, seed in able]
        copies = dict(zip(able, model.fit_many(*arguments) if able else (), strict=True))
        for fit, members in fitted.items():
            members.append(copies.get(fit))
    return fitted


def _forecasts(members: Members, views: Sequence[View], dates: np.ndarray) -> np.ndarray:
    views = [replace(view, levels=KNOTS) for view in views]
    made = np.full((len(views), len(members), len(views[0].panel), len(dates), len(KNOTS)), np.nan)
    for number, member in enumerate(members):
        if member and (able := member.can_forecast(views[0])).any():
            made[:, number, able] = np.sort(np.array(member.predict_many(views, dates))[:, able])
    return made


def _hindcast(members: Members, view: View) -> Hindcast:
    dates = view.panel.dates_after(view.prediction_length)
    quantiles = _forecasts(members, [view], dates)[0].astype(np.float32)
    return Hindcast(view.panel.series[["location", "target"]], dates, quantiles)


def _earlier(view: View, origins: int) -> View | None:
    """The view of some `origins` before: that day's vintage if there is one, else today's values cut short.

    A large panel is thinned, since a sample of its series tells as much about past errors.
    """
    panel = view.panel
    last = origin_calendar(panel).shift(panel.dates[-1], -origins)
    cutoff = view.cutoff - (panel.dates[-1] - last)
    if len(panel) > _MOST_SERIES:
        panel = panel.select(np.arange(len(panel)) % math.ceil(len(panel) / _MOST_SERIES) == 0)
    then = panel.as_of(cutoff) if panel.releases is not None else None
    if then is None or not len(then) or then.dates[-1] != last:
        then = replace(panel, releases=None).between(end=last)
    donors = tuple(filter(len, (donor.as_of(cutoff) for donor in view.donors)))
    return replace(view, panel=then, cutoff=cutoff, donors=donors) if len(then) else None


def _corrected(earlier: View) -> View:
    """With that day's doubts and repairs. Late reports and covariates are already out of its history."""
    corrections = earlier.corrections & (Corrections.OUTLIERS | Corrections.REPAIRS)
    nowcast = Nowcast(earlier.panel, earlier.cutoff, corrections)
    donors = tuple(map(nowcast.repaired, earlier.donors))
    return replace(earlier, panel=nowcast.panel, donors=donors, levels=KNOTS)


def _refit_before(panel: Panel, origins: int, every: int) -> int:
    """The origins back to the fit that served an earlier origin, on a fixed calendar of refits.

    With a fixed calendar, the origins of a backtest share their earlier fits, and a single
    forecast still gets exactly the same ones.
    """
    number = int(origin_calendar(panel).steps_between(np.datetime64(0, "D"), panel.dates[-1]))
    return origins + (number - origins) % every


def _key(view: View) -> str:
    """Equal for views from which every member forecasts alike."""
    parts = (panel.fingerprint() for panel in (view.panel, *view.donors))
    return " ".join(map(str, [view.cutoff, view.prediction_length, view.corrections, *parts]))
