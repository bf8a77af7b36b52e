"""How sure a difference between two models is."""

import numpy as np
import pandas as pd

_RESAMPLES = 2000
_FEWEST_FOLDS = 3


def paired_difference(
    scored: pd.DataFrame, model: str, other: str, score: str, block: int = 1
) -> dict[str, float]:
    """`model` against `other` on their shared tasks, with 95% bootstrap intervals.

    Whole folds are resampled, `block` neighbours at a time, since the tasks of one origin
    move together and neighbouring origins forecast the same dates.
    """
    pair = scored[scored["model_id"].isin([model, other])]
    by_task = pair.groupby(["fold", "task", "model_id"], observed=True)[score].mean().unstack()
    shared = by_task[[model, other]].dropna().assign(count=1.0)
    if "weight" in pair:
        shared = shared.mul(pair.groupby(["fold", "task"])["weight"].first()[shared.index], axis=0)
    totals = shared.groupby(level="fold").sum().to_numpy()
    folds = len(totals)
    block = max(1, min(block, folds // _FEWEST_FOLDS))
    starts = np.random.default_rng(0).integers(folds, size=(_RESAMPLES, -(-folds // block), 1))
    draws = (starts + np.arange(block)).reshape(_RESAMPLES, -1)[:, :folds] % folds
    ours, theirs, count = np.vstack([totals.sum(axis=0), totals[draws].sum(axis=1)]).T
    with np.errstate(divide="ignore", invalid="ignore"):
        samples = {
            "difference": (ours - theirs) / count,
            "ratio": np.where(ours == theirs, 1, ours / theirs),
        }
        result: dict[str, float] = {}
        for name, values in samples.items():
            low, high = (
                np.quantile(values[1:], [0.025, 0.975]) if folds >= _FEWEST_FOLDS else (np.nan,) * 2
            )
            result |= {
                name: float(values[0]),
                f"{name}_low": float(low),
                f"{name}_high": float(high),
            }
    return result
