"""Charts of R, of scenarios and of beds, and the brief's small ones."""

import base64
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from outbreaklab.derived.outlook import Outlook
from outbreaklab.derived.paths import quantiles_of
from outbreaklab.report.style import COLOURS, GREY, figure, one_legend

_SHOWN = (0.025, 0.5, 0.975)
Rows = Mapping[int, str]
"""The series to draw, with their names."""


def _grid(
    path: Path | None,
    title: str,
    rows: Rows,
    draw: Callable[[Any, int], None],
    lowest: float | None = 0,
    **look: Any,
) -> Figure:
    with figure(path, title, len(rows), bare=True, **look) as axes:
        for axis, (row, name) in zip(axes, rows.items(), strict=True):
            draw(axis, row)
            axis.set_title(name)
            axis.set_ylim(bottom=lowest)
            axis.yaxis.set_major_formatter("{x:,.12g}")
        one_legend(axes)
    return axes[0].figure


def _band(
    axis: Any, dates: Any, ends: np.ndarray, label: str, colour: str, style: str = "-"
) -> None:
    """`ends` has the lower one, the median and the upper one for each date."""
    low, middle, high = ends.T
    draw, width = (axis.fill_between, 0) if len(dates) > 1 else (axis.vlines, 6)
    draw(dates, low, high, color=colour, alpha=0.18, lw=width)
    axis.plot(dates, middle, style if len(dates) > 1 else "o", color=colour, label=label)


def _forecast(axis: Any, outlook: Outlook, row: int) -> None:
    panel = outlook.completed
    shown = slice(-panel.calendar.choose(daily=42, weekly=16, monthly=18), None)
    label = "reported, or nowcast" if outlook.recent.shape[1] else "reported"
    axis.plot(panel.dates[shown], panel.values[row, shown], "k.-", lw=0.8, ms=2.5, label=label)
    _band(axis, outlook.dates, quantiles_of(outlook.paths[row], _SHOWN), "forecast", COLOURS[0])


def plot_scenarios(
    outlook: Outlook, scenarios: Mapping[str, Outlook], rows: Rows, path: Path | None
) -> Figure:
    def draw(axis: Any, row: int) -> None:
        _forecast(axis, outlook, row)
        for number, (name, own) in enumerate(scenarios.items()):
            ends, colour = quantiles_of(own.paths[row], _SHOWN), COLOURS[1 + number % 7]
            _band(axis, own.dates, ends, f"assuming {name}", colour, "--")

    return _grid(
        path, "The forecast beside assumed scenarios: medians and 95% intervals", rows, draw
    )


def plot_occupancy(
    dates: np.ndarray, beds: np.ndarray, capacity: np.ndarray, rows: Rows, path: Path | None
) -> Figure:
    """`beds` has shape (series, dates, paths)."""

    def draw(axis: Any, row: int) -> None:
        _band(axis, dates, quantiles_of(beds[row], _SHOWN), "beds in use", COLOURS[0])
        if np.isfinite(capacity[row]):
            axis.axhline(capacity[row], color=COLOURS[1], ls="-.", lw=1.2, label="capacity")
        axis.set_ylim(0, 1.08 * axis.get_ylim()[1])

    return _grid(path, "Beds in use: medians and 95% intervals", rows, draw)


def plot_reproduction(
    table: pd.DataFrame, series: np.ndarray, rows: Rows, path: Path | None
) -> Figure:
    """`series` gives that of each row of `table`, which is `reproduction.csv`."""

    def draw(axis: Any, row: int) -> None:
        own = table[series == row]
        _band(axis, own["date"], own[["R_lower_95", "R", "R_upper_95"]].to_numpy(), "R", COLOURS[0])
        axis.axhline(1, color=GREY, ls=":", lw=1)

    return _grid(path, "R over the weeks up to each date, with its 95% interval", rows, draw, None)


def small_charts(outlooks: Sequence[Outlook], names: Sequence[str]) -> str:
    """A PNG in base 64, with a panel for each outlook of one series."""
    made = _grid(
        None,
        "The next dates, with ranges that hold 19 times in 20",
        dict(enumerate(names)),
        lambda axis, row: _forecast(axis, outlooks[row], 0),
        size=(3.2, 1.9),
    )
    return base64.b64encode(made._repr_png_()).decode()  # type: ignore[attr-defined]
