"""Turning parsed records into a panel."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from outbreaklab.core import Calendar
from outbreaklab.core.panel import Panel, Releases
from outbreaklab.errors import UserError

MAX_CELLS = 100_000_000
_MANY_SERIES, _EMPTY_CELLS_PER_ROW = 5_000, 100


class Duplicates(UserError):
    """Two `rows` give a value for one cell."""

    def __init__(self, message: str, rows: tuple[object, ...] = ()) -> None:
        super().__init__(message)
        self.rows = rows


def assemble(
    name: str,
    records: pd.DataFrame,
    *,
    signals: Sequence[str] = (),
    calendar: Calendar,
) -> Panel:
    """Build a panel from one record per location, target, date and, optionally, vintage.

    `records` has `location`, `target`, `date`, `value` and each of `signals`, and may have
    `as_of`, `population` and `censored`. Its index holds the row numbers for messages.
    """
    if records["value"].isna().all():
        raise UserError(f"{name} has no values to forecast.")
    dates = records["date"].to_numpy("datetime64[D]")
    dates = calendar.period_end(dates)
    time = calendar.steps_between(dates.min(), dates)
    _refuse_off_grid(name, records, (dates - calendar.shift(dates.min(), time)).astype(int))
    rows, series = _series_of(records)
    shape = (len(series), int(time.max()) + 1, 1 + len(signals))
    span = calendar.shift(dates.min(), np.arange(shape[1]))
    require_size(name, np.bincount(rows), span, shape[2])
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


def require_size(
    name: str, rows: np.ndarray, dates: np.ndarray, columns: int = 1, most: int = MAX_CELLS
) -> None:
    """Refuse a panel that is too large, or large and all but empty. `rows` has each series' count."""
    cells = len(rows) * len(dates)
    if len(rows) > _MANY_SERIES and np.median(rows) == 1:
        raise UserError(
            f"{name} has {len(rows):,} locations, most with a single row, so they have no history. "
            "Name the column of places with data.location, or remove the column of ids."
        )
    if cells * columns > most or cells > max(most // 10, _EMPTY_CELLS_PER_ROW * rows.sum()):
        raise UserError(
            f"{name} spans {len(rows):,} series and {len(dates):,} dates ({dates[0]} to {dates[-1]}) "
            f"with {rows.sum():,} rows. The limit is {most:,} cells, and a tenth of that if over 99% "
            "are empty. Check for a mistyped date, or narrow it with data.filter."
        )


def _series_of(records: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    keys = ["location", "target"]
    (places, locations), (kinds, targets) = (pd.factorize(records[key]) for key in keys)
    rows, pairs = pd.factorize(places * len(targets) + kinds)
    place, kind = np.divmod(pairs, len(targets))
    series = pd.DataFrame({"location": locations[place], "target": targets[kind]}).astype(str)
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
            f"the other weeks are dated on {usual:%A}s. Correct it."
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
        rows = records.index[first], records.index[second]
        raise Duplicates(
            f"{name}, rows {rows[0]} and {rows[1]}: duplicate values "
            f"for location {record['location']!r} on {record['date']:%Y-%m-%d}.",
            rows,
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
