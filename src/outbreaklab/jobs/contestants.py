"""From model configs to models, with the training options that reach into the networks they hold."""

from typing import Any

from outbreaklab.config import Config
from outbreaklab.config.nested import merged
from outbreaklab.core.build import instantiate, locate
from outbreaklab.errors import UserError
from outbreaklab.options import option_fields

_NOT_MODEL_OPTIONS = ("name", "space", "transfer", "donors")
_FOR_NETWORKS = ("optimizer", "scheduler", "loss", "trainer")


def build_models(
    configs: dict[str, Config], trainer: Config, objects: dict[str, Any]
) -> dict[str, Any]:
    """The first config is the run's own model, and the others are its rivals."""
    if trainer and not objects and not any(map(_holds_network, configs.values())):
        raise UserError(
            f"trainer applies to networks, and model={next(iter(configs))} trains none. Remove it."
        )
    return {
        name: objects[name]
        if name in objects
        else _built(config, trainer, f"rivals.{name}" if n else "model")
        for n, (name, config) in enumerate(configs.items())
    }


def _built(config: Config, trainer: Config, option: str) -> Any:
    given = {"trainer": trainer} if trainer else {}
    if not _is_network(config) and _holds_network(config):
        own = {key: config[key] for key in _FOR_NETWORKS if isinstance(config.get(key), dict)}
        config, given = {k: v for k, v in config.items() if k not in own}, merged(given, own)
    return instantiate(_passed_down(config, given) if given else config, option, _NOT_MODEL_OPTIONS)


def _is_network(config: Config) -> bool:
    return "_target_" in config and "trainer" in option_fields(locate(config["_target_"], "model"))


def _holds_network(config: Any) -> bool:
    return isinstance(config, dict) and (
        _is_network(config) or any(map(_holds_network, config.values()))
    )


def _passed_down(config: Any, given: Config) -> Any:
    """`config` with the options `given` to each network in it, whose own options win."""
    if not isinstance(config, dict):
        return config
    if _is_network(config):
        return merged(given, {k: v for k, v in config.items() if v is not None or k not in given})
    return {key: _passed_down(value, given) for key, value in config.items()}
