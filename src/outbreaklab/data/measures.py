"""What kind of figure a column holds, which decides whether its values can be added up."""

import re
import unicodedata
from enum import StrEnum


class Measure(StrEnum):
    """Each is named in the plural, for messages."""

    AMOUNT = "amounts"
    RATE = "rates"
    SHARE = "shares"
    LEVEL = "levels"
    PERCENTAGE = "percentages"

    @property
    def adds_up_over_places(self) -> bool:
        return self is Measure.AMOUNT

    @property
    def adds_up_over_days(self) -> bool:
        """A rate counts new events in one population. The others state how things stand that day."""
        return self in (Measure.AMOUNT, Measure.RATE)


_WORDS = {
    Measure.PERCENTAGE: r"%|(per ?|pour|por|pro)[cz]ent(?!il)|pct|positivity",
    Measure.SHARE: (
        r"propor[tc]i|\b(share|fraction)\b|anteil"
        r"|\b(pos(itive)?|fatality|detection) rate|[陽阳]性率"
    ),
    Measure.LEVEL: r"prevalence|(occupancy|vaccination|utili[sz]ation) rate|\d.?(day|tage).?in[cz]iden",
    Measure.RATE: r"\b(rates?|tasa|taux)\b|\bper ?(10|1,0|1 0|million|thousand|capita)|inzidenz|率",
}


def measure_of(header: str) -> Measure:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", unicodedata.normalize("NFKC", header))
    named = (kind for kind, words in _WORDS.items() if re.search(words, spaced, re.IGNORECASE))
    return next(named, Measure.AMOUNT)
