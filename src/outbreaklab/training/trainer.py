"""Running one stack through Lightning's `Trainer`."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from copy import deepcopy
from threading import Event
from typing import Any

import lightning
import numpy as np
import torch
from lightning.pytorch.callbacks import ModelCheckpoint, ProgressBar
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from outbreaklab.core.build import construct
from outbreaklab.errors import UserError
from outbreaklab.training.layers import StackedNetwork
from outbreaklab.training.members import Member, Trained
from outbreaklab.training.module import AutomaticStack, Stack
from outbreaklab.training.modules import seeded_torch
from outbreaklab.training.settings import Training

for _name in ("lightning", "lightning.pytorch", "lightning.fabric"):
    logging.getLogger(_name).setLevel(logging.ERROR)


def train_stack(
    network: StackedNetwork,
    members: Sequence[Member],
    training: Training,
    *,
    loss: str,
    updates: int,
    frozen: Sequence[str] = (),
    abandoned: Event | None = None,
) -> list[Trained]:
    """Train `network`, which has a slot for each of `members`."""
    if training.accelerator == "gpu" and not torch.accelerator.is_available():
        raise UserError("model.accelerator=gpu, but torch finds no GPU. Use cpu or auto.")
    is_random = len(members) == 1 and network.draws_from_torch()
    starts = [
        m.paused.weights
        if m.paused
        else network.fresh_weights(m.stream("weights")) | (m.start or {})
        for m in members
    ]
    network.set_weights({name: np.stack([start[name] for start in starts]) for name in starts[0]})
    network.freeze(frozen)
    stack = (AutomaticStack if training.is_automatic else Stack)(
        network, members, training, loss, updates
    )
    blocks = (
        min(training.check_every, updates - done)
        for done in range(stack.done, stack.last_update, training.check_every)
        if not (abandoned and abandoned.is_set())
    )
    machine: dict[str, Any] = {
        "accelerator": training.accelerator,
        "devices": 1,
        "plugins": [LightningEnvironment()],
    }
    try:
        with seeded_torch(members[0].stream("torch")) if is_random else nullcontext():
            if training.is_automatic:
                trainer = _users_trainer(
                    training, machine, max_epochs=math.ceil(updates / training.check_every)
                )
                trainer.fit(stack, _Epochs(stack, blocks), [0])
            else:
                lightning.Trainer(**machine, max_epochs=1, barebones=True).fit(stack, blocks)
    except MisconfigurationException as error:
        raise UserError(f"trainer: {' '.join(str(error).split())}") from error
    except SystemExit:
        # Lightning turns Ctrl-C into an exit, which would skip our own clean-up.
        raise KeyboardInterrupt from None
    return stack.results()


class _Epochs:
    """Each pass gives the batches up to the next check."""

    def __init__(self, stack: Stack, blocks: Iterator[int]) -> None:
        self.stack, self.blocks = stack, blocks

    def __len__(self) -> int:
        return min(self.stack.plan.check_every, self.stack.updates)

    def __iter__(self) -> Iterator[torch.Tensor]:
        if updates := next(self.blocks, 0):
            yield from self.stack.rows_for(updates)


def _users_trainer(
    training: Training, machine: dict[str, Any], max_epochs: int
) -> lightning.Trainer:
    """Quiet and writing no file, unless the user's arguments say otherwise."""
    given = training.trainer.build("trainer", _partial_=True).keywords if training.trainer else {}
    callbacks = given.get("callbacks") or []
    # Hydra's templates name each callback. Each fit gets its own, since they keep state.
    callbacks = list(callbacks.values()) if isinstance(callbacks, dict) else callbacks
    callbacks = [
        deepcopy(own) for own in (callbacks if isinstance(callbacks, list) else [callbacks]) if own
    ]
    quiet = {
        "logger": False,
        "enable_checkpointing": any(isinstance(own, ModelCheckpoint) for own in callbacks),
        "enable_progress_bar": any(isinstance(own, ProgressBar) for own in callbacks),
        "enable_model_summary": False,
        "num_sanity_val_steps": 0,
    }
    # The limits are already in the number of updates, which differs between a transfer's phases.
    limits = {"max_epochs": max_epochs, "max_steps": -1, "callbacks": callbacks}
    trainer = construct(lightning.Trainer, machine | quiet | given | limits, "trainer")
    if trainer.world_size > 1:
        raise UserError(
            "trainer.devices: a fit uses one device. To use several, sweep with executor=ray."
        )
    return trainer
