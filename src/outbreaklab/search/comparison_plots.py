"""Plots of a comparison of search methods."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import LogLocator

from outbreaklab.report.style import COLOURS, GREY, figure, plain_log_axis
from outbreaklab.samplers import METHODS

_AXES = {"evaluations": "evaluations", "seconds": "processor seconds"}


def _line_style(method: str) -> dict[str, Any]:
    """A method looks the same in every plot."""
    if method == "random":
        return {"color": GREY, "ls": "--"}
    others: list[str] = [name for name in METHODS if name != "random"]
    return {"color": (*COLOURS, "k")[others.index(method)]}


def plot_comparison(tables: dict[str, pd.DataFrame], names: dict[str, str], folder: Path) -> None:
    for suite, curves in tables["convergence"].groupby("suite", sort=False):
        problems = dict(list(curves.groupby("problem", sort=False)))
        for x, label in _AXES.items():
            title = f"{names[suite].capitalize()}: the best value so far, median over seeds"
            columns = 2 if len(problems) == 4 else 3
            with figure(
                folder / f"{suite}_by_{x}.png", title, len(problems), columns=columns, size=(4.6, 3)
            ) as axes:
                for axis, (problem, own) in zip(axes, problems.items(), strict=True):
                    _curves(axis, own, x, logarithmic=suite == "functions")
                    axis.set(title=problem, xlabel=label)
                axes[0].legend()
    boards = list(tables["ranks"].groupby(["suite", "evaluations"], sort=False))
    title = "Mean rank with 95% intervals; lower is better"
    with figure(folder / "ranks.png", title, len(boards), columns=2, size=(4.2, 3.2)) as axes:
        for axis, ((suite, evaluations), board) in zip(axes, boards, strict=True):
            axis.hlines(board["method"], board["rank_low"], board["rank_high"])
            axis.plot(board["mean_rank"], board["method"], "o")
            axis.invert_yaxis()
            judge = "the least value" if suite == "functions" else "held-out error"
            axis.set(title=f"{names[suite]}, {evaluations} evaluations", xlabel=f"rank by {judge}")


def _curves(axis: Any, curves: pd.DataFrame, x: str, logarithmic: bool) -> None:
    for method, own in curves.groupby("method", sort=False):
        axis.step(own[x], own["best"], where="post", lw=1.3, label=method, **_line_style(method))
    if logarithmic:
        axis.set(yscale="log", ylabel="error")
        axis.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if _decades(curves) < 2 else (1,)))
        plain_log_axis(axis.yaxis)
    else:
        axis.set_ylabel("relative to the naive forecast")
        # The first few draws are often far worse, and would flatten the rest.
        later = curves["best"][(curves["evaluations"] > 2) & np.isfinite(curves["best"])]
        if later.max() > later.min():
            margin = (later.max() - later.min()) / 20
            axis.set_ylim(later.min() - margin, later.max() + margin)


def _decades(curves: pd.DataFrame) -> float:
    return float(np.ptp(np.log10(curves["best"].clip(lower=1e-300))))
