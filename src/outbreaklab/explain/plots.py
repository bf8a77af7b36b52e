"""Plots of SHAP values."""

from pathlib import Path

import numpy as np
import pandas as pd

from outbreaklab.explain.attribution import Attributions
from outbreaklab.report.style import COLOURS, GREY, figure

_SHOWN = 14


def plot_bar(importance: pd.Series, title: str, path: Path) -> None:
    with figure(path, title, size=(7, 4)) as (axis,):
        top = importance.nlargest(_SHOWN)[::-1]
        axis.barh(top.index, top)
        axis.set_xlabel("mean absolute SHAP value")


def plot_beeswarm(found: Attributions, title: str, path: Path) -> None:
    import shap

    has_inputs = bool(found.inputs.notna().any(axis=None))
    inputs = found.inputs.to_numpy() if has_inputs else None
    explanation = shap.Explanation(
        found.values.to_numpy(), data=inputs, feature_names=list(found.values)
    )
    with figure(path, title, size=(7, 4.6)) as (axis,):
        # SHAP jitters the dots with NumPy's global generator.
        before = np.random.get_state()  # noqa: NPY002
        np.random.seed(0)  # noqa: NPY002
        try:
            shap.plots.beeswarm(
                explanation, _SHOWN, ax=axis, plot_size=None, show=False, s=10, color_bar=has_inputs
            )
        finally:
            np.random.set_state(before)  # noqa: NPY002
        axis.tick_params(labelsize="medium")
        axis.set_xlabel("SHAP value", fontsize="medium")


def plot_waterfall(found: Attributions, row: int, title: str, path: Path) -> None:
    """From the mean output to one row's, the largest contributions last."""
    values = found.values.iloc[row]
    top = values[values.abs().nlargest(_SHOWN - 1).index[::-1]]
    inputs = found.inputs.iloc[row].dropna()
    steps = top.rename({name: f"{name} = {value:.3g}" for name, value in inputs.items()})
    if rest := len(values) - len(top):
        steps = pd.concat([pd.Series({f"{rest} other inputs": values.sum() - top.sum()}), steps])
    base, output = found.base[row], found.output[row]
    with figure(path, title, size=(7.5, 4.4)) as (axis,):
        colours = np.where(steps > 0, COLOURS[1], COLOURS[0])
        bars = axis.barh(steps.index, steps, left=base + steps.cumsum() - steps, color=colours)
        axis.bar_label(bars, [f"{step:+.3g}" for step in steps], padding=2, fontsize="small")
        axis.axvline(base, color=GREY, ls=":", label=f"mean output {base:.3g}")
        axis.axvline(output, color="k", lw=0.8, label=f"this output {output:.3g}")
        axis.use_sticky_edges = False
        axis.margins(x=0.15)
        axis.legend()


def plot_comparison(importance: pd.DataFrame, path: Path) -> None:
    """`importance` has a row for each input and a column for each run."""
    shares = 100 * importance.fillna(0) / importance.sum().clip(lower=1e-300)
    shares = shares.loc[shares.mean(axis=1).nlargest(_SHOWN).index]
    size = (3.5 + 0.7 * shares.shape[1], 4.6)
    with figure(path, "Each input's share of the mean absolute SHAP values, %", size=size) as (
        axis,
    ):
        axis.imshow(shares, cmap="Blues", aspect="auto", vmin=0, vmax=1.5 * shares.max(axis=None))
        for (row, column), share in np.ndenumerate(shares.to_numpy()):
            axis.text(column, row, f"{share:.0f}", ha="center", va="center")
        axis.set_xticks(range(shares.shape[1]), shares.columns)
        axis.set_yticks(range(len(shares)), shares.index)
