"""The cases of a line list that lack a date or a place."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from outbreaklab.data.reading import Sheet
from outbreaklab.data.reading.numbers import MISSING

NO_PLACE = "(no place)"


def _cases(count: int) -> str:
    return "1 case has" if count == 1 else f"{count:,} cases have"


def without_undated(sheet: Sheet, headers: Sequence[str]) -> Sheet:
    undated = np.zeros(len(sheet), bool)
    for codes, texts in map(sheet.distinct, headers):
        undated |= texts.str.casefold().isin([*MISSING, "nat", "unknown"]).to_numpy()[codes]
    if undated.all() or not undated.any():
        return sheet
    sheet.notes.append(f"{sheet.name}: {_cases(undated.sum())} no date, and cannot be counted.")
    return sheet.take(~undated)


def with_unplaced(
    sheet: Sheet, headers: Sequence[str], parent: str | None, later: np.ndarray
) -> Sheet:
    """Cases without a place become one of their own, within any parent, so that totals hold them.

    `later` is a mask of the rows that are not counted.
    """
    places = {header: np.asarray(sheet.labels(header), object) for header in headers}
    unplaced = np.any([own == "" for own in places.values()], axis=0)
    if not unplaced.any():
        return sheet
    labels, cells = np.array(NO_PLACE), {}
    if parent:
        parents = np.asarray(sheet.names(above := sheet.require(parent, "data.parent")), object)
        if len(named := set(parents) - {""}) == 1:
            cells[above] = parents = np.where(unplaced, named.pop(), parents)
        labels = np.where(parents == "", NO_PLACE, "(no place in " + parents + ")")
    cells |= {header: np.where(own == "", labels, own) for header, own in places.items()}
    if count := (unplaced & ~later).sum():
        sheet.notes.append(
            f"{sheet.name}: {_cases(count)} no place, and count as {NO_PLACE} and in totals."
        )
    return replace(sheet, cells=sheet.cells.assign(**cells))
