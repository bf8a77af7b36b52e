"""Exact inference for many rows at once, by variable elimination."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from outbreaklab.core.table import number_rows
from outbreaklab.errors import UserError

Family = tuple[int, ...]
"""A node's parents, and last the node."""

Factor = tuple[tuple[int, ...], np.ndarray]
"""Some unknown nodes, and log values with an axis for the rows and then one for each node."""

_LARGEST_FACTOR = 20_000_000


def posterior(
    families: Sequence[Family], tables: Sequence[np.ndarray], rows: np.ndarray, node: int
) -> np.ndarray:
    """P(node | the other known nodes), of shape (rows, states). Unknown nodes are summed out.

    `rows` has shape (nodes, rows), and a number past a node's last state means unknown.
    """
    sizes = [table.shape[-1] for table in tables]
    unknown = rows >= np.array(sizes)[:, None]
    unknown[node] = True
    patterns, first = number_rows(unknown.astype(np.int8))
    alike = defaultdict(list)
    for pattern, row in enumerate(first):
        alike[_entangled(families, set(np.flatnonzero(unknown[:, row]).tolist()), node)].append(
            pattern
        )
    logs = [np.log(table) for table in tables]
    result = np.empty((rows.shape[1], sizes[node]))
    for (hidden, relevant), members in alike.items():
        order, widest = _elimination_order([families[n] for n in relevant], hidden, node, sizes)
        chosen = np.flatnonzero(np.isin(patterns, members))
        for chunk in np.array_split(chosen, math.ceil(len(chosen) / (_LARGEST_FACTOR // widest))):
            factors = [_sliced(families[n], logs[n], rows[:, chunk], hidden) for n in relevant]
            result[chunk] = _eliminate(factors, order)
    return result


def _entangled(
    families: Sequence[Family], unknown: set[int], node: int
) -> tuple[frozenset[int], tuple[int, ...]]:
    """The unknown nodes that the answer depends on, and the nodes whose tables mention them."""
    # A node with nothing known or asked at or below it sums to one.
    needed = {node, *(n for n in range(len(families)) if n not in unknown)}
    while ancestors := {parent for n in needed for parent in families[n]} - needed:
        needed |= ancestors
    hidden = {node}
    while True:
        relevant = tuple(n for n in sorted(needed) if not hidden.isdisjoint(families[n]))
        reached = {other for n in relevant for other in families[n]} & unknown
        if reached == hidden:
            return frozenset(hidden), relevant
        hidden = reached


def _elimination_order(
    families: Sequence[Family], hidden: frozenset[int], node: int, sizes: Sequence[int]
) -> tuple[list[int], int]:
    """Each time, the node whose removal takes the smallest table; and the largest such table."""
    around = {n: hidden & {m for family in families if n in family for m in family} for n in hidden}
    order, widest = [], sizes[node]
    while len(around) > 1:
        width, best = min((math.prod(sizes[m] for m in around[n]), n) for n in around if n != node)
        joined = around.pop(best)
        around |= {n: (around[n] | joined) - {best} for n in joined - {best}}
        order.append(best)
        widest = max(widest, width)
    if widest > _LARGEST_FACTOR:
        raise UserError(
            "This network is too dense to sum out so many unknown columns exactly. "
            "Lower model.max_parents, or give more of the columns."
        )
    return order, widest


def _sliced(family: Family, logs: np.ndarray, rows: np.ndarray, hidden: frozenset[int]) -> Factor:
    known, free = [n for n in family if n not in hidden], sorted(hidden.intersection(family))
    logs = logs.transpose([family.index(n) for n in (*known, *free)])
    return tuple(free), logs[tuple(rows[known])] if known else logs[None]


def _product(factors: Sequence[Factor]) -> Factor:
    nodes = tuple(sorted({n for scope, _ in factors for n in scope}))
    total = np.zeros(())
    for scope, logs in factors:
        total = total + np.expand_dims(
            logs, tuple(1 + i for i, n in enumerate(nodes) if n not in scope)
        )
    return nodes, total


def _eliminate(factors: list[Factor], order: Sequence[int]) -> np.ndarray:
    for node in order:
        nodes, logs = _product([factor for factor in factors if node in factor[0]])
        factors = [factor for factor in factors if node not in factor[0]]
        summed = np.logaddexp.reduce(logs, axis=1 + nodes.index(node))
        factors.append((tuple(n for n in nodes if n != node), summed))
    logs = _product(factors)[1]
    return np.exp(logs - np.logaddexp.reduce(logs, axis=1, keepdims=True))
