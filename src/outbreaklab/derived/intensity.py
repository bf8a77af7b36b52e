"""The moving epidemic method (Vega et al. 2013, 2015). Method: docs/decisions.md."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from outbreaklab.core import WEEKLY, Calendar, Panel
from outbreaklab.core.calendar import DAY, YEAR
from outbreaklab.derived.outlook import Outlook
from outbreaklab.transforms.quantiles import normal_scores
from outbreaklab.transforms.scaling import fill_forward

BANDS = ("baseline", "low", "medium", "high", "very high")
BAND_CHANCES = [f"p_{band.replace(' ', '_')}" for band in BANDS]
THRESHOLDS = tuple(f"{name}_threshold" for name in ("epidemic", "medium", "high", "very_high"))
FEWEST_SEASONS, ADVISED_SEASONS, _MOST_SEASONS = 3, 5, 10
_WEEKS_SHARE, _HIGHEST_VALUES = 0.028, 30
_EPIDEMIC_LEVEL, _INTENSITY_LEVELS = (0.95,), (0.4, 0.9, 0.975)
# A season that has less of its year is incomplete, and an epidemic of fewer weeks is noise.
_LEAST_REPORTED, _FEWEST_WEEKS = 0.55, 3


@dataclass(frozen=True)
class Intensity:
    """Each series' bands. Those of daily series are for the mean of seven days.

    Args:
        thresholds: Shape (series, `THRESHOLDS`); NaN without enough seasons or without epidemics.
        seasons: How many earlier ones there are.
        start: The first day of each series' present season.
        recent: Shape (series, `dates`): the values of the last year, as the bands measure them.
    """

    thresholds: np.ndarray
    seasons: np.ndarray
    start: np.ndarray
    recent: np.ndarray
    dates: np.ndarray

    @classmethod
    def of(cls, panel: Panel, skipped: Sequence[dt.date] = ()) -> Self:
        """The seasons that hold any of the `skipped` dates are left out."""
        values, dates, calendar = _by_period(panel)
        length, year = len(dates), calendar.per_year
        back = np.rint(np.arange(_MOST_SEASONS + 2 + len(skipped)) * YEAR / calendar.mean_days)
        back = back[back < length + year].astype(int)
        padded = np.pad(values, [(0, 0), (back[-1] + year, 0)], constant_values=np.nan)
        years = sliding_window_view(padded, year, axis=1)
        newest = years.shape[1] - 1
        age = year - 1 - _trough(years[:, newest - back])
        firsts = length - 1 - age[:, None] - back
        seasons = years[np.arange(len(panel))[:, None], firsts[:, 1:] + newest - (length - year)]
        starts = calendar.shift(dates[0], firsts - 1) + DAY
        usable = np.isfinite(seasons).mean(axis=2) >= _LEAST_REPORTED
        usable &= np.nansum(seasons, axis=2) > 0
        for day in np.array(skipped, "datetime64[D]"):
            usable &= (day < starts[:, 1:]) | (day >= starts[:, :-1])
        usable &= usable.cumsum(axis=1) <= _MOST_SEASONS
        thresholds, enough = np.full((len(panel), 4), np.nan), usable.sum(axis=1) >= FEWEST_SEASONS
        if enough.any():
            thresholds[enough] = _thresholds(seasons[enough], usable[enough], calendar)
        return cls(thresholds, usable.sum(axis=1), starts[:, 0], values[:, -year:], dates[-year:])

    @property
    def known(self) -> np.ndarray:
        return np.isfinite(self.thresholds[:, 0])

    def _first_above(self) -> np.ndarray:
        """The date on which each series' present season passed the epidemic threshold, or NaT.

        A single week after which it fell back does not count.
        """
        above = (self.recent > self.thresholds[:, :1]) & (self.dates >= self.start[:, None])
        above[:, :-1] &= ~(self.recent[:, 1:] <= self.thresholds[:, :1])
        return np.where(
            above.any(axis=1), self.dates[above.argmax(axis=1)], np.datetime64("NaT", "D")
        )

    def table(self) -> pd.DataFrame:
        band = (fill_forward(self.recent)[:, -1:] > self.thresholds).sum(axis=1)
        columns = {
            "intensity": pd.Series(np.array(BANDS)[band]).where(self.known),
            "season_began": self._first_above(),
            "seasons": self.seasons,
        }
        return pd.DataFrame(columns | dict(zip(THRESHOLDS, self.thresholds.T, strict=True)))

    def chances(self, outlook: Outlook) -> dict[str, np.ndarray]:
        """Of each band, and that the season has begun, by column name. Shape (series, dates ahead)."""
        calendar, steps = outlook.completed.calendar, outlook.steps_ahead()
        week, unsettled = calendar.steps_in(7), outlook.recent.shape[1]
        ends = np.arange(1 - unsettled, steps[-1] + 1)
        dates = calendar.shift(outlook.completed.dates[-1], ends)
        # A horizon may reach into the next season.
        season = (dates - self.start[:, None]).astype(int) // YEAR
        settled = self._first_above() < dates[0]
        above = np.empty((len(THRESHOLDS), len(season), len(steps)))
        begun, ahead = np.empty(above.shape[1:]), unsettled + steps - 1
        for rows, course in outlook.courses(unsettled + week - 1):
            means = sliding_window_view(course, week, axis=1).mean(axis=3) if week > 1 else course
            limits = self.thresholds[rows].T.astype(np.float32)[..., None, None]
            above[:, rows] = (means[:, ahead] > limits).mean(axis=3)
            is_week = (ends % week == 0) | (ends == ends[-1])
            passes, own = (means > limits[0]) & is_week[:, None], season[rows]
            latest = np.where(passes, own[..., None].astype(np.int8), np.int8(-1))
            latest[settled[rows], 0] = latest[settled[rows], 0].clip(min=0)
            so_far = np.maximum.accumulate(latest, axis=1)[:, ahead] >= own[:, ahead, None]
            begun[rows] = (so_far | (means[:, ahead] > limits[0])).mean(axis=2)
        shares = -np.diff(above, axis=0, prepend=1, append=0) + 0.0
        return dict(zip(BAND_CHANCES, shares, strict=True)) | {"p_begun": begun}


def _by_period(panel: Panel) -> tuple[np.ndarray, np.ndarray, Calendar]:
    """The values and their dates, with days as the means of the weeks that end on the newest."""
    if not panel.calendar.has_weekdays:
        return panel.values, panel.dates, panel.calendar
    days = np.pad(panel.values, [(0, 0), (-len(panel.dates) % 7, 0)], constant_values=np.nan)
    weeks = days.reshape(len(panel), -1, 7)
    count = np.isfinite(weeks).sum(axis=2)
    return (
        np.nansum(weeks, axis=2) / np.where(count, count, np.nan),
        panel.dates[::-7][::-1],
        WEEKLY,
    )


def _trough(years: np.ndarray) -> np.ndarray:
    """Where in the year each series is lowest, for months on either side. Shape (series, years, dates).

    A time of year that is never reported counts as empty.
    """
    seen, year = np.isfinite(years), years.shape[2]
    usual = np.sqrt(np.nan_to_num(years)).sum(axis=1) / np.maximum(seen.sum(axis=1), 1)
    angle = 2 * np.pi * (np.arange(year)[:, None] - np.arange(year)) / year
    return (usual @ np.exp(3 * np.cos(angle))).argmin(axis=1)


@cache
def _smoother(points: int, width: float) -> np.ndarray:
    """Local linear regression with a normal kernel, as the R package `mem` applies to the curve."""
    distance = np.arange(points)[:, None] - np.arange(points)
    kernel = np.exp(-np.minimum((distance / width) ** 2 / 2, 20))
    first, second = ((kernel * distance**power).sum(axis=0) for power in (1, 2))
    weights = kernel * (second - distance * first)
    return weights / weights.sum(axis=0)


def _epidemic_periods(seasons: np.ndarray, calendar: Calendar) -> tuple[np.ndarray, np.ndarray]:
    """The first date and the length of each season's densest run, while each date adds enough."""
    year, weeks = seasons.shape[-1], calendar.mean_days / 7
    totals = np.pad(seasons, [(0, 0), (1, 0)]).cumsum(axis=1)
    totals = (totals / np.maximum(totals[:, -1:], 1e-300)).astype(np.float32)
    runs = [totals[:, length:] - totals[:, : year + 1 - length] for length in range(year + 1)]
    firsts = np.column_stack([run.argmax(axis=1) for run in runs])
    rows = np.arange(len(seasons))
    curve = np.column_stack([run[rows, first] for run, first in zip(runs, firsts.T, strict=True)])
    gains = np.diff(curve @ _smoother(year + 1, 1 / weeks), axis=1)
    lengths = np.maximum((gains < _WEEKS_SHARE * weeks).argmax(axis=1), 1)
    return firsts[rows, lengths], lengths


def _thresholds(seasons: np.ndarray, usable: np.ndarray, calendar: Calendar) -> np.ndarray:
    """From shape (series, seasons, dates), of which a mask is `usable`, to (series, `THRESHOLDS`)."""
    weeks, time = calendar.mean_days / 7, np.arange(seasons.shape[2])
    filled = pd.DataFrame(seasons[usable]).T.interpolate(limit_area="inside").T.to_numpy()
    firsts, lengths = np.zeros((2, *usable.shape, 1), int)
    firsts[usable, 0], lengths[usable, 0] = _epidemic_periods(np.nan_to_num(filled), calendar)
    count = usable.sum(axis=1)
    each = np.maximum(np.rint(_HIGHEST_VALUES / count / weeks), 1)[:, None, None]

    def highest(period: np.ndarray) -> np.ma.MaskedArray:
        ordered = -np.sort(-np.where(period & usable[..., None], seasons, np.nan))
        return np.ma.masked_invalid(np.where(time < each, ordered, np.nan).reshape(len(count), -1))

    def limits(values: np.ma.MaskedArray, levels: Sequence[float]) -> np.ndarray:
        mean, deviation = values.mean(axis=1)[:, None], values.std(axis=1, ddof=1)[:, None]
        return (mean + deviation * normal_scores(levels)).filled(np.nan)

    before, within = highest(time < firsts), highest((time >= firsts) & (time < firsts + lengths))
    offset = (within == 0).any(axis=1).filled(False)[:, None]
    bands = np.exp(limits(np.ma.log(within + offset), _INTENSITY_LEVELS)) - offset
    made = np.maximum.accumulate(np.hstack([limits(before, _EPIDEMIC_LEVEL), bands]), axis=1)
    long_enough = lengths[..., 0] >= max(2, _FEWEST_WEEKS / weeks)
    has_epidemics = (2 * long_enough.sum(axis=1) > count) & _comes_in_runs(seasons, usable)
    return np.where(has_epidemics[:, None] & np.isfinite(made).all(axis=1)[:, None], made, np.nan)


def _comes_in_runs(seasons: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Whether each value goes with the next by three standard errors more than chance gives.

    A few scattered cases also have a densest run, and are no epidemic.
    """
    known = np.isfinite(seasons) & usable[..., None]
    roots = np.sqrt(np.where(known, seasons, 0))
    means = roots.sum(axis=2, keepdims=True) / np.maximum(known.sum(axis=2, keepdims=True), 1)
    roots = known * (roots - means)
    together = (roots[..., 1:] * roots[..., :-1]).sum(axis=(1, 2))
    return together * np.sqrt(known.sum(axis=(1, 2))) > 3 * np.square(roots).sum(axis=(1, 2))
