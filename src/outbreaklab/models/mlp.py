"""The multilayer perceptron."""

from typing import TYPE_CHECKING, Literal

from pydantic import PositiveInt

from outbreaklab.models.networks.training import Shape
from outbreaklab.models.neural import NetworkForecaster
from outbreaklab.options import Share, options

if TYPE_CHECKING:
    from outbreaklab.models.networks.layers import StackedNetwork


@options
class MLP(NetworkForecaster):
    """Attributes:
    hidden: The width of each hidden layer.
    dropout: One rate for all hidden layers, or one for each.
    """

    hidden: tuple[PositiveInt, ...] = (64, 64)
    dropout: Share | tuple[Share, ...] = 0.0
    activation: Literal["relu", "silu", "tanh"] = "silu"

    def __post_init__(self) -> None:
        if isinstance(self.dropout, tuple) and len(self.dropout) != len(self.hidden):
            raise ValueError("dropout needs one rate, or one for each hidden layer")

    def build(self, shape: Shape, members: int) -> "StackedNetwork":
        from outbreaklab.models.networks.perceptron import Perceptron

        rates = (
            self.dropout if isinstance(self.dropout, tuple) else [self.dropout] * len(self.hidden)
        )
        return Perceptron(
            members, (shape.inputs, *self.hidden, shape.outputs), rates, self.activation
        )
