"""Running a study in rounds: propose a batch, evaluate it stage by stage, prune, and store.

Nothing depends on the order in which trials end, so workers and interruptions change no result.
"""

import random
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import takewhile

import numpy as np
import optuna
from optuna.trial import FrozenTrial, TrialState
from tqdm.auto import tqdm

from outbreaklab.samplers.methods import SWARMS, make_sampler
from outbreaklab.search.objectives import Entrant, Evaluation, Stage, direction, measure
from outbreaklab.search.settings import Search
from outbreaklab.search.space import Space, identity
from outbreaklab.search.trial_store import TrialStore

Evaluate = Callable[[dict[int, Entrant], Stage], Iterator[tuple[int, Evaluation]]]
"""From trials by number and a stage, to each number with its evaluation."""

_FEWEST_PEERS = 4


class Study:
    """Samplers work on a study in memory, which is rebuilt from the trial store on every start."""

    def __init__(
        self,
        search: Search,
        space: Space,
        store: TrialStore,
        *,
        objectives: Sequence[str],
        stages: list[Stage],
        seed: int,
        workers: int = 1,
    ) -> None:
        self.search, self.space, self.store = search, space, store
        self.objectives, self.stages, self.seed = objectives, stages, seed
        self.batch = search.round_size(workers, races=bool(stages[0].until))
        self.signs = [-1 if direction(name) == "maximize" else 1 for name in objectives]
        self.memory = self._in_memory(self._sampler(seed))
        self.tried = {identity(trial.params) for trial in store.trials}
        self.exhausted = False
        self.seen: dict[int, list[float]] = defaultdict(list)
        self.worst = np.full(len(objectives), -np.inf)

    def run(self, evaluate: Evaluate) -> None:
        """Continue until every config has been tried, or the budget is spent with those of the store."""
        first, trials = 0, self.store.trials
        with tqdm(desc="trials", total=self.search.trials, disable=None, leave=False) as progress:
            while not self.exhausted and (size := self._round_size(first)):
                started, wanted = time.monotonic(), range(first, first + size)
                size = len(list(takewhile(partial(self._propose, first), wanted)))
                self.exhausted, numbers = size < len(wanted), wanted[:size]
                if not all(trials[number].state.is_finished() for number in numbers):
                    self._evaluate(numbers, evaluate)
                    self.store.spend(time.monotonic() - started)
                self._learn(trials[first : first + size])
                first += size
                progress.update(size)

    def _round_size(self, first: int) -> int:
        search, trials = self.search, self.store.trials
        stop = first
        while stop < len(trials) and trials[stop].user_attrs["round"] == first:
            stop += 1
        begun = any(trial.state.is_finished() for trial in trials[first:stop])
        if begun or (search.timeout and self.store.seconds >= search.timeout):
            return stop - first
        return max(stop - first, min(self.batch, (search.trials or first + self.batch) - first))

    def _sampler(self, seed: int) -> optuna.samplers.BaseSampler:
        search = self.search
        generation = None if search.sampler in SWARMS or self.batch < 4 else self.batch
        return make_sampler(
            search.sampler,
            seed=seed,
            budget=search.budget,
            population=search.population or generation,
        )

    def _in_memory(self, sampler: optuna.samplers.BaseSampler) -> optuna.Study:
        return optuna.create_study(
            directions=list(map(direction, self.objectives)), sampler=sampler
        )

    def _propose(self, first: int, number: int) -> bool:
        """Returns whether the space had a config left for trial `number`, of the round from `first`."""
        stored = number < len(self.store.trials)
        defaults = self.space.defaults() if number == 0 else None
        if stored or defaults:
            self.memory.enqueue_trial(
                self.store.trials[number].params if stored else defaults or {}
            )
        if self.search.sampler not in SWARMS:
            # Optuna stores no random state: one seed for all would repeat proposals on resuming.
            entropy = np.random.SeedSequence([self.seed, number])
            self.memory.sampler = self._sampler(int(entropy.generate_state(1)[0]))
        trial = self._ask()
        if stored:
            return True
        if identity(trial.params) in self.tried:
            others = self.space.alternatives(trial.params, random.Random(f"{self.seed} {number}"))
            untried = next((own for own in others if identity(own) not in self.tried), None)
            if untried is None:
                return False
            # Optuna cannot take a trial back, so the sampler gets a study without it.
            earlier, self.memory = self.memory, self._in_memory(self.memory.sampler)
            self.memory.add_trials(earlier.get_trials(deepcopy=False)[:-1])
            self.memory.enqueue_trial(untried)
            trial = self._ask()
        self.tried.add(identity(trial.params))
        self.store.propose(
            optuna.create_trial(
                state=TrialState.RUNNING,
                params=trial.params,
                distributions=trial.distributions,
                user_attrs={"round": first} | ({"default": True} if defaults else {}),
            )
        )
        return True

    def _ask(self) -> optuna.Trial:
        trial = self.memory.ask()
        if self.search.sampler == "cmaes":
            # CMA-ES counts a trial towards a generation only once it has been asked to sample it.
            _ = trial.relative_params
        self.space.suggest(trial)
        return trial

    def _evaluate(self, numbers: range, evaluate: Evaluate) -> None:
        trials = self.store.trials
        earlier = [trials[number] for number in numbers if trials[number].state.is_finished()]
        alive = {n: Entrant(trials[n].params) for n in numbers if not trials[n].state.is_finished()}
        so_far: dict[int, Evaluation] = defaultdict(Evaluation)
        checkpoints: dict[int, dict[int, float]] = defaultdict(dict)

        def finish(number: int, state: TrialState, values: list[float] | None, **why: str) -> None:
            details = {"seconds": so_far.pop(number).seconds} | (
                {"trained": stage.until} if stage.until else {}
            )
            self.store.finish(number, state, values, checkpoints[number], details | why)
            del alive[number]

        for stage in self.stages:
            for number, evaluation in evaluate(dict(alive), stage) if alive else ():
                so_far[number] = so_far[number].followed_by(evaluation, stage)
                alive[number] = Entrant(trials[number].params, evaluation.paused)
                values = [np.nan] if evaluation.error else measure(so_far[number], self.objectives)
                if not np.isfinite(values).all():
                    reason = evaluation.error or "The objective is not a finite number."
                    finish(number, TrialState.FAIL, None, error=reason)
                    continue
                if len(self.stages) > 1:
                    checkpoints[number][stage.step] = values[0]
                if stage is self.stages[-1]:
                    finish(number, TrialState.COMPLETE, values)
            this_round = [*checkpoints.values(), *(trial.intermediate_values for trial in earlier)]
            peers = self.seen[stage.step] + [
                own[stage.step] for own in this_round if stage.step in own
            ]
            if alive and len(peers) >= _FEWEST_PEERS:
                bar = np.quantile(self.signs[0] * np.array(peers), self.search.keep)
                for number in list(alive):
                    value = checkpoints[number][stage.step]
                    if self.signs[0] * value > bar and "default" not in trials[number].user_attrs:
                        finish(number, TrialState.PRUNED, [value])

    def _learn(self, trials: Sequence[FrozenTrial]) -> None:
        for trial in trials:
            for step, value in trial.intermediate_values.items():
                self.seen[step].append(value)
            if trial.state == TrialState.COMPLETE:
                self.worst = np.maximum(self.worst, np.multiply(self.signs, trial.values))
        for trial in trials:
            if trial.state == TrialState.COMPLETE:
                self.memory.tell(trial.number, trial.values)
            elif np.isfinite(self.worst).all() and self.search.sampler not in SWARMS:
                # These samplers would otherwise return again and again to where trials end early.
                worse = self.worst + self._margin(trial) * np.abs(self.worst)
                self.memory.tell(trial.number, (self.signs * worse).tolist())
            else:
                self.memory.tell(trial.number, state=TrialState.FAIL)

    def _margin(self, trial: FrozenTrial) -> float:
        """Ranks trials that ended early behind the complete ones: the earlier, the further."""
        return 0.01 * (len(self.stages) + 1 - len(trial.intermediate_values))


def ranked(trials: Sequence[FrozenTrial], objectives: Sequence[str]) -> list[FrozenTrial]:
    """The complete trials, best first by the first objective, then by the next."""
    signs = [-1 if direction(name) == "maximize" else 1 for name in objectives]
    complete = [trial for trial in trials if trial.state == TrialState.COMPLETE]
    return sorted(complete, key=lambda trial: np.multiply(signs, trial.values).tolist())
