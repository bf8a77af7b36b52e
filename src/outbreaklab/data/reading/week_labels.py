"""Week numbers as dates, by the ISO or the MMWR calendar."""

import re

import numpy as np
import pandas as pd
from epiweeks import Week

from outbreaklab.core.calendar import DAY
from outbreaklab.data.reading.sheet import Sheet

SYSTEMS = {"iso_week": "iso", "mmwr_week": "cdc"}
LABEL = r"^(\d{4})[-_/ ]?(?:[eEkK]?[wW]|[wW]eek)?[ ]?(\d{1,2})$"
DHIS2_LABEL = r"(?i)^(\d{4})(Wed|Thu|Sat|Sun)W(\d{1,2})$"
# Those days in the first week of 1970.
_WEEKDAYS = {"thu": 0, "sat": 2, "sun": 3, "wed": 6}
CHOICE = "data.date_format=iso_week (weeks end on Sunday) or data.date_format=mmwr_week (Saturday)"


def week_ends(labels: pd.Series, system: str) -> np.ndarray:
    """The last day of each week; NaT where the calendar has no such week."""
    dates = np.full(len(labels), "NaT", "datetime64[D]")
    for n, (year, week) in enumerate(labels.str.extract(LABEL).to_numpy()):
        try:
            dates[n] = Week(int(year), int(week), system).enddate()
        except ValueError:
            continue
    return dates


def dhis2_week_ends(labels: pd.Series) -> np.ndarray:
    """The last day of each week such as `2024SunW5`, which names its first day. Week 1 holds 4 January."""
    dates = np.full(len(labels), "NaT", "datetime64[D]")
    for n, (year, weekday, week) in (
        labels.reset_index(drop=True).str.extract(DHIS2_LABEL).dropna().iterrows()
    ):
        first, following = (np.datetime64(f"{int(year) + later}-01-04") for later in (0, 1))
        first -= (first.astype(int) - _WEEKDAYS[weekday.lower()]) % 7 * DAY
        if first < (end := first + (7 * int(week) - 1) * DAY) < following:
            dates[n] = end
    return dates


def inferred_week_ends(
    sheet: Sheet, header: str, codes: np.ndarray, labels: pd.Series
) -> np.ndarray:
    """`week_ends` by the calendar that the header names, or that the years' 53rd weeks show."""
    iso, mmwr = week_ends(labels, "iso"), week_ends(labels, "cdc")
    if re.search(r"mmwr|cdc", header, re.IGNORECASE):
        return mmwr
    if re.search(r"(?<![a-z])iso(?!lat)", header, re.IGNORECASE) or _misfit(iso) < _misfit(mmwr):
        return iso
    if _misfit(mmwr) < _misfit(iso):
        sheet.notes.append(f"{sheet.name}: weeks are read as MMWR weeks, since ISO's do not fit.")
        return mmwr
    # In most years the two are a day apart. In one that starts on a Thursday, it is six days.
    apart = np.abs(iso - mmwr) > np.timedelta64(1, "D")
    unmarked = ~labels.str.contains(r"\d-?[wW]").to_numpy()
    if (doubtful := apart if apart.any() else unmarked & ~np.isnat(iso)).any():
        raise sheet.fault(header, doubtful[codes], f"fits two calendars. Set {CHOICE}.")
    sheet.notes.append(
        f"{sheet.name}: weeks are read as ISO weeks, which end on Sunday. "
        "For MMWR weeks, set data.date_format=mmwr_week."
    )
    return iso


def _misfit(ends: np.ndarray) -> tuple[int, int]:
    """How many labels the calendar lacks, and how many of its weeks the labels skip."""
    known = np.unique(ends[~np.isnat(ends)])
    return int(np.isnat(ends).sum()), int((np.diff(known) == np.timedelta64(14, "D")).sum())
