"""Zeros that a file leaves out: days without a case in a line list, and dates without a row."""

import numpy as np
import pandas as pd

from outbreaklab.core import Calendar
from outbreaklab.data.assembly import require_size
from outbreaklab.data.spacing import days_of
from outbreaklab.errors import UserError

# Each zero becomes a record, which takes far more memory than a panel's cell.
MAX_FILLED_CELLS = 20_000_000
_SMALL_COUNT, _FEWEST_HOLES = 3, 3


def _grid(
    name: str, records: pd.DataFrame, calendar: Calendar, last: np.datetime64
) -> tuple[pd.DataFrame, np.ndarray, np.ndarray, np.ndarray]:
    """The series, the dates up to `last`, and each record's index into both."""
    groups, days = records.groupby(["location", "target"], observed=True), days_of(records)
    dates = calendar.shift(days.min(), np.arange(calendar.steps_between(days.min(), last) + 1))
    dates = dates[dates <= last]
    require_size(name, groups.size().to_numpy(), dates, most=MAX_FILLED_CELLS)
    series = groups.size().index.to_frame(index=False)
    return series, dates, groups.ngroup().to_numpy(), calendar.steps_between(days.min(), days)


def _zeros(series: pd.DataFrame, dates: np.ndarray, wanted: np.ndarray) -> pd.DataFrame:
    rows, times = np.nonzero(wanted)
    return series.iloc[rows].assign(date=dates[times], value=0.0)


def count_cases(
    name: str, records: pd.DataFrame, calendar: Calendar, last: np.datetime64
) -> pd.DataFrame:
    """Count a line list. A day without rows had no cases, from the list's first case to `last`."""
    keys = [key for key in ("location", "target", "date", "as_of") if key in records]
    series, dates, rows, times = _grid(name, records, calendar, last)
    zeros = _zeros(series, dates, np.ones((len(series), len(dates)), bool))
    if "as_of" in records:
        # A zero comes out once its location is known, and some case of its date or an earlier one.
        published = records["as_of"].to_numpy()
        begun = np.full(len(dates), published.max())
        np.minimum.at(begun, times, published)
        known = pd.Series(published).groupby(rows).min().to_numpy()
        due = np.maximum(np.minimum.accumulate(begun), known[:, None])
        zeros["as_of"] = np.maximum(zeros["date"], due.ravel())
    # Signals and populations are means over the cases.
    extras = list(records.columns.difference([*keys, "value"]))
    given = records[extras].notna().add_suffix(" given")
    counts = pd.concat([pd.concat([records, given.astype(float)], axis=1), zeros])
    counted = counts.groupby(keys, observed=True).sum()
    if "as_of" in records:
        counted = counted.groupby(["location", "date"], observed=True).cumsum()
    means = {name: counted[name] / counted[f"{name} given"] for name in extras}
    return counted[["value"]].assign(**means).reset_index()


def with_zeros(
    name: str, records: pd.DataFrame, calendar: Calendar, last: np.datetime64
) -> pd.DataFrame:
    """The records, with a zero for each blank and each date without a row, up to `last`."""
    series, dates, rows, times = _grid(name, records, calendar, last)
    inside = times < len(dates)
    records = records.assign(value=records["value"].mask(records["blank"] & inside, 0))
    wanted = np.ones((len(series), len(dates)), bool)
    if "as_of" not in records:
        wanted[rows[inside], times[inside]] = False
        return pd.concat([records, _zeros(series, dates, wanted).assign(censored=False)])
    # A zero is published with the first vintage that spans its date and knows its series,
    # unless that has a row.
    published, steps = records["as_of"].to_numpy("datetime64[D]"), np.arange(len(dates))
    span = pd.Series(times[inside]).groupby(published[inside]).agg(["min", "max"])
    reaching = (
        span["max"].cummax().searchsorted(steps),
        (-span["min"].cummin()).searchsorted(-steps),
    )
    vintage = np.minimum(np.maximum(*reaching), len(span) - 1)
    known_from = pd.Series(published).groupby(rows).min().to_numpy("datetime64[D]")
    due = np.maximum(span.index.to_numpy("datetime64[D]")[vintage], known_from[:, None])
    stated = inside & (published <= due[rows, np.minimum(times, len(dates) - 1)])
    wanted[rows[stated], times[stated]] = False
    zeros = _zeros(series, dates, wanted).assign(censored=False, as_of=due[wanted])
    return pd.concat([records, zeros])


def refuse_doubtful_gaps(name: str, records: pd.DataFrame, calendar: Calendar) -> None:
    """Ask what gaps mean where they follow small counts, and zeros are all but never written."""
    values = records["value"].to_numpy()
    small = (values > 0) & (values <= _SMALL_COUNT)
    if not small.any() or (values == 0).sum() > 0.05 * (values == 1).sum():
        return
    days = days_of(records)
    periods = calendar.steps_between(days.min(), days.max()) + 1
    cells = periods * records["location"].nunique() * records["target"].nunique()
    if len(records) == cells and not records["blank"].any():
        return
    counts = ~records["censored"].to_numpy() & np.isfinite(values)
    if (values[counts] % 1).any():
        return
    rows = records.assign(small=small & counts)[~records["blank"].to_numpy()]
    rows = rows.assign(time=calendar.steps_between(days_of(rows).min(), days_of(rows)))
    rows = rows.sort_values("time", kind="stable")
    following = rows.groupby(["location", "target"], observed=True)["time"].shift(-1)
    holes = (following.fillna(rows["time"].max() + 1).to_numpy() - rows["time"] - 1).clip(lower=0)
    holes = np.where(rows["small"], holes, 0)
    if holes.sum() >= _FEWEST_HOLES:
        first = rows.iloc[(holes > 0).argmax()]
        raise UserError(
            f"{name} has small counts with gaps and no zeros, first for {first['location']!r} after "
            f"{first['date']:%Y-%m-%d}. Say what a blank or a {calendar.unit} without a row means: "
            "data.absent=zero or data.absent=missing."
        )
