"""The networks that can be pretrained.

Each takes the `arrays` of `Inputs`, with (groups, locations) in place of their rows, and gives
ordered quantiles of shape (groups, locations, steps, levels).
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from outbreaklab.models.foundation.inputs import CHANNELS, NEAR_STEPS, input_names
from outbreaklab.models.foundation.scale import WINDOW
from outbreaklab.models.foundation.years import USUAL_QUANTILES
from outbreaklab.transforms.quantiles import KNOTS

_PATCH = 4
_STEP_WIDTH = 96
_MEDIAN = len(KNOTS) // 2
_EXPERTS = {
    "signals' forecast": "error of signals' forecast",
    "repetition": "error of repetition",
    "mean of 50": "error of counting",
}
"""Guesses that can be all but exact, with the log of each one's error.

A sum of learned weights is never so exact, so a network can also hand a step over to them.
"""


class GatedBlock(nn.Module):
    """A residual block with a SwiGLU gate (Shazeer 2020)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.expand = nn.Linear(width, 2 * width)
        self.dropout = nn.Dropout(0)
        self.contract = nn.Linear(width, width)

    def forward(self, state: Tensor) -> Tensor:
        gate, value = self.expand(self.norm(state)).chunk(2, dim=-1)
        return state + self.contract(self.dropout(functional.silu(gate) * value))


class StepReader(nn.Module):
    """Weighs the evidence on one step ahead. It starts by changing next to nothing."""

    def __init__(self, width: int) -> None:
        super().__init__()
        names = input_names()
        self.state = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, _STEP_WIDTH))
        self.guesses = nn.Linear(len(names.guesses), _STEP_WIDTH, bias=False)
        self.features = nn.Linear(len(names.step_features), _STEP_WIDTH, bias=False)
        self.hidden = GatedBlock(_STEP_WIDTH)
        self.trust = _zeroed(nn.Linear(_STEP_WIDTH, len(names.guesses)))
        self.shape = _zeroed(nn.Linear(_STEP_WIDTH, len(KNOTS) + 1))
        self.usual = _zeroed(nn.Linear(_STEP_WIDTH, 1))
        self.experts = _zeroed(nn.Linear(_STEP_WIDTH, len(_EXPERTS)))

    def forward(self, state: Tensor, guesses: Tensor, features: Tensor) -> tuple[Tensor, ...]:
        """What the evidence makes of a step.

        Returns:
            The weighted sum of the guesses; changes to each level and to the log of all gaps; the
            share of the forecast that is left to the quantiles of earlier years; and each expert's
            share of the rest.
        """
        own = self.guesses(guesses / (1 + guesses.abs() / 4)) + self.features(features)
        own = self.hidden(functional.silu(own + self.state(state).unsqueeze(-2)))
        guessed = (self.trust(own) * guesses).sum(dim=-1) / 4
        usual = torch.sigmoid(self.usual(own).float() - 3)
        experts = functional.pad(self.experts(own).float() - 3, (1, 0)).softmax(dim=-1)[..., 1:]
        return guessed, self.shape(own).float(), usual, experts


class QuantileHead(nn.Module):
    """A median and positive gaps to its sides, so that quantiles cannot cross."""

    sides: Tensor
    expert_guesses: Tensor
    expert_errors: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.linear = _zeroed(nn.Linear(width, len(KNOTS) * NEAR_STEPS))
        self.reader = StepReader(width)
        names = input_names()
        first = names.guesses.index(USUAL_QUANTILES[0])
        self.usual = slice(first, first + len(KNOTS))
        order = torch.arange(len(KNOTS)) - _MEDIAN
        gap, level = order[:, None], order
        reaches = (gap * level > 0) & (gap.abs() <= level.abs())
        for name, values in {
            "sides": (reaches * gap.sign()).float(),
            "expert_guesses": torch.tensor([*map(names.guesses.index, _EXPERTS)]),
            "expert_errors": torch.tensor([*map(names.step_features.index, _EXPERTS.values())]),
        }.items():
            self.register_buffer(name, values, persistent=False)

    def forward(self, state: Tensor, steps: Tensor, guesses: Tensor, features: Tensor) -> Tensor:
        near = steps.clamp(max=NEAR_STEPS)
        raw = self.linear(state).unflatten(-1, (len(KNOTS), NEAR_STEPS)).transpose(-1, -2)
        raw = raw.gather(-2, (near - 1).unsqueeze(-1).expand(*near.shape, len(KNOTS))).float()
        guessed, changes, share, experts = self.reader(state, guesses, features)
        with torch.autocast(raw.device.type, enabled=False):
            median = raw[..., _MEDIAN] * (near / steps).sqrt() + changes[..., _MEDIAN] + guessed
            gaps = functional.softplus(raw + changes[..., :-1]) @ self.sides
            median = median.unsqueeze(-1)
            pull = guesses.index_select(-1, self.expert_guesses) - median
            errors = features.index_select(-1, self.expert_errors) - 1
            median = median + (experts * pull).sum(dim=-1, keepdim=True)
            width = changes[..., -1:] + (experts * errors).sum(dim=-1, keepdim=True)
            own = median + gaps * width.clamp(-6, 5).exp()
            return torch.lerp(own, guesses[..., self.usual], share)


def _zeroed(layer: nn.Linear) -> nn.Linear:
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


class Architecture(nn.Module):
    """Gated blocks on top of `summary`, which subclasses give.

    Attributes:
        locations: How many locations of a panel one training example holds.
    """

    locations = 1

    def __init__(self, summary_size: int, width: int, depth: int) -> None:
        super().__init__()
        self.embed = nn.Linear(summary_size + len(input_names().features), width)
        self.blocks = nn.Sequential(*(GatedBlock(width) for _ in range(depth)))
        self.head = QuantileHead(width)

    def summary(self, sequence: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, sequence: Tensor, features: Tensor, *by_step: Tensor) -> Tensor:
        state = self.embed(torch.cat([self.summary(sequence), features], dim=-1))
        return self.head(self.blocks(state), *by_step)


class Perceptron(Architecture):
    """Reads the window as one flat vector."""

    def __init__(self, width: int, depth: int) -> None:
        super().__init__(WINDOW * len(CHANNELS), width, depth)

    def summary(self, sequence: Tensor) -> Tensor:
        return sequence.flatten(-2)


class Recurrent(Architecture):
    """Reads the window with a GRU, two steps at a time."""

    def __init__(self, width: int, depth: int) -> None:
        super().__init__(width // 2, width, depth)
        self.reader = nn.GRU(2 * len(CHANNELS), width // 2, batch_first=True)

    def summary(self, sequence: Tensor) -> Tensor:
        pairs = sequence.reshape(-1, WINDOW // 2, 2 * len(CHANNELS))
        return self.reader(pairs)[1][0].unflatten(0, sequence.shape[:2])


class Attention(Architecture):
    """Attends over patches of time within a series, then over the locations of its panel."""

    locations = 4

    def __init__(self, width: int, depth: int) -> None:
        size, patches = width // 4, WINDOW // _PATCH
        super().__init__(size * patches, width, depth)
        self.patch = nn.Linear(_PATCH * len(CHANNELS), size)
        self.position = nn.Parameter(0.1 * torch.randn(patches, size))
        self.over_time, self.over_locations = (
            nn.TransformerEncoderLayer(
                size, 2, 2 * size, 0.0, "gelu", batch_first=True, norm_first=True
            )
            for _ in range(2)
        )

    def summary(self, sequence: Tensor) -> Tensor:
        groups, locations = sequence.shape[:2]
        patches = sequence.reshape(groups * locations, WINDOW // _PATCH, -1)
        tokens = self.over_time(self.patch(patches) + self.position).unflatten(
            0, (groups, locations)
        )
        newest = self.over_locations(tokens[:, :, -1])
        return torch.cat([tokens[:, :, :-1].flatten(-2), newest], dim=-1)


ARCHITECTURES: dict[str, type[Perceptron | Recurrent | Attention]] = {
    "mlp": Perceptron,
    "gru": Recurrent,
    "attention": Attention,
}
