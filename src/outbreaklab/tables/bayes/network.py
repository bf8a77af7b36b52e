"""A fitted network: its graph, its probability tables, and the questions that it answers."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from outbreaklab.core.storage import Storable
from outbreaklab.core.table import number_rows
from outbreaklab.data.reading.sheet import plain
from outbreaklab.errors import UserError, listed
from outbreaklab.tables.bayes.inference import Family, posterior
from outbreaklab.tables.bayes.states import States


@dataclass(frozen=True, kw_only=True)
class Network(Storable):
    """The last node is the target.

    Args:
        tables: For each node, P(node | parents), with the axes of its family.
        spreads: The standard deviation of each entry of `tables`.
        seen: For each node, which states of its family, and then of the target, any record had.
        members: For neural tables, each member's own tables, of which `tables` is the mean.
    """

    nodes: tuple[str, ...]
    states: tuple[States, ...]
    families: tuple[Family, ...]
    tables: list[np.ndarray]
    spreads: list[np.ndarray]
    seen: list[np.ndarray] = field(default_factory=list)
    members: list[list[np.ndarray]] = field(default_factory=list)

    @property
    def target(self) -> str:
        return self.nodes[-1]

    @property
    def edges(self) -> list[tuple[str, str]]:
        return [(self.nodes[p], self.nodes[f[-1]]) for f in self.families for p in f[:-1]]

    def predict(self, known: pd.DataFrame, columns: Sequence[str]) -> list[pd.DataFrame]:
        """Each of `columns` given the others. Each distinct row is worked out once."""
        codes = [
            states.encode(known[name]) if name in known else np.full(len(known), len(states))
            for name, states in zip(self.nodes, self.states, strict=True)
        ]
        numbers, first = number_rows(codes)
        rows = np.array([column[first] for column in codes])
        return [
            pd.DataFrame(
                posterior(self.families, self.tables, rows, node)[numbers],
                columns=list(self.states[node].names),
            )
            for node in map(self.nodes.index, columns)
        ]

    def query(
        self, column: str, given: Mapping[str, str], among: Sequence[str] = ()
    ) -> pd.DataFrame:
        """P(column | given), and that it is one of `among`; with the members' `sd`, if any."""
        node = self.node_named(column)
        if both := [name for name in given if self.node_named(name) == node]:
            raise UserError(f"{both[0]} is both given and asked for. Leave it out of one.")
        row, names = self._row(given), self.states[node].names
        chances = np.vstack(
            [posterior(self.families, tables, row, node) for tables in (self.tables, *self.members)]
        )
        possible = np.isin(names, among or names)
        chances = chances[:, possible] / chances[:, possible].sum(axis=1, keepdims=True)
        answer = pd.DataFrame({"state": np.array(names)[possible], "probability": chances[0]})
        return answer.assign(sd=chances[1:].std(axis=0, ddof=1)) if self.members else answer

    def _row(self, given: Mapping[str, str]) -> np.ndarray:
        row = np.array([[len(states)] for states in self.states])
        for name, value in given.items():
            row[self.node_named(name)] = self._state_named(self.node_named(name), value)
        return row

    def has_cases(self, given: Mapping[str, str], among: Sequence[str] = ()) -> bool:
        """Whether, for some class of the target `among` these, records back every table that is read.

        Otherwise an answer would be the prior, and nothing that was learned.
        """
        row, classes = self._row(given)[:, 0], self.states[-1].names
        backed = np.isin(classes, among or classes)
        if row[-1] < len(classes):
            backed &= np.arange(len(classes)) == row[-1]
        for family, seen in zip(self.families, self.seen, strict=False):
            others = [node for node in family if node != len(self.nodes) - 1]
            cells = tuple(row[n] if row[n] < len(self.states[n]) else slice(None) for n in others)
            backed &= seen[cells].reshape(-1, seen.shape[-1])[:, : len(classes)].any(axis=0)
        return bool(backed.any())

    def node_named(self, name: str) -> int:
        if name in self.nodes:
            return self.nodes.index(name)
        for node, known in enumerate(self.nodes):
            if plain(known) == plain(name):
                return node
        raise UserError(f"The network has no column {name!r}. It has {listed(self.nodes, 40)}.")

    def _state_named(self, node: int, value: str) -> int:
        states = self.states[node]
        if (number := states.number_of(value)) is not None:
            return number
        if states.cuts is not None and math.isfinite(
            quantity := pd.to_numeric(value, errors="coerce")
        ):
            return int(np.searchsorted(states.cuts, quantity))
        choices = "a number" if states.cuts is not None else f"one of {listed(states.names, 20)}"
        raise UserError(f"{self.nodes[node]} cannot be {value!r}. Give {choices}, or leave it out.")

    def probability_tables(self) -> pd.DataFrame:
        """Every P(node = state | given), one to a row."""
        rows = []
        for family, table, spread in zip(self.families, self.tables, self.spreads, strict=True):
            cells = itertools.product(*(self.states[node].names for node in family))
            for states, probability, sd in zip(cells, table.flat, spread.flat, strict=True):
                pairs = zip(family[:-1], states, strict=False)
                given = "; ".join(f"{self.nodes[parent]}={state}" for parent, state in pairs)
                rows.append((self.nodes[family[-1]], states[-1], given, probability, sd))
        return pd.DataFrame(rows, columns=["node", "state", "given", "probability", "sd"])

    def by_target(self) -> pd.DataFrame:
        """P(node = state | target) for every other node, with all the rest summed out."""
        classes = self.states[-1].names
        answers = self.predict(pd.DataFrame({self.target: classes}), self.nodes[:-1])
        return pd.DataFrame(
            [
                (node, state, level, probability)
                for node, answer in zip(self.nodes, answers, strict=False)
                for state in answer
                for level, probability in zip(classes, answer[state], strict=True)
            ],
            columns=["node", "state", "target", "probability"],
        )
