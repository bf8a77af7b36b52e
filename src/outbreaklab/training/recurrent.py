"""Stacked LSTM and GRU layers, and the encoder-decoder that is made of them."""

from collections.abc import Sequence

import torch
from torch import nn

from outbreaklab.training.architectures import Shape
from outbreaklab.training.layers import Dropout, StackedLayer, StackedLinear, StackedNetwork

State = tuple[torch.Tensor, ...]


class StackedRecurrent(StackedLayer):
    """Weights are laid out as in `torch.nn.LSTM` and `torch.nn.GRU`, with one bias per gate.

    Inputs and states have shape (members, features, rows). Each gate is then one block of memory,
    which is cheaper to split off, and to join again in the backward pass.
    """

    gates: int

    def __init__(self, members: int, inputs: int, hidden: int) -> None:
        super().__init__()
        self.bound, self.hidden = hidden**-0.5, hidden
        self.weight_ih = nn.Parameter(torch.empty(members, self.gates * hidden, inputs))
        self.weight_hh = nn.Parameter(torch.empty(members, self.gates * hidden, hidden))
        self.bias = nn.Parameter(torch.empty(members, 1, self.gates * hidden))

    def step(self, driven: torch.Tensor, state: State | None) -> State:
        """The next state, given the inputs' share of the gates. No state means zeros."""
        raise NotImplementedError

    def forward(
        self, steps: Sequence[torch.Tensor], constant: torch.Tensor, state: State | None
    ) -> tuple[Sequence[torch.Tensor], State]:
        """Each step's hidden state, and the final state.

        Args:
            steps: The first features of each step's input.
            constant: The other features, which all steps share. Either part may have none.
        """
        of_step, of_constant = self.weight_ih.split([steps[0].shape[1], constant.shape[1]], dim=2)
        shared, outputs = self.bias.mT, []
        if constant.numel():
            shared = torch.baddbmm(shared, of_constant, constant)
        for own in steps:
            state = self.step(torch.baddbmm(shared, of_step, own) if own.numel() else shared, state)
            outputs.append(state[0])
        assert state is not None
        return outputs, state


class StackedLSTM(StackedRecurrent):
    gates = 4

    def step(self, driven: torch.Tensor, state: State | None) -> State:
        gates = driven if state is None else torch.baddbmm(driven, self.weight_hh, state[0])
        admit, keep, new, show = gates.chunk(4, dim=1)
        cell = admit.sigmoid() * new.tanh()
        cell = cell if state is None else torch.addcmul(cell, keep.sigmoid(), state[1])
        return show.sigmoid() * cell.tanh(), cell


class StackedGRU(StackedRecurrent):
    gates = 3

    def step(self, driven: torch.Tensor, state: State | None) -> State:
        hidden = torch.zeros_like(driven[:, : self.hidden]) if state is None else state[0]
        sizes = [2 * self.hidden, self.hidden]
        (gates, new), (own_gates, own_new) = (
            own.split(sizes, dim=1) for own in (driven, self.weight_hh @ hidden)
        )
        reset, keep = (gates + own_gates).sigmoid().chunk(2, dim=1)
        return (torch.lerp(torch.addcmul(new, reset, own_new).tanh(), hidden, keep),)


class StackedEncoderDecoder(StackedNetwork):
    """Layers `encoder1`, ..., `decoder1`, ..., `output` and optionally `skip`.

    Each decoder layer starts from the final state of the encoder layer of its depth, and the
    first reads the top encoder's last output at every step. Inputs beyond the window join each
    of its steps.
    """

    def __init__(
        self,
        members: int,
        shape: Shape,
        cell: str,
        hidden: int,
        depth: int,
        dropout: float,
        skip: bool,
    ) -> None:
        super().__init__()
        self.shape, self.depth, self.rate = shape, depth, dropout
        layer = StackedLSTM if cell == "lstm" else StackedGRU
        first = shape.channels + shape.context
        for name in ("encoder", "decoder"):
            for n in range(1, depth + 1):
                inputs = first if (name, n) == ("encoder", 1) else hidden
                self.add_module(f"{name}{n}", layer(members, inputs, hidden))
        self.output = StackedLinear(members, hidden, shape.per_step)
        self.skip = StackedLinear(members, shape.inputs, shape.outputs) if skip else None

    def forward(self, inputs: torch.Tensor, dropout: Dropout) -> torch.Tensor:
        shape, layers = self.shape, list(self.children())
        split, by_feature = shape.window * shape.channels, inputs.mT.contiguous()
        steps, constant = by_feature[:, :split].chunk(shape.window, dim=1), by_feature[:, split:]
        nothing, states = by_feature[:, :0], []
        for encoder in layers[: self.depth]:
            (steps, state), constant = encoder(steps, constant, None), nothing
            states.append(state)
        steps = (nothing,) * shape.prediction_length
        constant = dropout(states[-1][0].mT, self.rate).mT
        for decoder, state in zip(layers[self.depth : 2 * self.depth], states, strict=True):
            (steps, _), constant = decoder(steps, constant, state), nothing
        outputs = torch.stack([self.output(own.mT) for own in steps], dim=3).flatten(2)
        return outputs if self.skip is None else outputs + self.skip(inputs)
