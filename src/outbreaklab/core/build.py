"""Building the objects that a configuration names, with errors that name the option."""

import dataclasses
import difflib
import enum
import functools
import importlib
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from outbreaklab.core.migrations import current_target
from outbreaklab.core.workspace import import_from_workspace
from outbreaklab.errors import UserError, listed
from outbreaklab.options import option_fields, option_values

Config = dict[str, Any]

REFERENCE = "_reference_"
"""The key under which a model's config says where it was taken from."""
_HYDRA_KEYS = ("_target_", "_args_", "_partial_", "_convert_", "_recursive_")
ADAPTED = ("darts", "neuralforecast")
_LABELS = ("name", "space")


def construct[T](cls: Callable[..., T], values: Any, option: str) -> T:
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
    """Call a config's `_target_` with its other keys, building nested targets first.

    As in Hydra, `_args_` are positional arguments, and `_partial_` puts the call off.
    """
    if not isinstance(config, dict) or "_target_" not in config:
        raise UserError(f"{option} needs a _target_, the dotted name of a class.")
    target = locate(config["_target_"], option)
    known = option_fields(target)
    # An unknown option is left as it is too, so that the error is about its name.
    recipes = {
        key for key in config if known and (key not in known or "recipe" in known[key].metadata)
    }
    values = {
        key: value if key in recipes else _nested(value, f"{option}.{key}")
        for key, value in config.items()
        if key not in (*_HYDRA_KEYS, REFERENCE, *without)
    }
    if arguments := _nested(list(config.get("_args_") or ()), option):
        target = functools.partial(target, *arguments)
    if config.get("_partial_"):
        return functools.partial(target, **values)
    return construct(target, values, option)


def _nested(value: Any, option: str) -> Any:
    match value:
        case {"_target_": _}:
            return instantiate(value, option, without=("space",) if _takes_name(value) else _LABELS)
        case dict():
            return {key: _nested(item, f"{option}.{key}") for key, item in value.items()}
        case list():
            return [_nested(item, option) for item in value]
    return value


def _takes_name(config: Config) -> bool:
    """Our configs label themselves with `name`, but a logger, say, has an argument of that name."""
    with suppress(UserError, TypeError, ValueError):
        return "name" in inspect.signature(locate(config["_target_"], "")).parameters
    return False


def targets_in(config: Any) -> Iterator[str]:
    """Every dotted name that a config may import."""
    if isinstance(config, dict):
        yield from [config["_target_"]] if isinstance(config.get("_target_"), str) else ()
        config = list(config.values())
    for item in config if isinstance(config, list | tuple) else ():
        yield from targets_in(item)


def locate(target: Any, option: str) -> Any:
    """The class or function with a dotted name. Python callers may give it directly."""
    if callable(target):
        return target
    import_from_workspace()
    module, _, name = current_target(str(target)).rpartition(".")
    try:
        return getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise UserError(f"{option}._target_: cannot import {target} ({error}).") from error


def _explain(error: ValidationError, cls: Any, option: str) -> str:
    fault = error.errors()[0]
    names = list(option_fields(cls))
    name = str(fault["loc"][0]) if fault["loc"] else ""
    key = ".".join(filter(None, (option, name)))
    if fault["type"] == "unexpected_keyword_argument":
        close = difflib.get_close_matches(name, names, 1)
        hint = f"Did you mean {close[0]}?" if close else f"The options are: {listed(names, 40)}."
        return f"There is no option {key}. {hint}"
    if fault["type"] == "extra_forbidden":
        return f"There is no option {'.'.join([key, *map(str, fault['loc'][1:])])}."
    if fault["type"] == "missing" and isinstance(fault["loc"][-1], int):
        return f"{key}={fault['input']} is not allowed: it has too few values."
    if fault["type"] == "missing":
        key = ".".join([key, *map(str, fault["loc"][1:])])
        return f"{key} is required. Add {key}=..."
    if not name:
        return f"{key}: {fault['msg'].removeprefix('Value error, ')}.".removeprefix(": ")
    rule = (
        fault["msg"]
        .replace("Input should", "it should")
        .replace("valid tuple", "list, such as [a,b]")
    )
    return f"{key}={fault['input']} is not allowed: {rule.removeprefix('Value error, ')}."


def with_defaults(config: Config, built: Any) -> Config:
    """`config` and the defaults that `built` took for the options that it leaves out."""
    defaults = {name: value for name, value in option_values(built).items() if name not in config}
    return config | to_jsonable_python(defaults, fallback=described_config)


def library_of(value: Any) -> str | None:
    """The one of `ADAPTED` from which an object's class descends."""
    packages = (own.__module__.partition(".")[0] for own in type(value).__mro__)
    return next((name for name in packages if name in ADAPTED), None)


def own_config(value: Any) -> Config:
    """The class and arguments of such an object. Models keep those, and losses have attributes."""
    parameters = inspect.signature(type(value).__init__).parameters
    given = getattr(value, "model_params", None) or getattr(value, "hparams", None)
    given = given or {name: getattr(value, name) for name in parameters if hasattr(value, name)}
    for name in (own.name for own in parameters.values() if own.kind is own.VAR_KEYWORD):
        given = {key: own for key, own in given.items() if key != name} | given.get(name, {})
    defaults = {name: own.default for name, own in parameters.items()}
    return {"_target_": type(value)} | {
        name: own.tolist() if hasattr(own, "tolist") else own
        for name, own in given.items()
        if name not in defaults or own is not defaults[name]
    }


def described_config(value: Any) -> Any:
    """Python objects as plain config: classes by name, and instances by their class and options."""
    match value:
        case None | bool() | int() | float() | str():
            return value
        case Mapping():
            return {key: described_config(item) for key, item in value.items()}
        case list() | tuple():
            return [described_config(item) for item in value]
        case functools.partial():
            return described_config({"_target_": value.func, "_partial_": True} | value.keywords)
    if inspect.isclass(value) or inspect.isroutine(value):
        return f"{value.__module__}.{value.__qualname__}"
    if isinstance(value, enum.Enum):
        return described_config({"_target_": type(value), "_args_": [value.value]})
    if library_of(value):
        return described_config(own_config(value))
    if hasattr(value, "get_params"):
        return described_config({"_target_": type(value)} | value.get_params(deep=False))
    if dataclasses.is_dataclass(value):
        return described_config({"_target_": type(value)} | option_values(value))
    if hasattr(value, "fit"):
        stated = {name: own for name, own in vars(value).items() if not name.endswith("_")}
        return described_config({"_target_": type(value)} | stated)
    plain = to_jsonable_python(
        value, fallback=lambda own: getattr(own, "config", None) or f"<{type(own).__qualname__}>"
    )
    return value.item() if hasattr(value, "item") else plain
