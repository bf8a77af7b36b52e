"""Fitting many networks at once, through the phases of a transfer."""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from threading import Event
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np
import pandas as pd

from outbreaklab.core.storage import Storable
from outbreaklab.errors import UserError, listed
from outbreaklab.training.architectures import Shape
from outbreaklab.training.members import Member, Rates, Trained
from outbreaklab.training.pausing import Lap, Paused
from outbreaklab.training.settings import Training
from outbreaklab.training.transfer import Rows, TrainingData, Transfer

if TYPE_CHECKING:
    from outbreaklab.training.layers import StackedNetwork

# Beyond this many rows a step, activations outgrow the processor's cache and nothing is gained.
_ROWS_PER_STEP = 2048
_MOST_MEMBERS = 64
# With less work or more threads, they would mostly wait for the interpreter's lock.
_ROWS_PER_THREAD, _MOST_THREADS = 256, 4


@runtime_checkable
class Trainable(Protocol):
    """Whatever has both an architecture and training settings."""

    training: Training

    def build(self, shape: Shape, members: int) -> StackedNetwork: ...


@dataclass(frozen=True)
class FittedNetworks(Storable):
    """The members of one fit, with weights stacked on their first axis."""

    shape: Shape
    weights: dict[str, np.ndarray]
    losses: pd.DataFrame

    def outputs(self, network: Trainable, inputs: np.ndarray) -> np.ndarray:
        """Each member's outputs, shape (members, rows, outputs)."""
        import torch

        from outbreaklab.training.layers import no_dropout, one_thread

        members = len(next(iter(self.weights.values())))
        stack = network.build(self.shape, members)
        stack.set_weights(self.weights)
        with one_thread(), torch.inference_mode():
            chunks = torch.tensor(inputs, dtype=torch.float32).split(_ROWS_PER_STEP)
            outputs = [stack(chunk.expand(members, -1, -1), no_dropout) for chunk in chunks]
        return torch.cat(outputs, dim=1).double().numpy()


@dataclass(frozen=True)
class PausedNetworks(FittedNetworks):
    """A fit at the end of a `Lap`, with its best weights so far."""

    members: tuple[Paused, ...]


def fit_networks(
    networks: Sequence[Trainable],
    datasets: Sequence[TrainingData],
    shapes: Sequence[Shape],
    seeds: Sequence[int],
    loss: str,
    transfer: Transfer | None = None,
) -> list[FittedNetworks]:
    """Fit each of `networks` to its dataset. They may differ only in their `Rates`.

    Those of equal shape are trained in the same stacks.
    """
    fitted, pool = {}, cache(Rows.concat)
    rates = [Rates.of(network) for network in networks]
    own_rates = rates if len(set(rates)) > 1 else [None] * len(rates)
    for shape in dict.fromkeys(shapes):
        fits = [n for n, other in enumerate(shapes) if other == shape]
        fitter, training = (
            _Fitter(networks[fits[0]], shape, loss, transfer),
            networks[fits[0]].training,
        )
        draws = training.updates * training.batch_size
        paths = [
            _in_lap(
                [
                    replace(phase, rates=own_rates[n])
                    for phase in _phases(datasets[n], (seeds[n], member), transfer, pool, draws)
                ],
                datasets[n].lap,
                member,
            )
            for n in fits
            for member in range(training.members)
        ]
        trained = iter(fitter.follow(paths))
        for n in fits:
            fitted[n] = _joined(shape, [next(trained) for _ in range(training.members)])
    return [fitted[n] for n in range(len(datasets))]


@dataclass(frozen=True)
class _Fitter:
    network: Trainable
    shape: Shape
    loss: str
    transfer: Transfer | None

    def follow(self, paths: list[list[Member]]) -> list[Trained]:
        """Train each path's phases in turn. Paths that begin alike share that work."""
        transfer, copied = self.transfer, self._copied_layers()
        keys: list[tuple[object, ...]] = [() for _ in paths]
        done: dict[tuple[object, ...], Trained] = {}
        for left in range(max(map(len, paths)), 0, -1):
            due: dict[bool, dict[tuple[object, ...], Member]] = {False: {}, True: {}}
            for n, path in enumerate(paths):
                # One that goes on from a pause has its earlier phases behind it.
                if left <= len(path) and (left == 1 or not path[-1].paused):
                    member, before = path[-left], done.get(keys[n])
                    keys[n] = (*keys[n], (member.data, member.seed, member.rates))
                    weights = before.weights if before else {}
                    start = {k: w for k, w in weights.items() if k.partition(".")[0] in copied}
                    due[left < len(path)][keys[n]] = replace(member, start=start)
            updates = transfer.steps if transfer and left > 1 else self.network.training.updates
            for inherits, members in due.items():
                frozen = transfer.freeze if transfer and inherits else ()
                results = self._train(list(members.values()), updates, frozen) if members else []
                for key, result in zip(members, results, strict=True):
                    done[key] = _continued(done.get(key[:-1]), result)
        return [done[key] for key in keys]

    def _train(self, members: list[Member], updates: int, frozen: Sequence[str]) -> list[Trained]:
        from outbreaklab.executor.threads import in_threads
        from outbreaklab.training.layers import one_thread
        from outbreaklab.training.trainer import train_stack

        def train(stack: list[Member], abandoned: Event) -> list[Trained]:
            return train_stack(
                self.network.build(self.shape, len(stack)),
                stack,
                self.network.training,
                loss=self.loss,
                updates=updates,
                frozen=frozen,
                abandoned=abandoned,
            )

        threads, count = self._threads_and_stacks(len(members))
        ends = np.unique(np.linspace(0, len(members), count + 1).round().astype(int))
        stacks = [members[start:end] for start, end in pairwise(ends)]
        with one_thread(), warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="lightning")
            return [member for stack in in_threads(train, stacks, threads) for member in stack]

    def _threads_and_stacks(self, members: int) -> tuple[int, int]:
        from outbreaklab.executor.threads import thread_share

        training, sample = self.network.training, self.network.build(self.shape, 1)
        useful = min(_MOST_THREADS, members * training.batch_size // _ROWS_PER_THREAD)
        # Users' callbacks expect one fit at a time, and torch's own random numbers are global.
        parallel = training.accelerator == "cpu" and not (
            training.trainer or sample.draws_from_torch()
        )
        threads = max(1, min(thread_share(), useful)) if parallel else 1
        most = max(1, min(_MOST_MEMBERS, _ROWS_PER_STEP // training.batch_size))
        if not (training.stacks and sample.stacks()):
            most = 1
        return threads, threads * math.ceil(members / most / threads)

    def _copied_layers(self) -> Sequence[str]:
        transfer, layers = self.transfer, self.network.build(self.shape, 1).layer_names()
        if transfer is None:
            return layers
        copied = layers if transfer.layers == "all" else transfer.layers
        if unknown := set(copied) - set(layers):
            raise UserError(
                f"transfer.layers: no layer {listed(unknown)}; there are {listed(layers)}."
            )
        if not set(transfer.freeze) <= set(copied) or set(transfer.freeze) == set(layers):
            raise UserError(
                f"transfer.freeze must name copied layers ({listed(copied)}) and leave one to train."
            )
        return copied


def _phases(
    data: TrainingData,
    seed: tuple[int, int],
    transfer: Transfer | None,
    pool: Callable[[tuple[Rows, ...]], Rows],
    draws: int,
) -> list[Member]:
    """Donors first, pooled or one after another, and the dataset's own rows last."""
    donors = tuple(rows for rows in data.donors if len(rows)) if transfer else ()
    own = TrainingData(data.own)
    if not (transfer and donors):
        return [Member(data=own, seed=seed)]
    stages = [(rows,) for rows in donors] if transfer.chain else [donors]
    earlier = [
        Member(data=own if transfer.control else TrainingData(pool(stage)), seed=(*seed, n + 1))
        for n, stage in enumerate(stages)
    ]
    last = own if transfer.control else TrainingData(data.own, donors)
    return [
        *earlier,
        Member(data=last, seed=seed, rehearsal=transfer.donor_share(len(data.own), draws)),
    ]


def _in_lap(path: list[Member], lap: Lap | None, member: int) -> list[Member]:
    """Only the last phase, on the dataset's own rows, is run in laps."""
    if lap is None:
        return path
    until, paused = (
        lap.until if lap.until < 1 else None,
        lap.earlier[member] if lap.earlier else None,
    )
    return [*path[:-1], replace(path[-1], until=until, paused=paused)]


def _continued(before: Trained | None, result: Trained) -> Trained:
    if before is None:
        return result
    later = result.history + np.array([before.history[-1, 0], 0, 0])
    return replace(result, history=np.vstack([before.history, later]))


def _joined(shape: Shape, members: Sequence[Trained]) -> FittedNetworks:
    sound = [member for member in members if not member.diverged]
    if not sound:
        raise UserError("Training diverged in every member. Lower model.lr, or set model.clip=1.")
    history = np.vstack([member.history for member in sound])
    steps, check = np.unique(history[:, 0], return_inverse=True)

    def mean(losses: np.ndarray) -> np.ndarray:
        """A member that diverged after its best check leaves the others' curve whole."""
        defined = np.isfinite(losses)
        with np.errstate(invalid="ignore"):
            return np.bincount(check, np.where(defined, losses, 0)) / np.bincount(check, defined)

    losses = pd.DataFrame(
        {"step": steps.astype(int), "train": mean(history[:, 1]), "validation": mean(history[:, 2])}
    )
    weights = {name: np.stack([m.weights[name] for m in sound]) for name in sound[0].weights}
    if paused := tuple(member.paused for member in members if member.paused):
        return PausedNetworks(shape, weights, losses, paused)
    return FittedNetworks(shape, weights, losses)
