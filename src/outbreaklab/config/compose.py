"""Composing a configuration with Hydra, from the packaged `conf/` and the workspace's."""

import copy
import threading
import warnings
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import hydra
import yaml
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.plugins import Plugins
from hydra.errors import HydraException
from hydra.plugins.search_path_plugin import SearchPathPlugin
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from outbreaklab.config import Config
from outbreaklab.config.overrides import Override, literal
from outbreaklab.errors import UserError, listed

_PACKAGE = Path(__file__).parents[1]
# A wheel carries conf/ inside the package; a checkout has it at the top.
PACKAGED = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"
_NAMED_GROUPS = ("data", "model", "transfer")
_INCLUDED_FOLDERS = ("files", "lineages", "rank")
_HYDRA_IS_GLOBAL = threading.RLock()


class _WorkspaceFirst(SearchPathPlugin):
    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        ours = any(entry.path == str(PACKAGED) for entry in search_path.get_path())
        if ours and Path("conf").is_dir():
            search_path.prepend("workspace", f"file://{Path('conf').resolve()}", anchor="main")


def choices(group: str) -> dict[str, Path]:
    """The files of a config group by name. The workspace's win over the packaged ones."""
    files = (path for root in (PACKAGED, Path("conf")) for path in (root / group).glob("*.yaml"))
    return dict(sorted({path.stem: path for path in files}.items()))


def compose(words: Sequence[str] = (), **defaults: str) -> Config:
    """The configuration for command-line `words`: overrides, and at most one saved YAML file.

    `defaults` chooses groups that neither the words nor an experiment choose.
    """
    files = [word for word in words if "=" not in word and word.endswith((".yaml", ".yml"))]
    overrides = [Override.parse(word) for word in words if word not in files[:1]]
    groups = [override for override in overrides if _selects_group(override)]
    chosen = {override.key for override in groups}
    if not files and "experiment" not in chosen:
        groups += [Override("", key, name) for key, name in defaults.items() if key not in chosen]
    try:
        config = _compose_groups(groups)
        if files:
            saved = read_config(Path(files[0]))
            for key in saved.keys() - chosen:
                config[key] = literal(saved[key])
        for override in overrides:
            if override not in groups:
                _apply(config, override)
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
        base = (
            {}
            if "_target_" in changes
            else compose([f"model={changes.pop('model', label)}"])["model"]
        )
        configs[str(label)] = merged(base, changes) | {"name": str(label)}
    return configs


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


def _selects_group(override: Override) -> bool:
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


def _compose_groups(groups: Sequence[Override]) -> DictConfig:
    files = sorted(Path("conf").resolve().rglob("*.yaml"))
    workspace = tuple((path, path.read_bytes()) for path in files)
    # Hydra's own templates add an experiment with a plus; here it is a default group.
    words = tuple(str(o).removeprefix("+") if o.key == "experiment" else str(o) for o in groups)
    with _HYDRA_IS_GLOBAL:
        return copy.deepcopy(_by_hydra(words, workspace))


@lru_cache(maxsize=64)
def _by_hydra(words: tuple[str, ...], workspace: object) -> DictConfig:
    """`workspace` only keys the cache, so that edited files are composed afresh."""
    Plugins.instance().register(_WorkspaceFirst)
    with hydra.initialize_config_dir(str(PACKAGED), version_base="1.3"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*Defaults list is missing `_self_`")
        config = hydra.compose("config", list(words), return_hydra_config=True)
    OmegaConf.set_struct(config, False)
    chosen = config.pop("hydra").runtime.choices
    for group in _NAMED_GROUPS:
        if not isinstance(config.get(group), DictConfig):
            raise UserError(f"{group} must be one of: {listed(choices(group), 40)}.")
        config[group].setdefault("name", chosen[group])
    if chosen.get("experiment"):
        config.setdefault("name", chosen["experiment"])
    return config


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
