"""Plain torch modules and callbacks, as users write them."""

import lightning
import torch
from torch import nn


class Small(nn.Module):
    def __init__(self, window, channels, context, outputs, width=8):
        super().__init__()
        self.body = nn.Linear(window * channels + context, width)
        self.head = nn.Linear(width, outputs)

    def forward(self, sequence, context):
        return self.head(self.body(torch.cat([sequence.flatten(1), context], 1)).tanh())


class Noisy(nn.Module):
    """Has dropout, running statistics, a recurrent layer and a weight outside any layer."""

    def __init__(self, channels, outputs):
        super().__init__()
        self.scale = nn.Parameter(torch.ones(()))
        self.encoder = nn.GRU(channels, 6, batch_first=True)
        self.norm = nn.BatchNorm1d(6)
        self.head = nn.Sequential(nn.Dropout(0.3), nn.LazyLinear(outputs))

    def forward(self, sequence, context):
        state = self.norm(self.encoder(sequence)[0][:, -1]) * self.scale
        return self.head(torch.cat([state, context], 1))


class Watcher(lightning.Callback):
    seen = []  # noqa: RUF012  (shared by the copy that each fit gets)

    def on_train_end(self, trainer, module):
        optimizer = trainer.optimizers[0]
        self.seen.append(
            (
                trainer.global_step,
                type(optimizer).__name__,
                optimizer.param_groups[0]["lr"],
                set(trainer.callback_metrics),
            )
        )


def pinball(predicted, observed, levels):
    errors = observed[:, None] - predicted
    return torch.maximum(levels * errors, (levels - 1) * errors)


class Neighbours(nn.Module):
    """Each location reads the mean of the others that are present."""

    across_locations = True

    def __init__(self, window, channels, context, outputs, width=16):
        super().__init__()
        self.body = nn.Linear(window * channels + context, width)
        self.head = nn.Linear(2 * width, outputs)

    def forward(self, sequence, context, present):
        own = self.body(torch.cat([sequence.flatten(2), context], 2)).tanh() * present[..., None]
        others = (own.sum(1, keepdim=True) - own) / present.sum(1)[:, None, None]
        return self.head(torch.cat([own, others], 2))


class Graph(nn.Module):
    """A weight for each pair of locations, and attention that masks the absent ones."""

    across_locations = True

    def __init__(self, window, locations, outputs):
        super().__init__()
        self.edges = nn.Parameter(torch.zeros(locations, locations))
        self.attention = nn.MultiheadAttention(window, 1, batch_first=True)
        self.head = nn.Linear(2 * window, outputs)

    def forward(self, sequence, context, present):
        own = sequence[..., 0]
        read = self.attention(own, own, own, key_padding_mask=~present)[0]
        return self.head(torch.cat([self.edges @ own, own + 0.01 * read], 2))
