"""Parsing a column of dates or week labels, without guessing."""

import re

import numpy as np
import pandas as pd

from outbreaklab.core import MONTHLY
from outbreaklab.core.calendar import DAY
from outbreaklab.data.reading.sheet import Sheet
from outbreaklab.data.reading.week_labels import (
    CHOICE,
    DHIS2_LABEL,
    LABEL,
    SYSTEMS,
    dhis2_week_ends,
    inferred_week_ends,
    week_ends,
)
from outbreaklab.errors import UserError

MONTH_WORDS = r"(?i)month|monat|mois|\bmes\b"
_WEEK_WORDS = r"(?i)week|woche|semaine|semana|\b[kw][wk]\b"
_WEEK_FIRST = r"^(?i:w|wk|week|kw|ew|epiweek)\.? ?(\d{1,2})[-/., ]+(\d{4})$"
_NO_DATES = {
    r"(?i)(q[1-4]\W?)?(1[6-9]|20)\d\d(\W?q[1-4])?": (
        "is a year or a quarter, and only days, weeks and months are supported. If another "
        "column has the week or month, name both, as in data.date=[year,week]."
    ),
    r"(?i)\d{4}BiW\d+": "is a fortnight, and only days, weeks and months are supported.",
    r"(?i)(w|wk|week|kw|ew)? ?\d{1,2}": (
        "has no year. Add a column of years, and name both, as in data.date=[year,week]."
    ),
}
_YEAR_AND_NUMBER = r"^(\d{4})[-_/ .]?(\d{1,2})$"
_INTERVAL_START = (
    r"^\d{4}-\d\d-\d\d ?(/|--?|_) ?(?=\d{4}-)"
    r"|^.*\d( to | - | ?[\u2013~] ?)(?=\w+[-/., ]+\w+[-/., ]+\d+$)"
)
_MONTH_FORMATS = ("%b-%Y", "%B-%Y", "%Y-%b", "%Y-%B", "%m-%Y", "%YM%m", "%Y-M%m", "%Y-%m", "%b-%y")
_TIME = r"[T ]+\d{1,2}:\d{2}(:\d{2}(\.\d+)?)? ?([AaPp][Mm])? ?(Z|UTC|[+-]\d{2}(:?\d{2})?)?$"
_CLEAR_FORMATS = (
    "%Y-%m-%d",
    "%d-%b-%Y",
    "%d-%B-%Y",
    "%b-%d-%Y",
    "%B-%d-%Y",
    "%Y-%b-%d",
    "%d-%b-%y",
    "%d%b%Y",
)
_ORDERS = ("%d-%m-%Y", "%m-%d-%Y", "%d-%m-%y", "%m-%d-%y", "%y-%m-%d")
_EXCEL_EPOCH = np.datetime64("1899-12-30")


def parse_dates(
    sheet: Sheet, header: str, date_format: str | None = None, *, monthly: bool = False
) -> np.ndarray:
    """Parse a column to `datetime64[D]`. A week, a month or an interval becomes its last day.

    `date_format` is a `strptime` format, `iso_week` or `mmwr_week`. `monthly` says that a year and
    a number are a month.
    """
    codes, texts = sheet.distinct(header)
    if not len(texts):
        return np.array([], "datetime64[D]")
    texts, date_format = _end_of_intervals(texts.str.normalize("NFKC"), date_format)
    if date_format is None or date_format in SYSTEMS:
        texts = texts.str.replace(_WEEK_FIRST, r"\2-W\1", regex=True)
    if date_format in SYSTEMS:
        if _are_months(texts):
            raise sheet.fault(
                header, codes == 0, "is a month: no number passes 12. Leave data.date_format out."
            )
        dates = week_ends(texts, SYSTEMS[date_format])
    elif date_format:
        dates = _by_format(texts, date_format)
    else:
        dates = _by_inspection(sheet, header, codes, texts, monthly)
    if np.isnat(dates).any():
        remedy = (
            f"does not match data.date_format={date_format}."
            if date_format
            else "is not a date. Correct it, or give its spelling, as in data.date_format=%d/%m/%Y."
        )
        if texts[~np.isnat(dates)].str.fullmatch(LABEL).any():
            remedy = (
                "is no week or month of that year, by the calendar of the other rows. Correct it."
            )
        raise sheet.fault(header, np.isnat(dates)[codes], remedy)
    return dates[codes]


def _by_format(texts: pd.Series, date_format: str) -> np.ndarray:
    try:
        parsed = pd.to_datetime(texts, format=date_format, errors="coerce")
    except (ValueError, re.error) as error:
        raise UserError(f"data.date_format={date_format} is not usable: {error}") from error
    return np.array(parsed.dt.tz_localize(None), "datetime64[D]")


def _end_of_intervals(texts: pd.Series, date_format: str | None) -> tuple[pd.Series, str | None]:
    """An interval such as `2024-01-01/2024-01-07` stands for its last day."""
    ends = texts.str.replace(_INTERVAL_START, "", regex=True)
    if (ends == texts).all():
        return texts, date_format
    twice = re.fullmatch(r"(%.+?)[^%]+\1", date_format or "")
    if date_format and not twice and np.isnat(_by_format(ends, date_format)).all():
        return texts, date_format
    return ends, twice[1] if twice else date_format


def _are_months(texts: pd.Series) -> bool:
    """Whether years with bare numbers never pass 12, although they cross a year's end."""
    parts = texts.str.extract(_YEAR_AND_NUMBER).astype(float)
    return bool(parts.notna().all(axis=None) and parts[1].max() == 12 and parts[0].nunique() > 1)


def _numbered_periods(
    sheet: Sheet, header: str, codes: np.ndarray, texts: pd.Series, monthly: bool
) -> np.ndarray:
    """Labels such as `2024-05`, which may be months or weeks."""
    parts = texts.str.extract(_YEAR_AND_NUMBER)
    if monthly or re.search(MONTH_WORDS, header) or _are_months(texts):
        return MONTHLY.period_end(_by_format(parts[0] + "-" + parts[1], "%Y-%m"))
    if (parts[1].astype(float) > 12).mean() > 0.05 or re.search(_WEEK_WORDS, header):
        return inferred_week_ends(sheet, header, codes, texts)
    raise sheet.fault(
        header,
        codes == 0,
        f"may be a month or a week. For months, set data.frequency=monthly; for weeks, {CHOICE}.",
    )


def _by_inspection(
    sheet: Sheet, header: str, codes: np.ndarray, texts: pd.Series, monthly: bool
) -> np.ndarray:
    for spelling, problem in _NO_DATES.items():
        if texts.str.fullmatch(spelling).all():
            raise sheet.fault(header, codes == 0, problem)
    if texts.str.fullmatch(DHIS2_LABEL).mean() > 0.5:
        return dhis2_week_ends(texts)
    numbered = texts.str.fullmatch(_YEAR_AND_NUMBER)
    if (texts.str.fullmatch(LABEL) & ~numbered).mean() > 0.5:
        return inferred_week_ends(sheet, header, codes, texts)
    if (numbered & ~texts.str.fullmatch(r"[2-7]\d{4}")).mean() > 0.5:
        return _numbered_periods(sheet, header, codes, texts, monthly)
    tidy = (
        texts.str.replace(_TIME, "", regex=True)
        .str.replace(r"^(\d{4})(\d{2})(\d{2})$", r"\1-\2-\3", regex=True)
        .str.replace("[/., \u5e74\u6708\u65e5]+", "-", regex=True)
        .str.strip("-")
    )
    if (tidy.str.count("-") < 2).all():
        for month_format in _MONTH_FORMATS:
            if np.isnat(months := _by_format(tidy, month_format)).sum() < 0.1 * len(tidy):
                return MONTHLY.period_end(months)
    dates = np.full(len(texts), "NaT", "datetime64[D]")
    serial = texts.str.fullmatch(r"[2-7]\d{4}(\.\d+)?").to_numpy()
    dates[serial] = _EXCEL_EPOCH + texts[serial].astype(float).to_numpy().astype(int) * DAY
    for date_format in _CLEAR_FORMATS:
        if (left := np.isnat(dates)).any():
            dates[left] = _by_format(tidy[left], date_format)
    left = np.isnat(dates)
    if not left.any():
        return dates
    readings = _likely_readings({order: _by_format(tidy[left], order) for order in _ORDERS})
    (order, reading), *others = readings.items()
    for other_order, other in others:
        differs = np.zeros(len(texts), bool)
        differs[left] = (reading != other) & ~np.isnat(reading) & ~np.isnat(other)
        if differs.any():
            mark = next(char for char in texts[differs].iloc[0] if not char.isdigit())
            choices = (f"data.date_format={o.replace('-', mark)}" for o in (order, other_order))
            raise sheet.fault(
                header, differs[codes], f"can be read in two ways. Set {' or '.join(choices)}."
            )
    dates[left] = reading
    return dates


def _likely_readings(readings: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The readings that parse most cells; of those, the ones that give a regular series."""
    fewest = min(np.isnat(dates).sum() for dates in readings.values())
    readings = {
        order: dates for order, dates in readings.items() if np.isnat(dates).sum() == fewest
    }
    regular = {
        order: dates
        for order, dates in readings.items()
        if len(dates) > 12 and np.quantile(np.diff(np.sort(dates)).astype(int), 0.75) <= 7
    }
    # Read the other way round, the first days of months are twelve days in each January.
    months = {
        order: dates
        for order, dates in readings.items()
        if len(dates) > 12
        and (np.diff(np.sort(dates).astype("datetime64[M]")).astype(int) == 1).all()
    }
    return months or regular or readings
