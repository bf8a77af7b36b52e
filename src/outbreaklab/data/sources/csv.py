"""A user's own panel."""

from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt, PositiveFloat

from outbreaklab.core import MONTHLY, Calendar, Panel
from outbreaklab.core.calendar import Frequency
from outbreaklab.core.panel import Covariates
from outbreaklab.data.assembly import Duplicates, assemble
from outbreaklab.data.reading import Sheet, parse_dates
from outbreaklab.data.reading.guessing import guessed
from outbreaklab.data.reading.periods import parse_periods, split_date_headers
from outbreaklab.data.reading.wide import date_headers, to_long
from outbreaklab.data.resampling import WeekEnd, resampled
from outbreaklab.data.running_totals import as_running_totals, carried_forward, differenced
from outbreaklab.data.sources.base import FileOptions, PanelSource
from outbreaklab.data.spacing import days_of, far_dates, without_coarser_series
from outbreaklab.data.strata import joined, parents_of, sums_of_parents, with_absent_sums
from outbreaklab.data.summing import refuse_total_stratum, sum_strata
from outbreaklab.data.timeline import Absent, Timeline, today
from outbreaklab.data.zeros import count_cases, with_zeros
from outbreaklab.errors import UserError, listed
from outbreaklab.options import Names, options

SINGLE_LOCATION = "all"
_RESERVED = ("date", "location", "target", "value", "as_of", "population", "censored", "blank")
_LAYOUT = (
    "date_format",
    "timezone",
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
    date: Annotated[Names, Field(min_length=1, max_length=3)] = ("date",)
    location: Names = ()
    parent: str | None = None
    target: Annotated[Names, Field(min_length=1)] = ("value",)
    as_of: str | None = None
    population: str | None = None
    signals: Names = ()
    future: Names = ()
    date_format: str | None = None
    timezone: str | None = None
    absent: Absent | None = None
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
        return self.parse(self.open([*self.date, *self.target, *names, *others]))

    def parse(self, sheet: Sheet) -> Panel:
        sheet, columns = self._columns(sheet)
        records, percent = self._records(sheet, columns)
        unused = self._unused(sheet, columns)
        if self.aggregate == "sum":
            if percent:
                raise UserError(
                    f"{sheet.name}: percentages cannot be added up. Pick rows with data.filter."
                )
            refuse_total_stratum(sheet, records.iloc[: len(sheet)], unused)
        timeline = Timeline(
            sheet=sheet,
            frequency=self.frequency,
            start=self.start,
            end=self.end or self.until,
            line_list=self.aggregate == "count",
            absent=self.absent,
            totals=self.cumulative or self.difference,
        )
        records, calendar = timeline.placed(records)
        future = self._known_ahead(records)
        sums = sums_of_parents(parents_of(records)) if self.parent else {}
        records = records.drop(columns=["parent", *map(_ahead, self.future)], errors="ignore")
        records = self._completed(sheet, columns, records, calendar)
        try:
            panel = assemble(
                sheet.name, with_absent_sums(records, sums), signals=self.signals, calendar=calendar
            )
        except Duplicates as error:
            raise _with_remedy(error, sheet, unused) from None
        bounded = percent and not (records["value"] > 100).any()
        panel = replace(
            panel,
            future=future,
            sums=sums or None,
            delay=self.delay,
            ceiling=self.ceiling or (100.0 if bounded else np.inf),
            layout=self._layout(sheet, columns, calendar),
        )
        notes = [*self._unused_signals(records, panel), *dict.fromkeys(sheet.notes)]
        return self._converted(panel.noting(*notes))

    def _columns(self, sheet: Sheet) -> tuple[Sheet, dict[str, Any]]:
        """The sheet in long form, and the headers that have each role in it."""
        keys, dates = self.location, self.date
        if len(dates) == 1 and not sheet.find(dates[0]):
            if (dated := date_headers(sheet)) is not None:
                if dated.sum() == len(dated) - 1:
                    keys = keys or (sheet.cells.columns[~dated][0],)
                sheet = to_long(sheet, dated, dates[0], self.target[0])
            elif dates == ("date",):
                dates = split_date_headers(sheet) or dates
        columns: dict[str, Any] = {
            role: sheet.require(name, f"data.{role}") if name else guessed(sheet, role)
            for role, name in {"as_of": self.as_of, "population": self.population}.items()
        }
        columns["date"] = tuple(sheet.require(name, "data.date") for name in dates)
        columns["location"] = tuple(sheet.require(key, "data.location") for key in keys) or tuple(
            filter(None, [guessed(sheet, "location")])
        )
        return sheet, columns

    def _unused(self, sheet: Sheet, columns: dict[str, Any]) -> list[str]:
        named = [*self.target, *self.signals, *self.future, *columns["date"], *columns["location"]]
        used = {*map(sheet.find, named), columns["as_of"], columns["population"]}
        headers = sheet.cells.columns
        return [name for name in headers[~headers.duplicated(keep=False)] if name not in used]

    def _layout(self, sheet: Sheet, columns: dict[str, Any], calendar: Calendar) -> dict[str, Any]:
        layout = {name: getattr(self, name) for name in _LAYOUT} | columns
        # Further rows may be too few to show what these did, and their sender cannot be asked.
        layout["absent"] = self.absent or "missing"
        if calendar == MONTHLY:
            layout["frequency"] = calendar.frequency
        if self.aggregate != "count":
            layout["target"] = tuple(map(sheet.require, self.target))
        return layout

    def _completed(
        self, sheet: Sheet, columns: dict[str, Any], records: pd.DataFrame, calendar: Calendar
    ) -> pd.DataFrame:
        """One record for each cell: cases counted, strata added up, and zeros filled in."""
        if self.aggregate == "count":
            last = self._export_day(sheet, columns, records)
            return count_cases(sheet.name, records, calendar, last)
        if self.absent == "zero" and not (self.cumulative or self.difference):
            # Rows that only carry covariates lie ahead of the observations.
            ahead = records["blank"] & bool(self.signals or self.future)
            days = days_of(records)
            last = days[~ahead.to_numpy() & (days < today())].max(initial=days.min())
            last = max(last, self._last_day_in_file(sheet, columns, last))
            records = with_zeros(sheet.name, records, calendar, last).fillna({"blank": False})
        return sum_strata(records, self.signals) if self.aggregate == "sum" else records

    def _export_day(
        self, sheet: Sheet, columns: dict[str, Any], records: pd.DataFrame
    ) -> np.datetime64:
        """The last day that a line list covers, which may be long after its last case."""
        last = days_of(records).max()
        if self.until:
            return max(last, min(np.datetime64(self.until) - self.delay, today()))
        last = self._last_day_in_file(sheet, columns, last)
        if header := columns["as_of"] or sheet.find("as_of"):
            with suppress(UserError):
                return max(last, min(self._publication_days(sheet, header).max(), today()))
        sheet.notes.append(
            f"{sheet.name} is counted up to its last case, on {last}. If it was exported later, give "
            "that day as data.until, so that the days since count as zeros."
        )
        return last

    def _last_day_in_file(
        self, sheet: Sheet, columns: dict[str, Any], last: np.datetime64
    ) -> np.datetime64:
        """Rows that `data.filter` left out still show how far the file reaches."""
        if sheet.unfiltered is not None and not (self.signals or self.future):
            with suppress(UserError):
                days = self._dates(
                    sheet.unfiltered, tuple(map(sheet.unfiltered.require, columns["date"]))
                )
                _, late = far_dates(days, sporadic=True)
                return days[~late & (days < today())].max(initial=last)
        return last

    def _unused_signals(self, records: pd.DataFrame, panel: Panel) -> list[str]:
        later = records["date"] > panel.dates[-1]
        unused = [
            name
            for name in self.signals
            if name not in self.future and records.loc[later, name].notna().any()
        ]
        if not unused:
            return []
        return [
            f"Rows after the last observation give {listed(unused)}, which is not used. If it is "
            f"known in advance, set data.future=[{','.join(unused)}]."
        ]

    def _converted(self, panel: Panel) -> Panel:
        """The panel in the periods and the kind of count that are asked for."""
        if self.cumulative or self.difference:
            panel = as_running_totals(carried_forward(panel) if self.absent == "zero" else panel)
        else:
            panel = without_coarser_series(panel)
        if self.frequency and panel.calendar.frequency != self.frequency:
            panel = resampled(panel, Calendar(self.frequency), self.week_end)
        return differenced(panel) if self.difference else panel

    def _known_ahead(self, records: pd.DataFrame) -> Covariates | None:
        if not self.future:
            return None
        rows = records[["location", "date"]].astype({"location": str})
        values = {name: records[_ahead(name)].to_numpy() for name in self.future}
        return Covariates(
            self.future, rows.assign(**values).groupby(["location", "date"], as_index=False).mean()
        )

    def _dates(self, sheet: Sheet, headers: tuple[str, ...]) -> np.ndarray:
        monthly = self.frequency == "monthly"
        return parse_periods(sheet, headers, self.date_format, self.timezone, monthly)

    def _records(self, sheet: Sheet, columns: dict[str, Any]) -> tuple[pd.DataFrame, bool]:
        """A record for each row and target, and whether all targets are percentages."""
        shared = pd.DataFrame({"date": self._dates(sheet, columns["date"])}, sheet.cells.index)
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
            if signal in _RESERVED:
                raise UserError(f"data.signals: rename column {signal!r}, whose name is reserved.")
            shared[signal] = self.numbers(sheet, sheet.require(signal, "data.signals")).values
        for name in self.future:
            shared[_ahead(name)] = self.numbers(sheet, sheet.require(name, "data.future")).values
        if self.aggregate == "count":
            return shared.assign(target="count", value=1.0), False
        parts, percent = [], True
        for code, target in enumerate(self.target):
            header = sheet.require(target, "data.target")
            numbers = self.numbers(sheet, header)
            if self.ceiling and (above := numbers.values > self.ceiling).any():
                raise sheet.fault(header, above, f"is above data.ceiling={self.ceiling:g}.")
            label = pd.Categorical.from_codes(np.full(len(sheet), code), self.target)
            cells = {"value": numbers.values, "censored": numbers.censored, "blank": numbers.blank}
            parts.append(shared.assign(target=label, **cells))
            percent = percent and (numbers.percent or "%" in header)
        return pd.concat(parts), percent

    def _publication_days(self, sheet: Sheet, header: str) -> np.ndarray:
        """`date_format` describes the dates; publication days may be spelled like them, or not."""
        try:
            return parse_dates(sheet, header)
        except UserError:
            return parse_dates(sheet, header, self.date_format)


def _ahead(name: str) -> str:
    """The records' column for a covariate that is known in advance, which may be a signal too."""
    return f"{name} (ahead)"


def _locations(sheet: Sheet, header: str) -> pd.Categorical:
    labels = sheet.names(header)
    if (unnamed := np.asarray(labels == "")).any():
        raise sheet.fault(header, unnamed, "is empty. Name the location, or remove the row.")
    return labels


def _with_remedy(error: Duplicates, sheet: Sheet, unused: list[str]) -> UserError:
    """Only rows that differ in some other column can be series or strata."""
    pair = sheet.cells.loc[sheet.cells.index.isin(error.rows), unused]
    if not len(differing := pair.columns[pair.nunique() > 1]):
        return UserError(f"{error} Remove one, or add a column of locations that tells them apart.")
    name = differing[0]
    return UserError(
        f"{error} They differ in {name!r}. Name the columns of the series (data.location), pick rows "
        f"('data.filter.{name}={pair[name].iloc[0]}'), name a column of publication days "
        "(data.as_of) or, if they are parts of a whole, add them up (data.aggregate=sum)."
    )
