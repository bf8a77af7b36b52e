"""The one way from a panel and an origin to a forecast.

Backtests, forecasts, saved models, the Python API and the web page all go through it.
"""

from dataclasses import dataclass, replace
from typing import Self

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
from outbreaklab.nowcast.corrections import Corrections
from outbreaklab.nowcast.readings import Nowcast, Reading
from outbreaklab.transforms.changes import Changes
from outbreaklab.transforms.increments import falls, increments_as_of, is_running_total

_OFFERED = {
    True: Corrections.ALL,
    False: Corrections.COVARIATES,
    None: Corrections.COVARIATES | Corrections.REPAIRS,
}


@dataclass(frozen=True, kw_only=True)
class Pipeline(Storable):
    """Cuts the data at an origin, transforms it, asks a model, and undoes the transforms.

    Args:
        fallback: Forecasts the series that the model cannot.
        levels: The quantile levels that are given out, ascending. They only select.
        grid: The levels at which models are asked, and which define the distribution.
        window: How many recent steps models see; all by default.
        donors: Other panels that models may learn from, which are cut on the same day.
        nowcasts: Whether reports are corrected; None for only the repairs of daily counts.
        reconciles: Whether parts are fitted to their total. If not, each series keeps its own
            quantiles, and a total's paths are the sums of its parts'.

    Example:
        >>> from outbreaklab.data.sources.simulated import Simulated
        >>> from outbreaklab.evaluation.folds import origin_after
        >>> from outbreaklab.models.baseline import Baseline
        >>> panel = Simulated(regions=2).load()
        >>> pipeline = Pipeline(fallback=Baseline(), levels=(0.1, 0.5, 0.9))
        >>> snapshot = pipeline.snapshot(panel, origin_after(panel, panel.dates[-1], panel.dates[-1], 3))
        >>> pipeline.forecast(Baseline(), snapshot).quantiles.shape
        (6, 3)
    """

    fallback: Forecaster
    levels: tuple[float, ...]
    grid: tuple[float, ...] = HUB_LEVELS
    window: int | None = None
    donors: tuple[Panel, ...] = ()
    nowcasts: bool | None = None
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
        nowcast = Nowcast(shown, origin.cutoff, _OFFERED[self.nowcasts], steps)
        return self.with_donors(Snapshot(origin, known, nowcast, self.grid, self.reconciles))

    def with_donors(self, snapshot: Snapshot) -> Snapshot:
        """The same snapshot with this pipeline's donors, in place of any others."""
        cut = (increments_as_of(donor, snapshot.origin.cutoff) for donor in self.donors)
        return replace(snapshot, donors=tuple(filter(len, cut)))

    def as_of(self, day: np.datetime64) -> Self:
        """A pipeline that holds nothing published after `day`, to be saved."""
        return replace(self, donors=tuple(filter(len, (d.as_of(day) for d in self.donors))))

    def fit(self, model: Forecaster, snapshot: Snapshot, seed: int) -> Forecaster | None:
        """A fitted copy, or None if the model can forecast none of the series."""
        view = snapshot.seen_by(model).view
        return model.fit_many([view], [seed])[0] if model.can_forecast(view).any() else None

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
        snapshot = snapshot.seen_by(model)
        view, nowcast, origin = snapshot.view, snapshot.nowcast, snapshot.origin
        able = model.can_forecast(view) if model else np.zeros(len(view.panel), bool)
        model = model if able.any() else None
        made, inherited = self._mixed(model, view, nowcast.other_readings(), able)
        if nowcast.effects:
            made = nowcast.effects.restored_to(made, self.grid, snapshot.reported.are_counts())
        sums = sums_in(snapshot.reported, leading=self.reconciles)
        paths = Paths(snapshot.new_counts, made, self.grid, inherited, sums)
        steps = self._joined(
            snapshot, paths, sums=self.reconciles and not (model and model.tags.naive)
        )
        doubts = [nowcast.doubted(incomplete=kind).any(axis=1) for kind in (False, True)]
        flags = snapshot.by_known_series(np.stack([able, *doubts], axis=1))
        flags = flags.repeat(len(origin.horizons), axis=0)
        tasks = snapshot.tasks(np.array(origin.horizons), origin.target_dates).assign(
            fallback=~flags[:, 0], doubtful=flags[:, 1], incomplete=flags[:, 2]
        )
        changes = [
            *falls(snapshot.known),
            *nowcast.changes(),
            *(model.changes(view) if model else ()),
        ]
        quantiles, draw = snapshot.at_tasks(steps, self.grid), TaskPaths(snapshot, paths)
        return Forecast(tasks, quantiles, self.grid, _listing(changes, origin), (draw,))

    def _mixed(
        self, model: Forecaster | None, view: View, others: list[Reading], able: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each step's quantiles over all readings, and the share of their variance that the others add."""
        weights = np.array([own.weights for own in others]).reshape(len(others), len(able))
        rows = weights.sum(axis=0) > 0
        dates, everywhere = view.panel.dates_after(view.prediction_length), np.ones_like(rows)
        # A model that reads all series together must be shown them all again.
        shown = rows if model is None or model.tags.local else everywhere
        views = [view, *(replace(view, panel=own.panel.select(shown)) for own in others)]
        able_in = [able, *(able[shown] & (not own.naive) for own in others)]
        asked = [own for own, mask in zip(views, able_in, strict=True) if mask.any()]
        answers = iter(model.predict_many(asked, dates) if model else ())
        made, *rest = (
            self._filled(
                _checked(next(answers), mask, own, model) if mask.any() else None, own, mask
            )
            for own, mask in zip(views, able_in, strict=True)
        )
        inherited = np.zeros(made.shape[:2])
        if others:
            parts = np.array([made[rows], *(own[rows[shown]] for own in rest)])
            made[rows] = mixture(
                parts, np.vstack([1 - weights.sum(axis=0), weights])[:, rows], self.grid
            )
            inherited[rows] = 1 - (parts[0].var(axis=2) + 1e-300) / (
                made[rows].var(axis=2) + 1e-300
            )
        return made, np.maximum(inherited, 0)

    def _filled(self, quantiles: np.ndarray | None, view: View, able: np.ndarray) -> np.ndarray:
        """A model's quantiles, with the fallback's for the other series: (series, steps, levels)."""
        if quantiles is None:
            quantiles = np.empty((len(able), view.prediction_length, len(view.levels)))
        if not able.all():
            rest = replace(view, panel=view.panel.select(~able))
            quantiles[~able] = self.fallback.predict(
                rest, view.panel.dates_after(view.prediction_length)
            )
        return np.sort(np.maximum(quantiles, 0), axis=2)

    def _joined(self, snapshot: Snapshot, paths: Paths, *, sums: bool) -> np.ndarray:
        """Each step's quantiles, read from the paths for parts of a total and for running totals."""
        parts = reconciled_series(paths.sums if sums else (), len(paths.quantiles))
        rows = snapshot.by_known_series(parts) | is_running_total(snapshot.known)
        quantiles = snapshot.by_known_series(paths.quantiles).copy()
        if rows.any():
            drawn = paths.draw(enough_paths(quantiles[..., 0].size)).ahead
            quantiles[rows] = quantiles_of(snapshot.as_known(drawn)[rows], self.grid)
        return quantiles


def _listing(changes: list[Changes], origin: Origin) -> pd.DataFrame | None:
    tables = [own.to_frame() for own in changes if own.where.any()]
    return pd.concat(tables).assign(reference_date=origin.reference_date) if tables else None


def _checked(quantiles: np.ndarray, able: np.ndarray, view: View, model: object) -> np.ndarray:
    name = type(model).__name__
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
