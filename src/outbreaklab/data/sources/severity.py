"""The rule that gives records a symptom group. It does not diagnose."""

from collections.abc import Iterable, Mapping
from dataclasses import field

import numpy as np

from outbreaklab.data.reading import Sheet
from outbreaklab.data.reading.answers import NO, YES, answers
from outbreaklab.data.reading.sheet import plain
from outbreaklab.data.sources.signs import (
    WARNING_SIGNS,
    recognised,
    sign_answers,
    sign_columns,
    sign_named,
)
from outbreaklab.data.sources.table import categories
from outbreaklab.errors import listed
from outbreaklab.options import Names, options

GROUP = "symptom_group"
NOT_A_DIAGNOSIS = (
    "A symptom group comes from a rule. It is not a diagnosis, nor clinically validated."
)
_OTHER_NAMES = {
    "sob": (
        *("breathlessness", "breathless", "shortness of breath", "short of breath"),
        *("difficulty breathing", "dyspnea", "dyspnoea"),
    ),
    "confusion": ("confused",),
    "diarrhea": ("diarrhoea",),
    "muscle_sore": ("muscle pain",),
}


def spellings(symptom: str) -> tuple[str, ...]:
    return (symptom, *_OTHER_NAMES.get(symptom, ()))


def symptom_named(name: str, symptoms: Iterable[str]) -> str | None:
    """Which of `symptoms` a user's word means, if any."""
    return next((s for s in symptoms if plain(name) in map(plain, spellings(s))), None)


def require_safe(at_least: Mapping[str, int], mildest: int) -> None:
    if unsafe := [sign for sign in WARNING_SIGNS if at_least.get(sign, mildest) <= mildest]:
        raise ValueError(f"at_least must lift {listed(unsafe)} above the mildest group, {mildest}")


@options
class Condition:
    """One line of a rule.

    Args:
        recorded: Columns that must hold some value.
    """

    group: int
    present: Names = ()
    absent: Names = ()
    recorded: Names = ()


@options
class Rule:
    """The first condition that a record meets gives its group.

    Args:
        at_least: For each warning sign, the mildest group that a record with it can get.
        unsafe: Allows a rule that ignores warning signs, to reproduce a paper.
    """

    conditions: tuple[Condition, ...]
    otherwise: int = 1
    at_least: dict[str, int] = field(default_factory=dict)
    unsafe: bool = False

    def __post_init__(self) -> None:
        if not self.unsafe:
            require_safe(self.at_least, min([self.otherwise, *(c.group for c in self.conditions)]))

    @property
    def required(self) -> list[str]:
        return list(dict.fromkeys(n for c in self.conditions for n in (*c.present, *c.absent)))

    @property
    def columns(self) -> list[str]:
        """Every header that the rule would read."""
        recorded = [name for condition in self.conditions for name in condition.recorded]
        return [s for name in (*self.required, *self.at_least, *recorded) for s in spellings(name)]

    def notes(self, sheet: Sheet) -> list[str]:
        unsafe = (
            "This rule can put breathless people in the mildest group. It only reproduces a paper."
        )
        derived = (
            "The group is computed from the symptoms, so predicting it only relearns the rule."
        )
        signs = {header: sign_named(header) for header in sheet.cells}
        return [NOT_A_DIAGNOSIS, derived, unsafe if self.unsafe else recognised(signs)]

    def missing_from(self, sheet: Sheet) -> list[str]:
        """The symptoms that the rule needs, and for which the sheet has no column."""
        return [
            name
            for name in self.required
            if not (sheet.find(*spellings(name)) or self._graded(sheet, name))
        ]

    def _graded(self, sheet: Sheet, name: str) -> list[str]:
        return sign_columns(sheet, name) if name in self.at_least else []

    def _said(self, sheet: Sheet, name: str) -> np.ndarray:
        headers = self._graded(sheet, name)
        return sign_answers(sheet, headers) if headers else answers(sheet, header_of(sheet, name))

    def groups(self, sheet: Sheet) -> np.ndarray:
        """Each row's group as text; None where an unknown symptom leaves it open."""
        said = {name: self._said(sheet, name) for name in self.required}
        group, settled = np.full(len(sheet), self.otherwise), np.ones(len(sheet), bool)
        for condition in reversed(self.conditions):
            met, failed = np.ones(len(sheet), bool), np.zeros(len(sheet), bool)
            for names, wanted, other in ((condition.present, YES, NO), (condition.absent, NO, YES)):
                for name in names:
                    met, failed = met & (said[name] == wanted), failed | (said[name] == other)
            for name in condition.recorded:
                header = sheet.find(name)
                blank = np.equal(categories(sheet, header), np.array(None)) if header else np.True_
                if header and not self.unsafe:
                    blank = blank | (sign_answers(sheet, [header]) == NO)
                met, failed = met & ~blank, failed | blank
            group, settled = np.where(met, condition.group, group), met | (failed & settled)
        for sign, least in self.at_least.items():
            if sheet.find(*spellings(sign)) or self._graded(sheet, sign):
                shown = self._said(sheet, sign) == YES
                group = np.where(shown, np.maximum(group, least), group)
        return np.where(settled, group.astype(str).astype(object), np.array(None))


def header_of(sheet: Sheet, symptom: str, option: str | None = None) -> str:
    return sheet.find(*spellings(symptom)) or sheet.require(symptom, option)
