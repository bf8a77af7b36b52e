"""Muon for the hidden matrices and AdamW for the rest, as one optimiser."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

_MOMENTUM = 0.95
_OUTPUT_LAYERS = ("head.linear", "trust", "shape", "usual", "experts")


class Muon(torch.optim.Optimizer):
    """Nesterov momentum, orthogonalised (Jordan et al. 2024) and as large as AdamW's (Liu et al. 2025).

    torch's own computes in bfloat16, which is some 30 times slower on a processor that lacks it.
    """

    def __init__(self, matrices: list[nn.Parameter], lr: float, weight_decay: float) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        [group], alike = self.param_groups, defaultdict(list)
        for matrix in group["params"]:
            if matrix.grad is not None:
                alike[matrix.shape].append(matrix)
        for shape, matrices in alike.items():
            directions = _orthogonal(torch.stack([self._nesterov(own) for own in matrices]))
            for matrix, direction in zip(matrices, directions, strict=True):
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.sub_(direction, alpha=0.2 * max(shape) ** 0.5 * group["lr"])

    def _nesterov(self, matrix: Any) -> Tensor:
        if not (state := self.state[matrix]):
            state["momentum_buffer"] = torch.zeros_like(matrix)
        momentum = state["momentum_buffer"].lerp_(matrix.grad, 1 - _MOMENTUM)
        return matrix.grad.lerp(momentum, _MOMENTUM)


def _orthogonal(matrices: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which take every singular value to about one."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonal(matrices.mT).mT
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    for _ in range(5):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=3.4445)
    return matrices


class MuonWithAdamW(torch.optim.Optimizer):
    """Muon orthogonalises its updates, which would disturb an output layer that starts at zero."""

    def __init__(self, networks: nn.Module, lr: float, weight_decay: float) -> None:
        hidden, outputs, vectors = (list[nn.Parameter]() for _ in range(3))
        for name, weight in networks.named_parameters():
            is_output = name.rpartition(".")[0].endswith(_OUTPUT_LAYERS)
            (vectors if weight.ndim != 2 else outputs if is_output else hidden).append(weight)
        groups: list[dict[str, Any]] = [
            {"params": outputs, "weight_decay": weight_decay},
            {"params": vectors},
        ]
        self.parts = (
            Muon(hidden, lr, weight_decay),
            torch.optim.AdamW(groups, lr, betas=(0.9, 0.98), weight_decay=0, fused=True),
        )
        super().__init__([group for part in self.parts for group in part.param_groups], {})

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        # Loading a state replaces both of these, so the parts are handed them anew.
        for part, groups in zip(
            self.parts, (self.param_groups[:1], self.param_groups[1:]), strict=True
        ):
            part.state, part.param_groups = self.state, groups
            part.step()
        return loss
