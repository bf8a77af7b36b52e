"""Plots of transfer across variants."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from outbreaklab.report.style import GREY, figure, plain_log_axis

_LABELS = {"wis": "WIS", "log_wis": "log-scale WIS"}


def headline_gain(gain: pd.DataFrame) -> pd.DataFrame:
    """The rows of `gain.csv` for WIS, each with the weeks that it counts."""
    rows = gain[gain["score"] == "wis"]
    weeks = rows["weeks"].map("first {} weeks".format) if "weeks" in rows else "first weeks"
    shown = rows[["variant", "against", "ratio", "ratio_low", "ratio_high"]]
    return shown.assign(scored_on=weeks, tasks=rows["tasks"])


def _gains(axis: Any, rows: pd.DataFrame, key: str) -> None:
    names = list(rows[key].unique())
    for shift, (score, own) in zip((-0.1, 0.1), rows.groupby("score", sort=False), strict=True):
        gain = 100 * (1 - own["ratio"])
        errors = 100 * np.array([own["ratio_high"] - own["ratio"], own["ratio"] - own["ratio_low"]])
        place = own[key].map(names.index) + shift
        axis.errorbar(place, gain, np.maximum(errors, 0), fmt="o", capsize=3, label=_LABELS[score])
    axis.axhline(0, color=GREY, lw=0.8)
    axis.set_xticks(range(len(names)), list(map(str, names)))
    axis.set_ylabel("% lower with transfer")


def plot_gain(gain: pd.DataFrame, by_weeks: pd.DataFrame, control: str, path: Path) -> None:
    title = "Gain of transfer over the same training without donors, with 95% intervals"
    with figure(path, title, 2, size=(5.2, 3.5)) as (left, right):
        _gains(left, by_weeks[by_weeks["against"] == control], "weeks")
        left.set_xlabel("weeks of data on the new variant")
        left.legend()
        _gains(right, gain[gain["against"] == control], "variant")
        right.set_xlabel("variant, over its first weeks")


def plot_arms(errors: pd.DataFrame, title: str, path: Path) -> None:
    """Bars of MAE: a group for each row of `errors`, and a bar for each column."""
    with figure(path, title, size=(7, 3.8)) as (axis,):
        width = 0.8 / len(errors.columns)
        for n, (arm, values) in enumerate(errors.items()):
            axis.bar(
                np.arange(len(errors)) + n * width, values / 1e6, width, label=arm.replace("_", " ")
            )
        axis.set(yscale="log", ylabel="MAE, millions")
        plain_log_axis(axis.yaxis)
        axis.set_xticks(np.arange(len(errors)) + 0.4 - width / 2, errors.index)
        axis.legend()
