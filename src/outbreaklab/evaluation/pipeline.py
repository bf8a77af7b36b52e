"""The one way from a panel and an origin to a forecast.

Backtests, forecasts, saved models, the Python API and the web page all go through it.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from outbreaklab.core import Forecast, Panel
from outbreaklab.core.storage import Storable
from outbreaklab.derived.mixture import mixture, widened
from outbreaklab.derived.paths import Paths, enough_paths, quantiles_of
from outbreaklab.derived.sums import sums_in
from outbreaklab.errors import UserError, listed
from outbreaklab.evaluation.contracts import Forecaster, View
from outbreaklab.evaluation.folds import Origin
from outbreaklab.evaluation.snapshot import Snapshot
from outbreaklab.transforms.changes import Changes, doubtful_series, without_doubtful
from outbreaklab.transforms.covariates import Effects
from outbreaklab.transforms.increments import falls, increments_as_of, is_running_total
from outbreaklab.transforms.nowcast import nowcast
from outbreaklab.transforms.truncation import suspected_truncation

# The model's and the naive forecast if a report is wrong, and then both if it is true. Most are
# wrong, and the naive forecasts make sure that the 95% interval reaches either level.
_READINGS = (0.6, 0.1, 0.15, 0.15)
# Likewise if reports are still to come, and then if cases have really fallen.
_LATE_OR_FALLEN = (0.55, 0.15, 0.15, 0.15)


@dataclass(frozen=True, kw_only=True)
class Pipeline(Storable):
    """Cuts the data at an origin, transforms it, asks a model, and undoes the transforms.

    Args:
        fallback: Forecasts the series that the model cannot.
        levels: The quantile levels, ascending.
        window: How many recent steps models see; all by default.
        donors: Other panels that models may learn from, which are cut on the same day.
        nowcasts: Whether the newest values are completed where reports come late.
        reconciles: Whether a total's quantiles are those of the sum of its parts' paths.

    Example:
        >>> from outbreaklab.data.sources.simulated import Simulated
        >>> from outbreaklab.evaluation.folds import origin_after
        >>> from outbreaklab.models.baseline import Baseline
        >>> panel = Simulated(regions=2).load()
        >>> pipeline = Pipeline(fallback=Baseline(), levels=(0.1, 0.5, 0.9))
        >>> snapshot = pipeline.snapshot(panel, origin_after(panel, panel.dates[-1], panel.dates[-1] + 4, 3))
        >>> pipeline.forecast(Baseline(), snapshot).quantiles.shape
        (6, 3)
    """

    fallback: Forecaster
    levels: tuple[float, ...]
    window: int | None = None
    donors: tuple[Panel, ...] = ()
    nowcasts: bool = False
    reconciles: bool = False

    def snapshot(self, panel: Panel, origin: Origin) -> Snapshot:
        known = panel.as_of(origin.cutoff)
        shown = increments_as_of(panel, origin.cutoff) if panel.cumulative else known
        if not len(shown):
            raise UserError(
                f"{panel.name} needs two running totals by {origin.cutoff} to forecast."
            )
        if self.window:
            start = known.calendar.shift(known.dates[-1], 1 - self.window)
            known, shown = known.between(start), shown.between(start)
        steps = max(1, int(shown.time_of(origin.target_dates).max()) - len(shown.dates) + 1)
        late = (
            (nowcast(shown, origin.cutoff) or suspected_truncation(shown))
            if self.nowcasts
            else None
        )
        prepared = late.completed() if late and late.material.any() else shown
        if effects := Effects.of(prepared, steps):
            prepared = effects.removed(prepared)
        view = View(
            panel=prepared, cutoff=origin.cutoff, prediction_length=steps, levels=self.levels
        )
        return self.with_donors(Snapshot(origin, known, shown, view, late, effects))

    def with_donors(self, snapshot: Snapshot) -> Snapshot:
        """The same snapshot with this pipeline's donors, in place of any others."""
        if not (self.donors or snapshot.view.donors):
            return snapshot
        cut = (increments_as_of(donor, snapshot.origin.cutoff) for donor in self.donors)
        return replace(snapshot, view=replace(snapshot.view, donors=tuple(filter(len, cut))))

    def as_of(self, day: np.datetime64) -> Self:
        """A pipeline that holds nothing published after `day`, to be saved."""
        return replace(self, donors=tuple(filter(len, (d.as_of(day) for d in self.donors))))

    def fit(self, model: Forecaster, snapshot: Snapshot, seed: int) -> Forecaster | None:
        """A fitted copy, or None if the model can forecast none of the series."""
        able = model.can_forecast(snapshot.view).any()
        return model.fit_many([snapshot.view], [seed])[0] if able else None

    def forecast(self, model: Forecaster | None, snapshot: Snapshot) -> Forecast:
        """Ordered quantiles within the target's bounds, for every series and horizon.

        The tasks' `fallback` column marks the series that `model` could not forecast, `doubtful`
        those whose newest value may be an error, and `incomplete` those where it looks unfinished.
        """
        naive = bool(model and model.tags.naive)
        snapshot = snapshot.as_reported() if naive else snapshot
        view, late, origin = snapshot.view, snapshot.nowcast, snapshot.origin
        able = model.can_forecast(view) if model else np.zeros(len(view.panel), bool)
        changes = model.changes(view) if model and able.any() else []
        doubtful = able & doubtful_series(view.panel, changes)
        made = self._quantiles(model, view, able)
        if doubtful.any():
            made[doubtful] = self._either_way(model, view, able, changes, made)
        incomplete = late.material if late and late.guessed else np.zeros_like(able)
        made = self._unprepared(model, snapshot, able, made) if late or snapshot.effects else made
        paths = Paths(snapshot.new_counts, made, self.levels)
        quantiles = snapshot.at_tasks(self._joined(snapshot, paths, sums=not naive), self.levels)
        flags = snapshot.by_known_series(np.stack([able, doubtful, incomplete], axis=1))
        flags = flags.repeat(len(origin.horizons), axis=0)
        tasks = snapshot.tasks(np.array(origin.horizons), origin.target_dates).assign(
            fallback=~flags[:, 0], doubtful=flags[:, 1], incomplete=flags[:, 2]
        )
        changes = [*falls(snapshot.known), *([late.changes()] if late else []), *changes]
        draw = partial(_task_paths, snapshot, paths)
        return Forecast(tasks, quantiles, self.levels, _listing(changes, origin), (draw,))

    def _unprepared(
        self, model: Forecaster | None, snapshot: Snapshot, able: np.ndarray, made: np.ndarray
    ) -> np.ndarray:
        """`made` with the covariates' effects put back, and with the nowcast's uncertainty."""
        late, whole = snapshot.nowcast, (made % 1 == 0).all(axis=(1, 2), keepdims=True)
        if snapshot.effects:
            made = made * snapshot.effects.ahead[..., None]
        if late and late.guessed:
            plain = snapshot.as_reported().view
            others = ((None, snapshot.view), (model, plain), (None, plain))
            rows = late.material
            readings = [made[rows], *(self._quantiles_of(rows, *pair, able) for pair in others)]
            made[rows] = mixture(readings, _LATE_OR_FALLEN, self.levels)
        elif late and late.material.any():
            made = widened(made, self.levels, late.level_error())
        return np.where(whole & snapshot.reported.are_counts()[:, None, None], made.round(), made)

    def _either_way(
        self,
        model: Forecaster | None,
        view: View,
        able: np.ndarray,
        changes: list[Changes],
        made: np.ndarray,
    ) -> np.ndarray:
        """`made`, which sets doubtful reports aside, mixed with forecasts that believe them."""
        confirmed = replace(view, panel=replace(view.panel, confirmed=True))
        withheld = replace(view, panel=without_doubtful(view.panel, changes))
        rows = able & doubtful_series(view.panel, changes)
        others = ((None, withheld), (model, confirmed), (None, view))
        readings = [made[rows], *(self._quantiles_of(rows, *pair, able) for pair in others)]
        return mixture(readings, _READINGS, self.levels)

    def _joined(self, snapshot: Snapshot, paths: Paths, *, sums: bool) -> np.ndarray:
        """Each step's quantiles, read from the paths for the series that add up others or earlier steps."""
        totals = np.zeros(len(paths.quantiles), bool)
        for total, _ in sums_in(paths.panel) if sums and self.reconciles else ():
            totals[total] = True
        rows = snapshot.by_known_series(totals) | is_running_total(snapshot.known)
        quantiles = snapshot.by_known_series(paths.quantiles).copy()
        if rows.any():
            drawn = paths.draw(enough_paths(quantiles[..., 0].size))
            quantiles[rows] = quantiles_of(snapshot.as_known(drawn)[rows], self.levels)
        return quantiles

    def _quantiles_of(
        self, rows: np.ndarray, model: Forecaster | None, view: View, able: np.ndarray
    ) -> np.ndarray:
        """`_quantiles` for a mask of series, without forecasting the others where that is possible."""
        if model is None or model.tags.local:
            return self._quantiles(model, replace(view, panel=view.panel.select(rows)), able[rows])
        return self._quantiles(model, view, able)[rows]

    def _quantiles(self, model: Forecaster | None, view: View, able: np.ndarray) -> np.ndarray:
        """Shape (series, steps, levels)."""
        dates = view.panel.dates_after(view.prediction_length)
        if model is None or not able.any():
            quantiles = np.array(self.fallback.predict(view, dates), float)
        else:
            quantiles = _checked(model.predict(view, dates), able, view, type(model).__name__)
            if not able.all():
                rest = replace(view, panel=view.panel.select(~able))
                quantiles[~able] = self.fallback.predict(rest, dates)
        return np.sort(np.maximum(quantiles, 0), axis=2)


def _task_paths(snapshot: Snapshot, paths: Paths, count: int, seed: int) -> np.ndarray:
    return snapshot.at_tasks(snapshot.as_known(paths.draw(count, seed)), (0.5,))


def _listing(changes: list[Changes], origin: Origin) -> pd.DataFrame | None:
    tables = [own.to_frame() for own in changes if own.where.any()]
    return pd.concat(tables).assign(reference_date=origin.reference_date) if tables else None


def _checked(quantiles: np.ndarray, able: np.ndarray, view: View, name: str) -> np.ndarray:
    shape = (len(view.panel), view.prediction_length, len(view.levels))
    if np.shape(quantiles) != shape:
        raise UserError(
            f"{name}.predict must return shape (series, dates, levels) = {shape}, "
            f"not {np.shape(quantiles)}."
        )
    broken = able & ~np.isfinite(quantiles).all(axis=(1, 2))
    if broken.any():
        raise UserError(
            f"{name} gave no finite forecast on {view.cutoff} for "
            f"{listed(np.array(view.panel.labels)[broken])}. If it diverged, lower model.lr."
        )
    return np.array(quantiles, float)
