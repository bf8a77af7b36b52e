"""Muon for the hidden matrices and AdamW for the rest, as one optimiser."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn


class MuonWithAdamW(torch.optim.Optimizer):
    """Muon orthogonalises its updates, which would disturb an output layer that starts at zero."""

    def __init__(self, networks: nn.Module, lr: float, weight_decay: float) -> None:
        hidden, outputs, vectors = (list[nn.Parameter]() for _ in range(3))
        for name, weight in networks.named_parameters():
            is_output = name.rpartition(".")[0].endswith(("head.linear", "trust", "shape"))
            (vectors if weight.ndim != 2 else outputs if is_output else hidden).append(weight)
        groups: list[dict[str, Any]] = [
            {"params": outputs, "weight_decay": weight_decay},
            {"params": vectors},
        ]
        self.parts = (
            torch.optim.Muon(hidden, lr, weight_decay, adjust_lr_fn="match_rms_adamw"),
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
