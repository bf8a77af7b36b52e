"""The one table through which what earlier releases stored is read. See docs/formats.md."""

from collections.abc import Callable
from typing import Any

State = dict[str, Any]

MOVED = {
    f"outbreaklab.{then}": f"outbreaklab.{now}"
    for then, now in {
        "api.analyses.explanation.Explanation": "explain.explanation.Explanation",
        "api.analyses.networks.EdgeStability": "papers.networks.EdgeStability",
        "api.analyses.networks.PaperChecks": "papers.networks.PaperChecks",
        "api.analyses.three_layer.PaperMetrics": "papers.three_layer.PaperMetrics",
        "api.analyses.variant_gain.VariantGain": "papers.variant_gain.VariantGain",
        "api.analyses.variant_paper.PaperGain": "papers.variant_paper.PaperGain",
        "api.analyses.waves.SameDayFit": "papers.wave_outlook.SameDayFit",
        "api.analyses.waves.Waves": "papers.wave_outlook.Waves",
        "data.sources.hub.Hub": "hubs.source.Hub",
        "data.sources.hub.PublishedHub": "hubs.source.PublishedHub",
        "models.bayes.model.BayesianNetwork": "tables.bayes.model.BayesianNetwork",
        "models.bayes.neural.NeuralTables": "tables.bayes.neural.NeuralTables",
        "models.tables.EstimatorModel": "tables.models.EstimatorModel",
        "models.tables.NetworkModel": "tables.models.NetworkModel",
    }.items()
}
"""Each `_target_` of format 1 that names another module now."""

RENAMED_CLASSES = {"Committee": "FittedNetworks"}
_RENAMED_ATTRIBUTES = {"committee_": "networks_"}
_FEATURES = {"steps": "prediction_length", "young": "short_history", "lone": "single_location"}
_RENAMED_WITHIN = {
    "Features": _FEATURES,
    "WindowStatistics": _FEATURES,
    "Shape": {"steps": "prediction_length"},
}
ADDED_OPTIONS = {"optimizer", "scheduler", "loss", "trainer"}
"""Model options that format 1 lacked. Unset, they change no result."""


def upgraded_config(saved: State) -> State:
    """A command's saved config, such that it repeats that command. Format 1 had no nowcasts."""
    return {"nowcast": False} | saved


def current_target(target: str) -> str:
    return MOVED.get(target, target)


def as_format_1(config: Any) -> Any:
    """A config as format 1 spelled it, so that an upgrade alone changes no key."""
    if isinstance(config, list | tuple):
        return [as_format_1(item) for item in config]
    if not isinstance(config, dict):
        return next((then for then, now in MOVED.items() if now == config), config)
    kept = {
        k: v
        for k, v in config.items()
        if (v or k not in ADDED_OPTIONS) and (k, v) != ("nowcast", True)
    }
    return {key: as_format_1(value) for key, value in kept.items()}


def upgraded(name: str, state: State, make: Callable[[str, State], Any]) -> State:
    """The attributes of a format 1 object of class `name`. `make` builds an object of today's."""
    renamed = _RENAMED_ATTRIBUTES | _RENAMED_WITHIN.get(name, {})
    state = {renamed.get(key, key): value for key, value in state.items()}
    if name == "Panel":
        frequency = {1: "daily", 7: "weekly"}[state.pop("step")]
        state["calendar"] = make("Calendar", {"frequency": frequency})
    if name == "SavedForecaster":
        state["pipeline"] = make(
            "Pipeline", {key: state.pop(key) for key in ("fallback", "levels")}
        )
    return state
