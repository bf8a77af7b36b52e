"""Keyword-only classes whose constructor checks and stores its arguments."""

from typing import Annotated, Any, TypeVar, dataclass_transform

import pydantic

T = TypeVar("T")


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [] if value is None else [value]


Share = Annotated[float, pydantic.Field(ge=0, lt=1)]
Names = Annotated[tuple[str, ...], pydantic.BeforeValidator(_as_list)]
"""A list of names, which may be written as a single name."""

_RULES = pydantic.ConfigDict(
    extra="forbid", coerce_numbers_to_str=True, arbitrary_types_allowed=True, defer_build=True
)


@dataclass_transform(kw_only_default=True)
def options(cls: type[T]) -> type[T]:
    """Make `cls` a dataclass whose annotations are enforced when it is constructed."""
    checked: Any = pydantic.dataclasses.dataclass(cls, kw_only=True, eq=False, config=_RULES)
    return checked
