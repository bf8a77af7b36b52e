"""Building blocks whose inputs have shape (members, rows, features)."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import nn

Dropout = Callable[[torch.Tensor, float], torch.Tensor]
Weights = dict[str, np.ndarray]


def no_dropout(values: torch.Tensor, rate: float) -> torch.Tensor:
    return values


@contextmanager
def one_thread() -> Iterator[None]:
    """These operations are too small to split: see `executor.threads`."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


class StackedLayer(nn.Module):
    """A layer whose weights start uniformly within `bound` of zero."""

    bound: float


class StackedLinear(StackedLayer):
    def __init__(self, members: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.bound = inputs**-0.5
        self.weight = nn.Parameter(torch.empty(members, inputs, outputs))
        self.bias = nn.Parameter(torch.empty(members, 1, outputs))

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return torch.baddbmm(self.bias, inputs, self.weight)


class StackedNetwork(nn.Module):
    """`forward(inputs, dropout)` gives shape (members, rows, outputs).

    Its direct children are the layers that a transfer can copy or freeze by name.
    """

    def penalised(self) -> Iterator[nn.Parameter]:
        """The weights under the L2 penalty: all matrices but the output layer's."""
        for name, parameter in self.named_parameters():
            if "weight" in name and not name.startswith("output."):
                yield parameter

    def fresh_weights(self, rng: np.random.Generator) -> Weights:
        """One member's starting weights."""
        return {
            f"{path}.{name}": rng.uniform(-layer.bound, layer.bound, weight.shape[1:]).astype("f4")
            for path, layer in self.named_modules()
            if isinstance(layer, StackedLayer)
            for name, weight in layer.named_parameters(recurse=False)
        }

    def set_weights(self, stacked: Weights) -> None:
        self.load_state_dict({name: torch.tensor(weight) for name, weight in stacked.items()})
