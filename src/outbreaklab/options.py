"""Keyword-only classes whose constructor checks and stores its arguments."""

import dataclasses
import functools
from dataclasses import field
from typing import Annotated, Any, Literal, dataclass_transform

import pydantic
from pydantic_core import ArgsKwargs

from outbreaklab.errors import UserError


def _as_list(value: Any) -> Any:
    if value is None:
        return []
    values = value if isinstance(value, list | tuple) else [value]
    return [str(own).lower() if isinstance(own, bool) else own for own in values]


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


def inline[T](kind: type[T], **defaults: Any) -> T:
    """Declares an attribute of class `kind`, whose options are given as if they were its owner's."""
    make = functools.partial(kind, **defaults)
    return field(default_factory=make, metadata={"inline": make})


def option_fields(cls: Any) -> dict[str, dataclasses.Field[Any]]:
    """The options of a class by name, with those of its inline attributes."""
    found: dict[str, dataclasses.Field[Any]] = {}
    for own in dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ():
        make = own.metadata.get("inline")
        found |= option_fields(make.func) if make else {own.name: own}
    return found


def option_values(instance: Any) -> dict[str, Any]:
    """The options of an object by name, with those of its inline attributes."""
    found: dict[str, Any] = {}
    for own in dataclasses.fields(instance) if dataclasses.is_dataclass(instance) else ():
        value = getattr(instance, own.name)
        found |= option_values(value) if "inline" in own.metadata else {own.name: value}
    return found


def grouped(cls: Any, values: dict[str, Any]) -> dict[str, Any]:
    """`values`, in which the options of each inline attribute of `cls` have become that attribute."""
    values, declared = dict(values), {own.name: own for own in dataclasses.fields(cls)}
    for name, own in declared.items():
        if not (make := own.metadata.get("inline")):
            continue
        chosen = {}
        for option in option_fields(make.func):
            if option in declared:
                # A subclass may declare one of them again, to give it another default.
                chosen[option] = values.get(option, declared[option].default)
            elif option in values:
                chosen[option] = values.pop(option)
        if name not in values:
            values[name] = make(**chosen)
        elif chosen:
            values[name] = dataclasses.replace(values[name], **chosen)
    return values


def _group(cls: Any, given: Any) -> Any:
    return (
        ArgsKwargs(given.args, grouped(cls, given.kwargs or {}))
        if isinstance(given, ArgsKwargs)
        else given
    )


def _held_by(holder: str, name: str) -> property:
    def assign(self: Any, value: Any) -> None:
        # Copies of a model share the holder, so it is replaced and not changed.
        setattr(self, holder, dataclasses.replace(getattr(self, holder), **{name: value}))

    return property(lambda self: getattr(getattr(self, holder), name), assign)


@dataclass_transform(kw_only_default=True, field_specifiers=(field, learned))
def options[T](cls: type[T]) -> type[T]:
    """Make `cls` a dataclass whose annotations are enforced when it is constructed.

    Example:
        >>> @options
        ... class Smoother:
        ...     window: int = 3
        >>> Smoother(window="5").window
        5
    """
    annotated = cls.__annotations__.items()
    cls.__annotations__ = {
        name: kind for name, kind in annotated if not isinstance(vars(cls).get(name), _Unfitted)
    }
    if any(
        isinstance(own, dataclasses.Field) and "inline" in own.metadata
        for own in vars(cls).values()
    ):
        gather: Any = classmethod(_group)
        setattr(cls, "_group", pydantic.model_validator(mode="before")(gather))  # noqa: B010
    checked: Any = pydantic.dataclasses.dataclass(cls, kw_only=True, eq=False, config=_RULES)
    declared = {own.name: own for own in dataclasses.fields(checked)}
    for holder, own in declared.items():
        for name in option_fields(own.metadata["inline"].func) if "inline" in own.metadata else ():
            if name not in declared:
                setattr(checked, name, _held_by(holder, name))
    return checked
