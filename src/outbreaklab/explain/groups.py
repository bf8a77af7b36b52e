"""A forecast's change in log value, shared among kinds of information that a person can read."""

import numpy as np
import pandas as pd

from outbreaklab.evaluation.snapshot import Snapshot
from outbreaklab.transforms.covariates import covariates_named
from outbreaklab.transforms.features import Features
from outbreaklab.transforms.inputs import SEASONAL

RECENT, YEARS, PEERS, SEASON = "recent trend", "earlier years", "other locations", "time of year"
_OF_PEERS = ("peers", "peer level", "neighbours' change", "neighbours' level")


def groups_of(features: Features) -> dict[str, str]:
    """The group of each input of the fitted models that is not `RECENT`."""
    kinds = (
        dict.fromkeys(_OF_PEERS, PEERS)
        | dict.fromkeys(SEASONAL, SEASON)
        | {"last year's change": YEARS}
        | {name: name for name, *_ in features.static}
        | {f"{name}{end}": name for name in features.signals for end in ("", " level")}
    )
    lags = (f" lag {lag}" for lag in range(features.window))
    return {name + lag: kind for lag in ("", *lags) for name, kind in kinds.items()}


def in_groups(values: pd.DataFrame, base: np.ndarray, features: Features) -> pd.DataFrame:
    """The SHAP values of single inputs, added up. What is expected without any is `RECENT`."""
    kinds = groups_of(features)
    grouped = values.T.groupby(lambda name: kinds.get(name, RECENT), sort=False).sum().T
    return grouped.assign(**{RECENT: grouped[RECENT] + base})


def covariate_parts(snapshot: Snapshot, step: int) -> pd.DataFrame:
    """For each series, the log of the factor that covariates put on `step` (from 0), if there are any."""
    panel, effects = snapshot.reported, snapshot.nowcast.effects
    if effects is None:
        return pd.DataFrame(index=range(len(panel)))
    return pd.DataFrame({covariates_named(panel): np.log(effects.ahead[:, step])})
