"""Learning which nodes are whose parents. Nodes are numbers, and the target is the last."""

import itertools
import warnings
from typing import Literal

import networkx as nx
import numpy as np
import pandas as pd
from scipy.special import gammaln, xlogy

from outbreaklab.tables.bayes.counts import Counts

Edges = list[tuple[int, int]]
Score = Literal["bic", "k2"]

LARGEST_TABLE = 2_000_000
_SMALLEST_GAIN = 1e-4
# Scores are rounded to this grid, so that the last bits of a logarithm decide no edge.
_GRID = 2.0**-16


def naive(counts: Counts) -> Edges:
    target = len(counts.sizes) - 1
    return [(target, node) for node in range(target)]


def tree_augmented(counts: Counts, root: int) -> Edges:
    """Naive Bayes, and the tree of greatest mutual information given the target."""
    target = len(counts.sizes) - 1
    graph = nx.empty_graph(target)
    for pair in itertools.combinations(range(target), 2):
        information = conditional_information(counts.completed([target, *pair]))
        graph.add_edge(*pair, weight=round(information, 12))
    return [*naive(counts), *nx.bfs_edges(nx.maximum_spanning_tree(graph), root)]


def conditional_information(table: np.ndarray) -> float:
    """I(X;Y | S) in nats, from counts with axes (S, X, Y)."""
    whole, sx, sy, s = (
        xlogy(part, part).sum() for part in (table, table.sum(2), table.sum(1), table.sum((1, 2)))
    )
    return float((whole + s - sx - sy) / table.sum())


def family_score(table: np.ndarray, score: Score) -> float:
    """One node's score, from counts whose last axis is the node and whose others are its parents."""
    states = table.shape[-1]
    cells = table.reshape(-1, states)
    totals = cells.sum(axis=1)
    if score == "k2":
        return float((gammaln(states) - gammaln(totals + states)).sum() + gammaln(cells + 1).sum())
    likelihood = xlogy(cells, cells).sum() - xlogy(totals, totals).sum()
    return float(likelihood - 0.5 * np.log(totals.sum()) * len(cells) * (states - 1))


def hill_climbed(counts: Counts, score: Score, max_parents: int | None) -> Edges:
    """pgmpy's greedy search from an empty graph, scoring counts instead of records."""
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        from pgmpy.causal_discovery import HillClimbSearch
        from pgmpy.structure_score import BaseStructureScore

    class CountedScore(BaseStructureScore):
        def _local_score(self, variable: int, parents: tuple[int, ...]) -> float:
            family = [*sorted(parents), variable]
            if np.prod([counts.sizes[node] + 1.0 for node in family]) > LARGEST_TABLE:
                return -np.inf
            return round(family_score(counts.completed(family), score) / _GRID) * _GRID

    # pgmpy reads only the node names from this. As numbers, unlike text, they are tried in the
    # same order in every process, so ties between directions always fall the same way.
    nodes = pd.DataFrame(np.zeros((2, len(counts.sizes)), int))
    search = HillClimbSearch(
        scoring_method=CountedScore(nodes),
        tabu_length=0,
        max_indegree=max_parents,
        return_type="dag",
        epsilon=_SMALLEST_GAIN,
        show_progress=False,
    )
    return sorted(search.fit(nodes).causal_graph_.edges())
