"""What a hub asks for beyond quantiles by horizon: samples, and the season's peak."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from outbreaklab.core.calendar import DAY
from outbreaklab.hubs.oracle import VALUE, read_oracle
from outbreaklab.hubs.tasks import allowed, read_config

_YEAR = 52 * 7


@dataclass(frozen=True, kw_only=True)
class SampleRules:
    """A hub's terms for one target's samples.

    Args:
        by_location: Whether a sample holds one location, and so needs an id of its own there.
        whole: Whether values must be integers.
    """

    required: bool
    fewest: int
    most: int
    by_location: bool
    whole: bool


@dataclass(frozen=True)
class PeakTarget:
    """The height of the peak as quantiles at `levels`, or its date as probabilities for `dates`."""

    levels: tuple[float, ...] = ()
    dates: tuple[np.datetime64, ...] = ()

    def dates_for(self, round_date: np.datetime64) -> np.ndarray:
        """The same weeks of the season that a round belongs to. Hubs list only their newest season."""
        dates = np.array(self.dates)
        return dates - ((dates[-1] - round_date).astype(int) + 4 * 7) // _YEAR * _YEAR * DAY


def _tasks_by_target(hub: Path) -> dict[str, tuple[dict[str, Any], dict[str, Any]]]:
    """Each target's newest task, and its metadata."""
    return {
        (about.get("target_keys") or {}).get("target", about["target_id"]): (task, about)
        for block in read_config(hub)["rounds"]
        for task in block["model_tasks"]
        for about in task["target_metadata"]
    }


def hub_targets(hub: Path) -> list[str]:
    return list(_tasks_by_target(hub))


def sample_rules(hub: Path, target: str) -> SampleRules | None:
    """None where the hub takes no samples of `target`."""
    sample = _tasks_by_target(hub)[target][0]["output_type"].get("sample") or {}
    if not (terms := sample.get("output_type_id_params")):
        return None
    return SampleRules(
        required=bool(sample.get("is_required", terms.get("is_required"))),
        fewest=terms["min_samples_per_task"],
        most=terms["max_samples_per_task"],
        by_location="location" in (terms.get("compound_taskid_set") or ["location"]),
        whole=sample["value"]["type"] == "integer",
    )


def peak_targets(hub: Path) -> dict[str, PeakTarget]:
    """The targets that have no horizon and are called a peak."""
    found = {}
    for name, (task, about) in _tasks_by_target(hub).items():
        kinds = {
            kind: allowed(own.get("output_type_id"))
            for kind, own in task["output_type"].items()
            if kind in ("pmf", "quantile")
        }
        if "peak" not in name.lower() or about["is_step_ahead"]:
            continue
        if about["target_type"] == "date" and "pmf" in kinds:
            found[name] = PeakTarget(dates=tuple(np.sort(np.array(kinds["pmf"], "datetime64[D]"))))
        elif "quantile" in kinds:
            found[name] = PeakTarget(levels=tuple(sorted(map(float, kinds["quantile"]))))
    return found


def observed_categories(hub: Path) -> dict[str, tuple[list[str], pd.DataFrame]]:
    """For each target that `oracle-output` judges: its categories, and each task's `category` index."""
    oracle, found = read_oracle(hub), {}
    if oracle is None or not {"output_type", "target_end_date"} <= set(oracle):
        return {}
    happened = oracle[(oracle["output_type"] == "pmf") & (oracle[VALUE] == 1)]
    for name, (task, _) in _tasks_by_target(hub).items():
        names = list(map(str, allowed(task["output_type"].get("pmf", {}).get("output_type_id"))))
        rows = happened[happened["target"] == name] if "target" in happened else happened
        if names and len(rows):
            keys = rows.reindex(columns=["location", "target_end_date", "horizon"]).replace(
                "", np.nan
            )
            keys["target_end_date"] = pd.to_datetime(
                keys["target_end_date"], format="ISO8601", errors="coerce"
            )
            keys["horizon"] = pd.to_numeric(keys["horizon"], errors="coerce")
            keys["category"] = pd.Index(names).get_indexer(rows["output_type_id"])
            found[name] = names, keys.dropna(axis=1, how="all")
    return found
