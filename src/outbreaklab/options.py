"""Keyword-only classes whose constructor checks and stores its arguments."""

from dataclasses import field
from typing import Annotated, Any, Literal, TypeVar, dataclass_transform

import pydantic

from outbreaklab.errors import UserError

T = TypeVar("T")


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [] if value is None else [value]


Share = Annotated[float, pydantic.Field(ge=0, lt=1)]
Names = Annotated[tuple[str, ...], pydantic.BeforeValidator(_as_list)]
"""A list of names, which may be written as a single name."""

_RULES = pydantic.ConfigDict(
    extra="forbid", coerce_numbers_to_str=True, arbitrary_types_allowed=True, defer_build=True
)


class NotFitted(UserError, AttributeError):
    """A learned attribute was read before `fit`."""


class _Unfitted:
    def __get__(self, instance: object, owner: type) -> Any:
        if instance is None:
            return self
        raise NotFitted(f"This {owner.__name__} is not fitted yet. Call fit first.")


def learned(*, init: Literal[False] = False) -> Any:
    """Declares an attribute that `fit` sets. `init` tells type checkers that it is no option."""
    return _Unfitted()


@dataclass_transform(kw_only_default=True, field_specifiers=(field, learned))
def options(cls: type[T]) -> type[T]:
    """Make `cls` a dataclass whose annotations are enforced when it is constructed."""
    declared = cls.__annotations__.items()
    cls.__annotations__ = {
        name: kind for name, kind in declared if not isinstance(vars(cls).get(name), _Unfitted)
    }
    checked: Any = pydantic.dataclasses.dataclass(cls, kw_only=True, eq=False, config=_RULES)
    return checked
