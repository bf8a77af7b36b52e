"""The table model: bin the columns, count the distinct rows, then learn a graph and its tables."""

import copy
import math
from collections.abc import Sequence
from typing import Annotated, Literal, Self

import networkx as nx
import numpy as np
import pandas as pd
from pydantic import Field, PositiveFloat, PositiveInt

from outbreaklab.core import Table
from outbreaklab.errors import UserError, listed
from outbreaklab.evaluation import TableView, Tags
from outbreaklab.evaluation.columns import JointModel
from outbreaklab.evaluation.contracts import FitsTogether
from outbreaklab.options import Names, learned, options
from outbreaklab.tables.bayes.counts import Counts
from outbreaklab.tables.bayes.inference import Family
from outbreaklab.tables.bayes.network import Network
from outbreaklab.tables.bayes.neural import Graph, NeuralTables
from outbreaklab.tables.bayes.states import States, learn_states
from outbreaklab.tables.bayes.structure import (
    LARGEST_TABLE,
    Edges,
    Score,
    hill_climbed,
    naive,
    tree_augmented,
)

# With more parents, a table's cells can come down to single records.
_MOST_PARENTS_TO_SHARE = 3


@options
class BayesianNetwork(FitsTogether, JointModel):
    """Options: docs/symptom-networks.md.

    Args:
        parents: For `structure="fixed"`, each column's parents.
        prior: The BDeu prior's equivalent sample size.
        neural: Learns the tables; without it they are counted.
    """

    tags = Tags(tables=True, joint=True, graph=True)

    structure: Literal["naive", "tan", "hill_climb", "fixed"] = "tan"
    score: Score = "bic"
    max_parents: PositiveInt | None = 3
    root: str | None = None
    parents: dict[str, Names] | None = None
    prior: PositiveFloat = 5.0
    bins: Annotated[int, Field(ge=2, le=50)] = 4
    neural: NeuralTables | None = None

    network_: Network = learned()
    losses_: pd.DataFrame | None = learned()

    def __post_init__(self) -> None:
        if (self.structure == "fixed") != (self.parents is not None):
            raise ValueError("structure=fixed and parents={column: [parents]} go together")
        if not nx.is_directed_acyclic_graph(nx.DiGraph(self.parents or {})):
            raise ValueError("parents must not form a cycle")

    def fit_many(self, views: Sequence[TableView], seeds: Sequence[int]) -> list[Self]:
        prepared = {}
        for view in views:
            if id(view) not in prepared:
                nodes, states, counts = self.count(view.table)
                prepared[id(view)] = nodes, states, counts, self.families(nodes, counts)
        fits = [prepared[id(view)] for view in views]
        graphs = [Graph(fit[2], fit[3], seed) for fit, seed in zip(fits, seeds, strict=True)]
        trained = self.neural.learn(graphs, self.prior) if self.neural else None
        models = [copy.copy(self) for _ in fits]
        for n, (nodes, states, counts, families) in enumerate(fits):
            stacks, models[n].losses_ = trained[n] if trained else ([], None)
            entries = [(stack.mean(axis=0), stack.std(axis=0, ddof=1)) for stack in stacks] or [
                _dirichlet(counts.observed(family), self.prior) for family in families
            ]
            models[n].network_ = Network(
                nodes=nodes,
                states=states,
                families=families,
                tables=[mean for mean, _ in entries],
                spreads=[spread for _, spread in entries],
                seen=[
                    counts.occurs([*(n for n in own if n != len(nodes) - 1), len(nodes) - 1])
                    for own in families
                ],
                members=[list(member) for member in zip(*stacks, strict=True)],
            )
        return models

    def count(self, table: Table) -> tuple[tuple[str, ...], tuple[States, ...], Counts]:
        """The nodes, their states, and the distinct rows of `table` in those states."""
        if not table.classifies:
            raise UserError(
                f"A Bayesian network predicts classes, but {table.target!r} holds numbers. "
                "Set data.task=classification, or choose another model."
            )
        classes, labels = pd.factorize(table.frame[table.target], sort=True)
        features = {
            name: learn_states(table.frame[name], classes, table.weights, self.bins)
            for name in table.features
        }
        codes = [states.encode(table.frame[name]) for name, states in features.items()]
        states = (*features.values(), States(tuple(map(str, labels))))
        counts = Counts.of([*codes, classes], table.weights, [len(s) for s in states])
        return (*features, str(table.target)), states, counts

    def families(self, nodes: Sequence[str], counts: Counts) -> tuple[Family, ...]:
        edges = self._edges(nodes, counts)
        families = tuple(
            (*sorted(parent for parent, child in edges if child == node), node)
            for node in range(len(nodes))
        )
        for family in families:
            if math.prod(counts.sizes[node] + 1 for node in family) > LARGEST_TABLE:
                raise UserError(
                    f"{nodes[family[-1]]!r} has too many parents for a table. Remove some."
                )
        return families

    def _edges(self, nodes: Sequence[str], counts: Counts) -> Edges:
        match self.structure:
            case "naive":
                return naive(counts)
            case "tan":
                root = _node(self.root or nodes[0], nodes[:-1], "root")
                return tree_augmented(counts, root)
            case "hill_climb":
                return hill_climbed(counts, self.score, self.max_parents)
        return [
            (_node(parent, nodes, "parents"), _node(child, nodes, "parents"))
            for child, parents in (self.parents or {}).items()
            for parent in dict.fromkeys(parents)
        ]

    def predict(self, inputs: pd.DataFrame) -> pd.DataFrame:
        return self.predict_columns(inputs, [self.network_.target])[0]

    def predict_columns(self, known: pd.DataFrame, columns: Sequence[str]) -> list[pd.DataFrame]:
        return self.network_.predict(known, columns)

    def holds_rows(self) -> bool:
        return max(map(len, self.network_.families)) - 1 > _MOST_PARENTS_TO_SHARE

    def losses(self) -> pd.DataFrame | None:
        return self.losses_


def _node(name: str, nodes: Sequence[str], option: str) -> int:
    if name not in nodes:
        raise UserError(f"model.{option}: {name!r} is none of {listed(nodes, 20)}.")
    return nodes.index(name)


def _dirichlet(table: np.ndarray, prior: float) -> tuple[np.ndarray, np.ndarray]:
    """The posterior mean and standard deviation of each probability, under the BDeu prior."""
    cells = table + prior / table.size
    totals = cells.sum(axis=-1, keepdims=True)
    mean = cells / totals
    return mean, np.sqrt(mean * (1 - mean) / (totals + 1))
