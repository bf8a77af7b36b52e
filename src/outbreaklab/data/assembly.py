"""Turning parsed records into a panel."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from outbreaklab.core import DAILY, MONTHLY, WEEKLY, Calendar
from outbreaklab.core.panel import Panel, Releases
from outbreaklab.errors import UserError

MAX_CELLS = 100_000_000


def assemble(
    name: str,
    records: pd.DataFrame,
    *,
    signals: Sequence[str] = (),
    calendar: Calendar | None = None,
) -> Panel:
    """Build a panel from one record per location, target, date and, optionally, vintage.

    `records` has `location`, `target`, `date`, `value` and each of `signals`, and may have
    `as_of`, `population` and `censored`. Its index holds the row numbers for messages.
    """
    if records["value"].isna().all():
        raise UserError(f"{name} has no values to forecast.")
    dates = records["date"].to_numpy("datetime64[D]")
    calendar = calendar or infer_calendar(name, dates)
    dates = calendar.period_end(dates)
    time = calendar.steps_between(dates.min(), dates)
    _refuse_off_grid(name, records, (dates - calendar.shift(dates.min(), time)).astype(int))
    rows, series = _series_of(records)
    shape = (len(series), int(time.max()) + 1, 1 + len(signals))
    if np.prod(shape, dtype=float) > MAX_CELLS:
        raise UserError(
            f"{name} spans {shape[0]:,} series and {shape[1]:,} dates ({dates.min()} to "
            f"{dates.max()}), past the limit of {MAX_CELLS:,} cells. Check for a mistyped date, "
            "or narrow it with data.filter."
        )
    published = records["as_of"].to_numpy("datetime64[D]") if "as_of" in records else None
    cell = rows.astype(np.int64) * shape[1] + time
    order = np.argsort(cell, kind="stable") if published is None else np.lexsort((published, cell))
    _refuse_duplicates(name, records, order, cell, published)
    values = records[["value", *signals]].to_numpy(float)
    releases = None
    if published is None:
        cube = np.full(shape, np.nan)
        cube[rows, time] = values
    else:
        # A value cannot be known before its date, whatever the file says.
        days = np.maximum(published, dates)
        releases = _changes(rows[order], time[order], days[order], values[order])
        cube = releases.latest(shape)
    panel = Panel(
        name=name,
        series=series,
        start=dates.min(),
        calendar=calendar,
        cube=cube,
        signals=tuple(signals),
        releases=releases,
    )
    if "censored" in records and records["censored"].any():
        last = order[np.append(cell[order][1:] != cell[order][:-1], True)]
        censored = np.zeros(shape[:2], bool)
        censored[rows[last], time[last]] = records["censored"].to_numpy()[last]
        panel = replace(panel, censored=censored).noting(
            f"{censored.sum():,} suppressed counts are not scored; models see half their limit."
        )
    if not np.isfinite(panel.values).any():
        raise UserError(f"{name} has no values to forecast.")
    return panel.between(ever=True)


def infer_calendar(name: str, dates: np.ndarray) -> Calendar:
    days = np.unique(dates)
    if len(days) < 2:
        raise UserError(f"{name} has only one date, {days[0]}. A forecast needs a history.")
    gaps = np.diff(days).astype(int)
    one_a_month = len(np.unique(MONTHLY.period_end(days))) == len(days)
    if one_a_month and 28 <= np.median(gaps) <= 31 and np.any(gaps % 7):
        return MONTHLY
    if np.median(gaps) > 14:
        raise UserError(
            f"{name} has dates about {np.median(gaps):.0f} days apart. Only daily, weekly and "
            "monthly data are supported; if the dates were misread, set data.date_format."
        )
    commonest_weekday = np.bincount(days.astype(int) % 7).max()
    return WEEKLY if commonest_weekday >= 0.8 * len(days) else DAILY


def _series_of(records: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    keys = ["location", "target"]
    groups = records.groupby(keys, observed=True)
    series = groups.size().index.to_frame(index=False).astype(str)
    rows = groups.ngroup().to_numpy()
    series["population"] = np.nan
    if "population" in records:
        # The earliest figure, since a later one would be news from the future.
        order = [column for column in ("as_of", "date") if column in records]
        known = records[[*order, "population"]].assign(row=rows).query("population > 0")
        series["population"] = known.sort_values(order).groupby("row")["population"].first()
    ordered = series.sort_values(keys)
    return np.argsort(ordered.index.to_numpy())[rows], ordered.reset_index(drop=True)


def _refuse_off_grid(name: str, records: pd.DataFrame, phase: np.ndarray) -> None:
    stray = phase != np.bincount(phase).argmax()
    if stray.any():
        date, usual = records["date"][stray].iloc[0], records["date"][~stray].iloc[0]
        raise UserError(
            f"{name}, row {records.index[stray.argmax()]}: {date:%Y-%m-%d} is a {date:%A}, but "
            f"the other weeks are dated on {usual:%A}s. Correct it, or set data.frequency=daily."
        )


def _refuse_duplicates(
    name: str,
    records: pd.DataFrame,
    order: np.ndarray,
    cell: np.ndarray,
    published: np.ndarray | None,
) -> None:
    repeats = cell[order][1:] == cell[order][:-1]
    if published is not None:
        repeats &= published[order][1:] == published[order][:-1]
    if repeats.any():
        first, second = order[repeats.argmax() :][:2]
        record = records.iloc[first]
        raise UserError(
            f"{name}, rows {records.index[first]} and {records.index[second]}: duplicate values "
            f"for location {record['location']!r} on {record['date']:%Y-%m-%d}. Remove one, name "
            "the location column (data.location), pick rows (data.filter.COLUMN=VALUE) or add "
            "them up (data.aggregate=sum)."
        )


def _changes(rows: np.ndarray, time: np.ndarray, days: np.ndarray, values: np.ndarray) -> Releases:
    """The records that changed their cell: most vintages repeat nearly everything."""
    parts = []
    for signal, value in enumerate(values.T):
        records = Releases(rows, time, np.full(len(rows), signal), days, value)
        if signal:
            # A blank signal means that this row did not restate it; a blank target is withdrawn.
            records = records.take(np.isfinite(value))
        now = records.value
        before = np.where(
            np.append(False, records.repeats_cell())[: len(now)], np.roll(now, 1), np.nan
        )
        parts.append(records.take((now != before) & ~(np.isnan(now) & np.isnan(before))))
    return Releases.concat(parts)
