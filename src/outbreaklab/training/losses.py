"""Each member's mean loss on a batch. Targets that are NaN count as zero loss."""

import inspect
import math
from collections.abc import Callable
from functools import cache

import torch
from torch.nn import functional

from outbreaklab.core.recipe import Recipe
from outbreaklab.transforms.quantiles import KNOTS

Loss = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]
"""From outputs (members, rows, outputs) and targets (members, rows, targets) to (members,)."""

_LEVELS = torch.tensor(KNOTS)[:, None]


@cache
def _offsets(steps: int, device: torch.device) -> torch.Tensor:
    """For each output, how far its level is below a half."""
    return (0.5 - _LEVELS).repeat_interleave(steps).to(device)


def pinball(outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """Outputs hold all steps for the first knot, then all steps for the next."""
    offsets = _offsets(targets.shape[2], targets.device)
    # Broadcasting along a few steps is several times slower than this copy.
    targets = torch.cat([targets] * len(KNOTS), dim=2)
    # The loss is linear on each side of zero, so its slope needs no gradient of its own:
    # it is sign / 2 + offset, and zero for a missing target, whose sign is zero here.
    signs = (outputs.detach() - targets).nan_to_num_().sign_()
    slopes = (signs * offsets).add_(0.5).mul_(signs)
    return ((outputs - targets.nan_to_num_()) * slopes).sum((1, 2)) / math.prod(outputs.shape[1:])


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


def with_users_loss(recipe: Recipe, replaced: str) -> Loss:
    """The user's loss, called for each member with its observed targets only.

    In place of the pinball loss, one that takes `levels` is given every quantile. Any other
    trains the median, and the other quantiles keep the pinball loss, so that intervals remain.
    """
    target = recipe.target("model.loss")
    function = (
        recipe.build("model.loss")
        if inspect.isclass(target)
        else recipe.build("model.loss", _partial_=True)
    )
    try:
        takes_levels = (
            "levels" in inspect.signature(getattr(function, "forward", function)).parameters
        )
    except ValueError:
        takes_levels = False

    def of_member(outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        seen = targets.isfinite().all(dim=1) if replaced == "cross_entropy" else targets.isfinite()
        if not seen.any():
            return outputs.sum() * 0
        if isinstance(function, torch.nn.Module):
            function.to(outputs.device)
        if replaced == "pinball":
            outputs = outputs.unflatten(1, (len(KNOTS), -1)).mT
        predicted, observed = outputs[seen], targets[seen]
        if replaced != "pinball":
            mean = function(predicted, observed).mean()
        elif takes_levels:
            mean = function(predicted, observed, levels=_LEVELS[:, 0].to(outputs.device)).mean()
        else:
            errors, levels = observed[:, None] - predicted, _LEVELS[:, 0].to(outputs.device)
            others = torch.maximum(levels * errors, (levels - 1) * errors)[:, levels != 0.5]
            median = function(predicted[:, KNOTS.index(0.5)], observed).mean()
            mean = (median + others.mean(dim=0).sum()) / len(KNOTS)
        return mean * seen.float().mean()

    return lambda outputs, targets: torch.stack(
        [of_member(*own) for own in zip(outputs, targets, strict=True)]
    )
