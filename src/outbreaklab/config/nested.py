"""Nested options: merged, flattened, read and written."""

import copy
from pathlib import Path
from typing import Any

import yaml

from outbreaklab.config import Config
from outbreaklab.errors import UserError


def merged(base: Config, changes: Config) -> Config:
    """`base` with nested `changes`. A change with its own `_target_` replaces what was there."""
    result = copy.deepcopy(base)
    for key, value in changes.items():
        nested = (
            isinstance(value, dict) and isinstance(base.get(key), dict) and "_target_" not in value
        )
        result[key] = merged(base[key], value) if nested else copy.deepcopy(value)
    return result


def flatten(config: Config, prefix: str = "") -> dict[str, Any]:
    """Nested options under dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        nested = isinstance(value, dict) and value
        flat |= flatten(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": value}
    return flat


def read_config(path: Path) -> Config:
    try:
        content = yaml.safe_load(path.read_bytes())
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from error
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(content, dict):
        raise UserError(f"{path} is not a configuration: it must map options to values.")
    return _with_text_dates(content)


def _with_text_dates(value: Any) -> Any:
    match value:
        case dict():
            return {key: _with_text_dates(item) for key, item in value.items()}
        case list():
            return [_with_text_dates(item) for item in value]
    return value.isoformat() if hasattr(value, "isoformat") else value


def write_config(config: Config, path: Path) -> None:
    path.write_text(yaml.safe_dump(config, allow_unicode=True, sort_keys=False), encoding="utf-8")
