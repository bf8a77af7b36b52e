"""Scores of quantile forecasts, with the conventions of the scoringutils package.

`observed` has shape (tasks,), `predicted` (tasks, levels), and `levels` ascend.
"""

import numpy as np
import pandas as pd

COVERAGES = (50, 80, 90, 95)
_CHUNK = 4096


def wis(observed: np.ndarray, predicted: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """The weighted interval score: the mean over levels of twice the pinball loss."""
    errors = observed[:, None] - predicted
    pinball = errors @ levels
    return (pinball - np.minimum(errors, 0, out=errors) @ np.ones(len(levels))) * 2 / len(levels)


def wis_parts(
    observed: np.ndarray, predicted: np.ndarray, levels: np.ndarray
) -> dict[str, np.ndarray]:
    """WIS split three ways. The median counts once: half as a lower and half as an upper bound."""
    lower = (np.sign(np.round(0.5 - levels, 9)) + 1) / 2
    excess = predicted - observed[:, None]
    over, under = np.maximum(excess, 0), np.maximum(-excess, 0)
    weight = 2 / len(levels)
    return {
        "dispersion": np.maximum(excess @ (1 - levels - lower) * weight, 0),
        "overprediction": over @ lower * weight,
        "underprediction": under @ (1 - lower) * weight,
    }


def median(predicted: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """The 0.5 quantile, interpolated if it was not forecast."""
    return predicted @ np.array([np.interp(0.5, levels, unit) for unit in np.eye(len(levels))])


def bias(observed: np.ndarray, predicted: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """From -1, where every quantile is too low, to 1, where every quantile is too high."""
    padded = np.concatenate([[0], levels, [1]])
    highest_below = padded[(predicted <= observed[:, None]).sum(axis=1)]
    lowest_above = padded[(predicted < observed[:, None]).sum(axis=1) + 1]
    middle = median(predicted, levels)
    level = np.where(observed < middle, highest_below, lowest_above)
    return np.where(observed == middle, 0, 1 - 2 * level)


def coverage(
    observed: np.ndarray, predicted: np.ndarray, levels: np.ndarray, percent: float
) -> np.ndarray:
    """1 where the central interval, ends included, holds the observation; NaN if not forecast."""
    ends = np.flatnonzero(np.abs(np.abs(levels - 0.5) - percent / 200) < 1e-9)
    if len(ends) != 2:
        return np.full(len(observed), np.nan)
    inside = (predicted[:, ends[0]] <= observed) & (observed <= predicted[:, ends[1]])
    return inside.astype(float)


def pit_histogram(
    observed: np.ndarray, predicted: np.ndarray, levels: np.ndarray, edges: np.ndarray
) -> np.ndarray:
    """The share of observations whose probability integral transform lies between each two `edges`.

    Each is spread evenly between the levels next below and above it, so that ties among counts
    leave a calibrated forecast's histogram flat (Czado, Gneiting and Held 2009).
    """
    padded = np.concatenate([[0], levels, [1]])
    low = padded[(predicted < observed[:, None]).sum(axis=1)]
    high = padded[(predicted <= observed[:, None]).sum(axis=1) + 1]
    return np.diff([np.clip((edge - low) / (high - low), 0, 1).mean() for edge in edges])


def score_quantiles(
    observed: np.ndarray, predicted: np.ndarray, levels: np.ndarray
) -> pd.DataFrame:
    """Every quantile score for each task, with `observed` and the median as `predicted`."""
    chunks = [
        _score(observed[start : start + _CHUNK], predicted[start : start + _CHUNK], levels)
        for start in range(0, max(len(observed), 1), _CHUNK)
    ]
    return pd.DataFrame({name: np.concatenate([c[name] for c in chunks]) for name in chunks[0]})


def _score(
    observed: np.ndarray, predicted: np.ndarray, levels: np.ndarray
) -> dict[str, np.ndarray]:
    logged = (np.log1p(np.maximum(values, 0)) for values in (observed, predicted))
    return {
        "observed": observed,
        "predicted": median(predicted, levels),
        "wis": wis(observed, predicted, levels),
        **wis_parts(observed, predicted, levels),
        "log_wis": wis(next(logged), next(logged), levels),
        "bias": bias(observed, predicted, levels),
        **{f"coverage_{p}": coverage(observed, predicted, levels, p) for p in COVERAGES},
    }
