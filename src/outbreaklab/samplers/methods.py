"""Every search method by name."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, get_args

import optuna
from optuna.samplers import BaseSampler

from outbreaklab.samplers import swarms
from outbreaklab.samplers.population import PopulationSampler

Method = Literal[
    "tpe", "cmaes", "gp", "random", "shsoa", "shsoa_unbiased", "sho", "soa", "pso", "cso"
]
METHODS: tuple[Method, ...] = get_args(Method)

SWARMS: dict[str, type[PopulationSampler]] = {
    "shsoa": swarms.SHSOASampler,
    "shsoa_unbiased": swarms.UnbiasedSHSOASampler,
    "sho": swarms.SHOSampler,
    "soa": swarms.SOASampler,
    "pso": swarms.PSOSampler,
    "cso": swarms.CatSwarmSampler,
}


def make_sampler(
    method: str, *, seed: int, budget: int, population: int | None = None
) -> BaseSampler:
    """The sampler of a method, for a study of `budget` trials."""
    if method in SWARMS:
        return SWARMS[method](budget=budget, population=population, seed=seed)
    match method:
        case "tpe":
            return optuna.samplers.TPESampler(seed=seed)
        case "cmaes":
            return optuna.samplers.CmaEsSampler(seed=seed, popsize=population)
        case "gp":
            return optuna.samplers.GPSampler(seed=seed)
        case "random":
            return optuna.samplers.RandomSampler(seed=seed)
    raise ValueError(f"There is no search method {method!r}. Choose from: {', '.join(METHODS)}.")


@contextmanager
def quiet_optuna() -> Iterator[None]:
    """Hold back Optuna's line for each study and trial."""
    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings(
            action="ignore", category=optuna.exceptions.ExperimentalWarning
        ):
            yield
    finally:
        optuna.logging.set_verbosity(before)
