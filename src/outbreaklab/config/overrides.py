"""Reading `key=value` words. Paths, columns and codes are taken as typed, with no quoting."""

import itertools
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from outbreaklab.errors import UserError

_TEXT_KEYS = re.compile(
    r"(out|from|run|also|register|undo|name|round|(data|score|tracking|rank|explain|team|query)\..+|transfer\.(order|donors\..+))"
)
_PATH_KEYS = re.compile(r"(.*\.)?(out|from|run|path|uri|reports|indicators)")
_NAMING_KEYS = re.compile(r"name|register|round|tracking\..+|data\.(seed|start|end|until)")
_KEYWORDS = {"null": None, "true": True, "false": False}
# A quote counts only where an item begins, since Cox's Bazar has one too.
_LIST_ITEM = re.compile(r"""(?=[^,])(?:\s*"[^"]*"|\s*'[^']*')?(?:\[[^\]]*\]|[^,])*""")


@dataclass(frozen=True)
class Override:
    """One `key=value` word, with Hydra's prefix `+`, `++` or `~` as its `sign`."""

    sign: str
    key: str
    text: str

    @classmethod
    def parse(cls, word: str) -> Override:
        match = re.fullmatch(r"(\+{0,2}|~)([^=+~\-][^=]*)(=.*)?", word, re.DOTALL)
        if not match or not (match[3] or match[1] == "~"):
            raise UserError(f"Cannot read {word!r}. Options are written as key=value.")
        return cls(match[1], match[2], (match[3] or "")[1:])

    def __str__(self) -> str:
        return f"{self.sign}{self.key}" + ("" if self.sign == "~" else f"={self.text}")

    @property
    def unquoted(self) -> str:
        return _unquoted(self.text)

    def may_interpolate(self) -> bool:
        """Options that hold columns or codes never do, since those are the user's data."""
        named = _PATH_KEYS.fullmatch(self.key) or _NAMING_KEYS.fullmatch(self.key)
        return bool(named and "${" in self.text and not os.path.lexists(self.text))

    def value(self) -> Any:
        if _PATH_KEYS.fullmatch(self.key):
            return None if self.text == "null" else literal(_unquoted(self.text))
        if _TEXT_KEYS.fullmatch(self.key) and not self.text.startswith(("{", "[{")):
            return _text_value(self.text)
        if self._is_by_location():
            entries = (item.rpartition(":") for item in _LIST_ITEM.findall(self.text[1:-1]))
            return {
                _unquoted(location.strip()): Override("", self.key, value).value()
                for location, _, value in entries
            }
        parsed = self._by_hydra()
        if parsed.is_sweep_override():
            raise UserError(f"{self} gives several values. Add -m to sweep them, or write [a,b].")
        return parsed.value()

    def choices(self) -> list[Override]:
        """One override for each value of a sweep."""
        names_files = self.key == "model" or _TEXT_KEYS.fullmatch(self.key)
        is_file = names_files and os.path.lexists(self.text)
        if self.key == "out" or is_file or self._is_by_location():
            texts = [self.text]
        elif _TEXT_KEYS.fullmatch(self.key) and not self.text.startswith(("{", "[{", "range(")):
            texts = _LIST_ITEM.findall(self.text) or [self.text]
        elif self.sign != "~" and (parsed := self._by_hydra()).is_sweep_override():
            if not parsed.is_discrete_sweep():
                raise UserError(f"{self} is not a list of values. For ranges, use `tune`.")
            texts = list(parsed.sweep_string_iterator())
        else:
            texts = [self.text]
        return [Override(self.sign, self.key, text) for text in texts]

    def _is_by_location(self) -> bool:
        """Hydra's grammar has no way to write most names as the keys of a mapping."""
        return self.key in ("thresholds", "capacity") and bool(
            re.fullmatch(r"\{[^{}]*\}", self.text)
        )

    def _by_hydra(self) -> Any:
        try:
            return OverridesParser.create().parse_override(f"key={self.text}")
        except HydraException as error:
            raise UserError(f"Cannot read the value in {self}. Put quotes around text.") from error


def is_config_file(word: str) -> bool:
    """A path may hold `=`, as a sweep's folders do, so a word that names a file is one."""
    return word.endswith((".yaml", ".yml")) and ("=" not in word or os.path.lexists(word))


def literal(value: Any) -> Any:
    """`value` with its text protected from OmegaConf's `${...}` interpolation."""
    match value:
        case str():
            return re.sub(r"(\\*)\$\{", r"\1\1\\${", value)
        case dict():
            return {key: literal(item) for key, item in value.items()}
        case list():
            return [literal(item) for item in value]
    return value


def _unquoted(text: str) -> str:
    quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return text[1:-1] if quoted else text


def _text_value(text: str) -> Any:
    if text.startswith("[") and text.endswith("]"):
        return [_text_value(item.strip()) for item in _LIST_ITEM.findall(text[1:-1])]
    if text in _KEYWORDS:
        return _KEYWORDS[text]
    # Only numbers that print back as typed: 01 and 2024_10 stay text.
    if re.fullmatch(r"0|-?[1-9][0-9]{0,14}", text):
        return int(text)
    return literal(_unquoted(text))


def grid(words: Sequence[str]) -> dict[str, list[str]]:
    """Every combination of a sweep, by a label made of the values that vary."""
    axes = [
        [word] if "=" not in word or is_config_file(word) else Override.parse(word).choices()
        for word in words
    ]
    varied = [len(axis) > 1 for axis in axes]
    return {
        " ".join(map(str, itertools.compress(point, varied))) or "run": list(map(str, point))
        for point in itertools.product(*axes)
    }
