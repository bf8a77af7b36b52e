"""Each member's mean loss on a batch. Targets that are NaN count as zero loss."""

from collections.abc import Callable

import torch
from torch.nn import functional

from outbreaklab.models.pooled import KNOTS

Loss = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]
"""From outputs (members, rows, outputs) and targets (members, rows, targets) to (members,)."""

_LEVELS = torch.tensor(KNOTS)[:, None]


def pinball(outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """Outputs hold all steps for the first knot, then all steps for the next."""
    targets = targets[:, :, None, :]
    errors = targets.nan_to_num() - outputs.unflatten(2, (len(KNOTS), -1))
    # The loss is linear on each side of zero, so its slope needs no gradient of its own.
    slope = errors.detach().sign().mul_(0.5).add_(_LEVELS.to(errors.device) - 0.5)
    return (errors * slope.mul_(targets.isfinite())).mean((1, 2, 3))


def _pointwise(function: Callable[..., torch.Tensor]) -> Loss:
    def loss(outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        losses = function(outputs, targets.nan_to_num(), reduction="none")
        return (losses * targets.isfinite()).mean((1, 2))

    return loss


def cross_entropy(outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """Targets give each class's share."""
    return -(outputs.log_softmax(2) * targets.nan_to_num()).sum(2).mean(1)


LOSSES: dict[str, Loss] = {
    "pinball": pinball,
    "mae": _pointwise(functional.l1_loss),
    "mse": _pointwise(functional.mse_loss),
    "huber": _pointwise(functional.huber_loss),
    "cross_entropy": cross_entropy,
}
