"""The `compare` options: which methods race on which problems."""

from dataclasses import field
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveInt

from outbreaklab.options import options
from outbreaklab.search.settings import Methods


@options
class Suite:
    """A set of problems on which search methods are compared.

    Args:
        gp_evaluations: GP is slow, so it stops here, and all methods are also compared here.
        without: Methods that sit this suite out.
    """

    evaluations: PositiveInt = 40
    seeds: PositiveInt = 5
    gp_evaluations: PositiveInt = 100
    without: Methods = ()

    def budgets(self, methods: Methods) -> dict[str, int]:
        return {
            method: min(self.evaluations, self.gp_evaluations)
            if method == "gp"
            else self.evaluations
            for method in methods
            if method not in self.without
        }


@options
class Functions(Suite):
    names: Annotated[
        tuple[Literal["sphere", "rastrigin", "ackley", "rosenbrock"], ...], Field(min_length=1)
    ] = ("sphere", "rastrigin")
    dimensions: Annotated[int, Field(ge=2)] = 5
    evaluations: PositiveInt = 150
    seeds: PositiveInt = 20


def _small_models() -> dict[str, Any]:
    return {
        "svr": {},
        "xgboost": {"trees": 20, "max_examples": 2000},
        "mlp": {"steps": 100, "members": 1},
    }


@options
class Models(Suite):
    """Models whose options the methods tune.

    Args:
        models: Names, or labels with changed options, as in `rivals`. A changed option is not searched.
    """

    models: Any = field(default_factory=_small_models)
    evaluations: PositiveInt = 20


@options
class Features(Suite):
    sizes: Annotated[tuple[PositiveInt, ...], Field(min_length=1)] = (5, 10, 15, 20, 25)


SUITES: dict[str, type[Suite]] = {"functions": Functions, "tuning": Models, "selection": Features}
