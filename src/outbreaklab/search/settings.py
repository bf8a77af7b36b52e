"""The `search` config group."""

from typing import Annotated

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt

from outbreaklab.errors import UserError
from outbreaklab.options import Names, options
from outbreaklab.samplers.methods import SWARMS, Method

Methods = Annotated[
    tuple[Method, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]
_SEVERAL_OBJECTIVES = ("tpe", "gp", "random")
_BATCH, _RACE = 10, 25
# What the population methods plan their steps for, when only time limits a search.
_ASSUMED_TRIALS = 100


@options
class Search:
    """Options: docs/search.md."""

    sampler: Method = "tpe"
    trials: PositiveInt | None = 50
    timeout: PositiveFloat | None = None
    objectives: Names = ()
    holdout: Annotated[float, Field(gt=0, lt=1)] = 0.3
    prune: bool = True
    keep: Annotated[float, Field(gt=0, lt=1)] = 0.33
    batch: PositiveInt | None = None
    population: Annotated[int, Field(ge=2)] | None = None
    storage: str | None = None
    study: str | None = None
    methods: Methods = ()

    def __post_init__(self) -> None:
        if not (self.trials or self.timeout):
            raise UserError("A search needs a budget. Set search.trials or search.timeout.")
        self.objectives = tuple(dict.fromkeys(self.objectives))
        self.methods = tuple(dict.fromkeys(self.methods))
        if len(self.objectives) > 1 and self.sampler not in _SEVERAL_OBJECTIVES:
            raise UserError(
                f"search={self.sampler} takes one objective. For several, use search=tpe, gp or random."
            )

    @property
    def prunes(self) -> bool:
        return self.prune and len(self.objectives) <= 1

    @property
    def budget(self) -> int:
        return self.trials or _ASSUMED_TRIALS

    def round_size(self, workers: int, *, races: bool = False) -> int:
        """How many trials are proposed together: a generation, or enough for every worker.

        A race fills its stacks with more, but leaves half of the budget for the sampler to steer.
        """
        if self.batch:
            return self.batch
        if self.sampler in SWARMS:
            return SWARMS[self.sampler](budget=self.budget, population=self.population).population
        stacked = min(_RACE, self.budget // 2) if races and self.sampler != "cmaes" else 0
        return self.population or max(_BATCH, workers, stacked)
