"""A user's own table of features and a target."""

from typing import Literal

import numpy as np
import pandas as pd

from outbreaklab.core import Table
from outbreaklab.core.privacy import without_identifiers
from outbreaklab.data.reading import Sheet, parse_numbers
from outbreaklab.data.reading.answers import ANSWERS, Coding, answers
from outbreaklab.data.reading.numbers import MARKS, MISSING, Decimal, numeric_share
from outbreaklab.data.sources.base import FileOptions, Source
from outbreaklab.data.sources.signs import sign_named
from outbreaklab.options import Names, options

# A column that is this numeric is a numeric column with a fault, not a column of categories.
_NUMERIC_SHARE = 0.8


@options
class TableSource(Source, FileOptions, Coding):
    """One row per case. Options: docs/your-data.md."""

    name: str = "table"
    target: str | None = None
    features: Names = ()
    categorical: Names = ()
    group: str | None = None
    id: str | None = None
    task: Literal["regression", "classification"] | None = None
    individuals: bool = True

    def load(self) -> Table:
        roles = {"target": self.target, "group": self.group, "id": self.id}
        named = [name for name in roles.values() if name]
        sheet = self.open([*named, *self.features, *self.categorical])
        target, group, row_id = (
            sheet.require(name, f"data.{role}") if name else None for role, name in roles.items()
        )
        features = [sheet.require(name, "data.features") for name in self.features] or [
            sheet.require(header) for header in sheet.cells
        ]
        features = [header for header in features if header not in (target, group, row_id)]
        as_text = {sheet.require(name, "data.categorical") for name in self.categorical}
        # Models take other numbers as they are, but a query reads a warning sign's as an answer.
        signs = [header for header in features if sign_named(header) and header not in as_text]
        sheet, coding = self.decoded(sheet, [*features, *filter(None, [target])], signs, signs)
        columns = {header: self._column(sheet, header, header in as_text) for header in features}
        for header in filter(None, (row_id, group)):
            columns[header] = np.asarray(sheet.labels(header), dtype=object)
        notes = list(sheet.notes)
        if target:
            columns[target] = self._outcome(sheet, target)
        frame = pd.DataFrame(columns)
        if target and (unknown := frame[target].isna()).any():
            notes.append(f"{unknown.sum():,} rows without {target!r} are left out.")
            frame = frame[~unknown].reset_index(drop=True)
        table = Table(
            name=sheet.name,
            frame=frame,
            features=tuple(features),
            target=target,
            group=group,
            id=row_id,
            individuals=self.individuals,
            notes=tuple(notes),
            coding=coding,
        )
        return table if self.features else without_identifiers(table)

    def _column(self, sheet: Sheet, header: str, as_text: bool) -> np.ndarray:
        return numbers_or_categories(sheet, header, as_text, self.decimal)

    def _outcome(self, sheet: Sheet, header: str) -> np.ndarray:
        if self.task == "regression":
            return self.numbers(sheet, header).values
        values = self._column(sheet, header, self.task == "classification")
        if values.dtype.kind == "f" and set(values[np.isfinite(values)]) == {0, 1}:
            return categories(sheet, header)
        return values if values.dtype.kind == "f" else without_marks(values)


def numbers_or_categories(
    sheet: Sheet, header: str, as_text: bool, decimal: Decimal | None
) -> np.ndarray:
    if not as_text and numeric_share(sheet, header) >= _NUMERIC_SHARE:
        return parse_numbers(sheet, header, decimal).values
    labels = categories(sheet, header)
    # Where TRUE and yes share a column, they are one category.
    spellings = set(labels) - {None}
    mixed = len(spellings) > 2 and all(name.casefold() in ANSWERS for name in spellings)
    return answers(sheet, header) if mixed else labels


def categories(sheet: Sheet, header: str) -> np.ndarray:
    """Labels, None where missing."""
    labels = sheet.names(header)
    # "None" is a common category, and among two-letter codes NA is Namibia.
    codes = labels.categories.str.fullmatch(r"[A-Z]{2}|").all()
    missing = MISSING - {"none"} - ({"na"} if codes else set())
    # Beside + or among words, - and * are labels. Beside numbers or yes and no, they are gaps.
    others = {name.casefold() for name in labels.categories} - MISSING
    if len(others) < 2 or not all(name in ANSWERS or name.isdigit() for name in others):
        missing -= MARKS
    names = [None if name.casefold() in missing else name for name in labels.categories]
    return np.array(names, dtype=object)[labels.codes]


def without_marks(labels: np.ndarray) -> np.ndarray:
    """Outcomes, among which `-` or `*` beside two classes in words means that none is known."""
    others = set(labels) - MARKS - {None}
    if len(others) < 2 or not all(name[-1].isalnum() for name in others):
        return labels
    return np.where(pd.Series(labels).isin(MARKS), np.array(None), labels)
