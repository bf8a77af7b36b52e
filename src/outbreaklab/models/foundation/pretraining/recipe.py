"""The settings of a pretraining run."""

from dataclasses import field
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt

from outbreaklab.models.foundation.pretraining.examples import Mixture
from outbreaklab.options import options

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
        passes: How often each example is shown. Networks that see one twice begin to memorise it.
        dropout: In the gated blocks, against the memorising of real epidemics.
    """

    architectures: Architectures = ("mlp", "mlp", "mlp")
    width: Annotated[int, Field(gt=0, multiple_of=8)] = 192
    depth: PositiveInt = 4
    epochs: PositiveInt = 4
    epoch_updates: PositiveInt = 200
    batch_size: PositiveInt = 2048
    passes: PositiveInt = 1
    lr: PositiveFloat = 0.003
    weight_decay: NonNegativeFloat = 0.2
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.25
    mixture: Mixture = field(default_factory=Mixture)
