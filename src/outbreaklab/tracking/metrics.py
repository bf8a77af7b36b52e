"""Which of a run's metrics come first, and the groups in which the others follow."""

import re
from collections.abc import Collection, Mapping

_HEADLINE = (
    *("wis", "relative_wis", "coverage_50", "coverage_95", "baseline_wis", "transfer_wis_ratio"),
    *("log_loss", "relative_log_loss", "accuracy", "mae", "relative_mae"),
    *("all_wis_ratio_to_control", "all_wis_ratio_to_baseline", "tuned_over_default_ratio"),
    *("promoted", "champion_ratio"),
)
_SCORES = ("wis", "log_loss", "mae")
_MOST_HEADLINES = 8
_MOST_WITHOUT_SCORES = 4
# MLflow lists metrics in the order of the alphabet, in which `wis` comes late.
_LAST = "z_"
_GROUPS = {
    "hub": r"hub_.*",
    "transfer": r"transfer_.*|control_.*",
    "baseline": r"baseline_.*",
    "seasons": r".*_\d{4}(-\d\d)?",
    "folds": r"folds|.*_fold_(mean|std)",
    "search": r"trials.*|best_trial|inner_.*|tuned_.*",
    "against_baseline": r"(relative|delta)_.*",
}


def headlines(names: Collection[str]) -> list[str]:
    """The few metrics that sum up a run. For a run in parts, these are the parts' ratios."""
    if own := [name for name in _HEADLINE if name in names]:
        return [name for name in own if name != "relative_mae" or "wis" not in own]
    for score in _SCORES:
        if parts := [name for name in names if name.endswith(f"_relative_{score}")]:
            return parts[:_MOST_HEADLINES]
    return list(names)[:_MOST_WITHOUT_SCORES]


def logged_names(names: Collection[str], others: Collection[str] = ()) -> dict[str, str]:
    """Each metric's name in MLflow: its own for a headline, and else that behind its group.

    `others` are the run's other models.
    """
    first = headlines(names)

    def group(name: str) -> str:
        found = (group for group, pattern in _GROUPS.items() if re.fullmatch(pattern, name))
        rival = name.startswith(tuple(f"{other}_" for other in others))
        return next(found, "other_models" if rival else "scores")

    return {name: name if name in first else f"{_LAST}{group(name)}/{name}" for name in names}


def curve_name(name: str) -> str:
    """The name of a metric with a value for each fold or update. MLflow's tables show the last."""
    return f"{_LAST}curves/{name}"


def summary(metrics: Mapping[str, float | None]) -> dict[str, str | float]:
    """The result under names that all experiments share, since DVC gives each name a column."""
    if not metrics:
        return {}
    lead = headlines(metrics)[0]
    named = re.fullmatch(rf"(.*?)(?:relative_)?({'|'.join(_SCORES)})", lead)
    part, score = named.groups() if named else ("", lead)
    values = {
        "value": metrics.get(part + score),
        "vs_baseline": metrics.get(f"{part}relative_{score}"),
        "vs_control": metrics.get(f"{part}transfer_{score}_ratio"),
        "coverage_95": metrics.get(f"{part}coverage_95"),
    }
    if lead == "all_wis_ratio_to_control":
        ratios = {f"vs_{own}": f"all_wis_ratio_to_{own}" for own in ("baseline", "control")}
        score, values = "wis", {name: metrics.get(key) for name, key in ratios.items()}
    return {"metric": part + score} | {k: v for k, v in values.items() if v is not None}
