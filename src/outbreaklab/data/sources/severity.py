"""Rule-based symptom groups: the rule that labels records, and the checklist. Neither diagnoses."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from outbreaklab.data.reading import Sheet
from outbreaklab.data.reading.sheet import plain
from outbreaklab.data.sources.table import NO, YES, answers, categories
from outbreaklab.errors import UserError, listed
from outbreaklab.options import Names, options

GROUP = "symptom_group"
NOT_A_DIAGNOSIS = (
    "A symptom group comes from a rule. It is not a diagnosis, nor clinically validated."
)
WARNING_SIGNS = {"sob": "breathlessness", "chest_pain": "chest pain", "confusion": "confusion"}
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


def warning(signs: Iterable[str]) -> str:
    names = listed(WARNING_SIGNS.get(sign, sign.replace("_", " ")) for sign in signs)
    return f"Warning: seek medical care now. Whatever the group, this can be serious: {names}."


def _require_safe(at_least: Mapping[str, int], mildest: int) -> None:
    if unsafe := [sign for sign in WARNING_SIGNS if at_least.get(sign, mildest) <= mildest]:
        raise ValueError(f"at_least must lift {listed(unsafe)} above the mildest group, {mildest}")


@options
class Condition:
    """Attributes:
    recorded: Columns that must hold some value.
    """

    group: int
    present: Names = ()
    absent: Names = ()
    recorded: Names = ()


@options
class Rule:
    """The first condition that a record meets gives its group.

    Attributes:
        at_least: For each warning sign, the mildest group that a record with it can get.
        unsafe: Allows a rule that ignores warning signs, to reproduce a paper.
    """

    conditions: tuple[Condition, ...]
    otherwise: int = 1
    at_least: dict[str, int] = field(default_factory=dict)
    unsafe: bool = False

    def __post_init__(self) -> None:
        if not self.unsafe:
            _require_safe(self.at_least, min([self.otherwise, *(c.group for c in self.conditions)]))

    @property
    def required(self) -> list[str]:
        return list(dict.fromkeys(n for c in self.conditions for n in (*c.present, *c.absent)))

    @property
    def columns(self) -> list[str]:
        """Every header that the rule would read."""
        recorded = [name for condition in self.conditions for name in condition.recorded]
        return [s for name in (*self.required, *self.at_least, *recorded) for s in spellings(name)]

    def notes(self) -> list[str]:
        unsafe = (
            "This rule can put breathless people in the mildest group. It only reproduces a paper."
        )
        derived = (
            "The group is computed from the symptoms, so predicting it only relearns the rule."
        )
        return [NOT_A_DIAGNOSIS, derived, *[unsafe] * self.unsafe]

    def groups(self, sheet: Sheet) -> np.ndarray:
        """Each row's group as text; None where an unknown symptom leaves it open."""
        said = {name: answers(sheet, header_of(sheet, name)) for name in self.required}
        group, settled = np.full(len(sheet), self.otherwise), np.ones(len(sheet), bool)
        for condition in reversed(self.conditions):
            met, failed = np.ones(len(sheet), bool), np.zeros(len(sheet), bool)
            for names, wanted, other in ((condition.present, YES, NO), (condition.absent, NO, YES)):
                for name in names:
                    met, failed = met & (said[name] == wanted), failed | (said[name] == other)
            for name in condition.recorded:
                header = sheet.find(name)
                blank = np.equal(categories(sheet, header), np.array(None)) if header else np.True_
                met, failed = met & ~blank, failed | blank
            group, settled = np.where(met, condition.group, group), met | (failed & settled)
        for sign, least in self.at_least.items():
            if header := sheet.find(*spellings(sign)):
                shown = answers(sheet, header) == YES
                group = np.where(shown, np.maximum(group, least), group)
        return np.where(settled, group.astype(str).astype(object), np.array(None))


def header_of(sheet: Sheet, symptom: str, option: str | None = None) -> str:
    return sheet.find(*spellings(symptom)) or sheet.require(symptom, option)


@options
class Level:
    """Attributes:
    adds: The symptoms that it requires beyond those of the level before.
    """

    name: str
    adds: Names


@dataclass(frozen=True)
class Verdict:
    """Attributes:
    group: None for no match.
    matched: Whether the group's symptoms are all there, or a warning sign alone led to it.
    """

    group: int | None
    matched: bool
    signs: list[str]


@options
class Checklist:
    """The highest level, counted from 1, whose symptoms are all ticked.

    Attributes:
        symptoms: The label of each symptom on offer.
    """

    symptoms: dict[str, str]
    levels: tuple[Level, ...]
    at_least: dict[str, int]

    def __post_init__(self) -> None:
        _require_safe(self.at_least, 1)
        used = {*self.at_least, *(name for level in self.levels for name in level.adds)}
        if unlisted := sorted(used - set(self.symptoms)):
            raise ValueError(f"symptoms must list {listed(unlisted)}")
        if max(self.at_least.values()) > len(self.levels):
            raise ValueError(f"at_least names a level beyond the {len(self.levels)} there are")

    def assess(self, words: Iterable[str]) -> Verdict:
        named = {word: symptom_named(word, self.symptoms) for word in words}
        ticked = set(named.values())
        signs = [sign for sign in self.at_least if sign in ticked]
        if unknown := [word for word, symptom in named.items() if symptom is None]:
            raise UserError(
                f"The checklist has no {listed(unknown)}. It has {listed(self.symptoms, 40)}."
                + (f"\n{warning(signs)}" if signs else "")
            )
        unmet = (n for n, level in enumerate(self.levels) if not set(level.adds) <= ticked)
        reached = next(unmet, len(self.levels))
        group = max([reached, *(self.at_least[sign] for sign in signs)])
        return Verdict(group or None, group == reached > 0, signs)
