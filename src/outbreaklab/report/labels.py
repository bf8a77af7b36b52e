"""Names for runs that say how they differ."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

_MOST_OPTIONS = 3
_UNSET = "default"


def differences(runs: Sequence[Mapping[str, Any]], most: int | None = _MOST_OPTIONS) -> list[str]:
    """For each run's flat options, those that tell it from the others, as in `lr=0.01 seed=2`.

    Beyond `most` options, one is added only if it tells further runs apart.
    """
    keys = dict.fromkeys(key for run in runs for key in run)
    columns = {
        key: [_UNSET if run.get(key) is None else str(run[key]) for run in runs] for key in keys
    }
    chosen: dict[str, list[str]] = {}
    for key, values in columns.items():
        kinds = len(set(zip(*chosen.values(), strict=True)))
        tells_more = len(set(zip(*chosen.values(), values, strict=True))) > kinds
        if len(set(values)) > 1 and (most is None or len(chosen) < most or tells_more):
            chosen[key] = _without_shared_folder(values)
    endings = Counter(key.rpartition(".")[2] for key in chosen)
    return [
        " ".join(f"{_short(key, endings)}={values[n]}" for key, values in chosen.items())
        for n in range(len(runs))
    ]


def _short(key: str, endings: Counter[str]) -> str:
    group, _, ending = key.rpartition(".")
    if group and ending == "name":
        return group
    return ending if endings[ending] == 1 else key


def _without_shared_folder(values: list[str]) -> list[str]:
    shared = os.path.commonprefix(values).rfind("/") + 1  # noqa: RUF071
    return [value[shared:] for value in values]
