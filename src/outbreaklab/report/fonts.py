"""Fonts for the letters that Matplotlib's own font lacks."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

_MISSING = re.compile(r"Glyph (\d+) .*missing from font")


def missing_letters(warnings: Iterable[object]) -> frozenset[str]:
    """The letters that Matplotlib drew as boxes, from its warnings."""
    found = (_MISSING.match(str(warning)) for warning in warnings)
    return frozenset(letter for match in found if match and (letter := chr(int(match[1]))).strip())


@cache
def families_for(letters: frozenset[str]) -> tuple[list[str], set[str]]:
    """As few font families as have these letters, and the letters that no font has."""
    offers = {path: _letters_in(path, letters) for path in _font_files()}
    families, lacking = [], set(letters)
    while offers and offers[best := max(offers, key=lambda p: len(offers[p] & lacking))] & lacking:
        lacking -= offers.pop(best)
        font_manager.fontManager.addfont(best)
        families.append(FT2Font(best).family_name)
    return families, lacking


def _font_files() -> list[str]:
    """The system's fonts, plain ones first, and the Japanese font that is a dependency."""
    # Importing that package would change the font of the user's own plots.
    package = find_spec("matplotlib_fontja")
    shipped = Path(package.origin).parent.rglob("*.ttf") if package and package.origin else ()
    # Matplotlib's own list lacks the fonts that were installed after its first use.
    system = sorted(
        font_manager.findSystemFonts(),
        key=lambda path: ("Sans" not in path, "Regular" not in path, len(path), path),
    )
    return [*system, *map(str, shipped)]


def _letters_in(path: str, letters: frozenset[str]) -> set[str]:
    with suppress(OSError, RuntimeError):
        font = FT2Font(path)
        # The "last resort" fonts have a box for every letter.
        if font.scalable and "lastresort" not in font.family_name.replace(" ", "").lower():
            return {letter for letter in letters if font.get_char_index(ord(letter))}
    return set()
