"""Finding a series' calendar in its dates, and the dates that do not belong on it."""

import numpy as np
import pandas as pd

from outbreaklab.core import DAILY, MONTHLY, WEEKLY, Calendar, Panel
from outbreaklab.core.calendar import DAY
from outbreaklab.errors import UserError, listed

_MOST_STRAY_DATES = 3
_FEWEST_TO_SHOW_SPACING = 8
_NEARLY_A_YEAR = 300


def days_of(records: pd.DataFrame) -> np.ndarray:
    return records["date"].to_numpy("datetime64[D]")


def _distinct(values: np.ndarray) -> np.ndarray:
    return np.sort(pd.unique(values.view(np.int64))).view(values.dtype)


def distinct_days(records: pd.DataFrame) -> np.ndarray:
    return _distinct(records["date"].to_numpy()).astype("datetime64[D]")


def gaps_within_series(records: pd.DataFrame) -> np.ndarray:
    """The days from each date to its location's next; between any dates if no location has two."""
    overall = np.diff(distinct_days(records)).astype(int)
    if len(overall) < 2 or np.mean(overall == overall[0]) > 0.95:
        return overall
    days = days_of(records).astype(np.int64)
    span = np.ptp(days) + 1
    gaps = np.diff(_distinct(pd.factorize(records["location"])[0] * 2 * span + days - days.min()))
    return gaps[gaps < span] if (gaps < span).any() else overall


def is_monthly(days: np.ndarray) -> bool:
    """Whether no month has two of the dates, and they are months apart rather than weeks."""
    days = _distinct(days)
    months, gaps = MONTHLY.steps_between(days[0], days), np.diff(days).astype(int)
    if len(days) < 2 or not np.diff(months).all() or np.mean(np.diff(months) == 1) < 0.2:
        return False
    on_one_day = len(set((days - days.astype("datetime64[M]")).astype(int))) == 1
    if on_one_day or (days == MONTHLY.period_end(days)).all():
        return True
    return bool(28 <= np.median(gaps) <= 31 and np.any(gaps % WEEKLY.days))


def _has_week_of_days(days: np.ndarray) -> bool:
    """Whether a whole week is among sorted dates, as in daily reports that later became weekly."""
    return bool((days[WEEKLY.days :] - days[: -WEEKLY.days] == WEEKLY.days * DAY).any())


def infer_calendar(name: str, records: pd.DataFrame) -> Calendar:
    """Months or weeks where the dates show them, and otherwise days."""
    days = distinct_days(records)
    if len(days) < 2:
        raise UserError(f"{name} has only one date, {days[0]}. A forecast needs a history.")
    if is_monthly(days):
        return MONTHLY
    gaps = gaps_within_series(records)
    one_weekday = np.bincount(days.astype(int) % WEEKLY.days).max() >= 0.8 * len(days)
    about_a_week = np.mean(np.abs(gaps - WEEKLY.days) <= 2) >= 0.7 and len(gaps) > 3
    weekly = (one_weekday or about_a_week) and np.mean(gaps < WEEKLY.days / 2) < 0.05
    return WEEKLY if weekly and not _has_week_of_days(days) else DAILY


def require_spacing(name: str, records: pd.DataFrame, calendar: Calendar, filled: bool) -> None:
    """Refuse dates that are further apart than the calendar's periods.

    Where gaps are `filled`, as between running totals, only a steady longer period is refused.
    """
    gaps = gaps_within_series(records)
    steps = np.round(gaps / calendar.days)
    too_few = len(gaps) < 3 and (gaps < WEEKLY.days).all()
    if too_few or np.mean(steps <= 1) >= 0.1:
        return
    if (gaps == 1).sum() >= WEEKLY.days and np.median(gaps) == WEEKLY.days:
        # Daily reports that later became weekly, which the repairs spread over their days.
        return
    steady = _is_steady(gaps)
    if filled and not (steady and np.median(gaps) > WEEKLY.days):
        return
    remedy = "if the dates were misread, set data.date_format"
    if not steady:
        remedy += "; if a date without a row had no cases, set data.absent=zero"
    elif np.median(gaps) == WEEKLY.days:
        remedy = "these are weeks, so leave data.frequency out"
    raise UserError(
        f"{name} has dates about {np.median(gaps):.0f} days apart. Only daily, weekly and "
        f"monthly data are supported; {remedy}."
    )


def without_coarser_series(panel: Panel) -> Panel:
    """Leave out the series that are reported at a steady longer spacing than the panel's periods."""
    seen = np.isfinite(panel.values)
    coarser = ~(seen[:, 1:] & seen[:, :-1]).any(axis=1)
    coarser &= seen.sum(axis=1) >= _FEWEST_TO_SHOW_SPACING
    for row in np.flatnonzero(coarser):
        coarser[row] = _is_steady(np.diff(np.flatnonzero(seen[row])))
    if not coarser.any():
        return panel
    names = listed(np.array(panel.labels)[coarser])
    found = f"the values of {names} are always several {panel.calendar.unit}s apart"
    if coarser.all():
        raise UserError(
            f"{panel.name}: {found}. If they are weekly or monthly, remove the blank rows between them."
        )
    return panel.select(~coarser).noting(f"Left out, since {found}. Forecast those on their own.")


def _is_steady(gaps: np.ndarray) -> bool:
    return bool(np.mean(np.abs(gaps - np.median(gaps)) <= 0.1 * np.median(gaps)) >= 0.8)


def on_one_weekday(name: str, records: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Weekly records, each moved to the nearest day that is the newest weeks' usual weekday."""
    days, week = days_of(records), WEEKLY.days
    newest = _distinct(days)[::-1][:5]
    weekdays = newest.astype(int) % week
    usual = newest[np.bincount(weekdays)[weekdays].argmax()]
    off = ((days - usual).astype(int) + week // 2) % week - week // 2
    if not off.any():
        return records, []
    moved = records.assign(date=days - off * DAY)
    keys = [key for key in ("location", "target", "date", "as_of") if key in records]
    spellings = moved.assign(off=off).groupby(keys, observed=True)["off"].transform("nunique")
    if (crowded := (spellings.to_numpy() > 1) & (off != 0)).any():
        raise UserError(
            f"{name}, row {records.index[crowded.argmax()]}: {days[crowded][0]} is a "
            f"{days[crowded][0].item():%A}, in a week that has another row. Correct or remove one."
        )
    return moved, [
        f"{name}: the weekday of the dates varies, first in row {records.index[(off != 0).argmax()]}. "
        f"Each week is dated by its nearest {usual.item():%A}."
    ]


def far_dates(days: np.ndarray, *, sporadic: bool) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the few dates that lie far before, and far after, all others.

    A date is far if nearly a year parts it from the rest, or less but another year would put it
    into a hole among them. In `sporadic` data, such as a line list, any day may be such a hole.
    """
    counts = pd.Series(days.astype(int)).value_counts().sort_index()
    distinct, rows = counts.index.to_numpy(), counts.to_numpy()
    gaps = np.diff(distinct)
    most = min(_MOST_STRAY_DATES, len(distinct) // 4)
    if not most:
        return np.zeros(len(days), bool), np.zeros(len(days), bool)
    inner = gaps[most:-most]
    longest = max(inner.max(), WEEKLY.days)

    def is_far(gap: int, day: int, rest: np.ndarray) -> bool:
        if gap <= 3 * longest or gap > 2 * _NEARLY_A_YEAR:
            return gap > 3 * longest
        date = pd.Timestamp(np.datetime64(int(day), "D"))
        others = [day + (date + pd.DateOffset(years=n) - date).days for n in (-1, 1)]
        among = [own for own in others if rest[0] <= own <= rest[-1] + np.median(gaps)]
        if sporadic:
            return bool(gap > _NEARLY_A_YEAR or (among and gap > _NEARLY_A_YEAR / 2))
        on_grid = [own for own in among if (own - rest[-1]) % inner.min() == 0 or inner.min() > 27]
        return gap > _NEARLY_A_YEAR or any(counts.get(own, 0) < np.median(rows) for own in on_grid)

    first, last = distinct[0], distinct[-1]
    for n in range(1, most + 1):
        if is_far(gaps[n - 1], distinct[n - 1], distinct[n:]):
            first = distinct[n]
        if is_far(gaps[-n], distinct[-n], distinct[:-n]):
            last = distinct[-n - 1]
    return days.astype(int) < first, days.astype(int) > last
