"""The one Lightning module. It trains many members at once, each as it would train alone."""

import logging
import math
from collections.abc import Sequence
from threading import Event

import lightning
import numpy as np
import torch
from lightning.pytorch.plugins.environments import LightningEnvironment
from torch.optim.adamw import adamw
from tqdm.auto import tqdm

from outbreaklab.errors import UserError
from outbreaklab.models.networks.layers import StackedNetwork, no_dropout
from outbreaklab.models.networks.losses import LOSSES
from outbreaklab.models.networks.members import Batches, Member, OwnRate, Trained
from outbreaklab.models.networks.training import Training
from outbreaklab.models.transfer import Rows

for _name in ("lightning", "lightning.pytorch", "lightning.fabric"):
    logging.getLogger(_name).setLevel(logging.ERROR)

_NOISE_WORDS = 8192


def _levels(rate: float) -> int:
    """How many of a random byte's values drop a unit."""
    return min(round(256 * rate), 255)


class MemberDropout:
    """Dropout in which each member's masks come from its own generator."""

    def __init__(self, members: Sequence[Member]) -> None:
        self.sources = [member.stream("dropout").bit_generator for member in members]
        self.noise = torch.empty(len(members), 0, dtype=torch.uint8)
        own = [member.rates.dropout or 0 for member in members if member.rates]
        self.own_levels = torch.tensor([float(_levels(rate)) for rate in own])[:, None]

    def __call__(self, values: torch.Tensor, rate: float) -> torch.Tensor:
        if not rate:
            return values
        count = values[0].numel()
        if self.noise.shape[1] < count:
            words = max(_NOISE_WORDS, -(-count // 8))
            raw = np.stack([source.random_raw(words) for source in self.sources])
            self.noise = torch.from_numpy(raw.view(np.uint8)).to(values.device)
        noise, self.noise = self.noise[:, :count], self.noise[:, count:]
        dropped = self.own_levels.to(values.device) if isinstance(rate, OwnRate) else _levels(rate)
        mask = noise.to(values.dtype).ge_(dropped).mul_(256 / (256 - dropped))
        return values * mask.view(values.shape)


class Stack(lightning.LightningModule):
    """A Lightning step is all the updates between two checks, which spares its per-step cost."""

    inputs: torch.Tensor
    targets: torch.Tensor
    check_rows: torch.Tensor

    def __init__(
        self,
        network: StackedNetwork,
        members: Sequence[Member],
        training: Training,
        loss: str,
        steps: int,
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.network, self.plan, self.loss, self.steps = network, training, LOSSES[loss], steps
        fits, checks = zip(
            *(m.split(training.validation, training.validate_on == "tail") for m in members),
            strict=True,
        )
        offsets = self._hold_rows(members)
        self.batches = [
            Batches(member, fit, offsets, training.batch_size)
            for member, fit in zip(members, fits, strict=True)
        ]
        self.check_counts = np.array([len(rows) for rows in checks])
        # Shorter validation sets are padded with the last row, which has no target.
        padded = np.full((len(members), self.check_counts.max()), len(self.inputs) - 1)
        for n, (member, rows) in enumerate(zip(members, checks, strict=True)):
            padded[n, : len(rows)] = offsets[member.lesson.own] + rows
        self.register_buffer("check_rows", torch.from_numpy(padded), persistent=False)
        self.dropout = MemberDropout(members)
        self.rates = [member.rates for member in members if member.rates]
        self.done = 0
        self.best_loss, self.best_step = np.full(len(members), np.inf), np.zeros(len(members), int)
        self.stopped_at = np.full(len(members), steps)
        self.history: list[np.ndarray] = []
        self.progress = tqdm(
            total=steps,
            desc=f"training {len(members)} networks",
            disable=None,
            leave=False,
            delay=1,
        )

    def _hold_rows(self, members: Sequence[Member]) -> dict[Rows, int]:
        used = [(m.lesson.own, *(m.lesson.donors if m.rehearsal else ())) for m in members]
        parts = list(dict.fromkeys(rows for group in used for rows in group))
        for name, blank in (("inputs", 0), ("targets", np.nan)):
            arrays = [getattr(rows, name) for rows in parts]
            joined = np.concatenate([*arrays, np.full_like(arrays[0][:1], blank)], dtype=np.float32)
            self.register_buffer(name, torch.from_numpy(joined), persistent=False)
        return dict(zip(parts, np.cumsum([0, *map(len, parts)]).tolist(), strict=False))

    def configure_optimizers(self) -> None:
        self.weights: list[torch.Tensor] = [
            weight for weight in self.network.parameters() if weight.requires_grad
        ]
        self.moments = [[torch.zeros_like(weight) for weight in self.weights] for _ in range(2)]
        self.updates = [torch.zeros((), device=self.device) for _ in self.weights]
        if self.rates:
            own = torch.tensor([[r.lr, r.lr * r.weight_decay, 2 * r.l2] for r in self.rates])
            self.own_lr, self.own_decay, self.own_l2 = own.T[:, :, None, None].to(self.device)
            self.directions = [torch.zeros_like(weight) for weight in self.weights]
        self.best = {name: weight.clone() for name, weight in self.network.state_dict().items()}

    def _losses(self, rows: torch.Tensor, *, training: bool) -> torch.Tensor:
        inputs, targets = (
            table.index_select(0, rows.reshape(-1)).view(*rows.shape, -1)
            for table in (self.inputs, self.targets)
        )
        return self.loss(self.network(inputs, self.dropout if training else no_dropout), targets)

    def training_step(self, steps: int) -> None:
        block = np.stack([batches.take(steps) for batches in self.batches], axis=1)
        total = torch.zeros(len(self.batches), device=self.device)
        for rows in torch.from_numpy(block).to(self.device):
            losses = self._losses(rows, training=True)
            self._update(list(torch.autograd.grad(losses.sum(), self.weights)))
            total += losses.detach()
        self._check(total.cpu().numpy() / steps)
        self.progress.update(steps)

    @torch.no_grad()
    def _update(self, gradients: list[torch.Tensor]) -> None:
        plan = self.plan
        gradients = [gradient.contiguous() for gradient in gradients]
        if plan.l2 or any(rates.l2 for rates in self.rates):
            penalised = set(self.network.penalised())
            for weight, gradient in zip(self.weights, gradients, strict=True):
                if weight in penalised and self.rates:
                    gradient.addcmul_(weight, self.own_l2)
                elif weight in penalised:
                    gradient.add_(weight, alpha=2 * plan.l2)
        if plan.clip:
            norms = torch.stack([torch.linalg.vector_norm(g, dim=(1, 2)) for g in gradients])
            shrink = (plan.clip / torch.linalg.vector_norm(norms, dim=0)).clamp_(max=1)[
                :, None, None
            ]
            for gradient in gradients:
                gradient.mul_(shrink)
        pace = self._pace()
        if self.rates:
            # The fused kernel takes one rate. With full decay it leaves just the step's direction.
            self._adam(self.directions, gradients, lr=1.0, weight_decay=1.0)
            kept = 1 - pace * self.own_decay
            for weight, direction in zip(self.weights, self.directions, strict=True):
                weight.mul_(kept).addcmul_(direction, self.own_lr, value=pace)
        else:
            self._adam(self.weights, gradients, lr=plan.lr * pace, weight_decay=plan.weight_decay)
        self.done += 1

    def _adam(
        self,
        weights: list[torch.Tensor],
        gradients: list[torch.Tensor],
        *,
        lr: float,
        weight_decay: float,
    ) -> None:
        adamw(
            weights,
            gradients,
            self.moments[0],
            self.moments[1],
            [],
            self.updates,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=lr,
            weight_decay=weight_decay,
            eps=1e-8,
            maximize=False,
        )

    def _pace(self) -> float:
        if self.plan.schedule == "cosine":
            return 0.5 * (1 + math.cos(math.pi * self.done / self.steps))
        return self.plan.lr_decay ** (self.done // self.plan.check_every)

    @torch.no_grad()
    def _check(self, train: np.ndarray) -> None:
        """Keep each running member's best weights, and stop those out of patience."""
        validation = np.full(len(train), np.nan)
        validated = self.check_counts > 0
        if validated.any():
            means = self._losses(self.check_rows, training=False).cpu().numpy()
            validation[validated] = (means * self.check_rows.shape[1])[
                validated
            ] / self.check_counts[validated]
        running = self.stopped_at >= self.done
        better = running & np.where(validated, validation < self.best_loss, True)
        self.best_loss[better] = np.where(validated, validation, train)[better]
        self.best_step[better] = self.done
        chosen = torch.from_numpy(np.flatnonzero(better)).to(self.device)
        for name, weight in self.network.state_dict().items():
            self.best[name][chosen] = weight[chosen]
        self.history.append(np.column_stack([np.full(len(train), self.done), train, validation]))
        if self.plan.patience:
            self.stopped_at[running & (self.done - self.best_step >= self.plan.patience)] = (
                self.done
            )
        self.trainer.should_stop = bool((self.stopped_at <= self.done).all())

    def results(self) -> list[Trained]:
        self.progress.close()
        best = {name: weight.cpu().numpy() for name, weight in self.best.items()}
        history = np.stack(self.history, axis=1)
        return [
            Trained(
                {name: weight[n] for name, weight in best.items()},
                history[n][history[n, :, 0] <= self.stopped_at[n]],
                diverged=not np.isfinite(self.best_loss[n]),
            )
            for n in range(len(history))
        ]


def train_stack(
    network: StackedNetwork,
    members: Sequence[Member],
    training: Training,
    *,
    loss: str,
    steps: int,
    frozen: Sequence[str] = (),
    abandoned: Event | None = None,
) -> list[Trained]:
    """Train `network`, which has a slot for each of `members`, for `steps` updates."""
    starts = [network.fresh_weights(m.stream("weights")) | (m.start or {}) for m in members]
    network.set_weights({name: np.stack([start[name] for start in starts]) for name in starts[0]})
    for name in frozen:
        network.get_submodule(name).requires_grad_(False)
    stack = Stack(network, members, training, loss, steps)
    blocks = (
        min(training.check_every, steps - done)
        for done in range(0, steps, training.check_every)
        if not (abandoned and abandoned.is_set())
    )
    if training.accelerator == "gpu" and not torch.accelerator.is_available():
        raise UserError("model.accelerator=gpu, but torch finds no GPU. Use cpu or auto.")
    trainer = lightning.Trainer(
        accelerator=training.accelerator,
        devices=1,
        max_epochs=1,
        barebones=True,
        plugins=[LightningEnvironment()],
    )
    try:
        trainer.fit(stack, blocks)
    except SystemExit:
        # Lightning turns Ctrl-C into an exit, which would skip our own clean-up.
        raise KeyboardInterrupt from None
    return stack.results()
