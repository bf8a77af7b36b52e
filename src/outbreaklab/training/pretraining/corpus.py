"""A folder of real surveillance data, read up to a date."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import pandas as pd

from outbreaklab.core import Panel
from outbreaklab.errors import UserError, listed
from outbreaklab.training.pretraining.series import DAYS, YEAR, Frequency

_COLUMNS = ("date", "location", "target", "value")
_SUFFIXES = (".parquet", ".csv")
_FEWEST_STEPS = 8
_MOST_YEARS = 20


@dataclass(frozen=True)
class RealPanel:
    """One target of one dataset. `weight` is its share of the real examples."""

    dataset: str
    frequency: Frequency
    values: np.ndarray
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
    """Each target of a panel that has a value above zero. Together they weigh `weight`."""
    targets = panel.series.groupby("target", observed=True).indices.values()
    parts = [panel.values[rows].astype(np.float32) for rows in targets]
    parts = [values for values in parts if (values > 0).any()]
    first_day = float(panel.start.astype(int))
    return [
        RealPanel(panel.name, panel.calendar.frequency, values, first_day, weight / len(parts))
        for values in parts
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
    for path in _files(folder):
        table = _known(_read(path), until)
        grids = [grid for _, part in table.groupby("target") if (grid := _grid(part, path))]
        if not grids:
            continue
        newest.append(max(table[name].max() for name in ("date", "as_of") if name in table))
        sizes = np.array([np.count_nonzero(values > 0) for _, values, _ in grids], float)
        years = max(values.shape[1] * DAYS[frequency] / YEAR for frequency, values, _ in grids)
        # Another year brings another epidemic, while another place mostly repeats the same one.
        weight = np.sqrt(min(years, _MOST_YEARS)) * (sizes.sum() / years) ** 0.25
        for pattern, factor in (emphasis or {}).items():
            if fnmatch(path.stem, pattern):
                weight *= factor
        shares = np.sqrt(sizes) / np.sqrt(sizes).sum()
        panels += [
            RealPanel(path.stem, *grid, weight * share)
            for grid, share in zip(grids, shares, strict=True)
        ]
    if not panels:
        raise UserError(
            f"{folder} has no series of {_FEWEST_STEPS} or more values"
            f"{f' up to until={until}' if until else ''}. Add data, or leave out corpus=."
        )
    return Corpus(tuple(panels), str(max(newest).date()))


def _files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise UserError(f"corpus={folder} is not a folder. Name one with CSV or Parquet files.")
    files = sorted(path for path in folder.iterdir() if path.suffix in _SUFFIXES)
    index = folder / "index.csv"
    if not index.exists():
        return files
    uses = pd.read_csv(index, dtype=str)
    if not {"name", "use"} <= set(uses):
        raise UserError(f"{index} needs the columns name and use. Add them, or remove the file.")
    allowed = set(uses.loc[uses["use"] == "train", "name"])
    return [path for path in files if path.stem in allowed]


def _read(path: Path) -> pd.DataFrame:
    try:
        if path.suffix == ".parquet":
            table = pd.read_parquet(path)
        else:
            table = pd.read_csv(path, dtype={"location": str, "target": str})
        if missing := {"date", "value"} - set(table):
            raise UserError(
                f"{path} has no column {listed(sorted(missing))}. A corpus file has the columns "
                f"{listed(_COLUMNS)}, of which location and target may be left out."
            )
        for name in {"date", "as_of"} & set(table):
            table[name] = pd.to_datetime(table[name], format="ISO8601")
        table["value"] = pd.to_numeric(table["value"])
    except (OSError, ValueError) as error:
        reason = str(error).splitlines()[0]
        raise UserError(
            f"Could not read {path}: {reason} Dates must be like 2024-01-31, and values numbers."
        ) from error
    return table.assign(**{name: "all" for name in _COLUMNS if name not in table})


def _known(table: pd.DataFrame, until: str | None) -> pd.DataFrame:
    table = table[(table["value"] >= 0) & np.isfinite(table["value"]) & table["date"].notna()]
    for name in ("date", "as_of"):
        if until and name in table:
            table = table[table[name] <= pd.Timestamp(until)]
    return table.sort_values("as_of", kind="stable") if "as_of" in table else table


def _grid(table: pd.DataFrame, path: Path) -> tuple[Frequency, np.ndarray, float] | None:
    """One target as an array of (locations, steps), or None if there is too little of it."""
    days = table["date"].to_numpy("datetime64[D]").astype(int)
    rows = pd.factorize(table["location"], sort=True, use_na_sentinel=False)[0]
    order = np.lexsort((days, rows))
    gaps = np.diff(days[order])[np.diff(rows[order]) == 0]
    if np.count_nonzero(gaps) < _FEWEST_STEPS - 1 or not (table["value"] > 0).any():
        return None
    if "as_of" not in table and not gaps.all():
        raise UserError(
            f"{path} has several values for one date, location and target. "
            "Sum them, or tell them apart in the column target."
        )
    usual = np.median(gaps[gaps > 0])
    frequency = min(DAYS, key=lambda name: abs(np.log(usual / DAYS[name])))
    times = np.rint((days - days.min()) / DAYS[frequency]).astype(int)
    values = np.full((rows.max() + 1, times.max() + 1), np.nan, np.float32)
    values[rows, times] = table["value"]
    return frequency, values, float(days.min())
