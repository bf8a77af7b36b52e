"""Matching forecasts with what was observed in the end."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from outbreaklab.core import Panel
from outbreaklab.core.calendar import DAY
from outbreaklab.core.forecast import Forecast
from outbreaklab.data.sources.base import locations_in
from outbreaklab.data.strata import SEPARATOR, is_total
from outbreaklab.derived.phases import PHASES, phases
from outbreaklab.errors import UserError
from outbreaklab.nowcast.late_reports import completion
from outbreaklab.options import Names, options
from outbreaklab.scoring.quantile import score_quantiles
from outbreaklab.transforms.increments import increments

_SEASON_START_MONTH = 10
_PENDING = 0.05


@options
class Scope:
    """The `score` config group: which tasks count, and which models `score` compares."""

    horizons: tuple[int, ...] | None = None
    exclude_locations: Names = ()
    models: Names = ()
    runs: Names = ()
    reference: str | None = None
    derived: bool = False

    def within(self, source: Any) -> Self:
        """Without the exclusions that `data.locations` makes idle, or that would leave nothing."""
        if not (chosen := getattr(source, "locations", ())):
            return self
        excluded = tuple(name for name in self.exclude_locations if name in chosen)
        only_totals = set(chosen) <= set(source.totals)
        return replace(self, exclude_locations=() if only_totals else excluded)


class Truth:
    """The newest vintage of a panel, which scores any forecasts of it in the same way."""

    def __init__(self, panel: Panel, scope: Scope, horizons: tuple[int, ...]) -> None:
        self.panel = panel
        self.horizons = scope.horizons or horizons
        self.values = panel.values.copy()
        if panel.censored is not None:
            self.values[panel.censored] = np.nan
        if scope.exclude_locations:
            self.values[_excluded(panel, scope.exclude_locations)] = np.nan
        changes = np.abs(np.diff(panel.values, prepend=np.nan))
        with np.errstate(invalid="ignore"):
            self.naive_error = np.nancumsum(changes, axis=1) / np.isfinite(changes).cumsum(axis=1)

    def leave_out(self, pending: np.ndarray) -> list[str]:
        """Stop scoring against the panel's `incomplete` values. Gives a note if there are any."""
        panel = self.panel
        if not pending.any():
            return []
        self.values[pending] = np.nan
        first = panel.dates[pending.any(axis=0).argmax()]
        return [
            f"Values that are still incomplete are not scored: {pending.sum():,} since {first}."
        ]

    def _cells(self, tasks: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        return self.panel.rows_of(tasks), self.panel.time_of(tasks["target_end_date"].to_numpy())

    def observed(self, tasks: pd.DataFrame) -> np.ndarray:
        """NaN for the tasks that have no observation, or do not count."""
        return self._observed(tasks, *self._cells(tasks))

    def _observed(self, tasks: pd.DataFrame, row: np.ndarray, time: np.ndarray) -> np.ndarray:
        counts = (row >= 0) & (time >= 0) & (time < len(self.panel.dates))
        counts &= tasks["horizon"].isin(self.horizons).to_numpy()
        observed = np.full(len(tasks), np.nan)
        observed[counts] = self.values[row[counts], time[counts]]
        return observed

    @cached_property
    def _phases(self) -> np.ndarray:
        # A value that is still incomplete would look like a decline.
        return phases(increments(self.panel.with_values(self.values)))

    def phases(self, scored: pd.DataFrame) -> pd.Categorical:
        """The phase of each scored task's target date."""
        return pd.Categorical.from_codes(self._phases[self._cells(scored)], pd.Index(PHASES))

    def score(self, forecasts: Forecast) -> pd.DataFrame:
        """A row of scores for each task that counts and has an observation."""
        panel, (row, time) = self.panel, self._cells(forecasts.tasks)
        keep = np.isfinite(observed := self._observed(forecasts.tasks, row, time))
        kept, row = forecasts.take(keep), row[keep]
        reference = kept.tasks["reference_date"].to_numpy("datetime64[D]")
        last_known = panel.time_of(reference - (panel.rounds.lag if panel.rounds else 0) * DAY)
        horizon = pd.Index(self.horizons).get_indexer(kept.tasks["horizon"])
        scores = score_quantiles(observed[keep], kept.quantiles, np.array(kept.levels))
        return pd.concat([kept.tasks, scores], axis=1).assign(
            task=(reference.astype(int) * len(panel) + row) * len(self.horizons) + horizon,
            season=seasons(reference),
            naive_error=self.naive_error[row, np.clip(last_known, 0, len(panel.dates) - 1)],
        )

    def nothing_scored(self) -> UserError:
        return UserError(
            f"No forecast of {self.panel.name} has a complete observation to be scored against: the "
            f"data ends on {self.panel.dates[-1]}. Use newer data, or check cv.start, cv.end and "
            "score.horizons."
        )


def incomplete(panel: Panel) -> np.ndarray:
    """A mask of the values that late reports will still change much. A hub scores them as they are."""
    releases, pending = None if panel.rounds else panel.releases, np.zeros(panel.values.shape, bool)
    if not (late := releases and completion(panel, releases.day.max())):
        return pending
    # By the share that is usually out, since to choose by the values themselves would bias the scores.
    pending[:, -len(late.dates) :] = np.abs(late.exposure - 1) > _PENDING
    return pending & np.isfinite(panel.values)


def _excluded(panel: Panel, names: tuple[str, ...]) -> np.ndarray:
    """A name may also be one key of series that have several."""
    places = panel.series["location"]
    keys = {part for place in places for part in place.split(SEPARATOR)}
    locations_in(
        panel, tuple(name for name in names if name not in keys), "score.exclude_locations"
    )
    return np.array([is_total(place, names) for place in places])


def seasons(dates: np.ndarray) -> pd.Series:
    """Labels such as 2023-24, for seasons that run from October to September."""
    years = (dates.astype("datetime64[M]").astype(int) - _SEASON_START_MONTH + 1) // 12 + 1970
    distinct, codes = np.unique(years, return_inverse=True)
    labels = pd.Series([f"{year}-{(year + 1) % 100:02}" for year in distinct], dtype=str)
    return labels.take(codes).reset_index(drop=True)
