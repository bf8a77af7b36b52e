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
