"""From many seeded searches to medians, mean ranks and paired tests."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

_RESAMPLES = 2000
_GROUP = ["suite", "evaluations"]
# Errors below this count as equal, so that no ratio is decided by rounding.
_FLOOR = 1e-12


def run_table(records: Sequence[dict[str, Any]]) -> pd.DataFrame:
    """A row for each search and each budget at which methods are compared."""
    return pd.DataFrame(
        {key: record[key] for key in ("suite", "problem", "method", "seed")}
        | {"evaluations": int(count), "best": record["best"][int(count) - 1]}
        | {"held_out": error, "seconds": record["seconds"][int(count) - 1]}
        for record in records
        for count, error in record["held_out"].items()
    ).astype({"best": float, "held_out": float})


def convergence(records: Sequence[dict[str, Any]]) -> pd.DataFrame:
    """The median over seeds of the best value and of the time, after each evaluation."""
    keys = ["suite", "problem", "method"]
    parts = []
    for labels, own in pd.DataFrame(records).groupby(keys, sort=False):
        best, seconds = (np.median(own[name].tolist(), axis=0) for name in ("best", "seconds"))
        curves = {"evaluations": np.arange(len(best)) + 1, "best": best, "seconds": seconds}
        parts.append(pd.DataFrame(dict(zip(keys, labels, strict=True)) | curves))
    return pd.concat(parts, ignore_index=True)


def _judged(runs: pd.DataFrame) -> pd.DataFrame:
    """Runs with the `error` that ranks them: the held-out one wherever there is data."""
    error = runs["held_out"].where(runs["suite"] != "functions", runs["best"])
    return runs.assign(error=error.fillna(np.inf).clip(lower=_FLOOR))


def _by_method(runs: pd.DataFrame, score: str) -> pd.DataFrame:
    return runs.pivot(index=["seed", "problem"], columns="method", values=score)


def _mean_ranks(scores: pd.DataFrame) -> pd.DataFrame:
    """With 95% intervals from resampling seeds, since one seed's problems share their start."""
    by_seed = scores.rank(axis=1).groupby("seed").mean()
    draws = np.random.default_rng(0).integers(len(by_seed), size=(_RESAMPLES, len(by_seed)))
    low, high = np.quantile(by_seed.to_numpy()[draws].mean(axis=1), [0.025, 0.975], axis=0)
    if len(by_seed) < 3:
        low = high = np.nan
    return pd.DataFrame({"mean_rank": by_seed.mean(), "rank_low": low, "rank_high": high})


def problem_table(runs: pd.DataFrame) -> pd.DataFrame:
    """Each method on each problem: medians over seeds, and its mean rank there."""
    parts = []
    keys = ["suite", "problem", "evaluations"]
    for labels, own in _judged(runs).groupby(keys, sort=False):
        methods = own.groupby("method")
        part = (
            methods[["best", "held_out", "seconds"]]
            .median()
            .join(_mean_ranks(_by_method(own, "error")))
        )
        part.insert(0, "seeds", methods.size())
        labelled = part.sort_values("mean_rank", kind="stable").reset_index()
        parts.append(labelled.assign(**dict(zip(keys, labels, strict=True)))[[*keys, *labelled]])
    return pd.concat(parts, ignore_index=True)


def rank_table(runs: pd.DataFrame, reference: str) -> pd.DataFrame:
    """Each method over a suite's problems, and against `reference` on the same problems and seeds.

    `ratio` is the geometric mean of its error over the reference's. `p_value` is from Wilcoxon's
    signed-rank test of each seed's mean log ratio, since one seed's problems share their start, with
    Holm's correction within the suite.
    """
    parts = []
    for (suite, evaluations), own in _judged(runs).groupby(_GROUP, sort=False):
        errors = _by_method(own, "error")
        part = _mean_ranks(errors)
        part["search_rank"] = _by_method(own, "best").rank(axis=1).mean()
        part["held_out"] = own.groupby("method")["held_out"].mean()
        against = reference if reference in errors else errors.columns[0]
        logs = np.log(errors.clip(upper=1 / _FLOOR**2))
        logs = logs.sub(logs[against], axis=0).groupby("seed").mean()
        others = [method for method in errors if method != against]
        chances = [stats.wilcoxon(logs[m]).pvalue if logs[m].any() else 1.0 for m in others]
        part = part.assign(
            against=against,
            ratio=np.exp(logs.mean()),
            p_value=pd.Series(holm(chances), others, float),
            seconds=own.groupby("method")["seconds"].mean(),
        )
        ordered = part.sort_values("mean_rank", kind="stable").reset_index()
        parts.append(ordered.assign(suite=suite, evaluations=evaluations)[[*_GROUP, *ordered]])
    return pd.concat(parts, ignore_index=True)


def holm(chances: Sequence[float]) -> np.ndarray:
    """P-values corrected for being several."""
    order = np.argsort(chances)
    stepped = np.maximum.accumulate(np.array(chances)[order] * np.arange(len(order), 0, -1))
    return np.minimum(stepped, 1)[order.argsort()]


def bias_table(runs: pd.DataFrame) -> pd.DataFrame:
    """The geometric mean of each method's error when the optimum is shifted, over that when centred."""
    own = _judged(runs[runs["suite"] == "functions"])
    own = own[own["evaluations"] == own.groupby("method")["evaluations"].transform("max")]
    logs = np.log(own["error"]) * np.where(own["problem"].str.endswith("shifted"), 1, -1)
    ratios = np.exp(2 * logs.groupby(own["method"]).mean())
    return ratios.sort_values(ascending=False).reset_index(name="shifted_over_centred")
