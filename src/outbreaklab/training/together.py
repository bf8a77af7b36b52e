"""Fitting several configs at once: networks whose rates alone differ, and models that share a fit."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from outbreaklab.evaluation import Model
from outbreaklab.evaluation.contracts import SharesFits
from outbreaklab.options import option_values
from outbreaklab.training.fitting import PausedNetworks
from outbreaklab.training.members import Rates
from outbreaklab.training.pausing import Lap, PausedFits
from outbreaklab.training.transfer import TrainingData


def stack_key(model: Any) -> str | None:
    """Equal for the models that can share a stack, and None for those that share with none."""
    if isinstance(model, SharesFits):
        return model.fit_key()
    # A subclass may fit in its own way, so only a class that itself has the tag is trusted.
    if not (model.tags.stacking and "tags" in vars(type(model))):
        return None
    network = model.trainable
    if not network.tags.stacking or network.training.is_automatic:
        return None
    free = {name for name, rate in vars(Rates.of(network)).items() if rate is not None}
    values = option_values(model) | option_values(network) | {"transfer": model.transfer}
    return repr(
        [type(network), [pair for pair in values.items() if pair[0] not in {*free, "network"}]]
    )


def can_race(model: Any) -> bool:
    """Whether it can be fitted in laps."""
    return not isinstance(model, SharesFits) and stack_key(model) is not None


@dataclass(frozen=True)
class Race:
    """One lap of several configs. Those that cannot race are fitted in full.

    Args:
        until: The share of their updates after which they pause.
        paused: Where each has got to. Fitting reads it, and then brings it up to date.
    """

    until: float
    paused: dict[Model, PausedFits]


def fit_together(
    models: Sequence[Model], views: Sequence[Any], seeds: Sequence[int], race: Race | None = None
) -> list[list[Model]]:
    """Each model's `fit_many`."""
    keys = [stack_key(model) for model in models]
    fitted = {n: models[n].fit_many(views, seeds) for n, key in enumerate(keys) if key is None}
    for key in dict.fromkeys(filter(None, keys)):
        places = [n for n, other in enumerate(keys) if other == key]
        stack = [models[n] for n in places]
        fitted.update(zip(places, _fit_stack(stack, views, seeds, race), strict=True))
    return [fitted[n] for n in range(len(models))]


def _fit_stack(
    models: Sequence[Any], views: Sequence[Any], seeds: Sequence[int], race: Race | None
) -> list[list[Model]]:
    if isinstance(models[0], SharesFits):
        fits = models[0].fit_many(views, seeds)
        return [
            fits,
            *(list(map(model.with_fit_of, fits, views, strict=True)) for model in models[1:]),
        ]
    if len(models) == 1 and not race:
        return [models[0].fit_many(views, seeds)]
    prepared, datasets = models[0].prepare(views)
    fitted = [[copy.copy(own) for own in prepared] for _ in models]
    for model, copies in zip(models, fitted, strict=True):
        for own in copies:
            vars(own).update(vars(model))
    datasets = [own for model in models for own in _with_laps(datasets, model, race)]
    models[0].learn([own for copies in fitted for own in copies], datasets, [*seeds] * len(models))
    if race:
        for model, copies in zip(models, fitted, strict=True):
            networks = [vars(own).get("networks_") for own in copies]
            race.paused[model] = [
                own.members for own in networks if isinstance(own, PausedNetworks)
            ]
    return fitted


def _with_laps(datasets: list[TrainingData], model: Model, race: Race | None) -> list[TrainingData]:
    if race is None:
        return datasets
    earlier = race.paused.get(model) or [()] * len(datasets)
    return [
        replace(data, lap=Lap(race.until, own)) for data, own in zip(datasets, earlier, strict=True)
    ]
