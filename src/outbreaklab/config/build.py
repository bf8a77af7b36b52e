"""Building the objects that a configuration names, with errors that name the option."""

import dataclasses
import difflib
import importlib
import sys
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from outbreaklab.config import Config
from outbreaklab.errors import UserError, listed

T = TypeVar("T")


def construct(cls: type[T], values: Any, option: str) -> T:
    """`cls(**values)`, where `option` is the dotted key under which the user set the values."""
    if not isinstance(values, dict):
        raise UserError(f"{option} must hold options, such as {option}.NAME=VALUE, not {values!r}.")
    try:
        return cls(**values)
    except ValidationError as error:
        raise UserError(_explain(error, cls, option)) from error
    except (TypeError, ValueError) as error:
        raise UserError(f"{option}: {error}.") from error


def instantiate(config: Any, option: str, without: tuple[str, ...] = ()) -> Any:
    """Call a config's `_target_` with its other keys, building nested targets first."""
    if not isinstance(config, dict) or "_target_" not in config:
        raise UserError(f"{option} needs a _target_, the dotted name of a class.")
    values = {
        key: _nested(value, f"{option}.{key}")
        for key, value in config.items()
        if key not in ("_target_", *without)
    }
    return construct(_locate(config["_target_"], option), values, option)


def _nested(value: Any, option: str) -> Any:
    match value:
        case {"_target_": _}:
            return instantiate(value, option, without=("name", "space"))
        case dict():
            return {key: _nested(item, f"{option}.{key}") for key, item in value.items()}
        case list():
            return [_nested(item, option) for item in value]
    return value


def import_from_workspace() -> None:
    """Let modules in the working directory be found, after every installed one."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


def _locate(target: str, option: str) -> Any:
    import_from_workspace()
    module, _, name = str(target).rpartition(".")
    try:
        return getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(f"{option}._target_: cannot import {target} ({error}).") from error


def _explain(error: ValidationError, cls: Any, option: str) -> str:
    fault = error.errors()[0]
    names = (
        [field.name for field in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []
    )
    name = str(fault["loc"][0]) if fault["loc"] else ""
    key = ".".join(filter(None, (option, name)))
    if fault["type"] == "unexpected_keyword_argument":
        close = difflib.get_close_matches(name, names, 1)
        hint = f"Did you mean {close[0]}?" if close else f"The options are: {listed(names, 40)}."
        return f"There is no option {key}. {hint}"
    if fault["type"] == "missing":
        return f"{key} is required. Add {key}=..."
    if not name:
        return f"{key}: {fault['msg'].removeprefix('Value error, ')}."
    rule = (
        fault["msg"]
        .replace("Input should", "it should")
        .replace("valid tuple", "list, such as [a,b]")
    )
    return f"{key}={fault['input']} is not allowed: {rule.removeprefix('Value error, ')}."


def with_defaults(config: Config, built: Any) -> Config:
    """`config` and the defaults that `built` took for the options that it leaves out."""
    if not dataclasses.is_dataclass(built):
        return config
    left_out = (field.name for field in dataclasses.fields(built) if field.name not in config)
    defaults = {name: getattr(built, name) for name in left_out}
    return config | to_jsonable_python(defaults, serialize_unknown=True)
