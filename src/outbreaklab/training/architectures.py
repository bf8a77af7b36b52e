"""What a network is, apart from how it is trained. Only `build` imports torch."""

import inspect
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from pydantic import PositiveInt

from outbreaklab.core.recipe import Recipe, recipe
from outbreaklab.core.storage import Storable
from outbreaklab.options import Share, options

if TYPE_CHECKING:
    from outbreaklab.training.layers import StackedNetwork

NETWORK = "model.network"


@dataclass(frozen=True, kw_only=True)
class Shape(Storable):
    """A network's inputs and outputs.

    Args:
        inputs: All inputs, of which the first are `window` steps of `channels` each.
        per_step: The quantities that are predicted, each for `prediction_length` steps.
        locations: If not 0, a row holds the inputs of so many series, each followed by whether it
            is present. The outputs are then by quantity, series and step.
    """

    inputs: int
    window: int = 0
    channels: int = 0
    prediction_length: int = 1
    per_step: int = 1
    locations: int = 0

    @property
    def context(self) -> int:
        return self.inputs - self.window * self.channels

    @property
    def outputs(self) -> int:
        return self.prediction_length * self.per_step


class Architecture(Storable, ABC):
    @abstractmethod
    def build(self, shape: Shape, members: int) -> StackedNetwork:
        """The network, with room for `members`."""


@options
class Perceptron(Architecture):
    """Fully connected layers.

    Args:
        hidden: The width of each hidden layer.
        dropout: One rate for all hidden layers, or one for each.
    """

    hidden: tuple[PositiveInt, ...] = (64, 64)
    dropout: Share | tuple[Share, ...] = 0.0
    activation: Literal["relu", "silu", "tanh"] = "silu"

    def __post_init__(self) -> None:
        if isinstance(self.dropout, tuple) and len(self.dropout) != len(self.hidden):
            raise ValueError("dropout needs one rate, or one for each hidden layer")

    def build(self, shape: Shape, members: int) -> StackedNetwork:
        from outbreaklab.training.perceptron import StackedPerceptron

        rates = (
            self.dropout if isinstance(self.dropout, tuple) else [self.dropout] * len(self.hidden)
        )
        return StackedPerceptron(
            members, (shape.inputs, *self.hidden, shape.outputs), rates, self.activation
        )


@options
class TimeDelay(Architecture):
    """Delayed values through one tanh layer of width `hidden`."""

    hidden: PositiveInt = 24

    def build(self, shape: Shape, members: int) -> StackedNetwork:
        return Perceptron(hidden=(self.hidden,), activation="tanh").build(shape, members)


@options
class EncoderDecoder(Architecture):
    """Recurrent layers that read the window, and as many that write the steps ahead.

    Args:
        depth: Layers in the encoder and in the decoder: 1 is E1D1, and 2 is E2D2.
        skip: Adds a linear map from the inputs to the outputs, which the paper does not have.
    """

    cell: Literal["lstm", "gru"] = "lstm"
    hidden: PositiveInt = 16
    depth: PositiveInt = 1
    dropout: Share = 0.1
    skip: bool = True

    def build(self, shape: Shape, members: int) -> StackedNetwork:
        from outbreaklab.training.recurrent import StackedEncoderDecoder

        return StackedEncoderDecoder(
            members, shape, self.cell, self.hidden, self.depth, self.dropout, self.skip
        )


@options
class TorchModule(Architecture):
    """Any `torch.nn.Module`, as docs/your-network.md describes."""

    network: Recipe = recipe()

    @property
    def across_locations(self) -> bool:
        return bool(getattr(self.network.target(NETWORK), "across_locations", False))

    @property
    def keywords(self) -> list[str]:
        """The attributes of a `Shape` that the class asks for."""
        named = inspect.signature(self.network.target(NETWORK)).parameters
        sizes = ("window", "channels", "context", "outputs", *["locations"] * self.across_locations)
        return [name for name in sizes if name in named]

    def build(self, shape: Shape, members: int) -> StackedNetwork:
        from outbreaklab.training.modules import StackedModule

        return StackedModule(self, shape, members)
