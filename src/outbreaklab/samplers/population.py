"""What the population methods share: generations of agents, rebuilt from a study's trials."""

import random
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.search_space import IntersectionSearchSpace
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from outbreaklab.samplers.coordinates import BOUND, to_coordinate, to_value

Space = dict[str, BaseDistribution]


@dataclass(frozen=True, kw_only=True)
class Swarm:
    """The agents between two generations. Lower fitness is better.

    Args:
        own_best: Each agent's best position so far, and `own_fitness` the fitness there.
        order: The agents in the order in which their candidates are evaluated.
    """

    x: np.ndarray
    fitness: np.ndarray
    velocity: np.ndarray
    angles: np.ndarray
    own_best: np.ndarray
    own_fitness: np.ndarray
    order: np.ndarray
    best: np.ndarray
    best_fitness: float


@dataclass(frozen=True)
class _Generation:
    """The `candidates` of the trials from number `first` on."""

    first: int
    candidates: np.ndarray
    swarm: Swarm | None

    @property
    def stop(self) -> int:
        return self.first + len(self.candidates)


class PopulationSampler(BaseSampler):
    """A subclass gives `move`, and `settle` unless every agent goes to its candidate.

    All randomness comes from the seed and the trial numbers, so a new sampler continues a stored
    study where the old one stopped. A trial that failed, was pruned or is still running counts
    as worse than any other. Parameters that only some trials have are drawn at random.

    Args:
        budget: The number of trials that the study will have. Steps shrink towards its end.
        population: The number of agents; by default a tenth of the budget, from 5 to 30.
        seed: Makes the proposals repeatable.
    """

    def __init__(
        self, *, budget: int = 100, population: int | None = None, seed: int | None = None
    ) -> None:
        if budget < 1 or (population is not None and population < 2):
            raise ValueError(
                f"{type(self).__name__} needs budget >= 1 and population >= 2, "
                f"not {budget} and {population}."
            )
        self.budget = budget
        self.population = population or min(max(budget // 10, 5), 30)
        self.seed = random.SystemRandom().getrandbits(63) if seed is None else seed
        self._shared_space = IntersectionSearchSpace(include_pruned=True)
        self._settled: tuple[Space, _Generation] | None = None

    @abstractmethod
    def move(
        self, swarm: Swarm, spent: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, Swarm]:
        """The positions to evaluate next, and the swarm with its new velocities or angles."""

    def settle(
        self, swarm: Swarm, candidates: np.ndarray, fitness: np.ndarray, rng: np.random.Generator
    ) -> Swarm:
        """The swarm once its candidates have been evaluated."""
        return replace(swarm, x=candidates, fitness=fitness)

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> Space:
        self._raise_error_if_multi_objective(study)
        if self._settled and self._settled[1].first <= trial.number < self._settled[1].stop:
            return self._settled[0]
        shared = self._shared_space.calculate(study)
        return {name: kind for name, kind in shared.items() if not kind.single()}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: Space
    ) -> dict[str, Any]:
        self._raise_error_if_multi_objective(study)
        if not search_space:
            return {}
        generation = self._generation_of(study, trial.number, search_space)
        position = generation.candidates[trial.number - generation.first].tolist()
        pairs = zip(search_space.items(), position, strict=True)
        return {name: to_value(coordinate, kind) for (name, kind), coordinate in pairs}

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        self._raise_error_if_multi_objective(study)
        return to_value(self._uniform(trial.number, param_name), param_distribution)

    def _uniform(self, number: int, name: str) -> float:
        return random.Random(f"{self.seed} {number} {name}").uniform(-BOUND, BOUND)

    def _generation_of(self, study: Study, number: int, space: Space) -> _Generation:
        settled = self._settled
        if settled and settled[0] == space and settled[1].first <= number:
            generation = settled[1]
        else:
            start = [[self._uniform(n, name) for name in space] for n in range(self.population)]
            generation = _Generation(0, np.array(start), None)
        trials = study.get_trials(deepcopy=False) if generation.stop <= number else []
        sign = -1 if study.direction == StudyDirection.MAXIMIZE else 1
        kept = generation
        while generation.stop <= number:
            own = trials[generation.first : generation.stop]
            final = kept is generation and all(trial.state.is_finished() for trial in own)
            generation = self._next(generation, *_evaluated(generation, own, space, sign))
            # What was built on unfinished trials must be built again once they finish.
            kept = generation if final else kept
        self._settled = space, kept
        return generation

    def _next(self, generation: _Generation, x: np.ndarray, fitness: np.ndarray) -> _Generation:
        rng = np.random.default_rng([self.seed, generation.stop])
        if generation.swarm is None:
            swarm = _first_swarm(x, fitness, rng)
        else:
            swarm = self.settle(generation.swarm, x, fitness, rng)
        better = swarm.fitness < swarm.own_fitness
        swarm = replace(
            swarm,
            own_best=np.where(better[:, None], swarm.x, swarm.own_best),
            own_fitness=np.minimum(swarm.fitness, swarm.own_fitness),
        )
        if fitness.min() < swarm.best_fitness:
            swarm = replace(swarm, best=x[fitness.argmin()], best_fitness=fitness.min())
        candidates, swarm = self.move(swarm, min(generation.stop / self.budget, 1), rng)
        return _Generation(generation.stop, candidates.clip(-BOUND, BOUND), swarm)


def _first_swarm(x: np.ndarray, fitness: np.ndarray, rng: np.random.Generator) -> Swarm:
    return Swarm(
        x=x,
        fitness=fitness,
        velocity=np.zeros_like(x),
        angles=rng.uniform(0, 2 * np.pi, len(x)),
        own_best=x,
        own_fitness=fitness,
        order=np.arange(len(x)),
        best=x[0],
        best_fitness=np.inf,
    )


def _evaluated(
    generation: _Generation, trials: Sequence[FrozenTrial], space: Space, sign: int
) -> tuple[np.ndarray, np.ndarray]:
    """Where the trials were and how they did. One that was enqueued is not at its candidate."""
    x, fitness = generation.candidates.copy(), np.full(len(generation.candidates), np.inf)
    for row, trial in enumerate(trials):
        for column, (name, kind) in enumerate(space.items()):
            ran = trial.distributions.get(name) == kind
            if ran and to_value(x[row, column], kind) != trial.params[name]:
                x[row, column] = to_coordinate(trial.params[name], kind)
        if trial.state == TrialState.COMPLETE and trial.value is not None:
            fitness[row] = sign * trial.value
    return x, fitness
