"""A user's own panel."""

from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt, PositiveFloat

from outbreaklab.core import MONTHLY, Calendar, Panel
from outbreaklab.core.calendar import DAY, Frequency
from outbreaklab.core.facts import PERCENT
from outbreaklab.core.privacy import people_in
from outbreaklab.data.assembly import Duplicates, assemble
from outbreaklab.data.line_lists import with_unplaced, without_undated
from outbreaklab.data.measures import Measure, measure_of
from outbreaklab.data.publication import ahead, constant, covariates_in, facts_in
from outbreaklab.data.reading import Sheet, parse_dates
from outbreaklab.data.reading.guessing import guessed, names_of_codes
from outbreaklab.data.reading.numbers import numeric_share
from outbreaklab.data.reading.periods import (
    day_named,
    parse_periods,
    refuse_years_of_seasons,
    split_date_headers,
)
from outbreaklab.data.reading.wide import date_headers, to_long
from outbreaklab.data.resampling import WeekEnd, resampled
from outbreaklab.data.running_totals import as_running_totals, carried_forward, differenced
from outbreaklab.data.sources.base import FileOptions, PanelSource
from outbreaklab.data.spacing import days_of, far_dates, without_coarser_series
from outbreaklab.data.strata import joined, with_absent_sums
from outbreaklab.data.summing import refuse_total_stratum, sum_strata
from outbreaklab.data.timeline import Absent, DatedBy, Timeline, today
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
    static: Names = ()
    date_format: str | None = None
    timezone: str | None = None
    absent: Absent | None = None
    frequency: Frequency | None = None
    week_end: WeekEnd = "saturday"
    dated_by: DatedBy | None = None
    aggregate: Literal["count", "sum"] | None = None
    cumulative: bool = False
    difference: bool = False
    ceiling: PositiveFloat | None = None
    delay: NonNegativeInt = 0
    individuals: bool | None = None

    def read(self) -> Panel:
        names = [
            *(self.location or ["location"]),
            self.as_of or "as_of",
            self.population or "population",
        ]
        others = [*self.signals, *self.future, *self.static, *filter(None, [self.parent])]
        return self.parse(self.open([*self.date, *self.target, *names, *others]))

    def parse(self, sheet: Sheet) -> Panel:
        sheet, dates, keys = self._long(sheet)
        if self.aggregate == "count":
            sheet = without_undated(sheet, dates)
        sheet, later = self._known(sheet, dates, keys)
        columns = self._columns(sheet, dates, keys)
        if self.aggregate == "count":
            sheet = with_unplaced(sheet, columns["location"], self.parent, later)
        records, measures = self._records(sheet, columns)
        records["later"] = np.resize(later, len(records))
        unused = self._unused(sheet, columns)
        apart = {name: own for name, own in measures.items() if not own.adds_up_over_places}
        if self.aggregate == "sum":
            for name, measure in apart.items():
                raise UserError(
                    f"{sheet.name}, column {name!r}: {measure} cannot be added up. Pick rows with "
                    "data.filter, or rename the column if it holds something else."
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
            dated_by=self.dated_by or day_named(sheet, columns["date"]),
        )
        records, calendar = timeline.placed(records)
        future, rows = covariates_in(records, self.future), records[~records["later"]]
        beside = ["later", "parent", *map(ahead, self.future), *map(constant, self.static)]
        records = rows.drop(columns=beside, errors="ignore")
        records = self._completed(sheet, columns, records, calendar)
        percent = set(measures.values()) == {Measure.PERCENTAGE} and not self.ceiling
        if self.ceiling == PERCENT:
            apart = dict.fromkeys(measures, Measure.PERCENTAGE)
        filled = self._fills_zeros or self.aggregate == "count"
        facts = facts_in(rows, records, self.delay, self.static, filled=filled, percent=percent)
        if self.parent and apart:
            kind = next(iter(apart.values())).capitalize()
            sheet.notes.append(
                f"{kind} cannot be added up, so data.parent makes no totals of them."
            )
        if facts:
            records = with_absent_sums(records, facts, self.delay, apart)
        try:
            panel = assemble(sheet.name, records, signals=self.signals, calendar=calendar)
        except Duplicates as error:
            raise _with_remedy(error, sheet, unused) from None
        panel = replace(
            panel,
            series=facts.described(panel.series) if facts else panel.series,
            future=future,
            static=facts.static if facts else None,
            sums=(facts and facts.sums()) or None,
            facts=facts,
            delay=self.delay,
            ceiling=self.ceiling
            or (PERCENT if percent and not (facts and facts.unbounded) else np.inf),
            layout=self._layout(sheet, columns, calendar),
        )
        headers = [*columns["location"], *([sheet.require(self.parent)] if self.parent else [])]
        places = {header: pd.Series(sheet.labels(header)[~later]) for header in headers}
        panel = people_in(panel, places, self.filter, self.aggregate == "count", self.individuals)
        if panel.individuals != "named":
            panel = replace(panel, names=names_of_codes(sheet, columns["location"]))
        notes = [*self._unused_signals(records, panel), *dict.fromkeys(sheet.notes)]
        return self._converted(panel.noting(*notes), measures)

    @property
    def _fills_zeros(self) -> bool:
        counts = self.aggregate == "count" or self.cumulative or self.difference
        return self.absent == "zero" and not counts

    def _long(self, sheet: Sheet) -> tuple[Sheet, tuple[str, ...], tuple[str, ...]]:
        """The sheet in long form, and the names of its columns of dates and of locations."""
        keys, dates = self.location, self.date
        if len(dates) == 1 and not sheet.find(dates[0]):
            if (dated := date_headers(sheet)) is not None:
                if dated.sum() == len(dated) - 1:
                    keys = keys or (sheet.cells.columns[~dated][0],)
                sheet = to_long(sheet, dated, dates[0], self.target[0])
            elif dates == ("date",):
                dates = split_date_headers(sheet) or dates
        return sheet, tuple(sheet.require(name, "data.date") for name in dates), keys

    def _known(
        self, sheet: Sheet, dates: tuple[str, ...], keys: tuple[str, ...]
    ) -> tuple[Sheet, np.ndarray]:
        """The file as it stood on `until`, so that nothing that is read from it can know better.

        Also gives a mask of the rows for later dates, which keep only what is known in advance.
        """
        if not self.until:
            return sheet, np.zeros(len(sheet), bool)
        # What there is to note about the rows that stay is noted when those are read.
        whole, until = replace(sheet, notes=[]), np.datetime64(self.until)
        roles = self._columns(whole, dates, keys)
        if roles["as_of"]:
            whole = whole.take(self._publication_days(whole, roles["as_of"]) <= until)
        last = until if roles["as_of"] else until - self.delay * DAY
        later = self._dates(whole, dates) > last if len(whole) else np.ones(0, bool)
        if later.all():
            raise self.nothing_published(sheet.name)
        covariates = [sheet.require(name, "data.future") for name in self.future]
        stays = ~later
        for header in covariates:
            stays |= np.asarray(whole.labels(header) != "")
        cells, later = whole.cells[stays], later[stays]
        kept = {*dates, *roles["location"], roles["as_of"], *covariates}
        for header in set(cells.columns.drop_duplicates(keep=False)) - kept if later.any() else ():
            cells[header] = cells[header].mask(later)
        return replace(sheet, cells=cells, unfiltered=None), later

    def _columns(
        self, sheet: Sheet, dates: tuple[str, ...], keys: tuple[str, ...]
    ) -> dict[str, Any]:
        """The headers that have each role."""
        columns: dict[str, Any] = {
            role: sheet.require(name, f"data.{role}") if name else guessed(sheet, role)
            for role, name in {"as_of": self.as_of, "population": self.population}.items()
        }
        places = tuple(sheet.require(key, "data.location") for key in keys)
        places = places or tuple(filter(None, [guessed(sheet, "location")]))
        return columns | {"date": dates, "location": places}

    def _unused(self, sheet: Sheet, columns: dict[str, Any]) -> list[str]:
        named = [
            *self.target,
            *self.signals,
            *self.future,
            *self.static,
            *columns["date"],
            *columns["location"],
        ]
        used = {*map(sheet.find, named), columns["as_of"], columns["population"]}
        headers = sheet.cells.columns
        return [name for name in headers[~headers.duplicated(keep=False)] if name not in used]

    def _layout(self, sheet: Sheet, columns: dict[str, Any], calendar: Calendar) -> dict[str, Any]:
        layout = {name: getattr(self, name) for name in _LAYOUT} | columns
        # Further rows may be too few to show what these did, and their sender cannot be asked.
        layout["absent"] = self.absent or "missing"
        if calendar == MONTHLY:
            layout["frequency"] = calendar.frequency
        if self.static:
            layout["static"] = self.static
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
        if self._fills_zeros:
            if "as_of" in records:
                # A blank for a date that was still to come is no zero.
                records = records[~(records["blank"] & (records["date"] > records["as_of"]))]
            last = self._last_zero(sheet, columns, records)
            records = with_zeros(sheet.name, records, calendar, last).fillna({"blank": False})
        return sum_strata(records, self.signals) if self.aggregate == "sum" else records

    def _last_zero(
        self, sheet: Sheet, columns: dict[str, Any], records: pd.DataFrame
    ) -> np.datetime64:
        """The last date for which an absent row is a zero."""
        if self.until and "as_of" not in records:
            return min(np.datetime64(self.until) - self.delay * DAY, today() - DAY)
        # Rows that only carry covariates lie ahead of the observations.
        carriers, days = records["blank"] & bool(self.signals or self.future), days_of(records)
        last = days[~carriers.to_numpy() & (days < today())].max(initial=days.min())
        return max(last, self._last_day_in_file(sheet, columns, last))

    def _export_day(
        self, sheet: Sheet, columns: dict[str, Any], records: pd.DataFrame
    ) -> np.datetime64:
        """The last day that a line list covers, which may be long after its last case."""
        last = days_of(records).max()
        if self.until:
            return max(last, min(np.datetime64(self.until) - self.delay * DAY, today()))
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

    def _converted(self, panel: Panel, measures: dict[str, Measure]) -> Panel:
        """The panel in the periods and the kind of count that are asked for."""
        if self.cumulative or self.difference:
            panel = as_running_totals(carried_forward(panel) if self.absent == "zero" else panel)
        else:
            panel = without_coarser_series(panel)
        if self.frequency and panel.calendar.frequency != self.frequency:
            shares = [name for name, own in measures.items() if not own.adds_up_over_days]
            panel = resampled(panel, Calendar(self.frequency), self.week_end, shares)
            if Measure.RATE in measures.values() and not self.ceiling:
                panel = panel.noting(
                    "A rate's days are added up, as new cases are. To average them, set data.ceiling."
                )
        return differenced(panel) if self.difference else panel

    def _dates(self, sheet: Sheet, headers: tuple[str, ...]) -> np.ndarray:
        monthly = self.frequency == "monthly"
        return parse_periods(sheet, headers, self.date_format, self.timezone, monthly)

    def _records(
        self, sheet: Sheet, columns: dict[str, Any]
    ) -> tuple[pd.DataFrame, dict[str, Measure]]:
        """A record for each row and target, and what each target measures."""
        shared = pd.DataFrame({"date": self._dates(sheet, columns["date"])}, sheet.cells.index)
        keys = [_locations(sheet, header) for header in columns["location"]]
        shared["location"] = joined(keys) if keys else SINGLE_LOCATION
        refuse_years_of_seasons(sheet, columns["date"], shared)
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
            shared[ahead(name)] = self.numbers(sheet, sheet.require(name, "data.future")).values
        for name in self.static:
            shared[constant(name)] = self._numbers_or_labels(
                sheet, sheet.require(name, "data.static")
            )
        if self.aggregate == "count":
            return shared.assign(target="count", value=1.0), {"count": Measure.AMOUNT}
        parts, measures = [], {}
        for code, target in enumerate(self.target):
            header = sheet.require(target, "data.target")
            numbers = self.numbers(sheet, header)
            if self.ceiling and (above := numbers.values > self.ceiling).any():
                raise sheet.fault(header, above, f"is above data.ceiling={self.ceiling:g}.")
            label = pd.Categorical.from_codes(np.full(len(sheet), code), self.target)
            cells = {"value": numbers.values, "censored": numbers.censored, "blank": numbers.blank}
            parts.append(shared.assign(target=label, **cells))
            measures[target] = Measure.PERCENTAGE if numbers.percent else measure_of(header)
        return pd.concat(parts), measures

    def _numbers_or_labels(self, sheet: Sheet, header: str) -> np.ndarray:
        if numeric_share(sheet, header) >= 0.5:
            return self.numbers(sheet, header).values
        labels = np.asarray(sheet.names(header), object)
        return np.where(labels == "", np.nan, labels)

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
