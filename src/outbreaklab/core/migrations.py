"""The one table through which what earlier releases stored is read. See docs/formats.md."""

from collections.abc import Callable, Mapping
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
ADDED_OPTIONS = {
    *("optimizer", "scheduler", "loss", "trainer"),
    *("coded_yes", "coded_no", "coded_unknown", "holidays", "static", "standby", "dated_by"),
}
"""Options that an earlier format lacked. Unset, they change no result."""
_AS_BEFORE = (("nowcast", True), ("individuals", None), ("accelerator", None))


def upgraded_config(saved: State) -> State:
    """A command's saved config, such that it repeats that command."""
    # Format 1 had repairs, but no nowcasts and no suites. In format 2, a suite left the option out.
    # An ensemble then corrected revisions itself.
    pools = str(saved.get("model", {}).get("_target_")).endswith(".Ensemble")
    saved = {"nowcast": "suite" in saved or pools or None} | saved
    if saved["command"] == "tune" and "suite" in saved and "models" in saved:
        # Format 2 listed the model that was tuned first.
        saved["model"] = next(iter(saved.pop("models").values()))
    data = saved.get("data", {})
    if saved["command"] == "forecast" and "repository" in data:
        # Up to format 2, a forecast's config named a commit that it had not used.
        saved["data"] = data | {"revision": data.get("branch", "main")}
    return saved


def shares_a_line_list(record: Mapping[str, Any]) -> bool:
    """Whether a `run.json` is from before format 3, which first kept a line list's counts private."""
    return "format_version" not in record and record["parameters"].get("data.aggregate") == "count"


def current_target(target: str) -> str:
    return MOVED.get(target, target)


def as_format_1(config: Any) -> Any:
    """A config as format 1 spelled it, so that an upgrade alone changes no key."""
    if isinstance(config, list | tuple):
        return [as_format_1(item) for item in config]
    if not isinstance(config, dict):
        return next((then for then, now in MOVED.items() if now == config), config)
    if "replay_revision" in config:
        config = dict(config)
        replayed = config.pop("replay_revision")
        config["revision"] = config.get("revision") or replayed
    kept = {
        k: v
        for k, v in config.items()
        if (v or k not in ADDED_OPTIONS) and (k, v) not in _AS_BEFORE
    }
    return {key: as_format_1(value) for key, value in kept.items()}


def upgraded(name: str, state: State, version: int, make: Callable[[str, State], Any]) -> State:
    """The attributes of a stored object of class `name`. `make` builds an object of today's."""
    if version < 2:
        state = _from_format_1(name, state, make)
    if version < 3 and name == "Panel" and (state.get("layout") or {}).get("aggregate") == "count":
        state["individuals"] = "counted"
    if version < 3 and name == "Pipeline":
        # Its model was fitted at the levels that were asked for.
        state["grid"] = state["levels"]
        state["nowcasts"] = state.get("nowcasts") or None
    if version < 3 and name == "Panel":
        state.pop("confirmed", None)
    if version < 3 and "hindcasts_" in state:
        parts = {key: state.pop(f"{key}_") for key in ("members", "hindcasts", "fitted_to")}
        state["replay_"] = make("Replay", parts)
    return state


def _from_format_1(name: str, state: State, make: Callable[[str, State], Any]) -> State:
    renamed = _RENAMED_ATTRIBUTES | _RENAMED_WITHIN.get(name, {})
    state = {renamed.get(key, key): value for key, value in state.items()}
    if name == "Panel":
        frequency = {1: "daily", 7: "weekly"}[state.pop("step")]
        state["calendar"] = make("Calendar", {"frequency": frequency})
    if name == "SavedForecaster":
        own = {key: state.pop(key) for key in ("fallback", "levels")}
        pools = hasattr(state["model"], "replay_")
        state["pipeline"] = make(
            "Pipeline", own | {"grid": own["levels"], "nowcasts": pools or None}
        )
    return state
