"""Columns that the user did not name, but that are named like a role."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from outbreaklab.data.reading.numbers import MISSING, numeric_share
from outbreaklab.data.reading.sheet import Sheet, plain

_WHOLE_DATE = r"\d\W+\w+\W+\d"


def guessed(sheet: Sheet, role: str) -> str | None:
    """The header named `as_of`, `population` or `location`, unless its cells do not fit that role.

    A column that fits but for a few cells is kept, so that those are reported.
    """
    header = sheet.find(role)
    if header is None or (misfit := _misfit(sheet, header, role)) is None:
        return header
    sheet.notes.append(f"{sheet.name}: column {header!r} is left out, since {misfit}.")
    return None


def _misfit(sheet: Sheet, header: str, role: str) -> str | None:
    codes, texts = sheet.distinct(header)
    if (texts == "").all():
        return "it is empty"
    if role == "population" and numeric_share(sheet, header) < 0.5:
        return "it holds no numbers of people"
    if role != "as_of":
        return None
    filled = ~texts.str.casefold().isin(MISSING).to_numpy()
    dated = texts.str.contains(rf"\d{{4}}|{_WHOLE_DATE}").to_numpy()
    if dated[codes].sum() <= 0.5 * filled[codes].sum():
        return "it holds no dates of publication"
    if filled.sum() == 1:
        return "its one date is that of the export, and shows no revisions"
    return None


def dated_columns(sheet: Sheet) -> list[str]:
    """The headers under which most cells look like dates."""
    once = sheet.cells.columns.drop_duplicates(keep=False)
    return [
        header
        for header, (codes, texts) in zip(once, map(sheet.distinct, once), strict=True)
        if texts.str.contains(_WHOLE_DATE).to_numpy()[codes].mean() > 0.5
    ]


def names_of_codes(sheet: Sheet, headers: Sequence[str]) -> dict[str, str] | None:
    """By location, its name in a column such as `location_name`, where each has one of its own."""
    wanted = {plain(f"{own}_name") for own in (*headers, "location")}
    found = [own for own in sheet.cells.columns.drop_duplicates(keep=False) if plain(own) in wanted]
    if len(headers) != 1 or not found:
        return None
    codes, names = sheet.names(headers[0]), sheet.names(found[0])
    rows = np.unique(
        codes.codes.astype(np.int64) * len(names.categories) + names.codes, return_index=True
    )[1]
    pairs = pd.DataFrame({"code": codes[rows], "name": names[rows]}).query("name != ''")
    pairs = pairs.drop_duplicates("code", keep=False).drop_duplicates("name", keep=False)
    return dict(zip(pairs["code"], pairs["name"], strict=True))
