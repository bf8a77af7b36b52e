"""Each model's score relative to the baseline's, by location or by any other grouping."""

import math
from pathlib import Path

import pandas as pd

from outbreaklab.report.style import figure

_MOST_GROUPS, _GROUPS_PER_PANEL = 70, 24
_MARKERS = "os^Dv<>P"


def plot_relative(table: pd.DataFrame, key: str, score: str, label: str, path: Path) -> None:
    """Groups are sorted by the models' mean. Of very many, those with the highest scores are shown."""
    ratios = table.pivot(index=key, columns="model_id", values=f"relative_{score}")
    largest = table.groupby(key)[score].mean().nlargest(_MOST_GROUPS).index
    ratios = ratios.loc[largest, table["model_id"].unique()].drop(columns="baseline")
    ratios = ratios.loc[ratios.mean(axis=1).sort_values().index]
    panels = math.ceil(len(ratios) / _GROUPS_PER_PANEL)
    rows = math.ceil(len(ratios) / panels)
    title = f"{label} relative to the baseline, by {key}"
    with figure(path, title, panels, size=(4.2, 1.1 + 0.24 * rows)) as axes:
        for place, axis in enumerate(axes):
            own = ratios.iloc[place * rows : (place + 1) * rows]
            for n, (model, values) in enumerate(own.items()):
                marker = _MARKERS[n % len(_MARKERS)]
                axis.plot(values.to_numpy(), range(len(own)), marker, ms=4, alpha=0.8, label=model)
            axis.axvline(1, color="k", lw=0.6)
            axis.set_yticks(range(len(own)), [str(name)[:18] for name in own.index])
            axis.set(xlabel="below 1 is better", ylim=(rows - 0.5, -0.5))
            axis.sharex(axes[0])
        axes[0].legend()
