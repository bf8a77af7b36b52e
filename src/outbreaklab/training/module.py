"""The one Lightning module. It trains many members at once, each as it would train alone."""

import math
from collections.abc import Sequence
from typing import Any, cast

import lightning
import numpy as np
import torch
from torch.optim.adamw import adamw
from tqdm.auto import tqdm

from outbreaklab.training.dropout import MemberDropout
from outbreaklab.training.layers import StackedNetwork, Weights, no_dropout
from outbreaklab.training.losses import LOSSES, with_users_loss
from outbreaklab.training.members import Batches, Member, Trained
from outbreaklab.training.pausing import Paused, last_update
from outbreaklab.training.settings import Training
from outbreaklab.training.transfer import Rows


class Stack(lightning.LightningModule):
    """Trains with AdamW. A Lightning step is all the updates between two checks, which spares its cost."""

    inputs: torch.Tensor
    targets: torch.Tensor
    check_rows: torch.Tensor

    def __init__(
        self,
        network: StackedNetwork,
        members: Sequence[Member],
        training: Training,
        loss: str,
        updates: int,
    ) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.network, self.plan, self.updates = network, training, updates
        self.loss = with_users_loss(training.loss, loss) if training.loss else LOSSES[loss]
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
            padded[n, : len(rows)] = offsets[member.data.own] + rows
        self.register_buffer("check_rows", torch.from_numpy(padded), persistent=False)
        self.dropout = MemberDropout(members)
        self.rates = [member.rates for member in members if member.rates]
        self.done = 0
        self.best_loss, self.best_step = np.full(len(members), np.inf), np.zeros(len(members), int)
        self.stopped_at = np.full(len(members), updates)
        self.history: list[np.ndarray] = []
        self.pauses, self.earlier = (
            members[0].until is not None,
            [m.paused for m in members if m.paused],
        )
        self.last_update = last_update(members[0].until or 1, updates, training.check_every)
        if self.earlier:
            self._resume(self.earlier)
        self.progress = tqdm(
            initial=self.done,
            total=self.last_update,
            desc=f"training {len(members)} networks",
            disable=None,
            leave=False,
            delay=1,
        )

    def _resume(self, members: Sequence[Paused]) -> None:
        # A stack whose members had all run out of patience ended sooner.
        self.done = max(member.done for member in members)
        self.best_loss, self.best_step, self.stopped_at = (
            np.array([getattr(member, name) for member in members])
            for name in ("best_loss", "best_step", "stopped_at")
        )
        self.dropout.resume(members)
        for batches in self.batches:
            batches.take(self.done)

    def _hold_rows(self, members: Sequence[Member]) -> dict[Rows, int]:
        used = [(m.data.own, *(m.data.donors if m.rehearsal else ())) for m in members]
        parts = list(dict.fromkeys(rows for group in used for rows in group))
        for name, blank in (("inputs", 0), ("targets", np.nan)):
            arrays = [getattr(rows, name) for rows in parts]
            joined = np.concatenate([*arrays, np.full_like(arrays[0][:1], blank)], dtype=np.float32)
            self.register_buffer(name, torch.from_numpy(joined), persistent=False)
        return dict(zip(parts, np.cumsum([0, *map(len, parts)]).tolist(), strict=False))

    @property
    def trainable(self) -> list[torch.Tensor]:
        return [weight for weight in self.network.parameters() if weight.requires_grad]

    def on_fit_start(self) -> None:
        self.best = {name: weight.detach().clone() for name, weight in self.network.state().items()}
        for name in self.best if self.earlier else ():
            self.best[name] = self._stacked([member.best[name] for member in self.earlier])

    def _stacked(self, arrays: Sequence[np.ndarray]) -> torch.Tensor:
        return torch.from_numpy(np.stack(arrays)).to(self.device)

    def configure_optimizers(self) -> Any:
        self.weights = self.trainable
        self.moments = [[torch.zeros_like(weight) for weight in self.weights] for _ in range(2)]
        if self.earlier:
            self.moments = [
                list(map(self._stacked, zip(*own, strict=True)))
                for own in zip(*(member.moments for member in self.earlier), strict=True)
            ]
        self.adam_steps = [
            torch.full((), float(self.done), device=self.device) for _ in self.weights
        ]
        if self.rates:
            own = torch.tensor([[r.lr, r.lr * r.weight_decay, 2 * r.l2] for r in self.rates])
            self.own_lr, self.own_decay, self.own_l2 = own.T[:, :, None, None].to(self.device)
            self.directions = [torch.zeros_like(weight) for weight in self.weights]

    def _losses(self, rows: torch.Tensor, *, training: bool) -> torch.Tensor:
        inputs, targets = (
            table.index_select(0, rows.reshape(-1)).view(*rows.shape, -1)
            for table in (self.inputs, self.targets)
        )
        return self.loss(self.network(inputs, self.dropout if training else no_dropout), targets)

    def rows_for(self, updates: int) -> torch.Tensor:
        """The next batches, as row numbers of shape (updates, members, batch size)."""
        return torch.from_numpy(np.stack([own.take(updates) for own in self.batches], axis=1))

    def training_step(self, steps: Any) -> Any:
        total = torch.zeros(len(self.batches), device=self.device)
        for rows in self.rows_for(steps).to(self.device):
            losses = self._losses(rows, training=True)
            self._update(
                list(torch.autograd.grad(losses.sum(), self.weights, materialize_grads=True))
            )
            total += losses.detach()
        self._check(total.cpu().numpy() / steps)
        self.progress.update(steps)

    @torch.no_grad()
    def _regularise(self, gradients: list[torch.Tensor]) -> None:
        """Add the L2 penalty's gradient, and clip each member's on its own."""
        plan = self.plan
        if plan.l2 or any(rates.l2 for rates in self.rates):
            penalised = set(self.network.penalised())
            for weight, gradient in zip(self.weights, gradients, strict=True):
                if weight in penalised and self.rates:
                    gradient.addcmul_(weight, self.own_l2)
                elif weight in penalised:
                    gradient.add_(weight, alpha=2 * plan.l2)
        if plan.clip:
            norms = torch.stack(
                [torch.linalg.vector_norm(g.reshape(len(g), -1), dim=1) for g in gradients]
            )
            shrink = (plan.clip / torch.linalg.vector_norm(norms, dim=0)).clamp_(max=1)
            for gradient in gradients:
                gradient.mul_(shrink.view(-1, *[1] * (gradient.ndim - 1)))

    @torch.no_grad()
    def _update(self, gradients: list[torch.Tensor]) -> None:
        plan, pace = self.plan, self._pace(self.done)
        gradients = [gradient.contiguous() for gradient in gradients]
        self._regularise(gradients)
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
            self.adam_steps,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=lr,
            weight_decay=weight_decay,
            eps=1e-8,
            maximize=False,
        )

    def _pace(self, done: int) -> float:
        """The share of `lr` to use after `done` updates."""
        if self.plan.schedule == "cosine":
            return 0.5 * (1 + math.cos(math.pi * done / self.updates))
        return self.plan.lr_decay ** (done // self.plan.check_every)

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
        for name, weight in self.network.state().items():
            self.best[name][chosen] = weight[chosen]
        self.history.append(np.column_stack([np.full(len(train), self.done), train, validation]))
        if self.plan.patience:
            self.stopped_at[running & (self.done - self.best_step >= self.plan.patience)] = (
                self.done
            )
        if (self.stopped_at <= self.done).all():
            self.trainer.should_stop = True

    def results(self) -> list[Trained]:
        self.progress.close()
        best = {name: weight.cpu().numpy() for name, weight in self.best.items()}
        results = []
        for n, stopped_at in enumerate(self.stopped_at):
            earlier = [self.earlier[n].history] if self.earlier else []
            history = np.vstack([*earlier, *(check[n] for check in self.history)])
            history = history[history[:, 0] <= stopped_at]
            weights = {name: weight[n] for name, weight in best.items()}
            paused = self._paused(n, weights, history) if self.pauses else None
            results.append(Trained(weights, history, not np.isfinite(self.best_loss[n]), paused))
        return results

    def _paused(self, member: int, best: Weights, history: np.ndarray) -> Paused:
        return Paused(
            done=self.done,
            weights={
                name: own[member].numpy(force=True) for name, own in self.network.state().items()
            },
            moments=[[own[member].numpy(force=True) for own in kind] for kind in self.moments],
            best=best,
            best_loss=float(self.best_loss[member]),
            best_step=int(self.best_step[member]),
            stopped_at=int(self.stopped_at[member]),
            history=history,
            dropout=self.dropout.state_of(member),
        )


class AutomaticStack(Stack):
    """The same under Lightning's automatic optimisation, which users' own settings rely on.

    A step is one update and an epoch runs between two checks. `train_loss` and `val_loss` are logged.
    """

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.automatic_optimization = True
        self.since_check: list[torch.Tensor] = []

    def configure_optimizers(self) -> Any:
        plan, self.weights = self.plan, self.trainable
        if plan.optimizer:
            optimizer = plan.optimizer.build("model.optimizer", self.weights, lr=plan.lr)
        else:
            optimizer = torch.optim.AdamW(self.weights, plan.lr, weight_decay=plan.weight_decay)
        if plan.scheduler is None:
            schedule = {"scheduler": torch.optim.lr_scheduler.LambdaLR(optimizer, self._pace)}
        else:
            schedule = {"scheduler": plan.scheduler.build("model.scheduler", optimizer)}
        timing = (
            {"interval": "epoch", "monitor": "val_loss"}
            if plan.follows_validation
            else {"interval": "step"}
        )
        return {"optimizer": optimizer, "lr_scheduler": schedule | timing}

    def training_step(self, rows: Any) -> Any:
        losses = self._losses(rows, training=True)
        self.since_check.append(losses.detach())
        self.log("train_loss", losses.detach().mean(), batch_size=rows.shape[1])
        return losses.sum()

    def on_before_optimizer_step(self, optimizer: Any) -> None:
        for weight in self.weights:
            weight.grad = torch.zeros_like(weight) if weight.grad is None else weight.grad
        self._regularise([cast(torch.Tensor, weight.grad) for weight in self.weights])

    def on_train_batch_end(self, *_: Any) -> None:
        self.done += 1
        self.progress.update()

    def validation_step(self, _: Any) -> None:
        if not self.trainer.sanity_checking:
            self._check_since_last()
            _, train, validation = self.history[-1].mean(axis=0)
            self.log("val_loss", validation if self.check_counts.any() else train, batch_size=1)

    def on_train_end(self) -> None:
        self._check_since_last()

    def _check_since_last(self) -> None:
        if self.since_check:
            self._check(torch.stack(self.since_check).float().mean(dim=0).cpu().numpy())
            self.since_check.clear()
