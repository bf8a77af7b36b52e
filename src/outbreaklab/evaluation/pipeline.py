"""The one way from a panel and an origin to a forecast.

Backtests, forecasts, saved models, the Python API and the web page all go through it.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from outbreaklab.core import Forecast, Panel
from outbreaklab.core.forecast import HUB_LEVELS
from outbreaklab.core.storage import Storable
from outbreaklab.derived.mixture import mixture
from outbreaklab.derived.paths import Paths, enough_paths, quantiles_of
from outbreaklab.derived.probabilities import at_levels
from outbreaklab.derived.sums import reconciled_series, sums_in
from outbreaklab.errors import UserError, listed
from outbreaklab.evaluation.contracts import Forecaster, View
from outbreaklab.evaluation.folds import Origin
from outbreaklab.evaluation.snapshot import Snapshot, TaskPaths
from outbreaklab.nowcast.distribution import BELIEVED
from outbreaklab.nowcast.late_reports import nowcast
from outbreaklab.nowcast.truncation import suspected_truncation
from outbreaklab.transforms.changes import Changes, doubtful_series, without_doubtful
from outbreaklab.transforms.covariates import Effects
from outbreaklab.transforms.increments import falls, increments_as_of, is_running_total

# The weights of a naive forecast without a doubted report, and of the model's and a naive one with
# it. The naive ones make sure that the 95% interval reaches either level.
_DOUBTED = (0.1, BELIEVED / 2, BELIEVED / 2)


class _Reading(NamedTuple):
    """Another way in which the recent past may have gone, its weight in each series, and who is asked."""

    weights: np.ndarray
    view: View
    model: Forecaster | None


@dataclass(frozen=True, kw_only=True)
class Pipeline(Storable):
    """Cuts the data at an origin, transforms it, asks a model, and undoes the transforms.

    Args:
        fallback: Forecasts the series that the model cannot.
        levels: The quantile levels that are given out, ascending. They only select.
        grid: The levels at which models are asked, and which define the distribution.
        window: How many recent steps models see; all by default.
        donors: Other panels that models may learn from, which are cut on the same day.
        nowcasts: Whether the newest values are completed where reports come late.
        verbatim: Whether models, too, must take every value as it was reported.
        reconciles: Whether parts are fitted to their total. If not, each series keeps its own
            quantiles, and a total's paths are the sums of its parts'.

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
    grid: tuple[float, ...] = HUB_LEVELS
    window: int | None = None
    donors: tuple[Panel, ...] = ()
    nowcasts: bool = False
    verbatim: bool = False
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
        shown, late = replace(shown, verbatim=True) if self.verbatim else shown, None
        if self.nowcasts:
            late = nowcast(shown, origin.cutoff) or suspected_truncation(shown)
        prepared = late.completed() if late and late.material.any() else shown
        if effects := Effects.of(prepared, steps):
            prepared = effects.removed(prepared)
        view = View(panel=prepared, cutoff=origin.cutoff, prediction_length=steps, levels=self.grid)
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
        """The `distribution` at the levels that are given out."""
        return self.selected(self.distribution(model, snapshot), snapshot)

    def selected(self, whole: Forecast, snapshot: Snapshot) -> Forecast:
        """Any tasks of a `distribution`, at the levels that are given out."""
        if self.levels == self.grid:
            return whole
        made, rows = at_levels(whole.quantiles, self.grid, self.levels), whole.tasks
        made = snapshot.known.bounded(made, snapshot.known.rows_of(rows))
        return replace(whole, quantiles=made, levels=self.levels)

    def distribution(self, model: Forecaster | None, snapshot: Snapshot) -> Forecast:
        """Ordered quantiles on the grid and within the series' bounds, for every series and horizon.

        The tasks' `fallback` column marks the series that `model` could not forecast, `doubtful`
        those whose newest value may be an error, and `incomplete` those where it looks unfinished.
        """
        naive = bool(model and model.tags.naive)
        snapshot = snapshot.as_reported() if naive else snapshot
        view, late, origin = snapshot.view, snapshot.nowcast, snapshot.origin
        able = model.can_forecast(view) if model else np.zeros(len(view.panel), bool)
        changes = model.changes(view) if model and able.any() else []
        doubtful = able & doubtful_series(view.panel, changes)
        incomplete = late.material if late and late.guessed else np.zeros_like(able)
        central = self._quantiles(model, view, able)
        made = self._mixed(central, _readings(model, snapshot, doubtful, changes), able)
        inherited = _added_variance(central, made)
        made = made * snapshot.effects.ahead[..., None] if snapshot.effects else made
        sums = (
            own._replace(leads=own.leads and self.reconciles) for own in sums_in(snapshot.reported)
        )
        paths = Paths(snapshot.new_counts, made, self.grid, inherited, tuple(sums))
        steps = self._joined(snapshot, paths, sums=self.reconciles and not naive)
        flags = snapshot.by_known_series(np.stack([able, doubtful, incomplete], axis=1))
        flags = flags.repeat(len(origin.horizons), axis=0)
        tasks = snapshot.tasks(np.array(origin.horizons), origin.target_dates).assign(
            fallback=~flags[:, 0], doubtful=flags[:, 1], incomplete=flags[:, 2]
        )
        changes = [*falls(snapshot.known), *([late.changes()] if late else []), *changes]
        quantiles, draw = snapshot.at_tasks(steps, self.grid), TaskPaths(snapshot, paths, doubtful)
        return Forecast(tasks, quantiles, self.grid, _listing(changes, origin), (draw,))

    def _mixed(self, central: np.ndarray, readings: list[_Reading], able: np.ndarray) -> np.ndarray:
        """The `central` reading's quantiles, mixed with the others' in the series that have any."""
        readings = [own for own in readings if own.weights.any()]
        if not readings:
            return central
        weights = np.array([own.weights for own in readings])
        rows, made = weights.sum(axis=0) > 0, central.copy()
        others = (self._quantiles_of(rows, own.model, own.view, able) for own in readings)
        weights = np.vstack([1 - weights.sum(axis=0), weights])[:, rows]
        made[rows] = mixture(np.array([central[rows], *others]), weights, self.grid)
        return made

    def _joined(self, snapshot: Snapshot, paths: Paths, *, sums: bool) -> np.ndarray:
        """Each step's quantiles, read from the paths for parts of a total and for running totals."""
        parts = reconciled_series(paths.sums if sums else (), len(paths.quantiles))
        rows = snapshot.by_known_series(parts) | is_running_total(snapshot.known)
        quantiles = snapshot.by_known_series(paths.quantiles).copy()
        if rows.any():
            drawn = paths.draw(enough_paths(quantiles[..., 0].size)).ahead
            quantiles[rows] = quantiles_of(snapshot.as_known(drawn)[rows], self.grid)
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


def _readings(
    model: Forecaster | None, snapshot: Snapshot, doubtful: np.ndarray, changes: list[Changes]
) -> list[_Reading]:
    view, late, readings = snapshot.view, snapshot.nowcast, list[_Reading]()
    if late and late.guessed:
        fallen = snapshot.view_of(snapshot.reported)
        weights = np.outer(_DOUBTED, late.material)
        readings += map(_Reading, weights, (view, fallen, fallen), (None, model, None))
    elif late and late.material.any():
        # With the central reading, these are Gauss and Hermite's three points for a normal error.
        views = (snapshot.view_of(late.shifted(score)) for score in (-(3**0.5), 3**0.5))
        readings += [_Reading(late.material / 6, own, model) for own in views]
    if doubtful.any():
        confirmed = replace(view, panel=replace(view.panel, confirmed=True))
        withheld = replace(view, panel=without_doubtful(view.panel, changes))
        weights = np.outer(_DOUBTED, doubtful)
        readings += map(_Reading, weights, (withheld, confirmed, view), (None, model, None))
    return readings


def _added_variance(central: np.ndarray, mixed: np.ndarray) -> np.ndarray:
    """The share of the mixture's variance that the central reading lacks, shape (series, steps)."""
    if mixed is central:
        return np.zeros(central.shape[:2])
    return np.clip(1 - (central.var(axis=2) + 1e-300) / (mixed.var(axis=2) + 1e-300), 0, 1)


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
