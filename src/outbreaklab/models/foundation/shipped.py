"""Choosing the weights for an origin, so that none has seen what came after it."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np

from outbreaklab.models.foundation.pretrained_weights import PretrainedWeights

FOLDER = Path(__file__).parent / "weights"


@cache
def _read(path: Path) -> PretrainedWeights:
    return PretrainedWeights.read(path)


@cache
def _newest_first() -> list[Path]:
    dated = sorted(FOLDER.glob("????-??-??.safetensors"), reverse=True)
    return [*dated, FOLDER / "simulated.safetensors"]


def shipped_weights() -> Iterator[PretrainedWeights]:
    """Every set in the package, from the newest to those without real data. Each is read when reached."""
    return map(_read, _newest_first())


def newest_before(origin: np.datetime64) -> PretrainedWeights:
    return next(weights for weights in shipped_weights() if weights.precedes(origin))


def located(weights: Path) -> Path:
    """The user's own file or folder or, where there is none, the shipped set of that name."""
    own, shipped = (
        weights.expanduser(),
        FOLDER / f"{str(weights).removesuffix('.safetensors')}.safetensors",
    )
    return shipped if shipped.is_file() and not own.exists() else own
