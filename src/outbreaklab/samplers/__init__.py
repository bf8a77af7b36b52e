"""Population methods as Optuna samplers, and every search method by name. See docs/search.md."""

from outbreaklab.samplers.methods import METHODS, Method, make_sampler
from outbreaklab.samplers.population import PopulationSampler
from outbreaklab.samplers.swarms import (
    CatSwarmSampler,
    PSOSampler,
    SHOSampler,
    SHSOASampler,
    SOASampler,
    UnbiasedSHSOASampler,
)

__all__ = [
    "METHODS",
    "CatSwarmSampler",
    "Method",
    "PSOSampler",
    "PopulationSampler",
    "SHOSampler",
    "SHSOASampler",
    "SOASampler",
    "UnbiasedSHSOASampler",
    "make_sampler",
]
