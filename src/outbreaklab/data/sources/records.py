"""Records of people, from one file or many, kept one by one or as counts of distinct rows."""

import functools
import glob
from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from outbreaklab.core import Table
from outbreaklab.core.privacy import without_identifiers
from outbreaklab.core.table import Answers, count_rows
from outbreaklab.data.reading import Sheet, read_sheet
from outbreaklab.data.reading.answers import ANSWERS, Coding, answers, stray_answers
from outbreaklab.data.reading.numbers import Decimal
from outbreaklab.data.reading.sheet import plain
from outbreaklab.data.sources.base import FileOptions, Source
from outbreaklab.data.sources.pieces import is_long, read_in_pieces
from outbreaklab.data.sources.severity import GROUP, Rule, header_of, spellings
from outbreaklab.data.sources.signs import sign_named
from outbreaklab.data.sources.table import categories, numbers_or_categories, without_marks
from outbreaklab.errors import UserError, listed
from outbreaklab.options import Names, options

Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
"""Like the built-in `map`; it may call the function in other processes."""

_TABLE_SUFFIXES = {".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet"}
_MOST_DISTINCT_ROWS = 1_000_000
# A column with this share of yes and no is one of answers with a fault, not one of categories.
_ANSWER_SHARE = 0.95


@dataclass(frozen=True)
class Tally:
    """Rows as they were written, and how often each occurs."""

    sheet: Sheet
    counts: np.ndarray

    def take(self, keep: np.ndarray) -> Tally:
        return Tally(self.sheet.take(keep), self.counts[keep])


@options
class RecordSource(Source, Coding):
    """Records with a target of classes. Options: docs/symptom-networks.md.

    Args:
        complete: Columns that a record must have filled in to be kept.
        rule: Derives the column `symptom_group`, which is then the default target.
        counted: Whether to keep only the distinct rows and their counts.
    """

    target: str | None = None
    features: Names = ()
    categorical: Names = ()
    complete: Names = ()
    rule: Rule | None = None
    counted: bool | None = False

    @abstractmethod
    def read(self, mapper: Mapper) -> Tally: ...

    def counts_rows(self) -> bool:
        return bool(self.counted)

    def decimal_mark(self) -> Decimal | None:
        return None

    def columns(self) -> list[str]:
        """The headers that the options name."""
        named = [*self.features, *self.categorical, *self.complete, *filter(None, [self.target])]
        return [
            *(s for name in named for s in spellings(name)),
            *(self.rule.columns if self.rule else ()),
        ]

    def load(self, mapper: Mapper = map) -> Table:
        tally, coding = self._decoded(self.read(mapper))
        sheet, notes = tally.sheet, list(tally.sheet.notes)
        if self.complete:
            filled = [
                without_marks(categories(sheet, header_of(sheet, name, "data.complete")))
                for name in self.complete
            ]
            tally = _keep(
                tally, pd.notna(np.array(filled)).all(axis=0), listed(self.complete, 3), notes
            )
            sheet = tally.sheet
        if self.rule and self.target in (None, GROUP):
            target, outcome = GROUP, self.rule.groups(sheet)
            notes += self.rule.notes(sheet)
        elif self.target:
            target = sheet.require(self.target, "data.target")
            outcome = without_marks(self._column(tally, target, as_text=True))
        else:
            raise UserError(
                f"Name the column to predict with data.target=COLUMN. {sheet.name} has "
                f"{listed(sheet.cells, 20)}."
            )
        as_text = {sheet.require(name, "data.categorical") for name in self.categorical}
        headers = [header_of(sheet, name, "data.features") for name in self.features or sheet.cells]
        columns = {h: self._column(tally, h, h in as_text) for h in headers if h != target}
        known = pd.notna(outcome)
        counts = _keep(tally, known, target, notes).counts
        table = Table(
            name=sheet.name,
            frame=pd.DataFrame(columns | {target: outcome})[known].reset_index(drop=True),
            features=tuple(columns),
            target=target,
            notes=tuple(notes),
            coding=coding,
        )
        table = replace(table, counts=counts) if self.counts_rows() else table
        table = table if self.features else without_identifiers(table)
        return table.counted() if self.counts_rows() else table

    def _decoded(self, tally: Tally) -> tuple[Tally, dict[str, Answers]]:
        sheet = tally.sheet
        signs = [header for header in sheet.cells if sign_named(header)]
        used = {*map(sheet.find, self.columns()), *(signs if self.rule else ())}
        headers = [header for header in sheet.cells if header in used or not self.features]
        # The classes of a target need no meaning, but a warning sign's always do.
        labelled = {sheet.find(name) for name in filter(None, (*self.categorical, self.target))}
        numbered = [header for header in headers if header not in labelled or header in signs]
        sheet, coding = self.decoded(sheet, headers, numbered, set(signs) - labelled)
        return Tally(sheet, tally.counts), coding

    def _column(self, tally: Tally, header: str, as_text: bool) -> np.ndarray:
        sheet = tally.sheet
        codes, texts = sheet.distinct(header)
        stray, said = stray_answers(sheet, header), texts.str.casefold().isin(list(ANSWERS))
        sure, strays = tally.counts[said.to_numpy()[codes]].sum(), tally.counts[stray].sum()
        # Only words show a faulty column of answers: 0 and 1 with an occasional 2 is a count.
        in_words = (said & texts.str.fullmatch("[A-Za-z]{2,}")).any()
        faulty = in_words and not as_text and sure >= _ANSWER_SHARE * (sure + strays)
        if sure and (faulty or not strays):
            return answers(sheet, header)
        return numbers_or_categories(sheet, header, as_text, self.decimal_mark())


def _keep(tally: Tally, keep: np.ndarray, needed: str, notes: list[str]) -> Tally:
    if not keep.any():
        raise UserError(f"No record of {tally.sheet.name} has a value for {needed}.")
    if not keep.all():
        notes.append(f"{tally.counts[~keep].sum():,} records that lack {needed} are left out.")
    return tally.take(keep)


@options
class RecordFiles(RecordSource, FileOptions):
    """`path` is a file, a folder of files or a pattern. Several files, or a long one, are counted."""

    name: str = "records"
    counted: bool | None = None

    def files(self) -> list[Path]:
        path = self.path.expanduser()
        if path.is_dir():
            found = [
                p for p in path.glob("[!.~]*") if _TABLE_SUFFIXES & {s.lower() for s in p.suffixes}
            ]
            if not found:
                raise UserError(f"{path} holds no CSV, TSV, Excel or Parquet file.")
            return sorted(found)
        matches = [] if path.exists() else glob.glob(str(path))  # noqa: PTH207  (it may be absolute)
        return sorted(map(Path, matches)) or [path]

    def counts_rows(self) -> bool:
        if self.counted is not None:
            return self.counted
        first, *others = self.files()
        return bool(others) or is_long(first)

    def decimal_mark(self) -> Decimal | None:
        return self.decimal

    def read(self, mapper: Mapper) -> Tally:
        reader = FileReader(
            columns=[*self.columns(), *self.filter],
            only_named=bool(self.features),
            signs=self.rule is not None,
            counted=self.counts_rows(),
            encoding=self.encoding,
            worksheet=self.sheet,
            header_row=self.header_row,
        )
        return filtered(reader.read_all(str(self.path), self.files(), mapper), self.filter)


def filtered(tally: Tally, wanted: dict[str, tuple[str, ...]]) -> Tally:
    """Filtered after the files are joined, since any one of them may hold no match."""
    for name, values in wanted.items():
        labels = tally.sheet.labels(tally.sheet.require(name))
        matching = np.array([plain(label) in map(plain, values) for label in labels.categories])
        if not matching.any():
            raise UserError(
                f"data.filter: no row of {tally.sheet.name} has {name} = {listed(values)}. "
                f"That column holds {listed(labels.categories)}."
            )
        tally = tally.take(matching[labels.codes])
    return tally


@dataclass(frozen=True, kw_only=True)
class FileReader:
    """Counts each file, or piece of a large one, on its own, so that memory stays bounded.

    Columns are typed only after the files are joined, and so alike in all of them.

    Args:
        signs: Whether columns that word a warning sign are kept, even if they are not named.
    """

    columns: list[str]
    only_named: bool
    counted: bool
    signs: bool = False
    encoding: str | None = None
    worksheet: str | None = None
    header_row: int | None = None

    def read_all(self, name: str, files: Sequence[Path], mapper: Mapper) -> Tally:
        if len(files) == 1:
            return self(files[0])
        tallies = mapper(self, [path.resolve() for path in files])
        joined = functools.reduce(self._add, map(_placed, tallies))
        return Tally(replace(joined.sheet, name=name), joined.counts)

    def __call__(self, path: Path) -> Tally:
        sheets = read_in_pieces(path, self._read) if self.counted else [self._read(path)]
        return functools.reduce(self._add, map(self._as_text, sheets))

    def _read(self, path: Path) -> Sheet:
        whole = not self.only_named or self.signs
        sheet = read_sheet(
            path,
            self.columns,
            encoding=self.encoding,
            sheet=self.worksheet,
            header_row=self.header_row,
            only_expected=not whole,
        )
        if self.only_named and self.signs:
            named = set(map(plain, self.columns))
            keep = [
                plain(header) in named or sign_named(header) is not None for header in sheet.cells
            ]
            return replace(sheet, cells=sheet.cells.loc[:, keep])
        return sheet

    def _as_text(self, sheet: Sheet) -> Tally:
        tally = self._tally(sheet, None)
        texts = {sheet.require(h): tally.sheet.distinct(sheet.require(h)) for h in sheet.cells}
        cells = pd.DataFrame({h: words.array.take(codes) for h, (codes, words) in texts.items()})
        return Tally(replace(sheet, cells=cells.set_axis(tally.sheet.cells.index)), tally.counts)

    def _tally(self, sheet: Sheet, counts: np.ndarray | None) -> Tally:
        if not self.counted:
            return Tally(sheet, np.ones(len(sheet), int))
        cells, counts = count_rows(sheet.cells, counts)
        if len(cells) > _MOST_DISTINCT_ROWS:
            raise UserError(
                f"{sheet.name} has over {_MOST_DISTINCT_ROWS:,} distinct rows, so counting saves "
                f"nothing. Leave out or round columns such as {cells.nunique().idxmax()!r} "
                "(data.features=[...])."
            )
        return Tally(replace(sheet, cells=cells), counts)

    def _add(self, total: Tally, part: Tally) -> Tally:
        first, other = total.sheet, part.sheet
        for one, another in ((first, other), (other, first)):
            if lacking := [header for header in one.cells if another.find(header) is None]:
                raise UserError(
                    f"{another.name} has no column {lacking[0]!r}, but {Path(one.name).name} has. "
                    "Give all files the same columns, or choose them with data.features=[...]."
                )
        aligned = other.cells[[other.require(header) for header in first.cells]]
        cells = pd.concat([first.cells, aligned.set_axis(first.cells.columns, axis=1)])
        # The separator with the most doubt about decimal marks speaks for all files.
        separator = max(first.separator, other.separator, key=lambda s: (s == ";", s != ","))
        joined = Sheet(first.name, cells, separator, [*first.notes, *other.notes])
        return self._tally(joined, np.concatenate([total.counts, part.counts]))


def _placed(tally: Tally) -> Tally:
    """Row numbers that name their file, for messages about the joined rows."""
    sheet = tally.sheet
    rows = sheet.cells.index.astype(str) + f" of {Path(sheet.name).name}"
    return Tally(replace(sheet, cells=sheet.cells.set_axis(rows)), tally.counts)
