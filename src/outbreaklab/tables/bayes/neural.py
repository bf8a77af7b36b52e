"""Probability tables from small neural networks: one for each node, fed with its parents."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from pydantic import PositiveInt
from scipy.special import softmax

from outbreaklab.core.storage import Storable
from outbreaklab.options import inline, options
from outbreaklab.tables.bayes.counts import Counts
from outbreaklab.tables.bayes.inference import Family
from outbreaklab.training.architectures import Perceptron, Shape
from outbreaklab.training.fitting import FittedNetworks, fit_networks
from outbreaklab.training.settings import Training
from outbreaklab.training.transfer import Rows, TrainingData

if TYPE_CHECKING:
    from outbreaklab.training.layers import StackedNetwork

_SMALLEST_PROBABILITY = 1e-12


@dataclass(frozen=True)
class Graph:
    """One fit's counts and families, and the seed of its members."""

    counts: Counts
    families: Sequence[Family]
    seed: int

    @property
    def shape(self) -> Shape:
        """Wide enough for any of its nodes, so that all of them train in the same stacks."""
        return Shape(inputs=sum(self.counts.sizes), per_step=max(self.counts.sizes))

    def inputs(self, family: Family) -> np.ndarray:
        """Every combination of the parents' states, one-hot, in the order of a table's rows."""
        sizes, parents = self.counts.sizes, list(family[:-1])
        states = np.array(list(np.ndindex(*(sizes[parent] for parent in parents))), int)
        inputs = np.zeros((len(states), sum(sizes)), np.float32)
        np.put_along_axis(inputs, states + np.cumsum([0, *sizes])[parents], 1, axis=1)
        return inputs


@options
class NeuralTables(Storable):
    """Learns a network's probability tables.

    Each of a node's `members` learns from its own Bayesian bootstrap of the records, so they
    differ most where records are few.
    """

    hidden: tuple[PositiveInt, ...] = (16,)
    training: Training = inline(
        Training, members=5, steps=200, batch_size=24, lr=0.05, weight_decay=0.01, validation=0.0
    )

    def __post_init__(self) -> None:
        if self.training.members < 2:
            raise ValueError("members must be at least 2")

    def build(self, shape: Shape, members: int) -> StackedNetwork:
        return Perceptron(hidden=self.hidden, activation="tanh").build(shape, members)

    def learn(
        self, graphs: Sequence[Graph], prior: float
    ) -> list[tuple[list[np.ndarray], pd.DataFrame]]:
        """For each graph: its nodes' tables, each with a first axis of members, and the losses."""
        datasets, shapes, seeds = [], [], []
        for graph in graphs:
            for family in graph.families:
                rng = np.random.default_rng([graph.seed, family[-1]])
                datasets += _training_data(graph, family, prior, self.training.members, rng)
                shapes += [graph.shape] * self.training.members
                seeds += rng.integers(2**32, size=self.training.members).tolist()
        alone = copy.copy(self)
        alone.training = replace(self.training, members=1)
        trained = iter(
            fit_networks([alone] * len(datasets), datasets, shapes, seeds, "cross_entropy")
        )
        results = []
        for graph in graphs:
            nodes = [[next(trained) for _ in range(self.training.members)] for _ in graph.families]
            tables = [
                self._tables(graph, *pair) for pair in zip(graph.families, nodes, strict=True)
            ]
            curves = pd.concat([member.losses for members in nodes for member in members])
            results.append((tables, curves.groupby("step", as_index=False)[["train"]].mean()))
        return results

    def _tables(
        self, graph: Graph, family: Family, members: Sequence[FittedNetworks]
    ) -> np.ndarray:
        weights = {k: np.concatenate([m.weights[k] for m in members]) for k in members[0].weights}
        outputs = replace(members[0], weights=weights).outputs(self, graph.inputs(family))
        shape = [graph.counts.sizes[node] for node in family]
        chances = softmax(outputs[:, :, : shape[-1]], axis=2) + _SMALLEST_PROBABILITY
        return (chances / chances.sum(axis=2, keepdims=True)).reshape(-1, *shape)


def _training_data(
    graph: Graph, family: Family, prior: float, members: int, rng: np.random.Generator
) -> list[TrainingData]:
    """A row for each combination of parents that occurs, whose targets are the node's shares."""
    table = graph.counts.observed(family)
    cells = table.reshape(-1, table.shape[-1])
    seen = cells.any(axis=1) if cells.any() else np.ones(len(cells), bool)
    cells, inputs = cells[seen] + prior / table.size, graph.inputs(family)[seen]
    # Weighting a row leaves its best answer as it is. By the root of its count, common rows
    # matter more, and yet rare ones are learnt within a few hundred updates.
    weights = np.sqrt(cells.sum(axis=1, keepdims=True))
    datasets = []
    for _ in range(members):
        drawn = rng.gamma(cells) + _SMALLEST_PROBABILITY
        targets = np.zeros((len(cells), graph.shape.outputs), np.float32)
        targets[:, : cells.shape[1]] = (
            drawn / drawn.sum(axis=1, keepdims=True) * weights / weights.mean()
        )
        datasets.append(TrainingData(Rows(inputs, targets, np.arange(len(cells)))))
    return datasets
