"""Recognising warning signs, however a column words or grades them."""

import re
from collections.abc import Mapping

import numpy as np

from outbreaklab.data.reading import Sheet
from outbreaklab.data.reading.answers import ANSWERS, NO, YES
from outbreaklab.data.reading.numbers import MISSING
from outbreaklab.errors import listed

WARNING_SIGNS = {"sob": "breathlessness", "chest_pain": "chest pain", "confusion": "confusion"}
_WORDINGS = {
    "sob": r"\bsob\b|breathless|dyspn|air hunger|respiratory distress|labou?red resp|gasping"
    r"|(short|out|lack|trouble|difficult|hard|problem|labou?red|struggl|unable|can t|cannot).*breath"
    r"|breath.*(short|trouble|difficult|problem|issue)",
    "chest_pain": r"chest.*(pain|ache|pressure|tight|discomfort)|(pain|pressure|tight).*chest|angina",
    "confusion": r"confus|disorient|deliri|altered (mental|conscious)",
}
_DENIALS = {
    "none",
    "negative",
    "neg",
    "never",
    "nil",
    "normal",
    "denied",
    "denies",
    "not present",
    "not at all",
}
_UNKNOWN = {*MISSING - {"none"}, "unknown", "?", "not known", "not recorded", "any", "(other)"}


def sign_named(header: str) -> str | None:
    """The warning sign that a column is about, as in `Trouble breathing` or `sob_severity`."""
    words = " ".join(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header).lower()))
    return next((sign for sign, wording in _WORDINGS.items() if re.search(wording, words)), None)


def sign_answer(value: str) -> str | None:
    """`yes` for any grade of a sign, `no` for its absence, and None if the value does not say."""
    value = value.strip().casefold()
    if value in _UNKNOWN:
        return None
    # A numeric grade of zero, or the bin that holds only that.
    is_zero = re.fullmatch(r"0+([.,]0*)?|up to 0(\.\d+)?", value)
    return NO if is_zero or value in _DENIALS or ANSWERS.get(value) == NO else YES


def sign_columns(sheet: Sheet, sign: str) -> list[str]:
    return [header for header in sheet.cells if sign_named(header) == sign]


def sign_answers(sheet: Sheet, headers: list[str]) -> np.ndarray:
    """For each row, `yes` if any of the columns shows the sign, else `no` if any denies it."""
    columns = [sheet.distinct(header) for header in headers]
    said = np.array(
        [np.array([sign_answer(text) for text in texts], object)[codes] for codes, texts in columns]
    )
    return np.where(
        (said == YES).any(axis=0), YES, np.where((said == NO).any(axis=0), NO, np.array(None))
    )


def recognised(signs: Mapping[str, str | None]) -> str:
    """A note on which columns were read as warning signs, given each one's `sign_named`."""
    found = [f"{header} ({WARNING_SIGNS[sign]})" for header, sign in signs.items() if sign]
    if not found:
        return f"No column was recognised as a warning sign ({listed(WARNING_SIGNS.values())})."
    return f"Columns recognised as warning signs: {listed(found, 20)}."
