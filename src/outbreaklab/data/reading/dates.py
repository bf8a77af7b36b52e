"""Parsing a column of dates or week labels, without guessing."""

import numpy as np
import pandas as pd
from epiweeks import Week

from outbreaklab.data.reading.sheet import Sheet
from outbreaklab.errors import UserError

_WEEK_SYSTEMS = {"iso_week": "iso", "mmwr_week": "cdc"}
_WEEK = r"^(\d{4})[-_/ ]?(?:[eE]?[wW]|[wW]eek)?[ ]?(\d{1,2})$"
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


def parse_dates(sheet: Sheet, header: str, date_format: str | None = None) -> np.ndarray:
    """Parse a column to `datetime64[D]`. A week label becomes the last day of its week.

    `date_format` is a `strptime` format, `iso_week` or `mmwr_week`.
    """
    codes, texts = sheet.distinct(header)
    texts = texts.str.normalize("NFKC")
    if date_format in _WEEK_SYSTEMS:
        dates = _week_ends(texts, _WEEK_SYSTEMS[date_format])
    elif date_format:
        dates = _by_format(texts, date_format)
    else:
        dates = _by_inspection(sheet, header, codes, texts)
    if np.isnat(dates).any():
        remedy = (
            f"does not match data.date_format={date_format}."
            if date_format
            else "is not a date. Correct it, or give its spelling, as in data.date_format=%d/%m/%Y."
        )
        raise sheet.fault(header, np.isnat(dates)[codes], remedy)
    return dates[codes]


def _by_format(texts: pd.Series, date_format: str) -> np.ndarray:
    try:
        parsed = pd.to_datetime(texts, format=date_format, errors="coerce")
    except ValueError as error:
        raise UserError(f"data.date_format={date_format} is not usable: {error}") from error
    return np.array(parsed.dt.tz_localize(None), "datetime64[D]")


def _week_ends(texts: pd.Series, system: str) -> np.ndarray:
    dates = np.full(len(texts), "NaT", "datetime64[D]")
    for n, (year, week) in enumerate(texts.str.extract(_WEEK).to_numpy()):
        try:
            dates[n] = Week(int(year), int(week), system).enddate()
        except ValueError:
            continue
    return dates


def _by_inspection(sheet: Sheet, header: str, codes: np.ndarray, texts: pd.Series) -> np.ndarray:
    if texts.str.fullmatch(r"\d{4}-?[wW]\d{1,2}").mean() > 0.5:
        return _week_ends(texts, "iso")
    if texts.str.fullmatch(_WEEK).all() and not texts.str.fullmatch(r"[2-7]\d{4}").all():
        raise sheet.fault(
            header,
            codes == 0,
            "is not a full date. For week numbers, set data.date_format=iso_week or "
            "data.date_format=mmwr_week; monthly data is not supported.",
        )
    tidy = (
        texts.str.replace(_TIME, "", regex=True)
        .str.replace(r"^(\d{4})(\d{2})(\d{2})$", r"\1-\2-\3", regex=True)
        .str.replace("[/., \u5e74\u6708\u65e5]+", "-", regex=True)
        .str.strip("-")
    )
    dates = np.full(len(texts), "NaT", "datetime64[D]")
    serial = texts.str.fullmatch(r"[2-7]\d{4}(\.\d+)?").to_numpy()
    dates[serial] = _EXCEL_EPOCH + texts[serial].astype(float).to_numpy().astype(int)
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
    """The readings that parse most cells; of those, the ones that give a daily or weekly series."""
    fewest = min(np.isnat(dates).sum() for dates in readings.values())
    readings = {
        order: dates for order, dates in readings.items() if np.isnat(dates).sum() == fewest
    }
    regular = {
        order: dates
        for order, dates in readings.items()
        if len(dates) > 12 and np.quantile(np.diff(np.sort(dates)).astype(int), 0.75) <= 7
    }
    return regular or readings
