"""The brief: one printable page about a forecast, in words that need no modeller."""

import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from outbreaklab.core import Panel
from outbreaklab.derived.outlook import Outlook
from outbreaklab.derived.paths import quantiles_of
from outbreaklab.derived.thresholds import BY_LOCATION
from outbreaklab.report.markup import rendered

RANGE = (0.025, 0.5, 0.975)
_SMALL_CHARTS = 3
_TRENDS = {"unclear": "no clear trend"}
_UNNAMED = ("value", "count", "y", "observation")


def amount(value: float, *, whole: bool) -> str:
    """Counts are whole. Other values keep three digits."""
    return (
        f"{value:,.0f}"
        if whole or abs(value) >= 100
        else np.format_float_positional(value, 3, fractional=False, trim="-")
    )


def chance(probability: float) -> str:
    """No forecast is certain."""
    return (
        "under 1%"
        if probability < 0.01
        else "over 99%"
        if probability > 0.99
        else f"{probability:.0%}"
    )


def day(date: Any) -> str:
    own = dt.date.fromisoformat(str(date)[:10])
    return f"{own.day} {own:%B %Y}"


@dataclass(frozen=True)
class Place:
    """One series in words.

    Args:
        outlook: Of this series alone.
        row: Its row of `outlook.csv`.
        limits: Its thresholds, by their names in that row.
        last: The forecast for the last date at the levels of `RANGE`, if `summary.csv` has it.
    """

    outlook: Outlook
    name: str
    row: Mapping[str, Any]
    limits: dict[str, float]
    last: np.ndarray | None = None

    def amount(self, value: float) -> str:
        return amount(value, whole=self.is_count) + "%" * self.outlook.in_percent

    def range(self, low: float, middle: float, high: float) -> str:
        ends = f" ({self.amount(low)} to {self.amount(high)})" if high > low else ""
        return self.amount(middle) + ends

    @cached_property
    def is_count(self) -> bool:
        return bool(self.outlook.are_counts()[0])

    @property
    def has_cases(self) -> bool:
        """In the last four weeks."""
        panel = self.outlook.completed
        return bool((panel.values[0, -panel.calendar.steps_in(28) :] > 0).any())

    @property
    def is_running(self) -> bool:
        return bool(np.isfinite(self.outlook.running[0]))

    @property
    def measure(self) -> str:
        target, unit = self.row["target"], self.outlook.completed.calendar.unit
        name = ("Count" if self.is_count else "Value") if target.lower() in _UNNAMED else target
        new = " (new)" if self.is_running else ""
        return f"{name}{new} per {unit}" if self.is_count else name

    def _weekly_mean(self, values: np.ndarray, end: int) -> Any:
        """Days are averaged over a week, in which the pattern of weekdays cancels."""
        return np.nanmean(
            values[max(0, end - self.outlook.completed.calendar.steps_in(7)) : end], axis=0
        )

    def _now(self, panel: Panel) -> float:
        return self._weekly_mean(panel.values[0], int(self.outlook.completed.last_time()[0]) + 1)

    @property
    def latest(self) -> str:
        expected, reported = map(self._now, (self.outlook.completed, self.outlook.reported))
        panel, shown = self.outlook.completed, self.amount(reported)
        if self.amount(expected) != shown and abs(expected - reported) > 0.01 * expected:
            shown = f"about {self.amount(expected)} ({shown} reported so far)"
        last = panel.dates[panel.last_time()[0]]
        return shown if last == panel.dates[-1] else f"not reported; {shown} up to {day(last)}"

    @property
    def trend(self) -> str:
        trend, days = self.row["trend"], abs(self.row["doubling_time"])
        sign, now = ("growing" in trend) - ("declining" in trend), self._now(self.outlook.completed)
        low, middle, high = self._ahead
        against = sign * (middle - now) < -0.01 * now if sign else not low <= now <= high
        if against:
            way = "lower" if middle < now else "higher"
            return f"{_TRENDS.get(trend, trend)} of late, but expected to be {way} than now"
        if trend not in ("growing", "declining"):
            return _TRENDS.get(trend, trend)
        span = f"{days:.0f} days" if days < 28 else f"{days / 7:.0f} weeks"
        verb = "doubling" if trend == "growing" else "halving"
        return f"{trend}, {verb} about every {span if days >= 1.5 else 'day'}"

    @cached_property
    def _ahead(self) -> np.ndarray:
        is_one_date = not (self.is_running or self.outlook.completed.calendar.has_weekdays)
        if self.last is not None and is_one_date:
            return self.last
        paths = self._weekly_mean(self.outlook.paths[0], len(self.outlook.dates))
        return quantiles_of(np.asarray(paths), RANGE)

    @property
    def ahead(self) -> str:
        """The level at the end of the horizon."""
        return self.range(*self._ahead)

    @property
    def total(self) -> str:
        return self.range(*(self.row[f"total_{end}"] for end in ("lower_95", "median", "upper_95")))

    @property
    def peak(self) -> str | None:
        if "peak_median" not in self.row:
            return None
        height = self.range(
            *(self.row[f"peak_{end}"] for end in ("lower_95", "median", "upper_95"))
        )
        if not self.row["peak_median"]:
            return height
        first, last = (self.row[f"peak_date_{end}_95"] for end in ("lower", "upper"))
        return f"{height}, around {day(self.row['peak_date'])}" + (
            f" ({day(first)} to {day(last)})" if first < last else ""
        )

    @property
    def chances(self) -> dict[str, str]:
        """For each threshold in words, the chance that any date passes it."""
        chances = {}
        for name, limit in self.limits.items():
            level, per, _ = name.partition("_per_100k")
            words = "its threshold" if name == BY_LOCATION else f"{float(level):,.10g}"
            above = f" (above {self.amount(limit)})" if per or name == BY_LOCATION else ""
            known = np.isfinite(limit) and np.isfinite(self.row[f"p_any_above_{name}"])
            chances[words + (" per 100,000" if per else "")] = (
                chance(self.row[f"p_any_above_{name}"]) + above if known else ""
            )
        return chances

    def chart(self) -> str:
        from outbreaklab.report.brief_charts import outlook_chart

        # A running total's thresholds have no place among its new counts.
        limits = [own for own in self.limits.values() if np.isfinite(own) and not self.is_running]
        return outlook_chart(
            self.outlook, self.name, self.measure, limits, growing="growing" in self.row["trend"]
        )


@dataclass(frozen=True, kw_only=True)
class Brief:
    """All that the page says.

    Args:
        places: The total first, if there is one, and then the largest.
        led: Whether the first place stands for them all.
        lists_places: Whether there is room for a table of the places.
        trends: How many series have each trend.
        said: The answers for the first place.
        attention: Those for the places that most need it, of `concerning` in all.
        charts: Whether it has any.
    """

    title: str
    places: list[Place]
    led: bool
    lists_places: bool
    trends: pd.Series
    changes: list[str]
    record: list[str]
    doubts: list[str]
    said: Any
    attention: list[Any]
    concerning: int
    charts: bool

    def small_charts(self) -> str:
        from outbreaklab.report.answer_charts import small_charts

        places = [own.place for own in self.attention[:_SMALL_CHARTS]]
        return small_charts([own.outlook for own in places], [own.name for own in places])

    def html(self) -> str:
        lead = self.places[0].outlook
        return rendered(
            "brief.html",
            brief=self,
            lead=self.places[0],
            unit=lead.completed.calendar.unit,
            span=lead.completed.calendar.duration(len(lead.dates)),
            trend_span=lead.completed.calendar.choose(
                daily="2 weeks", weekly="2 weeks", monthly="2 months"
            ),
            newest=day(lead.completed.dates[-1]),
            end=day(lead.dates[-1]),
            counted=[f"{count} {name}" for name, count in self.trends.items()],
        )
