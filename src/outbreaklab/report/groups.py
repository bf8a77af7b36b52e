"""Each model's score relative to the baseline's, by location or by any other grouping."""

from pathlib import Path

import pandas as pd

from outbreaklab.report.style import figure

_MOST_GROUPS = 70
_MARKERS = "os^Dv<>P"


def plot_relative(table: pd.DataFrame, key: str, score: str, label: str, path: Path) -> None:
    """Groups are sorted by the models' mean. Of very many, those with the highest scores are shown."""
    ratios = table.pivot(index=key, columns="model_id", values=f"relative_{score}")
    largest = table.groupby(key)[score].mean().nlargest(_MOST_GROUPS).index
    ratios = ratios.loc[largest, table["model_id"].unique()].drop(columns="baseline")
    ratios = ratios.loc[ratios.mean(axis=1).sort_values().index]
    with figure(path, f"{label} relative to the baseline, by {key}", size=(12.6, 3.4)) as (axis,):
        for n, (model, values) in enumerate(ratios.items()):
            axis.plot(values.to_numpy(), _MARKERS[n % len(_MARKERS)], ms=4, alpha=0.8, label=model)
        axis.axhline(1, color="k", lw=0.6)
        names = [str(name)[:18] for name in ratios.index]
        axis.set_xticks(range(len(names)), names, rotation=90 if sum(map(len, names)) > 130 else 0)
        axis.set_ylabel("below 1 is better")
        axis.legend(fontsize=8, loc="center left", bbox_to_anchor=(1, 0.5))
