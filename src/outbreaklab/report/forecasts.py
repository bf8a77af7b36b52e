"""Fan charts: forecasts over what was observed."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from outbreaklab.core import Panel
from outbreaklab.core.forecast import Forecast
from outbreaklab.report.style import COLOURS, figure

_BANDS = ((0.025, 0.975, 0.18, "95%"), (0.25, 0.75, 0.35, "50%"))


def largest(panel: Panel, count: int) -> np.ndarray:
    """The series with the highest totals, in the panel's order."""
    return np.sort(np.argsort(-np.nansum(panel.values, axis=1), kind="stable")[:count])


def plot_fans(
    panel: Panel, forecasts: Forecast, rows: np.ndarray, title: str, path: Path | None
) -> Figure:
    """For series `rows`, the median and intervals from origins far enough apart not to overlap."""
    tasks = forecasts.tasks
    origins = np.unique(tasks["reference_date"].to_numpy("datetime64[D]"))
    span = tasks["horizon"].nunique() * panel.calendar.days
    shown = [origins[-1]]
    for origin in origins[::-1]:
        if shown[-1] - origin >= span:
            shown.append(origin)
    start = origins[0] - span * (8 if len(origins) == 1 else 3)
    end = tasks["target_end_date"].max()
    visible = (panel.dates >= start) & (panel.dates <= end)
    series, labels = panel.rows_of(tasks), panel.labels
    wanted = tasks["reference_date"].isin(shown).to_numpy()
    with figure(
        path,
        title,
        len(rows),
        columns=3 if len(rows) <= 12 else 5,
        size=(4.2, 2.8) if len(rows) <= 12 else (3.4, 2.1),
    ) as axes:
        for axis, row in zip(axes, rows, strict=True):
            axis.plot(
                panel.dates[visible],
                panel.values[row, visible],
                "k.-",
                lw=0.8,
                ms=2.5,
                label="observed",
            )
            _draw_fans(axis, forecasts.take(wanted & (series == row)))
            axis.set_title(labels[row])
            if not panel.cumulative:
                axis.set_ylim(bottom=0)
        axes[0].legend(fontsize=8)
    return axes[0].figure


def _draw_fans(axis: Any, forecasts: Forecast) -> None:
    origins = forecasts.tasks["reference_date"].to_numpy()
    breaks = np.flatnonzero(origins[1:] != origins[:-1]) + 1
    dates = forecasts.tasks["target_end_date"].to_numpy()
    single = len(breaks) + 1 == len(dates)
    dates = np.insert(dates, breaks, dates[breaks])

    def line(level: float) -> np.ndarray:
        return np.insert(forecasts.at(level), breaks, np.nan)

    for low, high, alpha, label in _BANDS:
        style = {"color": COLOURS[0], "alpha": alpha, "label": label}
        if single:
            axis.vlines(dates, line(low), line(high), lw=4, **style)
        else:
            axis.fill_between(dates, line(low), line(high), lw=0, **style)
    axis.plot(dates, line(0.5), "." if single else "-", color=COLOURS[0], lw=1.4, label="median")
