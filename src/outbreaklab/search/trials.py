"""A job as a search sees it: a model for any trial, the inner folds, and the final run."""

import importlib
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from outbreaklab.config import Config
from outbreaklab.core.build import construct
from outbreaklab.errors import UserError
from outbreaklab.evaluation import Model
from outbreaklab.executor import Lost, Pool
from outbreaklab.jobs.job import Datasets, Job
from outbreaklab.runs.workers import Packed, run_packed
from outbreaklab.search.nesting import Nested, nested
from outbreaklab.search.objectives import Entrant, Evaluation, Stage, evaluate, own_objectives
from outbreaklab.search.settings import Search
from outbreaklab.search.space import Params, Space, with_options
from outbreaklab.training.together import stack_key

DEFAULT = "default"


@dataclass
class Tuning:
    """What workers receive: a config and its data. Each works out the rest once."""

    config: Config
    datasets: Datasets

    def __reduce__(self) -> tuple[Any, ...]:
        return Tuning, (self.config, self.datasets)

    @cached_property
    def job(self) -> Job:
        return Job(self.config, self.datasets)

    @cached_property
    def search(self) -> Search:
        return construct(Search, self.config["search"], "search")

    @cached_property
    def space(self) -> Space:
        """The model's space, in which every option can be set."""
        model = self.job.saved_config()["model"]
        space = Space.of(model | {"space": self.config["model"].get("space")})
        if not space.dimensions:
            raise UserError(
                f"model={self.job.model_name} has no options to search. Give it a range, such as "
                "'model.space.NAME={low: 1, high: 10}', or choose another model."
            )
        for name, dimension in space.dimensions.items():
            needs = {other: values[-1] for other, values in dimension.when.items()}
            faults = [self._fault(needs | {name: value}) for value in dimension.examples]
            if all(faults):
                raise UserError(f"model.space.{name}: {faults[0]}")
        return space

    def _fault(self, values: dict[str, Any]) -> str | None:
        try:
            self._job_with(values)
        except UserError as error:
            return str(error)
        return None

    @cached_property
    def folds(self) -> Nested:
        job = self.job
        return nested(job.problem, job.cv, job.scope, self.search.holdout)

    def _job_with(self, values: dict[str, Any]) -> Job:
        model = with_options(self.config["model"], values)
        return Job(self.config | {"model": model, "rivals": {}, "analyses": []}, self.datasets)

    def model(self, params: Params) -> Model:
        return self._job_with(self.space.values(params)).learner()

    def config_for(self, params: Params) -> Config:
        model = with_options(self.config["model"], self.space.values(params))
        return self.config | {"model": model, "command": "run", "search": {}}

    def warm_up(self) -> None:
        """Import what networks need, so that no trial's time includes that."""
        if self.job.learner().tags.layers:
            importlib.import_module("outbreaklab.training.trainer")

    def evaluate(self, task: tuple[list[Entrant], Stage]) -> list[Evaluation]:
        trials, stage = task
        self.warm_up()
        seeds, whole = self.job.settings.seeds, bool(own_objectives(self.search.objectives))
        return evaluate(self.folds.inner, self.model, trials, seeds, stage, whole=whole)

    def run_held_out(self, params: Params) -> Packed:
        """The winner beside the config's own options and the baseline, on the held-out folds."""
        return run_packed(_HeldOut(self, params))

    def evaluate_on(
        self, pool: Pool, meanwhile: Callable[[], None], trials: dict[int, Entrant], stage: Stage
    ) -> Iterator[tuple[int, Evaluation]]:
        """Spread trials over the workers, and call `meanwhile` once they are busy."""
        shares = self._shares(trials, pool.size)
        while shares:
            tasks = [([trials[number] for number in share], stage) for share in shares]
            ended, again = pool.map(Tuning.evaluate, tasks), []
            meanwhile()
            for index, outcome in ended:
                if not isinstance(outcome, Lost):
                    yield from zip(shares[index], outcome, strict=True)
                elif len(shares[index]) > 1:
                    again += [[number] for number in shares[index]]
                else:
                    yield shares[index][0], Evaluation(error=outcome.reason)
            shares = again

    def _shares(self, trials: dict[int, Entrant], workers: int) -> list[list[int]]:
        """Trials that can be stacked go to a worker together, but no worker gets more than its part."""
        stacks: dict[object, list[int]] = {}
        for number, trial in trials.items():
            try:
                key = stack_key(self.model(trial.params))
            except UserError:
                key = None
            stacks.setdefault(key or number, []).append(number)
        most = math.ceil(len(trials) / workers)
        shares = [s[n : n + most] for s in stacks.values() for n in range(0, len(s), most)]
        return sorted(shares, key=len, reverse=True)


class _HeldOut(Job):
    def __init__(self, tuning: Tuning, params: Params) -> None:
        super().__init__(tuning.config_for(params), tuning.datasets)
        self.problem = tuning.folds.held_out
        self.untuned = tuning.job.learner()

    def donors_of(self, model: str) -> list[Any]:
        return super().donors_of(self.model_name if model == DEFAULT else model)

    def contestants(self) -> dict[str, Model]:
        winner, *others = super().contestants().items()
        return dict([winner, (DEFAULT, self.untuned), *others])
