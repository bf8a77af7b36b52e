"""Fan charts: forecasts over what was observed."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from outbreaklab.core import Panel
from outbreaklab.core.calendar import DAY
from outbreaklab.core.forecast import Forecast
from outbreaklab.report.style import COLOURS, GREY, figure, one_legend

_BANDS = ((0.025, 0.975, 0.18, "95%"), (0.25, 0.75, 0.35, "50%"))
_MOST_ORIGINS = 16


def largest(panel: Panel, count: int) -> np.ndarray:
    """The series with the highest totals, in the panel's order."""
    return np.sort(np.argsort(-np.nansum(panel.values, axis=1), kind="stable")[:count])


def plot_fans(
    panel: Panel,
    forecasts: Forecast,
    rows: np.ndarray,
    title: str,
    path: Path | None,
    nowcast: Forecast | None = None,
) -> Figure:
    """For series `rows`, the median and intervals from origins far enough apart not to overlap.

    Values that a `nowcast` expects to change are drawn apart from complete ones.
    """
    tasks = forecasts.tasks
    origins = np.unique(tasks["reference_date"].to_numpy("datetime64[D]"))
    span = tasks["horizon"].nunique() * panel.calendar.days * DAY
    shown, whole = [origins[-1]], origins[-1] - origins[0]
    for origin in origins[::-1]:
        if shown[-1] - origin >= max(span, whole // _MOST_ORIGINS):
            shown.append(origin)
    start = origins[0] - span * (8 if len(origins) == 1 else 3)
    end = tasks["target_end_date"].max()
    visible = (panel.dates >= start) & (panel.dates <= end)
    series, labels = panel.rows_of(tasks), panel.titles
    wanted = tasks["reference_date"].isin(shown).to_numpy()
    nowcast_series, incomplete = _incomplete(panel, nowcast)
    with figure(
        path,
        title,
        len(rows),
        columns=3 if len(rows) <= 12 else 5,
        size=(4.2, 2.8) if len(rows) <= 12 else (3.4, 2.1),
        bare=True,
    ) as axes:
        for axis, row in zip(axes, rows, strict=True):
            own = nowcast.take(incomplete & (nowcast_series == row)) if nowcast else None
            complete = visible & ~np.isin(
                panel.dates, own.tasks["target_end_date"].to_numpy("datetime64[D]") if own else []
            )
            _draw_observed(axis, panel, row, complete)
            if own:
                _draw_nowcast(axis, own, panel.values[row, visible & ~complete])
            _draw_fans(axis, forecasts.take(wanted & (series == row)))
            _finish(axis, panel, labels[row])
        one_legend(axes)
    return axes[0].figure


def plot_worst(
    panel: Panel, forecasts: Forecast, worst: pd.DataFrame, title: str, path: Path
) -> None:
    """A panel for each row of `worst`, which names a series and an origin."""
    tasks, labels = forecasts.tasks, panel.titles
    series, span = panel.rows_of(tasks), tasks["horizon"].nunique() * panel.calendar.days * DAY
    with figure(path, title, len(worst), bare=True) as axes:
        for axis, row, origin in zip(
            axes,
            panel.rows_of(worst),
            worst["reference_date"].to_numpy("datetime64[D]"),
            strict=True,
        ):
            near = (panel.dates >= origin - 3 * span) & (panel.dates <= origin + 2 * span)
            _draw_observed(axis, panel, row, near)
            _draw_fans(axis, forecasts.take((series == row) & (tasks["reference_date"] == origin)))
            _finish(axis, panel, f"{labels[row]}, from {origin}")
        axes[0].legend()


def _draw_observed(axis: Any, panel: Panel, row: int, dates: np.ndarray) -> None:
    axis.plot(panel.dates[dates], panel.values[row, dates], "k.-", lw=0.8, ms=2.5, label="observed")


def _finish(axis: Any, panel: Panel, title: str) -> None:
    axis.set_title(title)
    axis.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axis.yaxis.set_major_formatter("{x:,.12g}")
    if not panel.cumulative:
        axis.set_ylim(bottom=0)


def incomplete_dates(reported: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """A mask, along the last axis, from the first value that is expected to change visibly."""
    return np.logical_or.accumulate(np.abs(expected - reported) > 0.03 * expected, axis=-1)


def _incomplete(panel: Panel, nowcast: Forecast | None) -> tuple[np.ndarray, np.ndarray]:
    """Each nowcast task's series, and a mask of the tasks that are drawn."""
    if not nowcast:
        return np.empty(0, int), np.empty(0, bool)
    cells = panel.rows_of(nowcast.tasks), panel.time_of(nowcast.tasks["target_end_date"].to_numpy())
    expected = panel.values.copy()
    expected[cells] = nowcast.at(0.5)
    return cells[0], incomplete_dates(panel.values, expected)[cells]


def _draw_nowcast(axis: Any, nowcast: Forecast, reported: np.ndarray) -> None:
    dates, colour = nowcast.tasks["target_end_date"].to_numpy(), COLOURS[1]
    axis.plot(
        dates[: len(reported)],
        reported[: len(dates)],
        "o",
        ms=3,
        mfc="none",
        color=GREY,
        label="reported so far",
    )
    axis.vlines(dates, nowcast.at(0.025), nowcast.at(0.975), color=colour, lw=1)
    axis.plot(dates, nowcast.at(0.5), "D", ms=2.5, color=colour, label="nowcast")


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
