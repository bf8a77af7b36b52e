"""A whole configuration from the command line's words, and reading and writing one."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from outbreaklab.config import Config
from outbreaklab.config.groups import (
    choices,
    chosen_by_primary,
    compose_groups,
    composing_from,
    show_info,
)
from outbreaklab.config.overrides import Override, is_config_file, literal
from outbreaklab.core.migrations import upgraded_config
from outbreaklab.errors import UserError, listed

_INCLUDED_FOLDERS = ("files", "lineages", "rank")
_HYDRA_COUNTERPARTS = {
    "hydra.launcher": "Its counterpart is executor: executor=local executor.workers=N, or executor=ray.",
    "hydra.sweeper": "Sweep a grid with `run -m`, or search with `tune`.",
    "hydra.": "Name the output folder with out=. The working directory never changes.",
}


def compose(words: Sequence[str] = (), **defaults: str) -> Config:
    """The configuration for command-line `words`: overrides, and at most one YAML file.

    `defaults` chooses groups that neither the words nor an experiment choose.
    """
    files = [word for word in words if is_config_file(word)][:1]
    saved = read_config(Path(files[0])) if files else {}
    if "defaults" in saved:
        with composing_from(Path(files[0]).name, Path(files[0]).parent):
            return compose([word for word in words if word not in files], **defaults)
    own = [word for word in words if word not in files]
    if "command" in saved:
        return compose_over(upgraded_config(saved), own)
    return _composed(saved, own, {} if files else defaults)


def compose_over(resolved: Config, words: Sequence[str]) -> Config:
    """`words` applied to options that were composed before, so any ${ in those is the user's text."""
    return _composed(literal(resolved), words, {})


def _composed(saved: Config, words: Sequence[str], defaults: dict[str, str]) -> Config:
    overrides = [_with_known_spelling(Override.parse(word)) for word in words]
    groups = [override for override in overrides if _selects_group(override)]
    chosen = {override.key for override in groups}
    try:
        if "experiment" not in chosen:
            unset = defaults.keys() - chosen - chosen_by_primary()
            groups += [Override("", key, defaults[key]) for key in unset]
        config = compose_groups(groups)
        for key in (key for key in saved if key not in chosen):
            # The default of `score.exclude_locations` follows the data, which `words` may choose.
            OmegaConf.update(config, key, saved[key], merge=key == "score")
        others = [override for override in overrides if override not in groups]
        for override in others:
            _apply(config, override)
        for override in others:
            _interpolate(config, override)
        resolved: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    except MissingMandatoryValue as error:
        raise UserError(f"{error.full_key} is required. Add {error.full_key}=...") from error
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        raise UserError(f"Bad configuration: {' '.join(str(error).split()[:60])}") from error
    for holder in (resolved, *(resolved.get("parts") or {}).values()):
        if isinstance(holder, dict) and "rivals" in holder:
            holder["rivals"] = model_configs(holder["rivals"] or [], "rivals")
    return resolved


def model_configs(entries: Any, option: str) -> dict[str, Config]:
    """Complete model configs from names, or from `label: {model: name, option: value}`."""
    if not isinstance(entries, dict):
        entries = {name: {} for name in (entries if isinstance(entries, list) else [entries])}
    configs = {}
    for label, entry in entries.items():
        if not isinstance(entry or {}, dict):
            raise UserError(f"{option}.{label} must hold options, such as `model: mlp`.")
        changes = dict(entry or {})
        base = {} if "_target_" in changes else _model_named(changes.pop("model", label), changes)
        configs[str(label)] = merged(base, changes) | {"name": str(label)}
    return configs


def _model_named(name: str, changes: Config) -> Config:
    # Options that the model's file leaves to the user must be there before it is resolved.
    needed = [f"model.{key}=given" for key in flatten(changes) if key.endswith("._target_")]
    with composing_from("config", None):
        return compose([f"model={name}", *needed])["model"]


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


def _with_known_spelling(override: Override) -> Override:
    """Publishers write their names with hyphens, and our files with underscores."""
    known = choices(override.key) if "-" in override.text and "." not in override.key else {}
    spelled = override.text.replace("-", "_")
    return (
        replace(override, text=spelled)
        if spelled in known and override.text not in known
        else override
    )


def _selects_group(override: Override) -> bool:
    for start, counterpart in _HYDRA_COUNTERPARTS.items():
        if override.key.replace("/", ".").startswith(start):
            raise UserError(f"outbreaklab does not use {override.key}. {counterpart}")
    group = override.key.partition("@")[0]
    known = choices(group) if "." not in group else {}
    if group in _INCLUDED_FOLDERS:
        return False
    if known and override.sign != "~" and override.text not in (*known, "null"):
        hint = " To sweep several, add -m." if "," in override.text else ""
        raise UserError(
            f"There is no {group}={override.text}. Choose from: {listed(known, 40)}.{hint}"
        )
    return bool(known)


def _interpolate(config: DictConfig, override: Override) -> None:
    """In a path or a name, ${...} is an interpolation if it resolves, and otherwise plain text."""
    if override.may_interpolate():
        try:
            OmegaConf.update(config, override.key, override.text.strip("'\""), merge=False)
            OmegaConf.select(config, override.key)
        except (OmegaConfBaseException, ValueError):
            _apply(config, override)


def _apply(config: DictConfig, override: Override) -> None:
    """Any key may be set, with or without a plus: unknown ones are refused when objects are built."""
    if override.sign == "~":
        parent, _, key = override.key.rpartition(".")
        node = OmegaConf.select(config, parent)
        if not isinstance(node, DictConfig) or key not in node:
            raise UserError(f"{override}: there is no such option to remove.")
        del node[key]
    else:
        OmegaConf.update(config, override.key, override.value(), merge=False)


def show_hydra_info(kind: str, words: Sequence[str]) -> None:
    overrides = (Override.parse(word) for word in words if not is_config_file(word))
    show_info(kind, list(filter(_selects_group, overrides)))
