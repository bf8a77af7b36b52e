"""Training options, and the phases through which transfer takes a network."""

import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from threading import Event
from typing import TYPE_CHECKING, Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from outbreaklab.errors import UserError, listed
from outbreaklab.models.networks.members import Member, Rates, Trained
from outbreaklab.models.transfer import Lesson, Rows, Transfer
from outbreaklab.options import Share, options
from outbreaklab.storage import Storable

if TYPE_CHECKING:
    from outbreaklab.models.networks.layers import StackedNetwork

# Beyond this many rows a step, activations outgrow the processor's cache and nothing is gained.
_ROWS_PER_STEP = 2048
_MOST_MEMBERS = 64
# With less work or more threads, they would mostly wait for the interpreter's lock.
_ROWS_PER_THREAD, _MOST_THREADS = 256, 4
RATES_BY_LESSON = "_rates"
"""The attribute through which `together.fit_together` gives each lesson its own rates."""


@dataclass(frozen=True, kw_only=True)
class Shape(Storable):
    """A network's inputs and outputs.

    Attributes:
        inputs: All inputs, of which the first are `window` steps of `channels` each.
        outputs: For each of `per_step` quantities, `steps` outputs.
    """

    inputs: int
    window: int = 0
    channels: int = 0
    steps: int = 1
    per_step: int = 1

    @property
    def outputs(self) -> int:
        return self.steps * self.per_step


@dataclass(frozen=True)
class Committee(Storable):
    """The members of one fit, with weights stacked on their first axis."""

    shape: Shape
    weights: dict[str, np.ndarray]
    losses: pd.DataFrame


@options
class Training(ABC):
    """Options that all networks share: docs/models.md."""

    steps: PositiveInt = 600
    batch_size: PositiveInt = 128
    lr: PositiveFloat = 0.003
    schedule: Literal["cosine", "steps"] = "cosine"
    lr_decay: Annotated[float, Field(gt=0, le=1)] = 1.0
    weight_decay: NonNegativeFloat = 0.05
    l2: NonNegativeFloat = 0.0
    clip: PositiveFloat | None = None
    members: PositiveInt = 4
    validation: Share = 0.15
    validate_on: Literal["blocks", "tail"] = "blocks"
    check_every: PositiveInt = 50
    patience: PositiveInt | None = None
    accelerator: Literal["cpu", "gpu", "auto"] = "cpu"

    @abstractmethod
    def build(self, shape: Shape, members: int) -> "StackedNetwork":
        """The network, with room for `members`."""

    def train(
        self,
        lessons: Sequence[Lesson],
        shapes: Sequence[Shape],
        seeds: Sequence[int],
        loss: str,
        transfer: Transfer | None = None,
    ) -> list[Committee]:
        """A committee for each lesson. Those of equal shape are trained in the same stacks."""
        committees, pool = {}, cache(Rows.concat)
        rates: Sequence[Rates | None] = vars(self).get(RATES_BY_LESSON) or [None] * len(lessons)
        for shape in dict.fromkeys(shapes):
            fits = [n for n, other in enumerate(shapes) if other == shape]
            paths = [
                [
                    replace(phase, rates=rates[n])
                    for phase in _phases(
                        lessons[n], (seeds[n], member), transfer, pool, self.steps * self.batch_size
                    )
                ]
                for n in fits
                for member in range(self.members)
            ]
            trained = self._follow(paths, shape, loss, transfer)
            for place, n in enumerate(fits):
                committees[n] = _committee(shape, trained[place * self.members :][: self.members])
        return [committees[n] for n in range(len(lessons))]

    def _follow(
        self, paths: list[list[Member]], shape: Shape, loss: str, transfer: Transfer | None
    ) -> list[Trained]:
        """Train each path's phases in turn. Paths that begin alike share that work."""
        copied = self._copied_layers(shape, transfer)
        keys: list[tuple[object, ...]] = [() for _ in paths]
        done: dict[tuple[object, ...], Trained] = {}
        for left in range(max(map(len, paths)), 0, -1):
            due: dict[bool, dict[tuple[object, ...], Member]] = {False: {}, True: {}}
            for n, path in enumerate(paths):
                if left <= len(path):
                    member, before = path[-left], done.get(keys[n])
                    keys[n] = (*keys[n], (member.lesson, member.seed, member.rates))
                    weights = before.weights if before else {}
                    start = {k: w for k, w in weights.items() if k.partition(".")[0] in copied}
                    due[before is not None][keys[n]] = replace(member, start=start)
            steps = transfer.steps if transfer and left > 1 else self.steps
            for inherits, members in due.items():
                frozen = transfer.freeze if transfer and inherits else ()
                results = self._train(list(members.values()), shape, loss, steps, frozen)
                for key, result in zip(members, results, strict=True):
                    done[key] = _continued(done.get(key[:-1]), result)
        return [done[key] for key in keys]

    def _train(
        self, members: list[Member], shape: Shape, loss: str, steps: int, frozen: Sequence[str]
    ) -> list[Trained]:
        from outbreaklab.executor.threads import in_threads, thread_share
        from outbreaklab.models.networks.layers import one_thread
        from outbreaklab.models.networks.stack import train_stack

        def train(stack: list[Member], abandoned: Event) -> list[Trained]:
            network = self.build(shape, len(stack))
            return train_stack(
                network, stack, self, loss=loss, steps=steps, frozen=frozen, abandoned=abandoned
            )

        useful = min(_MOST_THREADS, len(members) * self.batch_size // _ROWS_PER_THREAD)
        threads = max(1, min(thread_share(), useful)) if self.accelerator == "cpu" else 1
        most = max(1, min(_MOST_MEMBERS, _ROWS_PER_STEP // self.batch_size))
        count = threads * math.ceil(len(members) / most / threads)
        ends = np.unique(np.linspace(0, len(members), count + 1).round().astype(int))
        stacks = [members[start:end] for start, end in pairwise(ends)]
        with one_thread(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")
            return [member for stack in in_threads(train, stacks, threads) for member in stack]

    def _copied_layers(self, shape: Shape, transfer: Transfer | None) -> Sequence[str]:
        layers = [name for name, _ in self.build(shape, 1).named_children()]
        if transfer is None:
            return layers
        copied = layers if transfer.layers == "all" else transfer.layers
        if unknown := set(copied) - set(layers):
            raise UserError(
                f"transfer.layers: no layer {listed(unknown)}; there are {listed(layers)}."
            )
        if not set(transfer.freeze) <= set(copied) or set(transfer.freeze) == set(layers):
            raise UserError(
                f"transfer.freeze must name copied layers ({listed(copied)}) "
                "and leave one to train."
            )
        return copied

    def outputs(self, committee: Committee, inputs: np.ndarray) -> np.ndarray:
        """Each member's outputs, shape (members, rows, outputs)."""
        import torch

        from outbreaklab.models.networks.layers import no_dropout, one_thread

        members = len(next(iter(committee.weights.values())))
        network = self.build(committee.shape, members)
        network.set_weights(committee.weights)
        with one_thread(), torch.inference_mode():
            chunks = torch.tensor(inputs, dtype=torch.float32).split(_ROWS_PER_STEP)
            outputs = [network(chunk.expand(members, -1, -1), no_dropout) for chunk in chunks]
        return torch.cat(outputs, dim=1).double().numpy()


def _phases(
    lesson: Lesson,
    seed: tuple[int, int],
    transfer: Transfer | None,
    pool: Callable[[tuple[Rows, ...]], Rows],
    draws: int,
) -> list[Member]:
    """Donors first, pooled or one after another, and the dataset's own rows last."""
    donors = tuple(rows for rows in lesson.donors if len(rows)) if transfer else ()
    own = Lesson(lesson.own)
    if not (transfer and donors):
        return [Member(lesson=own, seed=seed)]
    stages = [(rows,) for rows in donors] if transfer.chain else [donors]
    earlier = [
        Member(lesson=own if transfer.control else Lesson(pool(stage)), seed=(*seed, n + 1))
        for n, stage in enumerate(stages)
    ]
    last = own if transfer.control else Lesson(lesson.own, donors)
    return [
        *earlier,
        Member(lesson=last, seed=seed, rehearsal=transfer.donor_share(len(lesson.own), draws)),
    ]


def _continued(before: Trained | None, result: Trained) -> Trained:
    if before is None:
        return result
    later = result.history + np.array([before.history[-1, 0], 0, 0])
    return replace(result, history=np.vstack([before.history, later]))


def _committee(shape: Shape, members: Sequence[Trained]) -> Committee:
    sound = [member for member in members if not member.diverged]
    if not sound:
        raise UserError("Training diverged in every member. Lower model.lr, or set model.clip=1.")
    history = np.vstack([member.history for member in sound])
    steps, check, counts = np.unique(history[:, 0], return_inverse=True, return_counts=True)
    train, validation = (np.bincount(check, loss) / counts for loss in history.T[1:])
    losses = pd.DataFrame({"step": steps.astype(int), "train": train, "validation": validation})
    weights = {name: np.stack([m.weights[name] for m in sound]) for name in sound[0].weights}
    return Committee(shape, weights, losses)
