"""Columns that the user did not name, but that are named like a role."""

from outbreaklab.data.reading.numbers import MISSING, numeric_share
from outbreaklab.data.reading.sheet import Sheet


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
    dated = texts.str.contains(r"\d{4}|\d\W+\w+\W+\d").to_numpy()
    if dated[codes].sum() <= 0.5 * filled[codes].sum():
        return "it holds no dates of publication"
    if filled.sum() == 1:
        return "its one date is that of the export, and shows no revisions"
    return None
