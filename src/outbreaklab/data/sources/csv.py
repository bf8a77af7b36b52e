"""A user's own panel."""

from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt, PositiveFloat

from outbreaklab.core import DAILY, WEEKLY, Calendar, Panel
from outbreaklab.core.calendar import Frequency
from outbreaklab.core.panel import Covariates
from outbreaklab.data.assembly import assemble, infer_calendar
from outbreaklab.data.reading import Sheet, parse_dates
from outbreaklab.data.reading.wide import date_headers, to_long
from outbreaklab.data.sources.base import FileOptions, PanelSource, running_totals
from outbreaklab.data.strata import joined, parents_of, sums_of_parents, with_absent_sums
from outbreaklab.data.weeks import WeekEnd, to_weeks
from outbreaklab.errors import UserError, listed
from outbreaklab.options import Names, options

SINGLE_LOCATION = "all"
_LAYOUT = (
    "date_format",
    "decimal",
    "frequency",
    "week_end",
    "aggregate",
    "cumulative",
    "future",
    "difference",
)


@options
class CsvSource(PanelSource, FileOptions):
    """A long table with one row per location and date. Options: docs/your-data.md.

    Example:
        >>> rows = pd.DataFrame({"Week": ["2024-01-06", "2024-01-13"], "Cases": ["1,200", "980"]})
        >>> CsvSource(path="", date="week", target="cases", decimal="point").parse(Sheet("rows", rows)).values
        array([[1200.,  980.]])
    """

    name: str = "csv"
    date: str = "date"
    location: Names = ()
    parent: str | None = None
    target: Annotated[Names, Field(min_length=1)] = ("value",)
    as_of: str | None = None
    population: str | None = None
    signals: Names = ()
    future: Names = ()
    date_format: str | None = None
    frequency: Frequency | None = None
    week_end: WeekEnd = "saturday"
    aggregate: Literal["count", "sum"] | None = None
    cumulative: bool = False
    difference: bool = False
    ceiling: PositiveFloat | None = None
    delay: NonNegativeInt = 0

    def read(self) -> Panel:
        names = [
            *(self.location or ["location"]),
            self.as_of or "as_of",
            self.population or "population",
        ]
        others = [*self.signals, *self.future, *filter(None, [self.parent])]
        return self.parse(self.open([self.date, *self.target, *names, *others]))

    def parse(self, sheet: Sheet) -> Panel:
        optional = {"as_of": self.as_of, "population": self.population}
        keys = self.location
        if not sheet.find(self.date) and (dated := date_headers(sheet)) is not None:
            if dated.sum() == len(dated) - 1:
                keys = keys or (sheet.cells.columns[~dated][0],)
            sheet = to_long(sheet, dated, self.date, self.target[0])
        columns: dict[str, Any] = {
            role: sheet.require(name, f"data.{role}") if name else sheet.find(role)
            for role, name in optional.items()
        }
        columns["location"] = tuple(sheet.require(key, "data.location") for key in keys) or tuple(
            filter(None, [sheet.find("location")])
        )
        records = self._records(sheet, columns)
        calendar = self._calendar(sheet.name, records)
        future = self._known_ahead(sheet, records)
        sums = sums_of_parents(parents_of(records)) if self.parent else {}
        records = records.drop(columns="parent", errors="ignore")
        if self.aggregate == "count":
            records = _count_cases(records, calendar)
        elif self.aggregate == "sum":
            records = _sum_strata(records, self.signals)
        panel = assemble(
            sheet.name, with_absent_sums(records, sums), signals=self.signals, calendar=calendar
        )
        panel = replace(panel, future=future, sums=sums or None)
        later = records["date"] > panel.dates[-1]
        if unused := [
            name
            for name in self.signals
            if name not in self.future and records.loc[later, name].notna().any()
        ]:
            panel = panel.noting(
                f"Rows after the last observation give {listed(unused)}, which is not used. If it is "
                f"known in advance, set data.future=[{','.join(unused)}]."
            )
        layout = {name: getattr(self, name) for name in _LAYOUT} | columns
        layout["date"] = sheet.require(self.date)
        if self.aggregate != "count":
            layout["target"] = tuple(map(sheet.require, self.target))
        panel = replace(
            panel, delay=self.delay, ceiling=self.ceiling or np.inf, layout=layout
        ).noting(*sheet.notes)
        if self.cumulative or self.difference:
            panel = running_totals(panel, difference=self.difference)
        if self.frequency == "weekly" and panel.calendar == DAILY:
            return to_weeks(panel, self.week_end)
        return panel

    def _known_ahead(self, sheet: Sheet, records: pd.DataFrame) -> Covariates | None:
        if not self.future:
            return None
        rows = records[["location", "date"]].iloc[: len(sheet)].astype({"location": str})
        values = {
            name: self.numbers(sheet, sheet.require(name, "data.future")).values
            for name in self.future
        }
        return Covariates(
            self.future, rows.assign(**values).groupby(["location", "date"], as_index=False).mean()
        )

    def _calendar(self, name: str, records: pd.DataFrame) -> Calendar:
        if self.frequency in ("daily", "monthly"):
            return Calendar(self.frequency)
        dates = records["date"].to_numpy("datetime64[D]")
        if self.aggregate == "count":
            return WEEKLY if len(np.unique(dates.astype(int) % 7)) == 1 else DAILY
        return infer_calendar(name, dates)

    def _records(self, sheet: Sheet, columns: dict[str, Any]) -> pd.DataFrame:
        date = sheet.require(self.date, "data.date")
        shared = pd.DataFrame(
            {"date": parse_dates(sheet, date, self.date_format)}, index=sheet.cells.index
        )
        keys = [_locations(sheet, header) for header in columns["location"]]
        shared["location"] = joined(keys) if keys else SINGLE_LOCATION
        if self.parent:
            parent = sheet.names(sheet.require(self.parent, "data.parent"))
            # The parent stands for the first key, as a state does for a county, and shares the others.
            shared["parent"] = np.where(parent == "", "", joined([parent, *keys[1:]]).astype(str))
        if columns["as_of"]:
            shared["as_of"] = self._publication_days(sheet, columns["as_of"])
        if columns["population"]:
            shared["population"] = self.numbers(sheet, columns["population"]).values
        for signal in self.signals:
            if signal in ("date", "location", "target", "value", "as_of", "population", "censored"):
                raise UserError(f"data.signals: rename column {signal!r}, whose name is reserved.")
            shared[signal] = self.numbers(sheet, sheet.require(signal, "data.signals")).values
        if self.aggregate == "count":
            return shared.assign(target="count", value=1.0)
        parts = []
        for code, target in enumerate(self.target):
            header = sheet.require(target, "data.target")
            numbers = self.numbers(sheet, header)
            if self.ceiling and (above := numbers.values > self.ceiling).any():
                raise sheet.fault(header, above, f"is above data.ceiling={self.ceiling:g}.")
            label = pd.Categorical.from_codes(np.full(len(sheet), code), self.target)
            parts.append(
                shared.assign(target=label, value=numbers.values, censored=numbers.censored)
            )
        return pd.concat(parts)

    def _publication_days(self, sheet: Sheet, header: str) -> np.ndarray:
        """`date_format` describes the dates; publication days may be spelled like them, or not."""
        try:
            return parse_dates(sheet, header)
        except UserError:
            return parse_dates(sheet, header, self.date_format)


def _locations(sheet: Sheet, header: str) -> pd.Categorical:
    labels = sheet.names(header)
    if (unnamed := np.asarray(labels == "")).any():
        raise sheet.fault(header, unnamed, "is empty. Name the location, or remove the row.")
    return labels


def _sum_strata(records: pd.DataFrame, signals: tuple[str, ...]) -> pd.DataFrame:
    """Add up rows that share a key. One missing stratum makes the total missing."""
    keys = [key for key in ("location", "target", "date", "as_of") if key in records]
    groups = records.groupby(keys, observed=True)
    totals = groups[["value", *signals]].sum(skipna=False).assign(censored=groups["censored"].any())
    if "population" in records:
        # A figure repeated on every stratum is the location's; differing ones are the strata's.
        population = groups["population"]
        totals["population"] = population.first().where(population.nunique() == 1, population.sum())
    return totals.reset_index()


def _count_cases(records: pd.DataFrame, calendar: Calendar) -> pd.DataFrame:
    """Count a line list. A day without rows had no cases, from a location's first case on."""
    keys = [key for key in ("location", "date", "as_of") if key in records]
    counts = records.groupby(keys, observed=True).size().rename("value").reset_index()
    days = pd.date_range(records["date"].min(), records["date"].max(), freq=f"{calendar.days}D")
    first = counts.groupby("location", observed=True)[keys[1:]].min()
    zeros = first.add_prefix("first_").reset_index().merge(pd.DataFrame({"date": days}), "cross")
    zeros = zeros[zeros["date"] >= zeros["first_date"]].assign(value=0)
    if "as_of" in records:
        zeros["as_of"] = zeros[["date", "first_as_of"]].max(axis=1)
    counts = pd.concat([counts, zeros]).groupby(keys, observed=True)["value"].sum()
    if "as_of" in records:
        counts = counts.groupby(["location", "date"], observed=True).cumsum()
    counted = counts.reset_index().assign(target="count")
    extras = records.columns.difference([*keys, "value", "target"])
    if len(extras):
        means = records.groupby(["location", "date"], observed=True)[list(extras)].mean()
        counted = counted.join(means, on=["location", "date"])
    return counted
