"""The encoder-decoder LSTM of Chen et al. (2021), or the same with GRU cells."""

from typing import TYPE_CHECKING, Literal

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from outbreaklab.models.networks.training import Shape
from outbreaklab.models.neural import NetworkForecaster
from outbreaklab.options import Share, options

if TYPE_CHECKING:
    from outbreaklab.models.networks.layers import StackedNetwork


@options
class LSTM(NetworkForecaster):
    """Attributes:
    depth: Layers in the encoder and in the decoder: 1 is E1D1, and 2 is E2D2.
    skip: Adds a linear map from the inputs to the outputs, which the paper does not have.
    """

    cell: Literal["lstm", "gru"] = "lstm"
    hidden: PositiveInt = 16
    depth: PositiveInt = 1
    dropout: Share = 0.1
    skip: bool = True
    lr: PositiveFloat = 0.01
    batch_size: PositiveInt = 64
    weight_decay: NonNegativeFloat = 1.0
    steps: PositiveInt = 500

    def build(self, shape: Shape, members: int) -> "StackedNetwork":
        from outbreaklab.models.networks.recurrent import EncoderDecoder

        return EncoderDecoder(
            members, shape, self.cell, self.hidden, self.depth, self.dropout, self.skip
        )
