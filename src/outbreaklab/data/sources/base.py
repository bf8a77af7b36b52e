"""What all sources share."""

import datetime as dt
from abc import ABC, abstractmethod
from dataclasses import field, replace
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import PositiveInt

from outbreaklab.core import Dataset, Panel
from outbreaklab.core.public_holidays import holiday_counts
from outbreaklab.data.reading import Sheet, parse_numbers, read_sheet
from outbreaklab.data.reading.numbers import Decimal, Numbers
from outbreaklab.data.reading.sheet import plain
from outbreaklab.data.sources.download import Published
from outbreaklab.data.strata import sums_of_totals
from outbreaklab.errors import UserError, listed
from outbreaklab.options import Names, options
from outbreaklab.transforms.changes import Changes

_MAX_NEGATIVE_SHARE = 0.1


@options
class Source(ABC):
    name: str

    @abstractmethod
    def load(self) -> Dataset: ...

    def newest(self) -> Self:
        """The same source at its publisher's newest release, for forecasting."""
        return self

    def current(self) -> Self:
        """The same source as its publisher has it now, unless the config pins a release."""
        return self

    def parts(self) -> list[object]:
        """The published sources and the paths of the user's files that this source reads."""
        return [self if isinstance(self, Published) else getattr(self, "path", None)]

    def as_donor_for(self, dataset: Dataset) -> Self:
        return self


@options
class PanelSource(Source):
    """A source of series, which can be narrowed to some locations and dates.

    Args:
        until: The day as of which the data is taken, so that results do not move with new data.
        totals: Locations that add up the others, whose forecasts add up to theirs. By default not scored.
        holidays: A country or region whose public holidays may move the values, such as US or DE-BY.
    """

    locations: Names = ()
    start: dt.date | None = None
    end: dt.date | None = None
    until: dt.date | None = None
    totals: Names = ()
    holidays: str | None = None

    @abstractmethod
    def read(self) -> Panel: ...

    def load(self) -> Panel:
        return self.narrowed(self.read())

    def nothing_published(self, name: str) -> UserError:
        return UserError(f"Nothing in {name} was published by data.until={self.until}.")

    def narrowed(self, panel: Panel) -> Panel:
        if self.until:
            panel = panel.until(self.until)
            if not len(panel):
                raise self.nothing_published(panel.name)
        if self.locations:
            panel = panel.select(locations_in(panel, self.locations, "data.locations"))
        panel = panel.between(self.start, self.end, ever=True)
        if not len(panel):
            raise UserError(f"{panel.name} has no values between data.start and data.end.")
        sums = sums_of_totals(panel.series["location"].unique().tolist(), self.totals) | (
            panel.sums or {}
        )
        if self.holidays:
            holiday_counts(self.holidays, panel.edges(0))
        return _without_negatives(replace(panel, sums=sums or None, holidays=self.holidays))


def locations_in(panel: Panel, locations: tuple[str, ...], option: str) -> np.ndarray:
    """A mask of the series at `locations`, all of which must exist."""
    known = panel.series["location"]
    if unknown := sorted(set(locations) - set(known)):
        raise UserError(
            f"{option}: {panel.name} has no location {listed(unknown)}. "
            f"It has {listed(known.unique())}."
        )
    return known.isin(locations).to_numpy()


def _without_negatives(panel: Panel) -> Panel:
    """A negative count corrects earlier days, and says nothing of its own day."""
    negative = panel.values < 0
    releases = panel.releases
    if releases is not None:
        withdrawn = (releases.signal == 0) & (releases.value < 0)
        releases = replace(releases, value=np.where(withdrawn, np.nan, releases.value))
    if not negative.any():
        return replace(panel, releases=releases)
    row, time = np.argwhere(negative)[0]
    first = f"{panel.labels[row]} on {panel.dates[time]}"
    if negative.sum() > _MAX_NEGATIVE_SHARE * np.isfinite(panel.values).sum():
        raise UserError(
            f"{panel.name} has {negative.sum():,} negative values, first for {first}. "
            "Targets must be counts, rates or shares."
        )
    cleaned = panel.with_values(np.where(negative, np.nan, panel.values))
    note = f"{negative.sum():,} negative values are read as missing, first for {first}."
    listing = Changes("downward correction", panel, negative, cleaned.values).to_frame()
    return replace(cleaned, releases=releases, corrections=listing).between(ever=True).noting(note)


@options
class FileOptions:
    """How to read a user's file.

    Args:
        filter: Keeps the rows whose column has the given value, or one of the given values.
    """

    path: Path
    encoding: str | None = None
    sheet: str | None = None
    header_row: PositiveInt | None = None
    decimal: Decimal | None = None
    filter: dict[str, Names] = field(default_factory=dict)

    def open(self, expected: list[str], *, only_expected: bool = False) -> Sheet:
        sheet = read_sheet(
            self.path.expanduser(),
            [*expected, *self.filter],
            encoding=self.encoding,
            sheet=self.sheet,
            header_row=self.header_row,
            only_expected=only_expected,
        )
        return self.filtered(sheet)

    def filtered(self, sheet: Sheet) -> Sheet:
        whole = sheet
        for name, wanted in self.filter.items():
            labels = sheet.labels(sheet.require(name))
            matching = [plain(label) in map(plain, wanted) for label in labels.categories]
            if not any(matching):
                raise UserError(
                    f"data.filter: no row of {sheet.name} has {name} = {listed(wanted)}. "
                    f"That column holds {listed(labels.categories)}."
                )
            sheet = sheet.take(np.array(matching)[labels.codes])
        return sheet if sheet is whole else replace(sheet, unfiltered=whole)

    def numbers(self, sheet: Sheet, header: str) -> Numbers:
        return parse_numbers(sheet, header, self.decimal)
