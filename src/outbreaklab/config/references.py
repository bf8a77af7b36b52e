"""Models by reference: a registered model, an output folder or a saved config."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from outbreaklab.config import Config
from outbreaklab.config.groups import choices
from outbreaklab.config.nested import merged, read_config
from outbreaklab.core.build import REFERENCE, construct, targets_in
from outbreaklab.core.migrations import upgraded_config
from outbreaklab.core.workspace import source_digests
from outbreaklab.errors import UserError, listed
from outbreaklab.files import read_csv, read_json
from outbreaklab.tracking import registry
from outbreaklab.tracking.runs import RECORD
from outbreaklab.tracking.store import Tracking

_CONFIGS = ("best.yaml", "config.yaml")
_WITH_ONE_MODEL = ("run", "forecast", "tune")


def is_reference(name: Any) -> bool:
    """A config's name wins over a folder's."""
    if not isinstance(name, str) or not name.strip() or name in choices("model"):
        return False
    return "/" in name or name.endswith((".yaml", ".yml")) or Path(name).expanduser().exists()


def label_of(name: str) -> str:
    """What a model is called in results."""
    short = name.removeprefix(registry.SCHEME).removesuffix("/config.yaml").rstrip("/")
    return name if short in choices("model") else short


def changed_label(name: str) -> str:
    """A reference with other options is no longer that model."""
    return f"{label_of(name)} (changed)"


@dataclass(frozen=True)
class Found:
    """Where a reference leads.

    Args:
        address: The reference, with a version's number in place of an alias, which may move.
        config: The file that holds its options.
    """

    address: str
    config: Path

    @property
    def folder(self) -> Path:
        return self.config.parent

    def record(self) -> dict[str, Any]:
        return read_json(path) if (path := self.folder / RECORD).is_file() else {}


@contextmanager
def found(reference: str, tracking: Config, *also: str) -> Iterator[Found]:
    """For a registered model, its run's record, config and the files `also` lie in a scratch folder."""
    if reference.startswith(registry.SCHEME):
        store = construct(Tracking, tracking, "tracking")
        version = registry.version_of(store, reference)
        with tempfile.TemporaryDirectory() as scratch:
            registry.download(store, version, (RECORD, *_CONFIGS, *also), Path(scratch))
            yield Found(registry.address_of(version), _config_in(Path(scratch), reference))
    else:
        path = Path(reference).expanduser()
        yield Found(reference, path if path.is_file() else _config_in(path, reference))


def _config_in(folder: Path, reference: str) -> Path:
    """A search's model is its winner."""
    for name in _CONFIGS:
        if (folder / name).is_file():
            return folder / name
    if (folder / "MLmodel").is_file():
        raise UserError(f"{reference} is a fitted model. Name its run's folder, {folder.parent}.")
    raise UserError(
        f"{reference} leads to no config.yaml. Name a model's config, an output folder, or a "
        "registered model as models:/NAME@ALIAS."
    )


def referenced_model(reference: str, tracking: Config) -> Config:
    """The model's options, with those of its trainer, and with its run's `transfer` if it had one."""
    with found(reference, tracking, "folds.csv") as place:
        saved, record = read_config(place.config), place.record()
        tuning = _tuning(place)
    saved = upgraded_config(saved) if "command" in saved else saved
    model = saved.get("model")
    whole = isinstance(model, dict) and "_target_" in model
    command = record.get("tags", {}).get("command", "run")
    if not whole or saved.get("parts") or (record.get("children") and command == "run"):
        raise UserError(f"{reference} holds no single model. Name the folder of one run.")
    if command not in _WITH_ONE_MODEL:
        raise UserError(
            f"{reference} is a result of `{command}`. Name one of run, forecast or tune."
        )
    assert isinstance(model, dict)
    _require_same_code(reference, model, record.get("code", {}))
    if trainer := saved.get("trainer"):
        model["trainer"] = merged(trainer, model.get("trainer") or {})
    transfer = saved.get("transfer") or {}
    if any(transfer.get(key) for key in ("donors", "pretrained", "by")):
        model["transfer"] = transfer
    about = model.get(REFERENCE, {}) | tuning | {"address": place.address}
    return model | {"name": label_of(reference), REFERENCE: about}


def whole_transfer(model: Config) -> Config:
    """The transfer that a model brings from its run. A rival's changes to this run's have no name."""
    transfer = model.get("transfer") or {}
    return transfer if "name" in transfer else {}


def _tuning(place: Found) -> Config:
    """For a search's winner, the first origin that had no say in its options."""
    if place.config.name != "best.yaml" or not (place.folder / "folds.csv").is_file():
        return {}
    folds = read_csv(place.folder / "folds.csv")
    return {"tuned_before": folds["reference_date"].min()} if "reference_date" in folds else {}


def _require_same_code(reference: str, model: Config, then: dict[str, str]) -> None:
    now = source_digests(targets_in(model))
    if changed := [path for path, digest in now.items() if then.get(path, digest) != digest]:
        raise UserError(
            f"{reference} ran other code than is now in {listed(changed)}, so it would not be the "
            "same model. Restore that from its model/data/fitted/code, and put the new version in "
            "a file of its own."
        )
