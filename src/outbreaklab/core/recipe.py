"""Objects that a config names, but that are built later and afresh for each fit."""

import functools
import inspect
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import field
from typing import Any, Self

from pydantic_core import core_schema

from outbreaklab.core.build import (
    Config,
    described_config,
    instantiate,
    library_of,
    locate,
    own_config,
    targets_in,
)
from outbreaklab.core.storage import Storable
from outbreaklab.errors import UserError


def recipe(**default: Any) -> Any:
    """Declares an option whose `_target_` is not built together with its owner."""
    return field(metadata={"recipe": True}, **default)


class Recipe(Storable):
    """A class or function with some of its arguments, which can be saved without a pickle.

    Args:
        source: A config with a `_target_`, or the class, function or `functools.partial` itself, or a
            model of Darts or neuralforecast.

    Example:
        >>> Recipe({"_target_": "fractions.Fraction", "denominator": 4}).build("", numerator=1)
        Fraction(1, 4)
    """

    def __init__(self, source: Any) -> None:
        if isinstance(source, functools.partial):
            source = {"_target_": source.func, "_args_": list(source.args)} | source.keywords
        elif inspect.isclass(source) or inspect.isroutine(source):
            source = {"_target_": source}
        elif library_of(source):
            source = own_config(source)
        if not (isinstance(source, dict) and "_target_" in source):
            raise ValueError(
                "it needs a _target_, the dotted name of a class; in Python, the class"
            )
        self._given = {key: value for key, value in source.items() if key != "_partial_"}
        self.config: Config = described_config(self._given)

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_plain_validator_function(
            lambda value: value if isinstance(value, cls) else cls(value)
        )

    def __repr__(self) -> str:
        return f"Recipe({self.config})"

    def __deepcopy__(self, _: Any) -> Self:
        return self

    def target(self, option: str) -> Any:
        return locate(self._given["_target_"], option)

    def build(self, option: str, *arguments: Any, **given: Any) -> Any:
        """Call the target. The config's own keywords win over `given`."""
        positional = {"_args_": [*arguments, *self._given.get("_args_", ())]}
        return instantiate(given | self._given | positional, option)

    def imports(self) -> Iterator[str]:
        return targets_in(self.config)

    def unnamed_parts(self) -> Iterator[str]:
        """Its arguments that a config cannot describe, such as a lambda."""
        return iter(re.findall(r"'([\w.]*<[\w.]+>[\w.]*)'", repr(self.config)))

    def restored(self) -> None:
        self._given = dict(self.config)
        # Found now, while the saved code is importable. Only training needs some recipes at all.
        with suppress(UserError):
            self._given["_target_"] = self.target("")
