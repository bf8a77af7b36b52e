"""The symptom checklist, which sorts by a rule and does not diagnose."""

from collections.abc import Iterable
from dataclasses import dataclass

from outbreaklab.data.sources.severity import require_safe, symptom_named
from outbreaklab.data.sources.signs import WARNING_SIGNS, sign_named
from outbreaklab.errors import UserError, listed
from outbreaklab.options import Names, options


def warning(signs: Iterable[str]) -> str:
    names = listed(WARNING_SIGNS.get(sign, sign.replace("_", " ")) for sign in signs)
    return f"Warning: seek medical care now. Whatever the group, this can be serious: {names}."


@options
class Level:
    """One group of the checklist.

    Args:
        adds: The symptoms that it requires beyond those of the level before.
    """

    name: str
    adds: Names


@dataclass(frozen=True)
class Verdict:
    """What the checklist makes of some symptoms.

    Args:
        group: None for no match.
        matched: Whether the symptoms led to the group, and not a warning sign alone.
        lacking: The symptoms of a matched group that are not ticked.
    """

    group: int | None
    matched: bool
    signs: list[str]
    lacking: list[str]


@options
class Checklist:
    """The highest level, counted from 1, whose symptoms are ticked.

    Few people have every symptom of the first level, so some of those may be lacking, as long as
    most of the level's symptoms are there.

    Args:
        symptoms: The label of each symptom on offer.
    """

    symptoms: dict[str, str]
    levels: tuple[Level, ...]
    at_least: dict[str, int]

    def __post_init__(self) -> None:
        require_safe(self.at_least, 1)
        used = {*self.at_least, *(name for level in self.levels for name in level.adds)}
        if unlisted := sorted(used - set(self.symptoms)):
            raise ValueError(f"symptoms must list {listed(unlisted)}")
        if max(self.at_least.values()) > len(self.levels):
            raise ValueError(f"at_least names a level beyond the {len(self.levels)} there are")

    def assess(self, words: Iterable[str]) -> Verdict:
        named = {word: symptom_named(word, self.symptoms) or sign_named(word) for word in words}
        ticked = set(named.values())
        signs = [sign for sign in self.at_least if sign in ticked]
        if unknown := [word for word, symptom in named.items() if symptom is None]:
            raise UserError(
                f"The checklist has no {listed(unknown)}. It has {listed(self.symptoms, 40)}."
                + (f"\n{warning(signs)}" if signs else "")
            )
        lacking = [name for name in self.levels[0].adds if name not in ticked]
        reached, required = 0, 0
        for number, level in enumerate(self.levels, start=1):
            if number > 1 and not set(level.adds) <= ticked:
                break
            required += len(level.adds)
            if 2 * len(lacking) < required:
                reached = number
        group = max([reached, *(self.at_least[sign] for sign in signs)])
        matched = group == reached > 0
        return Verdict(group or None, matched, signs, lacking if matched else [])
