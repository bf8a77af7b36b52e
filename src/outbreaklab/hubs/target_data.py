"""A hub's observations, in every vintage that it keeps."""

import datetime as dt
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from outbreaklab.core import Calendar, Panel
from outbreaklab.data.assembly import assemble
from outbreaklab.data.reading import Sheet, parse_dates, parse_numbers, read_sheet
from outbreaklab.errors import UserError, listed, plural
from outbreaklab.hubs.config import config_file
from outbreaklab.hubs.oracle import observed_rows
from outbreaklab.hubs.target_files import (
    dataset_files,
    parts_of,
    sheets_of,
    snapshot_day,
    snapshot_files,
)
from outbreaklab.hubs.tasks import Tasks, forecastable_targets, task_columns
from outbreaklab.hubs.wording import with_remedy

LOCATIONS_FILE = "auxiliary-data/locations.csv"
_DATES = ("target_end_date", "date", "truth_date", "target_date", "time_idx")
_VALUES = ("observation", "value", "oracle_value")
_KEYS = ["location", "date", "as_of"]
_FEW_ROWS, _FEW_SHARE = 10, 0.05


@with_remedy("Name a corrected copy with data.target_file.")
def read_target_data(
    hub: Path,
    tasks: Tasks,
    signals: tuple[str, ...] | None,
    file: Path | None = None,
    chosen: Mapping[str, tuple[str, ...]] | None = None,
    until: dt.date | None = None,
) -> Panel:
    """The target at the hub's locations, with other targets as `signals`: by default all there are.

    `file` replaces the hub's usual files, and `chosen` gives the values to keep of some columns.
    """
    others = [name for name in forecastable_targets(hub) if name != tasks.target]
    wanted = {tasks.target: tasks.keys} | {
        name: dict.fromkeys(tasks.keys if len(tasks.keys) == 1 else ["target"], name)
        for name in (others if signals is None else signals)
    }
    dates = [*filter(None, [config_file(hub, "target-data.json").get("date_col")]), *_DATES]
    usual = [*dates, *_VALUES, *_KEYS, "target", *tasks.keys]
    strata = sorted(task_columns(hub) - {*usual, "horizon", tasks.round_column})
    parts = {}
    for sheet in _sheets(hub, file, [*usual, *strata, *(chosen or ())]):
        for column, values in (chosen or {}).items():
            sheet = sheet.take(np.asarray(sheet.labels(sheet.require(column)).isin(values)))
        if len(sheet):
            parts[sheet.name] = _records(sheet, wanted, dates, strata)
    if not parts:
        raise UserError(
            f"{hub}: the target data has no rows{' that match data.filter' if chosen else ''}."
        )
    records, name = pd.concat(parts), next(iter(parts))
    if until:
        published = records.filter(["date", "as_of"]).max(axis=1) <= pd.Timestamp(until)
        if not published.any():
            raise UserError(f"Nothing in {name} was published by data.until={until}.")
        records = records[published]
    if snapshot_day(Path(name)):
        # Providers may overlap; the later folder by name stands.
        records = records.drop_duplicates([*_KEYS, "target"], keep="last")
    found = set(records["target"].unique())
    signals = tuple(name for name in others if name in found) if signals is None else signals
    if missing := sorted({tasks.target, *signals} - found):
        raise UserError(f"{name} has no observations of {listed(map(repr, missing))}.")
    if tasks.locations:
        records = records[records["location"].isin(tasks.locations)]
    records, repeats = _without_repeats(records, strata)
    records, strays = _on_calendar(records, tasks.calendar)
    own = records[records["target"] == tasks.target]
    keys = [key for key in _KEYS if key in records]
    for signal in signals:
        other = records.loc[records["target"] == signal, [*keys, "value"]]
        own = _with_signal(own, other.rename(columns={"value": signal}), keys)
    own = own.assign(target=tasks.target)
    panel = assemble(name, own, signals=signals, calendar=tasks.calendar)
    panel.series["population"] = panel.series["location"].map(populations(hub)).astype(float)
    return replace(panel, names=_location_names(hub)).noting(*repeats, *strays)


def _with_signal(own: pd.DataFrame, other: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    merged = own.assign(stated=True).merge(other, "outer", on=keys).sort_values(keys)
    # A release of the signal alone leaves the target as it stood.
    stood = merged["value"].fillna(np.inf).where(merged["stated"].notna())
    stood = stood.groupby([merged["location"], merged["date"]]).ffill()
    return merged.assign(value=stood.replace(np.inf, np.nan)).drop(columns="stated")


def _sheets(hub: Path, file: Path | None, columns: list[str]) -> Iterator[Sheet]:
    """The time series, the snapshots that stand for one, or else the oracle's observations."""
    folder = hub / "target-data"
    if file:
        path = next((own for own in (hub / file, folder / file) if own.exists()), file.expanduser())
        files = parts_of(path) if path.is_dir() else [path]
    else:
        files = dataset_files(hub, "time-series") or snapshot_files(hub)
    if files:
        return sheets_of(hub, files, columns, only_expected=True)
    if not file and dataset_files(hub, "oracle-output"):
        return observed_rows(hub)
    others = [path.relative_to(hub) for path in parts_of(folder)]
    raise UserError(
        f"{folder} has no time-series, oracle-output or snapshots. Name the file of observations "
        f"with data.target_file=PATH{f', such as {listed(others)}' if others else ''}."
    )


def _records(
    sheet: Sheet, wanted: dict[str, dict[str, str]], dates: list[str], strata: list[str]
) -> pd.DataFrame:
    """The rows of the `wanted` targets, each known by its keys. Without those, all are the first's."""
    target = np.full(len(sheet), -1)
    for code, (name, keys) in enumerate(wanted.items()):
        if not (keys and all(map(sheet.find, keys))):
            keys = {"target": name} if sheet.find("target") else {}
        if keys:
            marks = [sheet.labels(sheet.require(key)) == value for key, value in keys.items()]
            target[np.all(marks, axis=0)] = code
        elif code == 0:
            target[:] = code
    sheet, target = sheet.take(target >= 0), target[target >= 0]
    location, as_of = sheet.find("location"), sheet.find("as_of")
    records = pd.DataFrame(
        {
            "date": parse_dates(sheet, sheet.find(*dates) or sheet.require(dates[0])),
            "value": parse_numbers(sheet, sheet.find(*_VALUES) or sheet.require(_VALUES[0])).values,
            "target": pd.Categorical.from_codes(target, list(wanted)),
            "location": sheet.labels(location) if location else "all",
        }
        | {name: sheet.labels(name) for name in strata if name in sheet.cells},
        index=sheet.cells.index,
    )
    return records.assign(as_of=parse_dates(sheet, as_of)) if as_of else records


def _place(records: pd.DataFrame, faulty: np.ndarray) -> str:
    file, row = records.index[faulty.argmax()]
    return f"{file}, row {row}"


def _without_repeats(records: pd.DataFrame, strata: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """One record for each key: the last that has a value. Users cannot correct a hub's files."""
    keys = [key for key in (*_KEYS, "target") if key in records]
    if not records.duplicated(keys).any():
        return records, []
    records = records.sort_values("value", key=pd.notna, kind="stable")
    records = records[~records.duplicated([*keys, "value"], keep="last")]
    replaced = records.duplicated(keys, keep="last").to_numpy()
    differing = replaced & records["value"].notna().to_numpy()
    if not differing.any():
        return records[~replaced], []
    first = records.iloc[differing.argmax()]
    found = (
        f"{_place(records, differing)}: a later row has another value for {first['location']!r} on "
        f"{first['date']:%Y-%m-%d} ({plural(int(differing.sum()), 'such row')})."
    )
    repeated = records[records.duplicated(keys, keep=False)].groupby(keys, observed=True)
    for name in records.columns.intersection(strata):
        if (repeated[name].nunique() > 1).any():
            raise UserError(
                f"{found} They differ in {name}. Choose one, as in 'data.filter.{name}={first[name]}'."
            )
    if differing.sum() > max(_FEW_ROWS, _FEW_SHARE * len(records)):
        raise UserError(f"{found} Pick rows with data.filter.COLUMN=VALUE.")
    return records[~replaced], [f"{found} The last stands."]


def _on_calendar(records: pd.DataFrame, calendar: Calendar) -> tuple[pd.DataFrame, list[str]]:
    phase = records["date"].to_numpy("datetime64[D]").astype(int) % calendar.days
    if not len(phase) or not (stray := phase != np.bincount(phase).argmax()).any():
        return records, []
    found = (
        f"{_place(records, stray)}: {records['date'][stray].iloc[0]:%Y-%m-%d} is not on the weekday of "
        f"the other weeks ({plural(int(stray.sum()), 'such row')})."
    )
    if stray.sum() > max(_FEW_ROWS, _FEW_SHARE * len(records)):
        raise UserError(f"{found} Name a file of weekly observations with data.target_file.")
    return records[~stray], [f"{found} These are left out."]


def populations(
    hub: Path, file: str = LOCATIONS_FILE, location: str = "location", column: str = "population"
) -> dict[str, float]:
    return _by_location(hub / file, location, column, lambda *own: parse_numbers(*own).values)


def _location_names(hub: Path) -> dict[str, str]:
    """What people call the places that the hub knows by their codes."""
    names = _by_location(hub / LOCATIONS_FILE, "location", "location_name", Sheet.labels)
    return {code: name for code, name in names.items() if name}


def _by_location[T](
    path: Path, location: str, column: str, parse: Callable[[Sheet, str], Iterable[T]]
) -> dict[str, T]:
    if not path.is_file():
        return {}
    sheet = read_sheet(path, [location, column])
    places, header = sheet.find(location), sheet.find(column)
    if not (places and header):
        return {}
    return dict(zip(sheet.labels(places), parse(sheet, header), strict=True))
