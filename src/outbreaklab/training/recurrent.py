"""Stacked LSTM and GRU layers, and the encoder-decoder that is made of them."""

import torch
from torch import nn

from outbreaklab.training.architectures import Shape
from outbreaklab.training.layers import Dropout, StackedLayer, StackedLinear, StackedNetwork

State = tuple[torch.Tensor, ...]

# From this length on, torch's fused LSTM beats stepping all members together on a CPU.
_FUSED_FROM_LENGTH = 6


class StackedRecurrent(StackedLayer):
    """Weights are laid out as in `torch.nn.LSTM` and `torch.nn.GRU`, with one bias per gate.

    `forward` takes inputs of shape (members, length, rows, features), where a length of 1 is
    repeated `length` times, and gives all hidden states and the final state.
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
        self, inputs: torch.Tensor, length: int, state: State | None
    ) -> tuple[torch.Tensor, State]:
        driven = torch.baddbmm(self.bias, inputs.flatten(1, 2), self.weight_ih.mT)
        steps = driven.unflatten(1, inputs.shape[1:3]).unbind(1)
        outputs = []
        for share in steps * (length // len(steps)):
            state = self.step(share, state)
            outputs.append(state[0])
        assert state is not None
        return torch.stack(outputs, dim=1), state


class StackedLSTM(StackedRecurrent):
    gates = 4

    def step(self, driven: torch.Tensor, state: State | None) -> State:
        gates = driven if state is None else torch.baddbmm(driven, state[0], self.weight_hh.mT)
        # One sigmoid over all gates is cheaper than one for each, though a quarter goes unused.
        admit, keep, _, show = gates.sigmoid().chunk(4, dim=2)
        cell = admit * gates[..., 2 * self.hidden : 3 * self.hidden].contiguous().tanh()
        cell = cell if state is None else torch.addcmul(cell, keep, state[1])
        return show * cell.tanh(), cell

    def forward(
        self, inputs: torch.Tensor, length: int, state: State | None
    ) -> tuple[torch.Tensor, State]:
        if length < _FUSED_FROM_LENGTH or inputs.device.type != "cpu":
            return super().forward(inputs, length, state)
        zeros = inputs.new_zeros(len(inputs), inputs.shape[2], self.hidden)
        no_bias = inputs.new_zeros(self.gates * self.hidden)
        members = zip(
            inputs,
            *(state or (zeros, zeros)),
            self.weight_ih,
            self.weight_hh,
            self.bias,
            strict=True,
        )
        results = [
            torch.lstm(
                own.expand(length, -1, -1), (hidden[None], cell[None]), (ih, hh, bias[0], no_bias),
                True, 1, 0.0, torch.is_grad_enabled(), False, False,
            )
            for own, hidden, cell, ih, hh, bias in members
        ]  # fmt: skip
        outputs, hiddens, cells = zip(*results, strict=True)
        return torch.stack(outputs), (torch.cat(hiddens), torch.cat(cells))


class StackedGRU(StackedRecurrent):
    gates = 3

    def step(self, driven: torch.Tensor, state: State | None) -> State:
        hidden = driven.new_zeros(*driven.shape[:2], self.hidden) if state is None else state[0]
        sizes = [2 * self.hidden, self.hidden]
        (gates, new), (own_gates, own_new) = (
            driven.split(sizes, 2),
            (hidden @ self.weight_hh.mT).split(sizes, 2),
        )
        reset, keep = (gates + own_gates).sigmoid().chunk(2, dim=2)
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
        split = shape.window * shape.channels
        window = inputs[..., :split].unflatten(2, (shape.window, -1)).transpose(1, 2)
        context = inputs[:, None, :, split:].expand(-1, shape.window, -1, -1)
        sequence, states = torch.cat([window, context], dim=3), []
        for encoder in layers[: self.depth]:
            sequence, state = encoder(sequence, shape.window, None)
            states.append(state)
        sequence = dropout(states[-1][0], self.rate)[:, None]
        for decoder, state in zip(layers[self.depth : 2 * self.depth], states, strict=True):
            sequence, _ = decoder(sequence, shape.prediction_length, state)
        outputs = self.output(sequence.flatten(1, 2)).unflatten(1, (shape.prediction_length, -1))
        outputs = outputs.permute(0, 2, 3, 1).flatten(2)
        return outputs if self.skip is None else outputs + self.skip(inputs)
