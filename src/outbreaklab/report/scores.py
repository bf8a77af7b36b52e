"""Plots of scores and of training."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from outbreaklab.report.style import COLOURS, GREY, figure, plain_log_axis
from outbreaklab.report.titles import heading
from outbreaklab.scoring.quantile import COVERAGES

_MOST_POINTS = 3000


def _style(model: str, models: list[str]) -> dict[str, str]:
    """Panels share one legend, so a model's look follows from its place in `models`."""
    if model == "baseline":
        return {"label": model, "color": GREY, "ls": "--"}
    turn, colour = divmod([own for own in models if own != "baseline"].index(model), len(COLOURS))
    return {"label": model, "color": COLOURS[colour], "ls": ":" if turn else "-"}


def _lines(axis: Any, table: pd.DataFrame, x: str, y: str, models: list[str]) -> None:
    for model in models:
        rows = table[table["model_id"] == model]
        axis.plot(rows[x], rows[y], marker=".", ms=4, lw=1.1, **_style(model, models))
    axis.set(xlabel=heading(x), ylabel=heading(y))
    if x != "reference_date":
        axis.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def _against(axis: Any, scored: pd.DataFrame) -> None:
    points = scored.sample(min(len(scored), _MOST_POINTS), random_state=0)
    positive = points.loc[points["observed"] > 0, "observed"]
    axis.plot(points["observed"], points["predicted"], ".", ms=3, alpha=0.4)
    axis.plot(*[points["observed"].agg(["min", "max"])] * 2, color="k", lw=0.6)
    axis.set(xlabel="observed", ylabel="predicted")
    if points["observed"].min() >= 0 and positive.max() > 300 * positive.quantile(0.05):
        for scale, side in ((axis.set_xscale, axis.xaxis), (axis.set_yscale, axis.yaxis)):
            scale("symlog", linthresh=10 ** np.floor(np.log10(positive.quantile(0.05))))
            plain_log_axis(side)


def plot_scores(
    tables: dict[str, pd.DataFrame], own: pd.DataFrame, score: str, title: str, path: Path
) -> None:
    """The headline score by fold, and the predictions in `own` against the observations.

    Forecast also get the score by horizon, and their intervals' coverage.
    """
    folds, forecasts = tables["folds"], "scores_by_horizon" in tables
    models = list(folds["model_id"].unique())
    scatter = len(own) > 0 and "accuracy" not in own
    panels = (3 if forecasts else 1) + (1 if scatter else 0)
    with figure(path, title, panels, columns=2, size=(5, 3.2)) as axes:
        _lines(axes[0], folds, "reference_date" if forecasts else "fold", score, models)
        axes[0].legend()
        if scatter:
            _against(axes[-1], own)
        if forecasts:
            _lines(axes[1], tables["scores_by_horizon"], "horizon", score, models)
            names = {f"coverage_{percent}": percent for percent in COVERAGES}
            coverage = tables["leaderboard"].melt(
                "model_id", list(names), "interval", "observed_coverage"
            )
            coverage["nominal_coverage"] = coverage["interval"].map(names)
            coverage["observed_coverage"] *= 100
            _lines(axes[2], coverage, "nominal_coverage", "observed_coverage", models)
            axes[2].axline((50, 50), slope=1, color="k", lw=0.6)


def plot_failures(tables: dict[str, pd.DataFrame], title: str, path: Path) -> None:
    """WIS over the baseline's in each phase, and the PIT histogram."""
    phases, histograms = tables["scores_by_phase"], tables["pit"]
    models = list(histograms["model_id"].unique())
    with figure(path, title, 2, size=(5, 3.2)) as (by_phase, pit):
        for model in models:
            own, bins = (rows[rows["model_id"] == model] for rows in (phases, histograms))
            style = _style(model, models)
            by_phase.plot(own["phase"].astype(str), own["relative_wis"], marker="o", **style)
            pit.stairs(bins["share"], [0, *bins["upper"]], baseline=None, lw=1.4, **style)
        by_phase.set(xlabel="phase", ylabel="WIS over the baseline's", ylim=(0, None))
        by_phase.legend()
        pit.axhline(1 / len(bins), color="k", lw=0.6)
        pit.set(
            xlabel="PIT: the forecast's chance of a lower value", ylabel="share", ylim=(0, None)
        )


def plot_losses(losses: pd.DataFrame, title: str, path: Path) -> None:
    with figure(path, title, size=(7, 3.2)) as (axis,):
        for curve in losses.columns.drop("step"):
            axis.plot(losses["step"], losses[curve], ".-", ms=3, label=curve)
        axis.set(xlabel="update", ylabel="mean loss")
        axis.legend()
