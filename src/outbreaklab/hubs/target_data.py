"""A hub's observations, in every vintage that it keeps."""

import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd

from outbreaklab.core import Panel
from outbreaklab.data.assembly import assemble
from outbreaklab.data.reading import Sheet, parse_dates, parse_numbers, read_sheet
from outbreaklab.data.reading.files import NoRows
from outbreaklab.errors import UserError, listed
from outbreaklab.hubs.tasks import Tasks, forecastable_targets

_DATES = ("target_end_date", "date", "truth_date")
_VALUES = ("observation", "value")
_COLUMNS = (*_DATES, *_VALUES, "target", "location", "as_of")
_KEYS = ["location", "date", "as_of"]


def read_target_data(hub: Path, tasks: Tasks, signals: tuple[str, ...] | None) -> Panel:
    """The target at the hub's locations, with other targets as `signals`: by default all there are."""
    files = _time_series_files(hub)
    others = [name for name in forecastable_targets(hub) if name != tasks.target]
    wanted = (tasks.target, *(others if signals is None else signals))
    parts = []
    for path in files:
        # A provider that had nothing to report still publishes its snapshot.
        with suppress(NoRows):
            parts.append(_records(_open(path), wanted))
    if not parts:
        raise UserError(f"{files[0]} has a header but no rows.")
    records = pd.concat(parts)
    if any(map(_snapshot_day, files)):
        # Providers may overlap; the later folder by name stands.
        records = records.drop_duplicates([*_KEYS, "target"], keep="last")
    found = set(records["target"].unique())
    signals = tuple(name for name in others if name in found) if signals is None else signals
    if missing := sorted({tasks.target, *signals} - found):
        raise UserError(f"{files[0]} has no observations of {listed(map(repr, missing))}.")
    if tasks.locations:
        records = records[records["location"].isin(tasks.locations)]
    own = records[records["target"] == tasks.target]
    keys = [key for key in _KEYS if key in records]
    for signal in signals:
        other = records.loc[records["target"] == signal, [*keys, "value"]]
        own = _with_signal(own, other.rename(columns={"value": signal}), keys)
    own = own.assign(target=tasks.target)
    panel = assemble(str(files[0]), own, signals=signals, calendar=tasks.calendar)
    panel.series["population"] = panel.series["location"].map(populations(hub)).astype(float)
    return panel


def _with_signal(own: pd.DataFrame, other: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    merged = own.assign(stated=True).merge(other, "outer", on=keys).sort_values(keys)
    # A release of the signal alone leaves the target as it stood.
    stood = merged["value"].fillna(np.inf).where(merged["stated"].notna())
    stood = stood.groupby([merged["location"], merged["date"]]).ffill()
    return merged.assign(value=stood.replace(np.inf, np.nan)).drop(columns="stated")


def _time_series_files(hub: Path) -> list[Path]:
    folder = hub / "target-data"
    for name in ("time-series.parquet", "time-series.csv"):
        if (folder / name).is_file():
            return [folder / name]
    parts = [
        path
        for path in sorted((folder / "time-series").rglob("*"))
        if path.suffix in (".parquet", ".csv")
    ]
    parts = parts or sorted(filter(_snapshot_day, folder.glob("**/snapshots/*.csv*")))
    if not parts:
        raise UserError(
            f"{folder} has no time-series.csv, time-series.parquet, time-series folder or snapshots, "
            "so there is nothing to forecast from."
        )
    return parts


def _snapshot_day(path: Path) -> str | None:
    """The day of a whole copy of the data that is kept as snapshots/DATE-NAME.csv."""
    named = re.match(r"\d{4}-\d\d-\d\d", path.name)
    return named[0] if named and path.parent.name == "snapshots" else None


def _open(path: Path) -> Sheet:
    sheet = read_sheet(path, _COLUMNS, only_expected=True)
    if (day := _snapshot_day(path)) and not sheet.find("as_of"):
        sheet.cells["as_of"] = day
    # A partitioned data set keeps some columns in folder names, as in as_of=2025-01-08/.
    for folder in path.parent.parts:
        name, is_partition, value = folder.partition("=")
        if is_partition and name in _COLUMNS and name not in sheet.cells:
            sheet.cells[name] = unquote(value)
    return sheet


def _records(sheet: Sheet, wanted: tuple[str, ...]) -> pd.DataFrame:
    if sheet.find("target"):
        sheet = sheet.take(sheet.labels(sheet.require("target")).isin(wanted))
    target, location, as_of = (sheet.find(name) for name in ("target", "location", "as_of"))
    records = pd.DataFrame(
        {
            "date": parse_dates(sheet, sheet.find(*_DATES) or sheet.require(_DATES[0])),
            "value": parse_numbers(sheet, sheet.find(*_VALUES) or sheet.require(_VALUES[0])).values,
            "target": sheet.labels(target) if target else wanted[0],
            "location": sheet.labels(location) if location else "all",
        },
        index=sheet.cells.index,
    )
    return records.assign(as_of=parse_dates(sheet, as_of)) if as_of else records


def populations(hub: Path) -> dict[str, float]:
    path = hub / "auxiliary-data" / "locations.csv"
    if not path.is_file():
        return {}
    sheet = read_sheet(path, ["location", "population"])
    location, population = sheet.find("location"), sheet.find("population")
    if not (location and population):
        return {}
    return dict(zip(sheet.labels(location), parse_numbers(sheet, population).values, strict=True))
