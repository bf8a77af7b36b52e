"""One forecast from one origin: the step that backtests, forecasts and saved models share."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from outbreaklab.data import Panel
from outbreaklab.errors import UserError, listed
from outbreaklab.evaluation.contracts import Forecaster, View
from outbreaklab.evaluation.folds import Origin
from outbreaklab.scoring.forecasts import Forecasts


def known_at(panel: Panel, origin: Origin, window: int | None = None) -> Panel:
    """The panel as it stood at an origin's cutoff, or only its last `window` steps."""
    known = panel.as_of(origin.cutoff)
    return known.between(known.dates[-1] - known.step * (window - 1)) if window else known


def view_of(
    known: Panel, origin: Origin, levels: tuple[float, ...], donors: Sequence[Panel] = ()
) -> View:
    """What a model is shown at `origin`, given the panel as it was then `known`."""
    panel = increments(known)
    donor_views = (increments(donor.as_of(origin.cutoff)) for donor in donors)
    return View(
        panel=panel,
        cutoff=origin.cutoff,
        steps=max(1, int(panel.time_of(origin.target_dates).max()) - len(panel.dates) + 1),
        levels=levels,
        donors=tuple(donor for donor in donor_views if len(donor)),
    )


def increments(panel: Panel) -> Panel:
    """Running totals as new counts. What a gap hides is spread evenly over it."""
    totals = panel.series["target"].isin(panel.cumulative).to_numpy()
    if not totals.any():
        return panel
    filled = pd.DataFrame(panel.values[totals].T).interpolate(limit_area="inside").to_numpy().T
    new = np.diff(filled, prepend=np.nan)
    # A total that falls was corrected, which says nothing of that day's new count.
    new = pd.DataFrame(np.where(new < 0, np.nan, new).T).ffill().fillna(0).to_numpy().T
    values = panel.values.copy()
    values[totals] = np.where(np.isfinite(filled), new, np.nan)
    return replace(panel.with_values(values), cumulative=())


def forecast_at(
    model: Forecaster | None, fallback: Forecaster, known: Panel, view: View, origin: Origin
) -> Forecasts:
    """Ordered quantiles within the target's bounds, for every series and horizon.

    Series that `model` cannot forecast get those of `fallback`, and a true `fallback` column.
    """
    future = known.dates[-1] + known.step * np.arange(1, view.steps + 1)
    able = model.can_forecast(view) if model else np.zeros(len(known), bool)
    if model and able.any():
        quantiles = _checked(model.predict(view, future), able, view, type(model).__name__)
    else:
        quantiles = np.empty((len(known), len(future), len(view.levels)))
    if not able.all():
        quantiles[~able] = fallback.predict(replace(view, panel=view.panel.select(~able)), future)
    quantiles = np.sort(np.maximum(quantiles, 0), axis=2)
    totals = known.series["target"].isin(known.cumulative).to_numpy()
    if totals.any():
        behind = (len(known.dates) - 1 - known.last_time())[:, None, None]
        running = (
            known.last_value()[:, None, None] + behind * quantiles[:, :1] + quantiles.cumsum(1)
        )
        quantiles[totals] = running[totals]
    # A hub may require a horizon that is already observed; the observation is its forecast.
    times = known.time_of(origin.target_dates)
    chosen = quantiles[:, np.maximum(times - len(known.dates), 0)]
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
            "fallback": (~able).repeat(len(times)),
        }
    )
    return Forecasts(tasks, np.minimum(chosen, known.ceiling).reshape(len(tasks), -1), view.levels)


def _checked(quantiles: np.ndarray, able: np.ndarray, view: View, name: str) -> np.ndarray:
    shape = (len(view.panel), view.steps, len(view.levels))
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


def fallback_note(name: str, all_tasks: pd.DataFrame) -> list[str]:
    """Lists where the baseline stood in for model `name`."""
    tasks = all_tasks[all_tasks["fallback"]]
    if not len(tasks):
        return []
    origins = tasks.groupby("location", observed=True)["reference_date"].nunique()
    places = listed((f"{place} ({count})" for place, count in origins.items()), 12)
    return [
        f"{name} used the baseline's forecast for {len(tasks) / len(all_tasks):.1%} of tasks, where "
        f"the history was too short or too old. Locations (origins): {places}."
    ]
