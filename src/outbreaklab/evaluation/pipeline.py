"""The one way from a panel and an origin to a forecast.

Backtests, forecasts, saved models, the Python API and the web page all go through it.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from outbreaklab.core import Forecast, Panel
from outbreaklab.core.storage import Storable
from outbreaklab.derived.mixture import mixture
from outbreaklab.errors import UserError, listed
from outbreaklab.evaluation.contracts import Forecaster, View
from outbreaklab.evaluation.folds import Origin
from outbreaklab.transforms.changes import Changes, doubtful_series, without_doubtful
from outbreaklab.transforms.increments import as_totals, falls, increments

# The model's and the naive forecast if a report is wrong, and then both if it is true. Most are
# wrong, and the naive forecasts make sure that the 95% interval reaches either level.
_READINGS = (0.6, 0.1, 0.15, 0.15)


@dataclass(frozen=True)
class Snapshot:
    """A panel as it was `known` at an origin, and the `view` that models get of it."""

    origin: Origin
    known: Panel
    view: View


@dataclass(frozen=True, kw_only=True)
class Pipeline(Storable):
    """Cuts the data at an origin, transforms it, asks a model, and undoes the transforms.

    Args:
        fallback: Forecasts the series that the model cannot.
        levels: The quantile levels, ascending.
        window: How many recent steps models see; all by default.
        donors: Other panels that models may learn from, which are cut on the same day.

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

    def snapshot(self, panel: Panel, origin: Origin) -> Snapshot:
        known = panel.as_of(origin.cutoff)
        shown = increments(panel).as_of(origin.cutoff) if panel.cumulative else known
        if not len(shown):
            raise UserError(
                f"{panel.name} needs two running totals by {origin.cutoff} to forecast."
            )
        if self.window:
            start = known.calendar.shift(known.dates[-1], 1 - self.window)
            known, shown = known.between(start), shown.between(start)
        steps = max(1, int(shown.time_of(origin.target_dates).max()) - len(shown.dates) + 1)
        view = View(panel=shown, cutoff=origin.cutoff, prediction_length=steps, levels=self.levels)
        return self.with_donors(Snapshot(origin, known, view))

    def with_donors(self, snapshot: Snapshot) -> Snapshot:
        """The same snapshot with this pipeline's donors, in place of any others."""
        if not (self.donors or snapshot.view.donors):
            return snapshot
        cut = (increments(donor).as_of(snapshot.origin.cutoff) for donor in self.donors)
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

        The tasks' `fallback` column marks the series that `model` could not forecast, and
        `doubtful` those whose newest value may be an error.
        """
        known, view = snapshot.known, snapshot.view
        able = model.can_forecast(view) if model else np.zeros(len(view.panel), bool)
        changes = model.changes(view) if model and able.any() else []
        doubtful = able & doubtful_series(view.panel, changes)
        made = self._quantiles(model, view, able)
        if doubtful.any():
            confirmed = replace(view, panel=replace(view.panel, confirmed=True))
            withheld = replace(view, panel=without_doubtful(view.panel, changes))
            readings = (
                made,
                self._quantiles(None, withheld, able),
                self._quantiles(model, confirmed, able),
                self._quantiles(None, view, able),
            )
            made[doubtful] = mixture([own[doubtful] for own in readings], _READINGS, self.levels)
        # A running total with a single value has no increments, so it stays where it is.
        rows = known.rows_of(view.panel.series) if known.cumulative else slice(None)
        quantiles, flags = np.zeros((len(known), *made.shape[1:])), np.zeros((2, len(known)), bool)
        quantiles[rows], flags[:, rows] = made, (able, doubtful)
        marks = {"fallback": ~flags[0], "doubtful": flags[1]}
        forecast = _at_target_dates(snapshot, as_totals(known, quantiles), marks)
        return replace(forecast, changes=_listing([*falls(known), *changes], snapshot.origin))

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


def _at_target_dates(
    snapshot: Snapshot, quantiles: np.ndarray, marks: dict[str, np.ndarray]
) -> Forecast:
    known, origin, shown = snapshot.known, snapshot.origin, snapshot.view.panel
    times = known.time_of(origin.target_dates)
    chosen = quantiles[:, np.maximum(shown.time_of(origin.target_dates) - len(shown.dates), 0)]
    # A hub may require a horizon that is already observed; the observation is its forecast.
    for column in np.flatnonzero((times >= 0) & (times < len(known.dates))):
        seen = np.isfinite(observed := known.values[:, times[column]])
        chosen[seen, column] = observed[seen, None]
    series = known.series.take(np.arange(len(known)).repeat(len(times)))
    tasks = pd.DataFrame(
        {
            "reference_date": np.full(len(series), origin.reference_date),
            "target": series["target"].array,
            "horizon": np.tile(origin.horizons, len(known)),
            "target_end_date": np.tile(origin.target_dates, len(known)),
            "location": series["location"].array,
        }
        | {name: mask.repeat(len(times)) for name, mask in marks.items()}
    )
    bounded = np.minimum(chosen, known.ceiling).reshape(len(tasks), -1)
    return Forecast(tasks, bounded, snapshot.view.levels)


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
