"""CRITIC weights, CoCoSo scores, their change between periods, and how stable the ranks are."""

import warnings
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt

from outbreaklab.errors import UserError, listed
from outbreaklab.options import Names, Share, options

_MOST_FOLLOWED = 3
_NO_CONFLICT = 1e-9


@dataclass(frozen=True)
class Ranking:
    """`scores` has a row for each alternative, and `weights` one for each criterion."""

    scores: pd.DataFrame
    weights: pd.DataFrame
    notes: list[str]


def most_followed(weights: pd.DataFrame) -> pd.Series:
    """The criteria of `weights.csv` that the score follows most closely, with their correlations."""
    by_criterion = weights.groupby("criterion")["correlation"].mean()
    return by_criterion[by_criterion.abs().nlargest(_MOST_FOLLOWED).index]


def what_it_follows(weights: pd.DataFrame) -> str:
    """A sentence on `weights.csv`: a score of many criteria often measures little but a few."""
    closest = most_followed(weights)
    shown = ", ".join(f"{name} ({value:+.2f})" for name, value in closest.items())
    return (
        f"The score combines {weights['criterion'].nunique()} criteria. By rank correlation, it follows most "
        f"closely: {shown}."
    )


@options
class Ranker:
    """The `rank` options: docs/ranking.md."""

    lowers: Names = ()
    criteria: Names = ()
    best: Literal["highest", "lowest"] = "highest"
    missing: Literal["refuse", "median"] = "refuse"
    balance: Annotated[float, Field(ge=0, le=1)] = 0.5
    perturbation: Share = 0.2
    draws: PositiveInt = 500

    def rank(self, matrix: pd.DataFrame, seed: int = 0) -> Ranking:
        """Rank the rows of `matrix`, whose columns are the criteria."""
        matrix, notes = self._usable(matrix)
        values = matrix.to_numpy(float)
        types = np.where(matrix.columns.isin(self.lowers), -1, 1)
        if (worst := _worst_on_everything(values, types)).any():
            notes.append(
                f"At the bottom of every criterion, so scored 0: {listed(matrix.index[worst])}."
            )
        weights = _critic(values, types)
        score = self._cocoso(values, weights, types)
        factors = np.random.default_rng(seed).uniform(-1, 1, (self.draws, len(weights)))
        drawn = weights * (1 + self.perturbation * factors)
        perturbed = np.stack([self._ranks(self._cocoso(values, own, types)) for own in drawn])
        left_out = self._without_each(values, weights, types)
        ranks = self._ranks(score)
        low, high = np.quantile(perturbed, [0.025, 0.975], axis=0, method="nearest")
        scores = pd.DataFrame(
            {
                "score": score,
                "rank": ranks,
                "rank_low": low,
                "rank_high": high,
                "rank_kept": (perturbed == ranks).mean(axis=0),
                "left_out_low": np.min([ranks, *left_out.values()], axis=0),
                "left_out_high": np.max([ranks, *left_out.values()], axis=0),
            },
            index=matrix.index,
        )
        shifts = {matrix.columns[n]: np.abs(other - ranks).mean() for n, other in left_out.items()}
        table = pd.DataFrame(
            {
                "criterion": matrix.columns,
                "direction": np.where(types > 0, "raises", "lowers"),
                "weight": weights,
            }
        )
        table["mean_rank_shift"] = table["criterion"].map(shifts)
        table["correlation"] = matrix.corrwith(scores["score"], method="spearman").to_numpy()
        return Ranking(scores, table, notes)

    def _usable(self, matrix: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
        notes, absent = [], matrix.isna()
        if len(matrix) < 2:
            raise UserError("A ranking needs at least two alternatives.")
        if absent.any(axis=None):
            if self.missing == "refuse":
                row, column = absent.stack().idxmax()
                raise UserError(
                    f"{row} has no value for {column!r} ({absent.sum().sum()} cells are missing). "
                    "Fill them in, or set rank.missing=median."
                )
            notes.append(f"{absent.sum().sum()} missing cells got their criterion's median.")
            matrix = matrix.fillna(matrix.median())
        if len(flat := matrix.columns[matrix.nunique() < 2]):
            notes.append(f"Criteria that do not vary are left out: {listed(flat)}.")
        if len(matrix.columns) - len(flat) < 2:
            raise UserError("A ranking needs at least two numeric criteria that vary.")
        return matrix.drop(columns=flat), notes

    def _cocoso(self, values: np.ndarray, weights: np.ndarray, types: np.ndarray) -> np.ndarray:
        from pymcdm.methods import COCOSO

        signed = values * types
        scaled = (signed - signed.min(axis=0)) / np.ptp(signed, axis=0)
        # CoCoSo divides by the lowest sums, which are zero for an alternative that is worst on
        # everything. That one scores 0, and the others keep the scale that it helped to set.
        scored, scores = scaled.any(axis=1), np.zeros(len(values))
        method = COCOSO(lambda column, cost=False: column, l=self.balance)
        scores[scored] = method(
            scaled[scored], weights / weights.sum(), abs(types), validation=False
        )
        return scores

    def _without_each(
        self, values: np.ndarray, weights: np.ndarray, types: np.ndarray
    ) -> dict[int, np.ndarray]:
        """The ranks with each criterion left out, wherever they stay defined."""
        ranks, conflict = {}, 1 - np.corrcoef(values * types, rowvar=False)
        worst = _worst_on_everything(values, types).sum()
        for n in range(len(types)):
            rest, kinds = np.delete(values, n, axis=1), np.delete(types, n)
            if _worst_on_everything(rest, kinds).sum() == worst:
                # A CRITIC weight is a sum over conflicts, of which just the one with n falls away.
                lost = conflict[n] / np.maximum(conflict.sum(axis=0), _NO_CONFLICT)
                kept = _or_equal(np.delete(weights * (1 - lost), n))
                ranks[n] = self._ranks(self._cocoso(rest, kept, kinds))
        return ranks

    def _ranks(self, scores: np.ndarray) -> np.ndarray:
        signed = scores.round(12) * (1 if self.best == "lowest" else -1)
        return pd.Series(signed).rank(method="min").to_numpy(np.int32)


def _worst_on_everything(values: np.ndarray, types: np.ndarray) -> np.ndarray:
    signed = values * types
    return np.asarray((signed == signed.min(axis=0)).all(axis=1))


def _or_equal(weights: np.ndarray) -> np.ndarray:
    """CRITIC gives no weight to criteria that agree fully. They then count alike."""
    return weights if weights.sum() > _NO_CONFLICT else np.full(len(weights), 1 / len(weights))


def _critic(values: np.ndarray, types: np.ndarray) -> np.ndarray:
    from pymcdm.weights import critic_weights

    if (1 - np.corrcoef(values * types, rowvar=False)).max() < _NO_CONFLICT:
        return _or_equal(np.zeros(len(types)))
    # critic_weights ignores directions, so the sign carries them.
    with warnings.catch_warnings(action="ignore"):
        return critic_weights(values * types)


def growth(scores: pd.DataFrame) -> pd.DataFrame:
    """Each score's change from the previous column, and that less the mean change, in percent.

    `scores` has a row for each alternative and a column for each period, earliest first.
    """
    change = 100 * (scores / scores.shift(axis=1).replace(0, np.nan) - 1)
    return pd.concat(
        {"growth_pct": change.stack(), "rpi_pct": (change - change.mean()).stack()}, axis=1
    )
