"""Plots of one study."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator
from optuna.distributions import CategoricalDistribution

from outbreaklab.report.style import COLOURS, GREY, figure
from outbreaklab.samplers.coordinates import BOUND, to_coordinate, to_value
from outbreaklab.search.objectives import direction
from outbreaklab.search.space import Space
from outbreaklab.search.summary import column_of


def plot_study(
    trials: pd.DataFrame,
    space: Space,
    objectives: Sequence[str],
    importances: dict[str, float],
    title: str,
    folder: Path,
) -> None:
    with figure(folder / "history.png", title, size=(7, 3.4)) as (axis,):
        _history(axis, trials, objectives[0])
    width = max(7, 1.5 * len(space.dimensions))
    with figure(folder / "parallel_coordinates.png", title, size=(width, 3.8)) as (axis,):
        _parallel_coordinates(axis, trials, space, objectives[0])
    if importances:
        height = 1 + 0.3 * len(importances)
        with figure(folder / "importance.png", title, size=(7, height)) as (axis,):
            axis.barh(list(importances)[::-1], list(importances.values())[::-1])
            axis.set_xlabel(f"importance for {objectives[0]} (PED-ANOVA)")
    if len(objectives) > 1:
        with figure(folder / "pareto.png", title, size=(7, 3.8)) as (axis,):
            x, y = (f"value_{name}" for name in objectives[:2])
            axis.scatter(x, y, data=trials[~trials["pareto"]], color=GREY, s=14, label="beaten")
            axis.scatter(x, y, data=trials[trials["pareto"]], s=24, label="Pareto front")
            axis.set(xlabel=objectives[0], ylabel=objectives[1])
            axis.legend()


def _history(axis: Any, trials: pd.DataFrame, objective: str) -> None:
    values = trials["value"]
    best = values.cummax() if direction(objective) == "maximize" else values.cummin()
    axis.plot(trials["number"], values, "o", ms=4, label="complete")
    axis.step(trials["number"], best.ffill(), where="post", label="best so far")
    for state, label, marker, colour in (
        ("PRUNED", "pruned", "|", GREY),
        ("FAIL", "failed", "x", "k"),
    ):
        if len(numbers := trials["number"][trials["state"] == state]):
            along_top = {"transform": axis.get_xaxis_transform(), "clip_on": False}
            axis.plot(
                numbers, np.ones(len(numbers)), marker, color=colour, label=label, **along_top
            )
    axis.set(xlabel="trial", ylabel=objective)
    axis.xaxis.set_major_locator(MaxNLocator(integer=True))
    axis.legend()


def _parallel_coordinates(axis: Any, trials: pd.DataFrame, space: Space, objective: str) -> None:
    heights = np.zeros((len(trials), len(space.dimensions)))
    for place, (name, dimension) in enumerate(space.dimensions.items()):
        kind = dimension.distribution
        values = [None if pd.isna(value) else value for value in trials[column_of(name)]]
        if isinstance(kind, CategoricalDistribution):
            ticks = {to_coordinate(choice, kind): str(choice)[:24] for choice in kind.choices}
            heights[:, place] = [
                to_coordinate(v, kind) if v in kind.choices else np.nan for v in values
            ]
        elif kind.single():
            ticks = {0: f"{dimension.examples[0]:g}"}
        else:
            marks = (to_value(level, kind) for level in (-BOUND, 0, BOUND))
            ticks = {to_coordinate(mark, kind): f"{mark:.4g}" for mark in marks}
            heights[:, place] = [np.nan if v is None else to_coordinate(v, kind) for v in values]
        axis.axvline(place, color="k", lw=0.6)
        for height, label in ticks.items():
            backing = {"fc": "w", "ec": "none", "alpha": 0.8, "pad": 1}
            axis.text(place + 0.03, height, label, va="center", fontsize="small", bbox=backing)
    # With one parameter, a line needs some width to be seen.
    places = np.arange(heights.shape[1]) if heights.shape[1] > 1 else np.array([-0.2, 0])
    lines = np.stack(np.broadcast_arrays(places, heights), axis=2)
    complete = trials["value"].notna().to_numpy()
    axis.add_collection(LineCollection(list(lines[~complete]), colors=GREY, lw=0.5, alpha=0.3))
    maximises = direction(objective) == "maximize"
    # The winner comes last: of equal values, the first one on the Pareto front.
    shown = trials[complete].iloc[::-1]
    shown = shown.sort_values("pareto", kind="stable") if "pareto" in shown else shown
    shown = shown["value"].sort_values(ascending=maximises, kind="stable")
    colours = "viridis_r" if maximises else "viridis"
    drawn = axis.add_collection(LineCollection(list(lines[shown.index]), array=shown, cmap=colours))
    axis.plot(*lines[shown.index[-1]].T, color=COLOURS[1], lw=2.5, marker="o")
    axis.figure.colorbar(drawn, ax=axis, label=objective)
    axis.set(xlim=(-0.25, heights.shape[1] - 0.5), ylim=(-1.1 * BOUND, 1.1 * BOUND), yticks=[])
    axis.set_xticks(range(heights.shape[1]), list(space.dimensions))
    axis.set_xlabel("orange: the winner; grey: pruned or failed")
    axis.spines["left"].set_visible(False)
