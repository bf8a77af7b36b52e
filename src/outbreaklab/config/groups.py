"""Choosing config groups with Hydra, from the packaged `conf/` and the user's own."""

import copy
import re
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import hydra
from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.plugins.search_path_plugin import SearchPathPlugin
from omegaconf import DictConfig, OmegaConf

from outbreaklab.config.overrides import Override
from outbreaklab.errors import UserError, listed

_PACKAGE = Path(__file__).parents[1]
# A wheel carries conf/ inside the package; a checkout has it at the top.
PACKAGED = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"
_NAMED_GROUPS = ("data", "model", "transfer")
_HYDRA_IS_GLOBAL = threading.RLock()


@dataclass(frozen=True)
class Primary:
    """Hydra's `--config-name`, and the folders of `--config-dir`."""

    name: str = "config"
    folders: tuple[Path, ...] = ()


_PRIMARY: ContextVar[Primary] = ContextVar("primary", default=Primary())  # noqa: B039  (it is frozen)


@contextmanager
def composing_from(name: str | None, folder: Path | None) -> Iterator[None]:
    """For a while, start from another primary config, or also look in another folder."""
    if folder and not folder.is_dir():
        raise UserError(f"--config-dir {folder} is not a folder.")
    before = _PRIMARY.get()
    stem = re.sub(r"\.ya?ml$", "", name) if name else before.name
    token = _PRIMARY.set(
        Primary(stem, (*before.folders, folder.resolve()) if folder else before.folders)
    )
    try:
        yield
    finally:
        _PRIMARY.reset(token)


def _own_folders() -> list[Path]:
    """The user's config folders. A later one wins over an earlier one, and all over the packaged one."""
    return [
        folder for folder in (Path("conf").resolve(), *_PRIMARY.get().folders) if folder.is_dir()
    ]


class _WorkspaceFirst(SearchPathPlugin):
    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        if any(entry.path == str(PACKAGED) for entry in search_path.get_path()):
            for folder in reversed(_own_folders()):
                search_path.prepend("workspace", f"file://{folder}", anchor="main")


def choices(group: str) -> dict[str, Path]:
    """The files of a config group by name. The workspace's win over the packaged ones."""
    files = (path for root in (PACKAGED, *_own_folders()) for path in (root / group).glob("*.yaml"))
    return dict(sorted({path.stem: path for path in files}.items()))


@contextmanager
def _hydra() -> Iterator[None]:
    with _HYDRA_IS_GLOBAL, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*Defaults list is missing `_self_`")
        Plugins.instance().register(_WorkspaceFirst)
        with hydra.initialize_config_dir(str(PACKAGED), version_base="1.3"):
            yield


@lru_cache(maxsize=64)
def _by_hydra(name: str, words: tuple[str, ...], workspace: object) -> DictConfig:
    """`workspace` only keys the cache, so that edited files are composed afresh."""
    with _hydra():
        return hydra.compose(name, list(words), return_hydra_config=True)


def _composed(name: str, groups: Sequence[Override]) -> tuple[DictConfig, dict[str, str]]:
    """A primary config, and the choice that it makes in each group."""
    files = sorted(path for folder in _own_folders() for path in folder.rglob("*.yaml"))
    # Hydra's own templates add an experiment with a plus; here it is a default group.
    words = tuple(str(o).removeprefix("+") if o.key == "experiment" else str(o) for o in groups)
    with _HYDRA_IS_GLOBAL:
        whole = _by_hydra(name, words, tuple((path, path.read_bytes()) for path in files))
        # For ${hydra:...} in the user's files.
        HydraConfig.instance().set_config(copy.deepcopy(whole))
        config = OmegaConf.masked_copy(whole, [str(key) for key in whole if key != "hydra"])
    OmegaConf.set_struct(config, False)
    return config, {
        group: own
        for group, own in whole.hydra.runtime.choices.items()
        if not group.startswith("hydra/")
    }


def chosen_by_primary() -> set[str]:
    name = _PRIMARY.get().name
    if name == "config":
        return set()
    return {
        group for group, _ in _composed(name, [])[1].items() - _composed("config", [])[1].items()
    }


def compose_groups(groups: Sequence[Override]) -> DictConfig:
    """Our own primary config, under any other: that one need name only what it changes."""
    name = _PRIMARY.get().name
    theirs = _composed(name, [])[1] if name != "config" else {}
    config, chosen = _composed("config", [own for own in groups if own.key not in theirs])
    if name != "config":
        primary, theirs = _composed(name, [own for own in groups if own.key in theirs])
        for group in theirs.keys() & set(primary):
            config.pop(group, None)
        config.merge_with(primary)
        chosen |= theirs
    for group in _NAMED_GROUPS:
        if not isinstance(config.get(group), DictConfig):
            raise UserError(f"{group} must be one of: {listed(choices(group), 40)}.")
        config[group].setdefault("name", chosen[group])
    if chosen.get("experiment"):
        config.setdefault("name", chosen["experiment"])
    return config


def show_info(kind: str, groups: Sequence[Override]) -> None:
    """Print what Hydra's `--info` prints."""
    with _hydra():
        application: Any = GlobalHydra.instance().hydra
        application.show_info(kind, _PRIMARY.get().name, list(map(str, groups)))
