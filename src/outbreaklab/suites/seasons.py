"""Simulated seasons whose truth is known, for alarms, bands and onsets. See docs/benchmark.md."""

import numpy as np
import pandas as pd

from outbreaklab.core.calendar import DAY
from outbreaklab.derived.intensity import BAND_CHANCES, BANDS, THRESHOLDS
from outbreaklab.runs.result import Result

WEEKS_AHEAD, _SERIES, _PLANTED, _YEARS = 4, 200, 20, 8
_END = np.datetime64("2025-03-15")


class Seasons:
    """Weekly counts of places whose seasons begin at any time of year, and vary in height and timing.

    The first few have an outbreak of six standard deviations in their newest week.
    """

    def __init__(self, seed: int) -> None:
        rng, shape = np.random.default_rng([seed, 1]), (_SERIES, _YEARS + 2, 1)
        weeks = np.arange(1 - 52 * _YEARS, WEEKS_AHEAD + 1)
        usual = rng.uniform(0, 52, (_SERIES, 1, 1)) - 52.18 * np.arange(shape[1])[:, None]
        waves = np.exp(-(((weeks - usual - rng.normal(0, 1, shape)) / 6) ** 2))
        mean = (1 + (12 * rng.lognormal(0, 0.25, shape) * waves).sum(axis=1)) * rng.uniform(
            5, 50, (_SERIES, 1)
        )
        counts = rng.poisson(mean)
        counts[:_PLANTED, -1 - WEEKS_AHEAD] += rng.poisson(
            6 * np.sqrt(mean[:_PLANTED, -1 - WEEKS_AHEAD])
        )
        self.rows = pd.DataFrame(
            {
                "date": np.tile(_END + 7 * weeks * DAY, _SERIES),
                "location": np.repeat([f"{n:03}" for n in range(_SERIES)], len(weeks)),
                "value": counts.ravel(),
            }
        )

    def known(self) -> pd.DataFrame:
        return self.rows[self.rows["date"] <= _END]

    def figures(self, result: Result) -> dict[str, float]:
        """How a forecast from `known` compares with the truth."""
        outlook = result.tables["outlook"].sort_values("location")
        flags, others = outlook["unusual"].to_numpy(), outlook[_PLANTED:]
        table = result.tables["intensity"].merge(others, on=["location", "target"])
        table = table.merge(self.rows.rename(columns={"date": "target_end_date"}))
        came = (table[["value"]].to_numpy() > table[list(THRESHOLDS)].to_numpy()).sum(axis=1)
        chances = table[BAND_CHANCES].to_numpy()
        own, below = (
            part[np.arange(len(came)), came] for part in (chances, chances.cumsum(axis=1))
        )
        began = pd.Series(came > 0).groupby(table["location"]).cummax()
        return {
            "unusual_found": flags[:_PLANTED].mean(),
            "unusual_false": flags[_PLANTED:].mean(),
            "band_bias": np.mean(chances @ np.arange(len(BANDS)) - came),
            "band_covered": np.mean((below > 0.025) & (below - own < 0.975)),
            "onset_bias": (table["p_begun"] - began)[table["season_began"].isna()].mean(),
        }
