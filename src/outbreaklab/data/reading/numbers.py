"""Parsing a column of numbers by one convention."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from outbreaklab.data.reading.sheet import Sheet

Decimal = Literal["point", "comma"]

MISSING = frozenset(
    {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "--", ".", "..", ":", "*"}
)
MARKS = frozenset({"-", "--", "*"})
_NEEDS_NO_CLEANING = "(-?[0-9][0-9.]*(e[+-]?[0-9]+)?|NA)?"
_BLANK = ("", "-", "--")
# ILINet, among others, writes X for a figure that is not available.
_NO_NUMBER = MISSING | {"x"}
_CURRENCY = "(?:us|[acr]|nz|hk)?[$\u00a2-\u00a5\u20a0-\u20bf]|usd|eur|gbp|chf|cad|aud|jpy|inr"

_SPELLINGS: dict[Decimal, str] = {
    "point": r"[+-]?(([1-9]\d{0,2}(,\d{3})+|\d+)(\.\d*)?|\.\d+)(e[+-]?\d+)?",
    "comma": r"[+-]?(([1-9]\d{0,2}(\.\d{3})+|\d+)(,\d*)?|,\d+)(e[+-]?\d+)?",
}


@dataclass(frozen=True)
class Numbers:
    """Floats, NaN where missing. A `censored` count such as `<5` holds half its limit.

    Args:
        blank: The missing cells that are empty or hold a dash, and so may stand for zero.
        percent: Whether the cells are written with a percent sign.
    """

    values: np.ndarray
    censored: np.ndarray
    blank: np.ndarray
    percent: bool = False


def parse_numbers(sheet: Sheet, header: str, decimal: Decimal | None = None) -> Numbers:
    """Parse a column, refusing stray text and numbers that can be read in two ways."""
    column = sheet.cells[header]
    if pd.api.types.is_numeric_dtype(column):
        values, censored = column.to_numpy(float, na_value=np.nan), np.zeros(len(column), bool)
        blank, percent = np.isnan(values), False
    else:
        codes, texts = sheet.distinct(header)
        digits, limited, missing = _bare_digits(texts)
        decimal = decimal or _decimal_mark(sheet, header, codes, digits)
        stray = ~(missing | digits.str.fullmatch(_SPELLINGS[decimal]).to_numpy())
        if stray.any():
            raise sheet.fault(
                header, stray[codes], "is not a number. Correct it, or leave the cell empty."
            )
        grouping, mark = ",." if decimal == "point" else ".,"
        parsed = digits.str.replace(grouping, "").str.replace(mark, ".").where(~missing)
        values = parsed.astype(float).to_numpy() * np.where(limited, 0.5, 1)
        values, censored = values[codes], limited[codes]
        blank = digits.isin(_BLANK).to_numpy()[codes]
        percent = bool(texts.str.endswith(("%", "\uff05")).any())
    if np.isinf(values).any():
        raise sheet.fault(header, np.isinf(values), "is not a finite number.")
    return Numbers(values, censored, blank, percent)


def numeric_share(sheet: Sheet, header: str) -> float:
    """The share of a column's filled cells that look like quantities; codes like `01` do not."""
    if pd.api.types.is_bool_dtype(sheet.cells[header]):
        return 0.0
    if pd.api.types.is_numeric_dtype(sheet.cells[header]):
        return 1.0
    codes, texts = sheet.distinct(header)
    digits, _, missing = _bare_digits(texts)
    if digits.str.fullmatch(r"0\d+").any():
        return 0.0
    numeric = digits.str.fullmatch("|".join(f"({s})" for s in _SPELLINGS.values())).to_numpy()
    return float(numeric[codes].sum() / max(1, (~missing)[codes].sum()))


def _bare_digits(texts: pd.Series) -> tuple[pd.Series, np.ndarray, np.ndarray]:
    if texts.str.fullmatch(_NEEDS_NO_CLEANING).all():
        return texts, np.zeros(len(texts), bool), ~texts.str.contains("[0-9]").to_numpy()
    texts = (
        texts.str.normalize("NFKC").str.lower().str.replace("[\u2212\u2013\u2014]", "-", regex=True)
    )
    texts = _without_currency(texts)
    missing = texts.isin(_NO_NUMBER).to_numpy()
    digits = texts.str.replace("(\\d)[ '\u2019](\\d{3})", r"\1\2", regex=True)
    digits = digits.str.replace("(\\d{3})[ '\u2019](\\d{3})", r"\1\2", regex=True)
    limited = digits.str.match("<|\u2264").to_numpy()
    digits = digits.str.replace("^(<=?|\u2264) *", "", regex=True)
    # A percent sign on only some cells would mix two scales, so there it stays stray text.
    if digits[~missing].str.endswith("%").all():
        digits = digits.str.rstrip(" %")
    return digits, limited, missing


def _without_currency(texts: pd.Series) -> pd.Series:
    """Amounts of money as bare numbers. Several currencies are several scales, and stay text."""
    priced = texts[texts.str.contains(_CURRENCY)]
    if priced.str.extract(f"({_CURRENCY})")[0].nunique() != 1:
        return texts
    bare = texts.str.replace(f" *(?:{_CURRENCY}) *", "", regex=True)
    return bare.str.replace(r"^\((.*)\)$", r"-\1", regex=True)


def _decimal_mark(sheet: Sheet, header: str, codes: np.ndarray, digits: pd.Series) -> Decimal:
    point, comma = (digits.str.fullmatch(spelling).to_numpy() for spelling in _SPELLINGS.values())
    only_point, only_comma = (point & ~comma)[codes].sum(), (comma & ~point)[codes].sum()
    if only_point or only_comma:
        return "point" if only_point >= only_comma else "comma"
    # What remains with a mark in it, such as 1.234 or 1,234, fits both conventions.
    doubtful = {",": "[^\\s\\S]", ";": "[.,]", "": "[.,]"}.get(sheet.separator, ",")
    ambiguous = digits.str.contains(doubtful).to_numpy() & point & comma
    if ambiguous.any():
        raise sheet.fault(
            header,
            ambiguous[codes],
            "could have a decimal mark or a thousands separator. "
            "Name the decimal mark: data.decimal=point or data.decimal=comma.",
        )
    return "point"
