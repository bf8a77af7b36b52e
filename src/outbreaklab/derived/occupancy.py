"""The beds that admissions fill, when each stays for a random time. Method: docs/decisions.md."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from outbreaklab.derived.delays import finer_steps, interpolation, still_to_end
from outbreaklab.derived.outlook import Outlook
from outbreaklab.derived.paths import quantiles_of
from outbreaklab.transforms.scaling import smallest_units


@dataclass(frozen=True)
class Occupancy:
    """Beds in use at the end of each date.

    Args:
        dates: The newest, and those ahead.
        paths: Shape (series, dates, paths).
        implied: What admissions and stays alone give for the date of a count; NaN without one.
    """

    dates: np.ndarray
    paths: np.ndarray
    implied: np.ndarray

    @classmethod
    def of(
        cls, outlook: Outlook, stay: tuple[float, float], counted: np.ndarray, ages: np.ndarray
    ) -> Self:
        """`counted` is each series' newest count of beds in use or NaN, from `ages` steps ago."""
        panel, steps = outlook.completed, np.append(0, outlook.steps_ahead())
        parts = finer_steps(panel.calendar.mean_days, stay[0]) if panel.calendar.days > 1 else 1
        staying = still_to_end(*stay, panel.calendar.mean_days / parts)
        past = math.ceil(len(staying) / parts) + 1 + int(ages.max())
        periods, ends = past + steps[-1], past - 1 + steps
        # The chance that someone from each part of each period is in at each period's end.
        lags = parts * np.arange(1, periods + 1)[:, None] - 1 - np.arange(periods * parts)
        chances = np.append(staying, 0)[np.where(lags < 0, -1, lags.clip(max=len(staying)))]
        chances, finer = chances.reshape(periods, periods, parts), interpolation(periods, parts)
        beds = np.empty((len(panel), len(steps), outlook.paths.shape[2]), np.float32)
        implied, units, whole = (
            np.empty(len(panel)),
            smallest_units(panel.values),
            outlook.are_counts(),
        )
        rng = np.random.default_rng(0)
        for rows, admitted in outlook.courses(past):
            typical = admitted.mean(axis=2)
            # In a rising week, more of the admissions come late.
            shares = np.exp(np.log(typical + 5 * units[rows]) @ finer.T).reshape(-1, periods, parts)
            shares /= shares.sum(axis=2, keepdims=True)
            inside = np.einsum("tcp,scp->stc", chances[ends], shares)
            counted_at = past - 1 - ages[rows]
            then = np.einsum("scp,scp->sc", chances[counted_at], shares)
            implied[rows] = (then * typical).sum(axis=1)
            # Those who were counted are one more cohort, in place of all who came before.
            has_count = np.isfinite(counted[rows])[:, None]
            replaced = (has_count & (np.arange(periods) <= counted_at[:, None]))[:, None]
            source = typical + 1e-9
            remain = (inside * replaced) @ source[..., None] / (then * source).sum(1)[:, None, None]
            inside = np.concatenate([inside * ~replaced, remain], axis=2).astype(np.float32)
            first = np.nan_to_num(counted[rows]).astype(np.float32)[:, None, None]
            cohorts = np.concatenate([admitted, first.repeat(admitted.shape[2], axis=2)], axis=1)
            beds[rows] = inside @ cohorts
            beds[rows] += whole[rows, None, None] * _spread_of_stays(inside, cohorts, rng)
        beds = np.maximum(np.rint(beds, out=beds, where=whole[:, None, None]), 0)
        dates = np.append(panel.dates[-1], outlook.dates)
        return cls(dates, beds, np.where(np.isnan(counted), np.nan, implied))

    def summed(self, rows: np.ndarray) -> Self:
        paths, implied = (
            own[rows].sum(axis=0, keepdims=True) for own in (self.paths, self.implied)
        )
        return type(self)(self.dates, paths, implied)

    def table(self, capacity: np.ndarray) -> pd.DataFrame:
        """The beds now and at most, and whether and when they pass each series' `capacity`."""
        highest = quantiles_of(self.paths.max(axis=1), (0.5, 0.025, 0.975)).T
        names = ("beds_highest", "beds_highest_lower_95", "beds_highest_upper_95")
        columns = {"beds_now": quantiles_of(self.paths[:, 0], (0.5,))[:, 0]}
        columns |= dict(zip(names, highest, strict=True))
        if np.isfinite(capacity).any():
            over = np.logical_or.accumulate(self.paths > capacity[:, None, None], axis=1)
            by_date = over.mean(axis=2)
            likely = self.dates[(by_date >= by_date[:, -1:] / 2).argmax(axis=1)]
            columns |= {
                "capacity": capacity,
                "p_over_capacity": np.where(np.isnan(capacity), np.nan, by_date[:, -1].round(3)),
                "capacity_date": np.where(
                    by_date[:, -1].round(3) > 0, likely, np.datetime64("NaT", "D")
                ),
            }
        return pd.DataFrame(columns)


def _spread_of_stays(
    inside: np.ndarray, cohorts: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """How far the beds lie from their mean for given admissions, shape (series, dates, paths).

    Each cohort's patients stay independently, and whoever is in on two dates was in between. The sum
    of those binomials is drawn as a normal one, with their covariance over the dates.

    Args:
        inside: Shape (series, dates, cohorts): the chance that a patient is in.
        cohorts: Shape (series, cohorts, paths): the patients.
    """
    weighted = (inside * cohorts.mean(axis=2)[:, None]).astype(float)
    together = (inside > 0) @ weighted.swapaxes(1, 2)
    together = np.triu(together) + np.triu(together, 1).swapaxes(1, 2)
    covariance = together - weighted @ inside.swapaxes(1, 2)
    sizes, directions = np.linalg.eigh(covariance)
    factor = directions * np.sqrt(np.maximum(sizes, 0))[:, None]
    factor /= np.linalg.norm(factor, axis=2, keepdims=True) + 1e-30
    scores = rng.standard_normal((*inside.shape[:2], cohorts.shape[2]), np.float32)
    variance = np.maximum(inside * (1 - inside), 0) @ cohorts
    return np.sqrt(variance) * (factor.astype(np.float32) @ scores)
