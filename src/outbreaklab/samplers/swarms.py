"""The population samplers, each a rule from `rules` on the shared base."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from outbreaklab.samplers import rules
from outbreaklab.samplers.coordinates import BOUND
from outbreaklab.samplers.population import PopulationSampler, Swarm

_TOP_SPEED = 0.2 * 2 * BOUND
_TRACING_SHARE = 0.15
_COPIES = 5


class SHOSampler(PopulationSampler):
    """The spotted hyena optimiser."""

    def move(self, swarm: Swarm, spent: float, rng: Generator) -> tuple[np.ndarray, Swarm]:
        return rules.hunt(swarm.x, swarm.fitness, swarm.best, spent, rng), swarm


class SOASampler(PopulationSampler):
    """The seagull optimisation algorithm."""

    def move(self, swarm: Swarm, spent: float, rng: Generator) -> tuple[np.ndarray, Swarm]:
        return rules.attack(swarm.x, swarm.best, spent, rng), swarm


class SHSOASampler(PopulationSampler):
    """The hyena-seagull hybrid. It favours the middle of each range."""

    rule = staticmethod(rules.hybrid)

    def move(self, swarm: Swarm, spent: float, rng: Generator) -> tuple[np.ndarray, Swarm]:
        candidates, angles = self.rule(swarm.x, swarm.angles, swarm.best, spent, rng)
        return candidates, replace(swarm, angles=angles)

    def settle(
        self, swarm: Swarm, candidates: np.ndarray, fitness: np.ndarray, rng: Generator
    ) -> Swarm:
        x = np.where((fitness <= swarm.fitness)[:, None], candidates, swarm.x)
        return replace(swarm, x=x, fitness=np.minimum(fitness, swarm.fitness))


class UnbiasedSHSOASampler(SHSOASampler):
    """The hybrid without its pull towards the middle."""

    rule = staticmethod(rules.unbiased_hybrid)


class PSOSampler(PopulationSampler):
    """Particle swarm optimisation with constriction."""

    def move(self, swarm: Swarm, spent: float, rng: Generator) -> tuple[np.ndarray, Swarm]:
        velocity = rules.particle_velocity(swarm.x, swarm.velocity, swarm.own_best, swarm.best, rng)
        velocity = velocity.clip(-_TOP_SPEED, _TOP_SPEED)
        return swarm.x + velocity, replace(swarm, velocity=velocity)


class CatSwarmSampler(PopulationSampler):
    """Cat swarm optimisation. Each copy that a resting cat tries is a trial of its own."""

    def _roles(self, order: np.ndarray) -> list[np.ndarray]:
        return np.split(order, [max(1, round(_TRACING_SHARE * len(order)))])

    def move(self, swarm: Swarm, spent: float, rng: Generator) -> tuple[np.ndarray, Swarm]:
        order, velocity = rng.permutation(len(swarm.x)), swarm.velocity.copy()
        tracing, resting = self._roles(order)
        speed = rules.trace_velocity(swarm.x[tracing], velocity[tracing], swarm.best, rng)
        velocity[tracing] = speed.clip(-_TOP_SPEED, _TOP_SPEED)
        copies = rules.seek(swarm.x[resting], _COPIES, rng)
        candidates = np.vstack([swarm.x[tracing] + velocity[tracing], copies])
        return candidates, replace(swarm, order=order, velocity=velocity)

    def settle(
        self, swarm: Swarm, candidates: np.ndarray, fitness: np.ndarray, rng: Generator
    ) -> Swarm:
        traced = len(self._roles(swarm.order)[0])
        copies = np.arange(traced, len(fitness)).reshape(-1, _COPIES)
        picked = [rows[rules.pick_copy(fitness[rows], rng)] for rows in copies]
        chosen = np.array([*range(traced), *picked])[swarm.order.argsort()]
        return replace(swarm, x=candidates[chosen], fitness=fitness[chosen])
