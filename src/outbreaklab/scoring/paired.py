"""How sure a difference between two models is, and the words for it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

SCORE_NAMES = {"wis": "WIS", "log_wis": "log-scale WIS", "mae": "MAE", "log_loss": "log loss"}
_FEWEST_TERMS = 2
# Origins for each term of the variance, as a multiple of how many forecast the same dates.
_SPAN_PER_OVERLAP = 1.25
_NORMAL_975 = 1.959964


def paired_difference(
    scored: pd.DataFrame, model: str, other: str, score: str, overlap: int = 1
) -> dict[str, float]:
    """`model` against `other` on their shared tasks, with 95% intervals where the folds allow any.

    The tasks of a fold move together, so each fold gives one total. `overlap` neighbouring
    origins forecast the same dates.
    """
    pair = scored[scored["model_id"].isin([model, other])]
    by_task = pair.groupby(["fold", "task", "model_id"], observed=True)[score].mean().unstack()
    shared = by_task[[model, other]].dropna().assign(count=1.0)
    if "weight" in pair:
        shared = shared.mul(pair.groupby(["fold", "task"])["weight"].first()[shared.index], axis=0)
    are_origins = overlap > 1 or "reference_date" in scored
    keys = [shared.index.get_level_values("fold"), np.zeros(len(shared), int)]
    if "location" in pair:
        keys[1] = pair.groupby(["fold", "task"])["location"].first()[shared.index].to_numpy()
    totals = shared.groupby(keys).sum()
    ours, theirs, count = (totals[name].unstack(fill_value=0).to_numpy() for name in totals)
    ratios = ratio_interval(ours, theirs, overlap if are_origins else None)
    with np.errstate(invalid="ignore"):
        # About the geometric mean of both losses, so that swapping the models only changes the sign.
        differences = (ratios - 1) * np.sqrt(ratios[0] / ratios) * theirs.sum() / count.sum()
    differences[0] = (ours.sum() - theirs.sum()) / count.sum()
    return {
        f"{name}{end}": float(value)
        for name, values in (("difference", differences), ("ratio", ratios))
        for end, value in zip(("", "_low", "_high"), values, strict=True)
    }


def ratio_interval(ours: np.ndarray, theirs: np.ndarray, overlap: int | None) -> np.ndarray:
    """The ratio of two models' total losses and its 95% interval, from their losses in each fold.

    The losses have shape (folds,) or (folds, locations).

    To first order, the log ratio's error is the mean of ours / mean(ours) - theirs / mean(theirs).
    For origins, its variance is the equal-weighted cosine estimate, a HAC estimator whose statistic
    follows Student's t in small samples (Lazarus, Lewis, Stock and Watson 2018). An `overlap` of
    None means the folds of a table. They share training rows, which Nadeau and Bengio's (2003)
    correction allows for.
    """
    from scipy.fft import dct
    from scipy.special import stdtrit

    folds = len(ours)
    ours, theirs = ours.reshape(folds, -1), theirs.reshape(folds, -1)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = 1.0 if ours.sum() == theirs.sum() else ours.sum() / theirs.sum()
        by_location = folds * np.nan_to_num(ours / ours.sum() - theirs / theirs.sum())
    errors = by_location.sum(axis=1)
    # Even one-step errors persist, since an epidemic's phases last.
    span = 1 if overlap is None else max(overlap, 2)
    terms = folds - 1 if overlap is None else int(folds / (_SPAN_PER_OVERLAP * span))
    if terms < _FEWEST_TERMS or not np.isfinite(ratio):
        return np.array([ratio, np.nan, np.nan])
    # Errors that overlap in `span` steps have this share of their long-run variance at a frequency.
    halves = np.arange(1, terms + 1) / (2 * folds)
    shares = (np.sinc(span * halves) / np.sinc(halves)) ** 2
    variance = np.mean(dct(errors, norm="ortho")[1 : terms + 1] ** 2 / shares) / folds
    if overlap is None:
        variance *= 1 + folds / (folds - 1)
    freedom = max(1, terms * _effective_share((ours + theirs).sum(axis=1), span))
    reach = stdtrit(freedom, 0.975) * np.sqrt(variance)
    if overlap is not None:
        reach = np.maximum(reach, _reach_of_a_drift(by_location, overlap))
    return np.array([ratio, ratio * np.exp(-reach), ratio * np.exp(reach)])


def _reach_of_a_drift(errors: np.ndarray, overlap: int) -> float:
    """How far the log ratio moves if the series merely drift one way; NaN if they could explain any.

    A random walk that keeps rising favours one of two equal models at nearly every origin. The
    errors then vary little about their mean, and the cosine estimate is too small. A score interval,
    like Wilson's for a proportion, takes their variance about the ratio that is being tested.
    """
    independent = len(errors) / overlap
    spread, apart = errors.sum(axis=1).std(), errors.std(axis=0).sum()
    # 1 for a lone series or locations that move as one, and 1 / n for n independent ones.
    together = (spread / apart) ** 2 if apart else 1.0
    room = independent / _NORMAL_975**2 - together
    return spread / np.sqrt(room) if room > 0 else np.nan


def _effective_share(losses: np.ndarray, span: int) -> float:
    """Kish's effective share of the folds: it is small where a peak's few origins hold most loss."""
    width = min(2 * span, len(losses))
    smooth = np.convolve(losses, np.ones(width), "valid")
    return float(smooth.mean() ** 2 / np.mean(smooth**2)) if smooth.any() else 1.0


def verdict(model: str, other: str, score: str, paired: Mapping[Any, Any]) -> str:
    """A sentence on a row of `paired_difference`. It claims a win only if the interval excludes a tie."""
    low, high = paired["ratio_low"], paired["ratio_high"]
    ratio = f"{SCORE_NAMES.get(score, score)} ratio {paired['ratio']:.2f}"
    if not low <= high:
        return f"{model} is compared with {other}: {ratio} (too few folds for a verdict)."
    if high < 1:
        outcome = "beats"
    elif low > 1:
        outcome = "loses to"
    else:
        outcome = "is not clearly different from"
    return f"{model} {outcome} {other}: {ratio} (95% interval {low:.2f} to {high:.2f})."
