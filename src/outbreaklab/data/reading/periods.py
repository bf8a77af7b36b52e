"""The dates of a series, which may be spread over columns, or be local midnights in UTC."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd

from outbreaklab.core.calendar import DAY
from outbreaklab.data.reading.dates import MONTH_WORDS, parse_dates
from outbreaklab.data.reading.sheet import Sheet
from outbreaklab.data.reading.week_labels import LABEL, week_ends
from outbreaklab.errors import UserError

_YEARS = ("year", "mmwr year", "current mmwr year", "iso year", "epi year")
_PARTS = ("week", "mmwr week", "iso week", "epi week", "week number")
_FIRST_DAY_WORDS = "from|start(s|ing)?|begin(s|ning)?|commencing"
_LAST_DAY_WORDS = "to|until|end(s|ing|ed)?"
_STAMP = r"^\d{4}-\d\d-\d\d[T ](\d\d):(\d\d)(?::00(?:\.0+)?)? ?(Z|UTC|\+00(?::?00)?)?$"
_ZONED = r"\d{4}-\d\d-\d\d[T ].*\d ?(Z|UTC|[+-]\d\d(:?\d\d)?)"
# The hours in UTC at which a day begins further east.
_EUROPEAN_MIDNIGHT, _ASIAN_MIDNIGHT = 21, 13


def split_date_headers(sheet: Sheet) -> tuple[str, ...]:
    """The columns that hold a date between them, going by their names; else none."""
    year, week = sheet.find(*_YEARS), sheet.find(*_PARTS)
    month, day = sheet.find("month"), sheet.find("day")
    if year and month and day:
        return year, month, day
    part = week or month
    return (year, part) if year and part else ()


def parse_periods(
    sheet: Sheet,
    headers: Sequence[str],
    date_format: str | None = None,
    timezone: str | None = None,
    monthly: bool = False,
) -> np.ndarray:
    """Each row's date. `monthly` says that a year and a number are a month, and not a week."""
    header, labelled = " and ".join(headers), sheet
    if len(headers) > 1:
        labelled = replace(sheet, cells=_joined(sheet, headers, monthly).to_frame(header))
    if (
        not (date_format or monthly)
        and (own := _own_week_ends(sheet, labelled, header)) is not None
    ):
        return own
    if len(headers) > 1:
        return parse_dates(labelled, header, date_format, monthly=monthly)
    dates = parse_dates(sheet, header, date_format, monthly=monthly)
    if timezone:
        return _in_zone(sheet, header, dates, timezone)
    if ":" not in str(sheet.cells[header].iloc[0]):
        return dates
    return np.where(_before_local_midnight(sheet, header), dates + DAY, dates)


def refuse_years_of_seasons(sheet: Sheet, headers: Sequence[str], rows: pd.DataFrame) -> None:
    """Refuse numbered periods that run on into January under the same year, as a season's do.

    Args:
        rows: The `date` and `location` of each row of the sheet.
    """
    first = str(sheet.cells[headers[0]].iloc[0]).strip() if len(sheet) else ""
    if not (len(headers) == 2 or re.fullmatch(LABEL, first)):
        return
    counts = rows.groupby(["location", "date"], observed=True, sort=False).size()
    periods = counts.reset_index(name="rows").sort_values("location", kind="stable")
    for ordered in (periods, periods[::-1]):
        changes = ordered.groupby("location", observed=True)[["date", "rows"]].diff()
        days = changes["date"].dt.days
        runs_on = days.shift().between(7, 31) & days.between(-364, -334)
        # Where a second stratum or vintage begins, its first period has fewer rows than December.
        if len(wrapped := ordered[runs_on & (changes["rows"] >= 0)]):
            faulty = (rows[["location", "date"]] == wrapped.iloc[0][["location", "date"]]).all(
                axis=1
            )
            raise sheet.fault(
                headers[-1],
                faulty.to_numpy(),
                "comes after the end of its own year. If the years are those of seasons, give each "
                "row its calendar year. If they are calendar years already, sort the rows by date.",
            )


def _own_week_ends(sheet: Sheet, labelled: Sheet, header: str) -> np.ndarray | None:
    """Where weeks are numbered, their last days by a column of the file's own calendar, if it has one."""
    if not len(sheet) or not re.fullmatch(LABEL, str(labelled.cells[header].iloc[0]).strip()):
        return None
    codes, labels = labelled.distinct(header)
    usual = week_ends(labels, "iso")[codes]
    for words, to_end in ((_LAST_DAY_WORDS, 0), (_FIRST_DAY_WORDS, 6)):
        for name in (own for own in sheet.cells if _names_a_day(own, words)):
            with suppress(UserError):
                ends = parse_dates(replace(sheet, notes=[]), name) + to_end * DAY
                one_each = pd.Series(ends).groupby(codes).nunique().max() == 1
                if one_each and np.mean(np.abs(ends - usual) <= 14 * DAY) > 0.9:
                    sheet.notes.append(f"{sheet.name}: weeks are dated by its column {name!r}.")
                    return ends
    return None


def day_named(sheet: Sheet, headers: Sequence[str]) -> Literal["first", "last"] | None:
    """Numbered weeks are read as their last day. Other dates are what their header says, if it does."""
    first = str(sheet.cells[headers[0]].iloc[0])
    if len(headers) > 1 or "w" in first.casefold() or re.fullmatch(LABEL, first):
        return "last"
    if _names_a_day(headers[0], _FIRST_DAY_WORDS):
        return "first"
    return "last" if _names_a_day(headers[0], _LAST_DAY_WORDS) else None


def _names_a_day(header: str, words: str) -> bool:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", str(header))
    return bool(re.search(rf"(?i)\b(week)?({words})(date)?\b", spaced))


def _joined(sheet: Sheet, headers: Sequence[str], monthly: bool) -> pd.Series:
    """Labels such as `2024-W05`, `2024-5` or `2024-5-17`."""
    parts = []
    for header in headers:
        codes, texts = sheet.distinct(header)
        texts = texts.str.replace(r"^(?i:w|wk|week|kw|ew) ?(?=\d)", "", regex=True)
        numbers = pd.to_numeric(texts, errors="coerce")
        texts = texts.mask(numbers % 1 == 0, numbers.map("{:.0f}".format))
        parts.append(pd.Series(texts.array.take(codes), sheet.cells.index))
    if len(parts) == 2 and parts[1].str.fullmatch(r"\d{4}").all():
        parts, headers = parts[::-1], headers[::-1]
    if len(parts) == 2 and not (monthly or re.search(MONTH_WORDS, headers[1])):
        numbers = pd.to_numeric(parts[1], errors="coerce")
        if numbers.max() > 12:
            parts[1] = "W" + parts[1]
    return sum(("-" + part.array for part in parts[1:]), parts[0])


def _in_zone(sheet: Sheet, header: str, dates: np.ndarray, timezone: str) -> np.ndarray:
    try:
        zone = ZoneInfo(timezone)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise UserError(
            f"data.timezone={timezone} is no time zone. Give one such as Europe/London."
        ) from error
    codes, texts = sheet.distinct(header)
    zoned = texts.where(texts.str.fullmatch(_ZONED)).str.replace(r" ?UTC$", "Z", regex=True)
    moments = pd.to_datetime(zoned, format="ISO8601", utc=True, errors="coerce")
    local = np.array(moments.dt.tz_convert(zone).dt.tz_localize(None), "datetime64[D]")[codes]
    return np.where(np.isnat(local), dates, local)


def _before_local_midnight(sheet: Sheet, header: str) -> np.ndarray:
    """A mask of the rows whose time in UTC is the start of the next day where they were made."""
    codes, texts = sheet.distinct(header)
    stamps = texts.str.extract(_STAMP)
    hours = (stamps[0].astype(float) + stamps[1].astype(float) / 60).to_numpy()
    distinct, nowhere = np.unique(hours), np.zeros(len(codes), bool)
    # One local time is one time in UTC, or two an hour apart where clocks change.
    clocks_change = len(distinct) == 2 and np.ptp(distinct) in (1, 23)
    in_utc = stamps[2].notna().all()
    if not (clocks_change or (len(distinct) == 1 and in_utc)) or (distinct % 0.5).any():
        return nowhere
    if distinct[-1] >= _EUROPEAN_MIDNIGHT and not (distinct % 1).any():
        sheet.notes.append(
            f"{sheet.name}: times such as {texts[hours.argmax()]} are read as the local midnight "
            "that starts the next day. If they are not, name the time zone with data.timezone."
        )
        return (hours > 0)[codes]
    if in_utc and (distinct[-1] >= _ASIAN_MIDNIGHT or list(distinct) == [11, 12]):
        raise sheet.fault(
            header,
            ~nowhere,
            "may be the next day's midnight in another time zone. Name the zone, as in "
            "data.timezone=Asia/Tokyo, or keep the dates as written with data.timezone=UTC.",
        )
    return nowhere
