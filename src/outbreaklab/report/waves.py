"""A series with its waves marked."""

from pathlib import Path

import pandas as pd

from outbreaklab.core import Panel
from outbreaklab.report.forecasts import largest
from outbreaklab.report.style import COLOURS, GREY, figure


def plot_waves(panel: Panel, waves: pd.DataFrame, coming: pd.DataFrame, path: Path) -> None:
    rows, titles = largest(panel, 9), panel.titles
    with figure(path, f"Waves in {panel.name}", len(rows)) as axes:
        for axis, row in zip(axes, rows, strict=True):
            own, next_peak = (table[panel.rows_of(table) == row] for table in (waves, coming))
            axis.plot(panel.dates, panel.values[row], color="k", lw=0.7)
            axis.plot(own["peak_date"], own["height"], "o", color=COLOURS[0], label="peak")
            axis.plot(
                next_peak["peak_date"], next_peak["height"], "D", color=COLOURS[1], label="outlook"
            )
            for day in {*own["start"], *own["end"]}:
                axis.axvline(day, color=GREY, ls=":", lw=0.8)
            axis.set_title(titles[row])
        axes[0].legend()
