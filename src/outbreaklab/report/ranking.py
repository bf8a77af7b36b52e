"""Plots of a ranking."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from outbreaklab.report.style import COLOURS, GREY, figure
from outbreaklab.tables.ranking import Ranking

_MOST_ROWS, _MOST_PERIODS = 50, 6


def plot_rankings(
    rankings: dict[str, Ranking], scores: pd.DataFrame, label: str, folder: Path
) -> None:
    shown = dict(list(rankings.items())[-_MOST_PERIODS:])
    rows = min(_MOST_ROWS, max(len(ranking.scores) for ranking in shown.values()))
    size = (4.4, 1.4 + 0.19 * rows)
    title = f"CoCoSo scores from rank 1 down. Rank 1 has the {best_score(scores)} score"
    with figure(folder / "ranking.png", title, len(shown), size=size) as axes:
        for axis, (name, ranking) in zip(axes, shown.items(), strict=True):
            top = ranking.scores.nsmallest(rows, "rank")[::-1]
            axis.barh(top.index, top["score"])
            axis.set(title=name, xlabel="score", ymargin=0.01)
    title = "Ranks under perturbed weights (thick, 95%) and with one criterion left out (thin)"
    with figure(folder / "stability.png", title, len(shown), size=size) as axes:
        for axis, (name, ranking) in zip(axes, shown.items(), strict=True):
            top = ranking.scores.nsmallest(rows, "rank")[::-1]
            axis.hlines(top.index, top["left_out_low"], top["left_out_high"], color=GREY, lw=1)
            axis.hlines(top.index, top["rank_low"], top["rank_high"], color=COLOURS[0], lw=4)
            axis.plot(top["rank"], top.index, "k.")
            axis.xaxis.set_major_locator(MaxNLocator(integer=True))
            axis.set(title=name, xlabel="rank")
    size = (4.4, 1.4 + 0.19 * min(_MOST_ROWS, max(len(r.weights) for r in shown.values())))
    title = "CRITIC weights: blue criteria raise the score, orange ones lower it"
    with figure(folder / "weights.png", title, len(shown), size=size) as axes:
        for axis, (name, ranking) in zip(axes, shown.items(), strict=True):
            top = ranking.weights.nlargest(_MOST_ROWS, "weight")[::-1]
            axis.barh(
                top["criterion"],
                top["weight"],
                color=np.where(top["direction"] == "raises", *COLOURS[:2]),
            )
            axis.set(title=name, xlabel="weight", ymargin=0.01)
    if "rpi_pct" in scores:
        plot_index(scores, label, folder / "rpi.png")


def best_score(scores: pd.DataFrame) -> str:
    """Whether rank 1 has the `lowest` or the `highest` score in a table like `ranking.csv`."""
    # Each period's rows are in the order of their ranks.
    steps = scores["score"].diff()[scores["rank"].diff() > 0]
    return "lowest" if steps.sum() > 0 else "highest"


def plot_index(scores: pd.DataFrame, label: str, path: Path) -> None:
    """The index in each period, from the alternative that improved most to the one that worsened."""
    sign = -1 if best_score(scores) == "lowest" else 1
    changed = scores.dropna(subset="rpi_pct")
    periods = list(changed.groupby(scores.columns[0], sort=False))[-_MOST_PERIODS:]
    if not periods:
        return
    size = (4.4, 1.4 + 0.19 * min(_MOST_ROWS, max(len(rows) for _, rows in periods)))
    with figure(
        path,
        "Relative performance index: a score's growth less the mean growth. "
        f"A {'fall' if sign < 0 else 'rise'} (blue) leads towards rank 1",
        len(periods),
        size=size,
    ) as axes:
        for axis, (name, rows) in zip(axes, periods, strict=True):
            top = rows.loc[rows["rpi_pct"].abs().nlargest(_MOST_ROWS).index]
            top = top.sort_values("rpi_pct", ascending=sign > 0)
            colours = np.where(sign * top["rpi_pct"] > 0, *COLOURS[:2])
            axis.barh(top[label], top["rpi_pct"], color=colours)
            left, right = ("down the ranks", "up the ranks")[::sign]
            axis.set(title=name, xlabel=f"← {left}    % points    {right} →", ymargin=0.01)
