"""A multilayer perceptron, with layers `hidden1`, `hidden2`, ... and `output`."""

from collections.abc import Sequence
from itertools import pairwise

import torch

from outbreaklab.training.layers import Dropout, StackedLinear, StackedNetwork


class StackedPerceptron(StackedNetwork):
    def __init__(
        self, members: int, sizes: Sequence[int], dropout: Sequence[float], activation: str
    ) -> None:
        super().__init__()
        self.rates = dropout
        self.activation = getattr(torch.nn.functional, activation)
        for n, (inputs, outputs) in enumerate(pairwise(sizes[:-1]), start=1):
            self.add_module(f"hidden{n}", StackedLinear(members, inputs, outputs))
        self.output = StackedLinear(members, sizes[-2], sizes[-1])

    def forward(self, inputs: torch.Tensor, dropout: Dropout) -> torch.Tensor:
        for layer, rate in zip(self.children(), self.rates, strict=False):
            inputs = dropout(self.activation(layer(inputs)), rate)
        return self.output(inputs)
