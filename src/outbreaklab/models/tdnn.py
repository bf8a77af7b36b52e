"""The time-delay network of Hussein et al. (2022): delayed values through one tanh layer."""

from typing import TYPE_CHECKING

from pydantic import PositiveFloat, PositiveInt

from outbreaklab.models.networks.training import Shape
from outbreaklab.models.neural import NetworkForecaster
from outbreaklab.options import options

if TYPE_CHECKING:
    from outbreaklab.models.networks.layers import StackedNetwork


@options
class TDNN(NetworkForecaster):
    """`window` is the number of delays."""

    hidden: PositiveInt = 24
    lr: PositiveFloat = 0.005

    def build(self, shape: Shape, members: int) -> "StackedNetwork":
        from outbreaklab.models.networks.perceptron import Perceptron

        return Perceptron(members, (shape.inputs, self.hidden, shape.outputs), [0.0], "tanh")
