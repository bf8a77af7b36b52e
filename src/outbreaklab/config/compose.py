"""A whole configuration from the command line's words."""

import re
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
from outbreaklab.config.nested import flatten, merged, read_config
from outbreaklab.config.overrides import Override, is_config_file, literal
from outbreaklab.config.references import (
    changed_label,
    is_reference,
    label_of,
    referenced_model,
    whole_transfer,
)
from outbreaklab.core.migrations import upgraded_config
from outbreaklab.errors import UserError, listed

_INCLUDED_FOLDERS = ("files", "lineages", "rank")
_MEMBER = re.compile(r"model\.models\.[^.]+")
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
    models = [own for own in overrides if own.key == "model"]
    reference = models[-1].unquoted if models and is_reference(models[-1].unquoted) else None
    overrides = [own for own in overrides if not (reference and own in models)]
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
        if reference:
            _adopt(config, reference, others, with_transfer="transfer" not in chosen)
        for override in others:
            _apply(config, override)
        for override in others:
            _interpolate(config, override)
        resolved: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    except MissingMandatoryValue as error:
        raise UserError(f"{error.full_key} is required. Add {error.full_key}=...") from error
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        raise UserError(f"Bad configuration: {' '.join(str(error).split()[:60])}") from error
    tracking = resolved.get("tracking") or {}
    _follow_the_users_members(resolved["model"], {own.key for own in others})
    resolved["model"] = _with_members(resolved["model"], "model", tracking)
    for holder in (resolved, *(resolved.get("parts") or {}).values()):
        if isinstance(holder, dict) and "rivals" in holder:
            holder["rivals"] = model_configs(holder["rivals"] or [], "rivals", tracking)
    changed = {own.key.split(".")[1] for own in others if own.key.startswith("model.")} - {"space"}
    if reference and changed and "name" not in changed:
        resolved["model"]["name"] = changed_label(resolved["model"]["name"])
    if rivals := resolved.get("rivals"):
        resolved["rivals"] = _told_apart(rivals, resolved["model"], is_changed=bool(changed))
    return resolved


def _told_apart(rivals: dict[str, Config], model: Config, *, is_changed: bool) -> dict[str, Config]:
    """A rival with the model's name is that model, unless their options differ."""
    name = str(model.get("name"))
    twin = rivals.get(name)
    if not twin or name == "baseline" or not (is_changed or merged(model, twin) != model):
        return rivals
    label = f"{name} (rival)"
    return {key: own for key, own in rivals.items() if key != name} | {
        label: twin | {"name": label}
    }


def _adopt(
    config: DictConfig, reference: str, overrides: Sequence[Override], *, with_transfer: bool
) -> None:
    """Put in the model that `reference` names, in the registry that the overrides name."""
    for override in (
        own for own in overrides if own.key.startswith("tracking.") and own.sign != "~"
    ):
        _apply(config, override)
        _interpolate(config, override)
    tracking: Any = OmegaConf.to_container(config.tracking, resolve=True)
    model = literal(referenced_model(reference, tracking))
    if (transfer := model.pop("transfer", None)) and with_transfer:
        config.transfer = transfer
    config.model = model


def with_model(config: Config, model: Config) -> Config:
    """`config` with another model, and with the transfer that this brings from its own run."""
    if not (transfer := whole_transfer(model)):
        return config | {"model": model}
    own = {key: value for key, value in model.items() if key != "transfer"}
    return config | {"model": own, "transfer": transfer}


def model_configs(entries: Any, option: str, tracking: Config | None = None) -> dict[str, Config]:
    """Complete model configs from names or references, or from `label: {model: name, option: value}`.

    `tracking` names the registry.
    """
    configs = {}
    for label, entry in _by_label(entries).items():
        if not isinstance(
            entry := {"model": entry} if isinstance(entry, str) else entry or {}, dict
        ):
            raise UserError(f"{option}.{label} must hold options, such as `model: mlp`.")
        changes = dict(entry)
        name = None if "_target_" in changes else str(changes.pop("model", label))
        base = _model_named(name, changes, tracking or {}) if name else {}
        model = merged(base, changes) | {"name": str(label)}
        if name:
            _follow_the_users_members(
                model, {f"model.{key}" for key in (*changes, *flatten(changes))}
            )
        configs[str(label)] = _with_members(model, f"{option}.{label}", tracking or {})
    return configs


def _by_label(entries: Any) -> Config:
    if isinstance(entries, dict):
        return entries
    names = map(str, entries if isinstance(entries, list) else [entries])
    return {label_of(name) if is_reference(name) else name: name for name in names}


def _model_named(name: str, changes: Config, tracking: Config) -> Config:
    if is_reference(name):
        return referenced_model(name, tracking)
    # Options that the model's file leaves to the user must be there before it is resolved.
    needed = [f"model.{key}=given" for key in flatten(changes) if key.endswith("._target_")]
    with composing_from("config", None):
        return compose([f"model={name}", *needed])["model"]


def _follow_the_users_members(model: Config, given: set[str]) -> None:
    """Suit an ensemble's file to the options that are `given`.

    A member that they concern leaves standby, and one that they replace loses its weight.
    """
    kept = _by_label(model.get("models") or {})
    if model.get("standby") and "model.standby" not in given:
        model["standby"] = [
            name
            for name in model["standby"]
            if name in kept and not any(_concerns(key, name) for key in given)
        ]
    if "model.models" not in given:
        return
    if isinstance(model.get("weights"), dict) and "model.weights" not in given:
        model["weights"] = {
            name: weight
            for name, weight in model["weights"].items()
            if name in kept or f"model.weights.{name}" in given
        }
    if isinstance(space := model.get("space"), dict):
        gone = [key for key in space if key.startswith("weights.") and key[8:] not in kept]
        model["space"] = {key: entry for key, entry in space.items() if key not in gone}


def _concerns(key: str, member: str) -> bool:
    own = rf"model\.(models|weights)\.{re.escape(member)}|model\.weights$"
    return bool(re.match(rf"({own}|trainer|model\.(optimizer|scheduler|loss|trainer))(\.|$)", key))


def _with_members(model: Config, option: str, tracking: Config) -> Config:
    """An ensemble's config, with whole configs for the members that it only names."""
    if not str(model.get("_target_")).endswith(".Ensemble") or not model.get("models"):
        return model
    members = _by_label(model["models"])
    named = {
        label: own
        for label, own in members.items()
        if isinstance(own, str) or (isinstance(own, dict) and "_target_" not in own)
    }
    whole = model_configs(named, f"{option}.models", tracking)
    for label, member in whole.items():
        if member.get("transfer") or member.get("donors"):
            raise UserError(
                f"{option}.models.{label} learned from donors, and a member has none of its own. "
                f"Name it by its config, and give the ensemble {option}.donors."
            )
        member.pop("donors", None)
    return model | {"models": members | whole}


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
        except OmegaConfBaseException, ValueError:
            _apply(config, override)


def _apply(config: DictConfig, override: Override) -> None:
    """Any key may be set, with or without a plus: unknown ones are refused when objects are built."""
    if override.sign == "~":
        parent, _, key = override.key.rpartition(".")
        node = OmegaConf.select(config, parent)
        if not isinstance(node, DictConfig) or key not in node:
            raise UserError(f"{override}: there is no such option to remove.")
        del node[key]
    elif _MEMBER.fullmatch(override.key) and isinstance(name := override.value(), str):
        # As a mapping, which later words can add options to.
        OmegaConf.update(config, override.key, {"model": name}, merge=False)
    else:
        OmegaConf.update(config, override.key, override.value(), merge=False)


def show_hydra_info(kind: str, words: Sequence[str]) -> None:
    overrides = (Override.parse(word) for word in words if not is_config_file(word))
    show_info(kind, list(filter(_selects_group, overrides)))
