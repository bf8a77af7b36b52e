"""Building blocks whose inputs have shape (members, rows, features)."""

from collections.abc import Callable, Iterator, Sequence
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

    def penalised(self) -> Iterator[torch.Tensor]:
        """The weights under the L2 penalty: all matrices but the output layer's."""
        for name, parameter in self.state().items():
            if "weight" in name and parameter.ndim > 2 and not name.startswith("output."):
                yield parameter

    def fresh_weights(self, rng: np.random.Generator) -> Weights:
        """One member's starting weights."""
        return {
            f"{path}.{name}": rng.uniform(-layer.bound, layer.bound, weight.shape[1:]).astype("f4")
            for path, layer in self.named_modules()
            if isinstance(layer, StackedLayer)
            for name, weight in layer.named_parameters(recurse=False)
        }

    def state(self) -> dict[str, torch.Tensor]:
        """All that training changes, by name, with members on the first axis."""
        return dict(self.state_dict(keep_vars=True))

    @torch.no_grad()
    def set_weights(self, stacked: Weights) -> None:
        for name, weight in self.state().items():
            weight.copy_(torch.tensor(stacked[name]))

    def layer_names(self) -> list[str]:
        return list(dict.fromkeys(name.partition(".")[0] for name in self.state()))

    def freeze(self, layers: Sequence[str]) -> None:
        for name, weight in self.state().items():
            if name.partition(".")[0] in layers:
                weight.requires_grad_(False)

    def stacks(self) -> bool:
        """Whether several members at once give the same weights as each alone, and sooner."""
        return True

    def draws_from_torch(self) -> bool:
        """Whether training uses torch's global random numbers, and not the member's own."""
        return False
