"""A folder of real surveillance data, read up to a date."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import pandas as pd

from outbreaklab.core import Panel
from outbreaklab.core.calendar import DAILY, MONTHLY, WEEKLY, YEAR, Calendar
from outbreaklab.data.reading import Sheet, parse_dates, parse_numbers, read_sheet
from outbreaklab.data.reading.periods import parse_periods
from outbreaklab.data.spacing import far_dates
from outbreaklab.errors import UserError, listed

_COLUMNS = ("date", "location", "target", "value")
_SUFFIXES = (".parquet", ".arrow", ".csv", ".tsv", ".xlsx", ".xls", ".ods")
_MOST_NEGATIVE = 0.1
_FEWEST_STEPS = 8
_MOST_YEARS = 20


@dataclass(frozen=True)
class RealPanel:
    """One target of one dataset. `weight` is its share of the real examples.

    The other targets of its dataset serve as its signals.
    """

    dataset: str
    calendar: Calendar
    values: np.ndarray
    locations: pd.Index
    first_day: float
    weight: float


@dataclass(frozen=True)
class Corpus:
    """The panels of a corpus, with `last_date`, the newest date that any of them holds."""

    panels: tuple[RealPanel, ...] = ()
    last_date: str | None = None

    @property
    def datasets(self) -> list[str]:
        return sorted({panel.dataset for panel in self.panels})

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for panel in self.panels:
            digest.update(repr((panel.dataset, panel.first_day)).encode() + panel.values.tobytes())
        return digest.hexdigest()


def real_panels(panel: Panel, weight: float) -> list[RealPanel]:
    """Each target of a panel that has a value above zero, and its signals. The former weigh `weight`."""
    targets = panel.series.groupby("target", observed=True).indices.values()
    targets = [rows for rows in targets if (panel.values[rows] > 0).any()]
    return [
        RealPanel(
            panel.name,
            panel.calendar,
            panel.cube[rows, :, layer].astype(np.float32),
            pd.Index(panel.series["location"].iloc[rows]),
            float(panel.start.astype(int)),
            0 if layer else weight / len(targets),
        )
        for rows in targets
        for layer in range(panel.cube.shape[2])
    ]


def read_corpus(
    folder: Path, until: str | None = None, emphasis: Mapping[str, float] | None = None
) -> Corpus:
    """Every dataset in `folder` or, if it has an `index.csv`, those whose `use` is `train`.

    Args:
        until: Nothing dated or published after this day is read.
        emphasis: Factors for the weights of the datasets whose names match each pattern.
    """
    panels: list[RealPanel] = []
    newest: list[pd.Timestamp] = []
    for name, path in _files(folder).items():
        table = _known(whole := _read(path), until)
        grids = [grid for _, part in table.groupby("target") if (grid := _grid(part, path))]
        if not grids:
            if len(table) < whole["value"].ge(0).sum():
                continue
            raise UserError(
                f"{path} has no series of {_FEWEST_STEPS} or more values that are not all zero. "
                "Correct it, or take it out of the corpus."
            )
        newest.append(table.filter(["date", "as_of"]).max(axis=None))
        sizes = np.array([np.count_nonzero(values > 0) for _, values, *_ in grids], float)
        years = max(values.shape[1] * calendar.mean_days / YEAR for calendar, values, *_ in grids)
        # Another year brings another epidemic, while another place mostly repeats the same one.
        weight = np.sqrt(min(years, _MOST_YEARS)) * (sizes.sum() / years) ** 0.25
        for pattern, factor in (emphasis or {}).items():
            if fnmatch(name, pattern):
                weight *= factor
        shares = np.sqrt(sizes) / np.sqrt(sizes).sum()
        panels += [
            RealPanel(name, *grid, weight * share)
            for grid, share in zip(grids, shares, strict=True)
        ]
    if not panels:
        raise UserError(
            f"{folder} has no series of {_FEWEST_STEPS} or more values"
            f"{f' up to until={until}' if until else ''}. Add data, or leave out corpus=."
        )
    return Corpus(tuple(panels), str(max(newest))[:10])


def _files(folder: Path) -> dict[str, Path]:
    if not folder.is_dir():
        raise UserError(f"corpus={folder} is not a folder. Name one with CSV or Parquet files.")
    files: dict[str, Path] = {}
    for path in sorted(folder.glob("[!.~]*")):
        inner = Path(path.stem) if path.suffix.lower() in (".gz", ".zip") else path
        if inner.suffix.lower() in _SUFFIXES and files.setdefault(inner.stem, path) != path:
            raise UserError(f"{folder} has two files of the dataset {inner.stem}. Keep one.")
    if (index := files.pop("index", None)) is None:
        return files
    sheet = read_sheet(index, ["name", "use"])
    names, uses = (sheet.labels(sheet.require(column)) for column in ("name", "use"))
    allowed = {name for name, use in zip(names, uses, strict=True) if use.casefold() == "train"}
    if not allowed:
        raise UserError(f"{index} has no dataset whose use is train.")
    if absent := sorted(allowed - files.keys()):
        raise UserError(f"{index} lists {listed(absent)} for training, but no file has that name.")
    return {name: path for name, path in files.items() if name in allowed}


def _read(path: Path) -> pd.DataFrame:
    try:
        return _rows(read_sheet(path, [*_COLUMNS, "as_of"], only_expected=True))
    except UserError as error:
        # The reader's remedies name options of `data`, which a corpus does not have.
        fault = re.sub(r"(?<=[.?]) [^.]*data\.\w+.*", "", str(error))
        raise UserError(
            f"{fault} A corpus file has dates like 2024-01-31 under date and numbers under value, "
            "and may have location, target and as_of."
        ) from error


def _rows(sheet: Sheet) -> pd.DataFrame:
    date, value = sheet.require("date"), sheet.require("value")
    days = parse_periods(sheet, (date,), None, None, False)
    values = parse_numbers(sheet, value).values
    early, late = far_dates(days, sporadic=True)
    if (stray := (early | late | (days > np.datetime64("today"))) & np.isfinite(values)).any():
        raise sheet.fault(date, stray, "is in the future, or far from all other dates.")
    if (values < 0).sum() > _MOST_NEGATIVE * np.isfinite(values).sum():
        raise sheet.fault(value, values < 0, "is negative, as too many are to be corrections.")
    if (huge := values > np.finfo(np.float32).max).any():
        raise sheet.fault(value, huge, "is too large to train on.")
    table = pd.DataFrame({"date": days, "value": values, "location": "all", "target": "all"})
    for name in ("location", "target"):
        if header := sheet.find(name):
            table[name] = np.asarray(sheet.labels(header))
            if (unnamed := (table[name] == "").to_numpy()).any():
                raise sheet.fault(header, unnamed, "is empty.")
    if header := sheet.find("as_of"):
        table["as_of"] = parse_dates(sheet, header)
    if (twice := table.duplicated(table.columns.drop("value")).to_numpy()).any():
        raise sheet.fault(date, twice, "has another value for the same location and target.")
    return table


def _known(table: pd.DataFrame, until: str | None) -> pd.DataFrame:
    """A negative count corrects earlier ones, and says nothing of its own date."""
    table = table[table["value"] >= 0]
    if until:
        table = table[table.filter(["date", "as_of"]).max(axis=1) <= pd.Timestamp(until)]
    return table.sort_values("as_of", kind="stable") if "as_of" in table else table


def _grid(table: pd.DataFrame, path: Path) -> tuple[Calendar, np.ndarray, pd.Index, float] | None:
    """One target as an array of (locations, steps), or None if there is too little of it."""
    days = table["date"].to_numpy("datetime64[D]").astype(int)
    rows, locations = pd.factorize(table["location"], sort=True, use_na_sentinel=False)
    order = np.lexsort((days, rows))
    gaps = np.diff(days[order])[np.diff(rows[order]) == 0]
    if np.count_nonzero(gaps) < _FEWEST_STEPS - 1 or not (table["value"] > 0).any():
        return None
    # A sparse target lists few of its dates, and so has mostly longer gaps.
    usual = np.quantile(gaps[gaps > 0], 0.1, method="higher")
    calendar = min(DAILY, WEEKLY, MONTHLY, key=lambda own: abs(np.log(usual / own.mean_days)))
    if not 0.9 <= usual / calendar.mean_days <= 1.1:
        raise UserError(
            f"{path} has dates about {usual:.0f} days apart. A corpus holds daily, weekly and "
            "monthly series."
        )
    times = np.rint((days - days.min()) / calendar.mean_days).astype(int)
    values = np.full((rows.max() + 1, times.max() + 1), np.nan, np.float32)
    values[rows, times] = table["value"]
    return calendar, values, locations, float(days.min())
