"""The settings of a pretraining run."""

from dataclasses import field
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt

from outbreaklab.options import options
from outbreaklab.training.pretraining.examples import Mixture

Architectures = Annotated[
    tuple[Literal["mlp", "gru", "attention"], ...],
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
    Field(min_length=1),
]


@options
class Recipe:
    """The `recipe` config group. Options: docs/pretraining.md.

    Attributes:
        architectures: One network is trained for each entry, and their forecasts are averaged.
        depth: Gated blocks of `width` units.
        epoch_updates: Updates from one draw of examples, and one checkpoint, to the next.
        passes: How often each example is shown. Drawing one costs as much as showing it twice.
    """

    architectures: Architectures = ("gru", "mlp", "mlp")
    width: Annotated[int, Field(gt=0, multiple_of=8)] = 192
    depth: PositiveInt = 3
    epochs: PositiveInt = 12
    epoch_updates: PositiveInt = 400
    batch_size: PositiveInt = 1024
    passes: PositiveInt = 2
    lr: PositiveFloat = 0.0025
    weight_decay: NonNegativeFloat = 0.2
    mixture: Mixture = field(default_factory=Mixture)
