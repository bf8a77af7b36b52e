"""Where a backtest's model fails: the spread of its errors, and its worst forecasts."""

import numpy as np
import pandas as pd

from outbreaklab.core import Forecast
from outbreaklab.evaluation.truth import Truth
from outbreaklab.jobs.job import BASELINE
from outbreaklab.scoring.quantile import pit_histogram

_FORECAST = ["reference_date", "target", "location"]
_WORST = 6


def pit_table(truth: Truth, forecasts: dict[str, Forecast]) -> pd.DataFrame:
    """For each model, the share of observations in each tenth of their forecast's distribution."""
    edges, parts = np.linspace(0, 1, 11), []
    for name, made in forecasts.items():
        counted = np.isfinite(observed := truth.observed(made.tasks))
        shares = pit_histogram(
            observed[counted], made.quantiles[counted], np.array(made.levels), edges
        )
        bins = {"model_id": name, "lower": edges[:-1], "upper": edges[1:], "share": shares}
        parts.append(pd.DataFrame(bins))
    return pd.concat(parts, ignore_index=True)


def worst_forecasts(scored: pd.DataFrame, model: str, overlap: int) -> pd.DataFrame:
    """The forecasts with the highest mean WIS over their horizons, beside the baseline's.

    Of those of a series that overlap, only the worst is listed: they are one mistake.
    """
    own, naive = (
        scored[scored["model_id"] == name]
        .groupby([*_FORECAST, "fold"], observed=True)["wis"]
        .mean()
        for name in (model, BASELINE)
    )
    left = own.to_frame().assign(baseline_wis=naive).reset_index()
    left, chosen = left.sort_values("wis", ascending=False, kind="stable"), list[pd.DataFrame]()
    while len(left) and len(chosen) < _WORST:
        chosen.append(worst := left.iloc[:1])
        same = (left[_FORECAST[1:]] == worst[_FORECAST[1:]].iloc[0]).all(axis=1)
        left = left[~(same & ((left["fold"] - worst["fold"].iloc[0]).abs() < overlap))]
    return pd.concat(chosen, ignore_index=True).drop(columns="fold")
