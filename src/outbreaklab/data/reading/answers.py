"""Columns of yes and no, in words or in a questionnaire's codes."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from outbreaklab.core.table import Answers
from outbreaklab.data.reading.numbers import MISSING
from outbreaklab.data.reading.sheet import Sheet
from outbreaklab.errors import UserError, listed
from outbreaklab.options import Names, options

YES, NO, BLANK = "yes", "no", "blank"
ANSWERS = {
    **dict.fromkeys(("yes", "y", "true", "t", "present", "1", "1.0", "1,0", "1.00", "1,00"), YES),
    **dict.fromkeys(("no", "n", "false", "f", "absent", "0", "0.0", "0,0", "0.00", "0,00"), NO),
}
_BLANKS, _UNKNOWN = MISSING - {"none"}, {"unknown", "?"}
_TICKS = {"x", "\u2713", "\u2714", "\u2611"}
_CODES_FOR_UNKNOWN = {"9", "88", "97", "98", "99", "999", "-1", "-9", "-99"}
_MOST_CODES = 12


def code_of(text: str) -> str:
    text = re.sub(r"(?<=\d)[.,]0+$", "", text.strip().casefold())
    return BLANK if text in _BLANKS else text


def _is_number(code: str) -> bool:
    return code.removeprefix("-").isdecimal()


def answers(sheet: Sheet, header: str, coding: Answers | None = None) -> np.ndarray:
    """`yes`, `no` or None for each row, from its `coding` or from TRUE, y, 1 and their like."""
    codes, texts = sheet.distinct(header)
    coding = coding or {}
    stray = stray_answers(sheet, header) & ~texts.map(code_of).isin(list(coding)).to_numpy()[codes]
    if stray.any():
        raise sheet.fault(header, stray, "is not yes or no. Correct it, or leave the cell empty.")
    meanings = [coding.get(code_of(text), ANSWERS.get(text.casefold())) for text in texts]
    return np.array(meanings, dtype=object)[codes]


def stray_answers(sheet: Sheet, header: str) -> np.ndarray:
    """A mask of the cells that are neither yes, nor no, nor unknown."""
    codes, texts = sheet.distinct(header)
    return ~texts.str.casefold().isin([*ANSWERS, *_BLANKS, *_UNKNOWN]).to_numpy()[codes]


def codes_in(sheet: Sheet, header: str) -> set[str]:
    """The ways in which a column is filled in; none if they are too many for answers."""
    texts = sheet.distinct(header)[1]
    return set(texts.map(code_of)) - _UNKNOWN if len(texts) <= _MOST_CODES else set()


def is_ticked(found: set[str]) -> bool:
    """Whether a column says yes or nothing, so that a blank may be a no."""
    filled = found - {BLANK}
    return (
        BLANK in found
        and bool(filled)
        and all(ANSWERS.get(c) == YES or c in _TICKS for c in filled)
    )


def is_numbered(found: set[str], *, graded: bool = False) -> bool:
    """Whether numbers may stand for yes, no and unknown. Of `graded` ones, only 0 is surely no."""
    filled = found - {BLANK}
    plain = filled - _CODES_FOR_UNKNOWN
    unanchored = (
        graded and all(map(_is_number, filled)) and "0" not in filled and bool(filled - {"1"})
    )
    return plain == {"1", "2"} or (plain == {"0", "1"} and plain != filled) or unanchored


@options
class Coding:
    """What a file's codes mean, where its cells cannot tell. `blank` stands for an empty cell."""

    coded_yes: Names = ()
    coded_no: Names = ()
    coded_unknown: Names = ()

    def _declared(self) -> Answers:
        declared: Answers = {}
        for answer, codes in (
            (YES, self.coded_yes),
            (NO, self.coded_no),
            (None, self.coded_unknown),
        ):
            for code in map(code_of, codes):
                if declared.setdefault(code, answer) != answer:
                    raise UserError(
                        f"The code {code} has two meanings. Name it in only one of data.coded_yes, "
                        "data.coded_no and data.coded_unknown."
                    )
        return declared

    def decoded(
        self,
        sheet: Sheet,
        headers: Collection[str],
        numbered: Collection[str],
        graded: Collection[str],
    ) -> tuple[Sheet, dict[str, Answers]]:
        """The sheet with yes and no in the coded ones among `headers`, and their codings.

        Numbers count as codes only in the `numbered` columns. The `graded` ones are warning signs.
        """
        codings = {}
        for header in headers:
            found = codes_in(sheet, header)
            has_codes = header in numbered and (
                found - {BLANK} - set(ANSWERS) or found - {BLANK} == {"1"}
            )
            if coding := self._coding(found, bool(has_codes)):
                codings[header] = coding
            elif is_ticked(found) or (
                header in numbered and is_numbered(found, graded=header in graded)
            ):
                raise _question(sheet, header, found)
        if not codings:
            return sheet, {}
        cells = sheet.cells.copy()
        for header, coding in codings.items():
            cells[header] = answers(sheet, header, coding)
        note = f"Read as yes and no, by the codes that were given: {listed(codings, 20)}."
        if never := [header for header in codings if not cells[header].eq(YES).any()]:
            note += f" By them, nobody has {listed(never, 20)}."
        return replace(sheet, cells=cells, notes=[*sheet.notes, note]), codings

    def _coding(self, found: set[str], has_codes: bool) -> Answers | None:
        """The declared codes, if they explain a column that the usual words do not."""
        declared = self._declared()
        blank, filled = declared.pop(BLANK, "unsaid"), found - {BLANK}
        coding = declared if has_codes and filled & declared.keys() else {}
        usual = ANSWERS | dict.fromkeys(_TICKS, YES)
        if coding.get("1", YES) != YES or coding.get("0", NO) != NO:
            usual = {code: answer for code, answer in usual.items() if not _is_number(code)}
        if not filled or not filled <= coding.keys() | usual.keys():
            return None
        coding = {code: usual[code] for code in filled & usual.keys()} | coding
        if BLANK in found and {coding[code] for code in filled} - {None} == {YES}:
            return None if blank == "unsaid" else coding | {BLANK: blank}
        return coding if has_codes and filled & declared.keys() else None


def _question(sheet: Sheet, header: str, found: set[str]) -> UserError:
    place, filled = f"{sheet.name}, column {header!r}", sorted(found - {BLANK})
    if is_ticked(found):
        return UserError(
            f"{place} holds only {listed(filled)} and blanks. Say what a blank means in such columns: "
            "data.coded_no=[blank] or data.coded_unknown=[blank]."
        )
    unknown = ",".join(code for code in filled if code in _CODES_FOR_UNKNOWN)
    example = [
        *([] if "0" in found else ["data.coded_yes=[1]", "data.coded_no=[2]"]),
        *([f"data.coded_unknown=[{unknown}]"] if unknown else []),
    ]
    return UserError(
        f"{place} holds only {listed(filled)}, which may be codes for yes and no. Say which is which, "
        f"as in {' '.join(example)}. Name any columns that hold no answers, and no warning sign, in "
        "data.categorical."
    )
