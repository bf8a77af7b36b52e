"""Choosing the weights for an origin, so that none has seen what came after it."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from outbreaklab.models.foundation.pretrained_weights import PretrainedWeights

FOLDER = Path(__file__).parent / "weights"


@lru_cache(maxsize=1)
def shipped_weights() -> tuple[PretrainedWeights, ...]:
    """Every set in the package, from those without real data to the newest."""
    sets = map(PretrainedWeights.read, FOLDER.glob("*.safetensors"))
    return tuple(sorted(sets, key=lambda weights: weights.last_date or ""))


def newest_before(origin: np.datetime64) -> PretrainedWeights:
    return [weights for weights in shipped_weights() if weights.precedes(origin)][-1]


def located(weights: Path) -> Path:
    """The user's own file or folder or, where there is none, the shipped set of that name."""
    own, shipped = (
        weights.expanduser(),
        FOLDER / f"{str(weights).removesuffix('.safetensors')}.safetensors",
    )
    return shipped if shipped.is_file() and not own.exists() else own
