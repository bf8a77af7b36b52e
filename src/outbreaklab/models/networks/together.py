"""Training networks of different configs in the same stacks, where only their rates differ."""

import copy
from collections.abc import Sequence
from typing import Any

from outbreaklab.evaluation import Model, TableModel
from outbreaklab.models.networks.members import OwnRate, Rates
from outbreaklab.models.networks.training import RATES_BY_LESSON, Training
from outbreaklab.models.neural import NetworkForecaster


def _network(model: Any) -> Any:
    """The model's training options, if it makes exactly one lesson of each view."""
    if isinstance(model, TableModel):
        from outbreaklab.models.tables import NetworkModel

        return model.network if type(model) is NetworkModel else None
    steps = ("fit_many", "learn", "train")
    plain = all(getattr(type(model), n, None) is getattr(NetworkForecaster, n) for n in steps)
    return model if plain else None


def _rates(network: Training) -> Rates:
    dropout = getattr(network, "dropout", None)
    shared = not isinstance(dropout, float)
    return Rates(network.lr, network.weight_decay, network.l2, None if shared else dropout)


def stack_key(model: Model) -> str | None:
    """Equal for the models that can share a stack, and None for those that share with none."""
    if (network := _network(model)) is None:
        return None
    free = {name for name, rate in vars(_rates(network)).items() if rate is not None}
    options = (vars(model) | vars(network)).items()
    return repr([type(network), [pair for pair in options if pair[0] not in {*free, "network"}]])


def fit_together(
    models: Sequence[Model], views: Sequence[Any], seeds: Sequence[int]
) -> list[list[Model]]:
    """Each model's `fit_many`."""
    keys = [stack_key(model) for model in models]
    fitted = {n: models[n].fit_many(views, seeds) for n, key in enumerate(keys) if key is None}
    for key in dict.fromkeys(filter(None, keys)):
        places = [n for n, other in enumerate(keys) if other == key]
        fitted.update(
            zip(places, _fit_stack([models[n] for n in places], views, seeds), strict=True)
        )
    return [fitted[n] for n in range(len(models))]


def _fit_stack(
    models: Sequence[Any], views: Sequence[Any], seeds: Sequence[int]
) -> list[list[Model]]:
    rates = [_rates(_network(model)) for model in models]
    lead = copy.deepcopy(models[0])
    network = _network(lead)
    vars(network)[RATES_BY_LESSON] = [own for own in rates for _ in views]
    if rates[0].dropout is not None:
        network.dropout = OwnRate(max(own.dropout or 0 for own in rates))
    copies = iter(lead.fit_many([*views] * len(models), [*seeds] * len(models)))
    fitted = [[next(copies) for _ in views] for _ in models]
    for model, own in zip(models, fitted, strict=True):
        for fit in own:
            vars(fit).pop(RATES_BY_LESSON, None)
            vars(fit).update(vars(model))
    return fitted
