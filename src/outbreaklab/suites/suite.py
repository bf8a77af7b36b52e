"""A suite: a table with a row for each test bed."""

import datetime as dt
import json
import os
import shlex
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow.parquet
from pydantic import PositiveInt

from outbreaklab.config.groups import PACKAGED
from outbreaklab.core.build import construct
from outbreaklab.data.reading import read_sheet
from outbreaklab.errors import UserError, listed
from outbreaklab.options import option_fields, options

_SUFFIXES = ("", ".parquet", ".csv", ".tsv", ".xlsx")
_FEWEST_VALUES = 3


@options
class Bed:
    """One dataset, and the origins at which it is forecast. Columns: docs/benchmark.md.

    Attributes:
        kind: Beds of one kind are also summed up together.
        history: How many recent steps models see; all by default.
        shift: Weeks by which the dates that models see are moved.
        options: Any further words of `run`.
        suite: The file that lists it.
    """

    bed: str
    suite: Path
    kind: str
    dataset: str | None = None
    target: str | None = None
    start: dt.date | None = None
    end: dt.date | None = None
    stride: PositiveInt | None = None
    history: PositiveInt | None = None
    shift: int = 0
    options: str = ""

    def words(self) -> list[str]:
        """The bed as words of `run`."""
        lexer = shlex.shlex(self.options, posix=True)
        lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
        try:
            own = list(lexer)
        except ValueError as error:
            raise UserError(f"options cannot be split into words: {error}.") from error
        if not self.dataset and not any(word.startswith("data=") for word in own):
            raise UserError(
                "Name a file in the column dataset, or a source in options, as data=NAME."
            )
        folds = {
            "start": self.start,
            "end": self.end,
            "stride": self.stride,
            "window": self.history,
        }
        if self.start:
            folds["min_history"] = _FEWEST_VALUES
        cv = [f"cv.{name}={value}" for name, value in folds.items() if value is not None]
        return [*self._data_words(), *cv, *own]

    def _data_words(self) -> list[str]:
        if not self.dataset:
            return []
        path = self._file(self.dataset)
        words = [
            f"data={'hub' if path.is_dir() else 'csv'}",
            f"data.path={json.dumps(str(path), ensure_ascii=False)}",
        ]
        if not self.target:
            return words
        option = "filter.target" if path.is_file() and _has_target_column(path) else "target"
        return [*words, f"data.{option}={json.dumps(self.target, ensure_ascii=False)}"]

    def _file(self, name: str) -> Path:
        folders = [self.suite.parent]
        if mirror := os.environ.get("OUTBREAKLAB_DATA"):
            folders += [Path(mirror, "corpus"), Path(mirror, "contests")]
        paths = (folder / Path(name + end).expanduser() for folder in folders for end in _SUFFIXES)
        if found := next(
            (path for path in paths if path.is_file() or (path / "hub-config").is_dir()), None
        ):
            return found
        raise UserError(
            f"There is no dataset {name}. Put its file beside the suite, or in the folder "
            "corpus or contests of the mirror that OUTBREAKLAB_DATA names."
        )


def read_suites(names: Sequence[str]) -> list[Bed]:
    """The beds of suite files, or of the packaged suites of those names."""
    beds = [bed for name in names for bed in _read(_located(name))]
    labels = pd.Series([bed.bed for bed in beds])
    if labels.duplicated().any():
        raise UserError(
            f"suite: two beds are named {labels[labels.duplicated()].iloc[0]}. Rename one."
        )
    return beds


def _located(name: str) -> Path:
    packaged = {path.stem: path for path in sorted((PACKAGED / "suites").glob("*.csv"))}
    if (path := Path(name).expanduser()).is_file():
        return path
    if name not in packaged:
        raise UserError(
            f"suite={name} is no file, and none of the packaged suites: {listed(packaged)}."
        )
    return packaged[name]


def _read(path: Path) -> list[Bed]:
    try:
        table = pd.read_csv(path, dtype=str, keep_default_na=False, index_col=False)
    except ValueError as error:
        raise UserError(f"{path} is not a suite, which is a CSV file in UTF-8: {error}") from error
    table = table.rename(columns=str.strip)
    if "bed" not in table or table.empty:
        raise UserError(f"{path} needs a column named bed, and a row for each bed.")
    known = table.filter(list(option_fields(Bed)))
    beds = []
    for number, row in enumerate(known.to_dict("records"), start=2):
        cells = {name: cell.strip() for name, cell in row.items() if cell.strip()}
        try:
            beds.append(construct(Bed, {"kind": path.stem} | cells | {"suite": path}, ""))
        except UserError as error:
            raise UserError(f"{path}, row {number}: {error}") from error
    return beds


def _has_target_column(path: Path) -> bool:
    if path.suffix == ".parquet":
        return "target" in pyarrow.parquet.read_schema(path).names
    return bool(read_sheet(path, ["date", "target"]).find("target"))
