"""Plots of Bayesian networks and of class probabilities."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

from outbreaklab.report.style import COLOURS, GREY, figure, plain_log_axis

_MOST_ROWS = 60
_SMALLEST_SHARE = 1e-4
_LAYOUT_SWEEPS = 8
_HALF_NODE_INCHES = (0.65, 0.25)


def _layers(graph: nx.DiGraph) -> dict[str, tuple[float, float]]:
    """Parents above children, each as near as its row allows to the middle of its neighbours."""
    rows = [list(row) for row in nx.topological_generations(graph)]
    places = dict.fromkeys(graph, (0.5, 0.0))
    for _ in range(_LAYOUT_SWEEPS):
        for depth, row in enumerate(rows):
            row.sort(
                key=lambda n: np.mean([places[m][0] for m in (n, *nx.all_neighbors(graph, n))])
            )
            # Rows are staggered, so that an arrow that skips one does not run through its nodes.
            shift = 0.5 + 0.25 * (-1) ** depth if depth else 0.5
            places |= {node: ((n + shift) / len(row), -depth) for n, node in enumerate(row)}
    return places


def _ring(graph: nx.DiGraph, centre: str) -> dict[str, tuple[float, float]]:
    """The parent of all in the middle, and the others around it in the order of their tree."""
    others = nx.DiGraph(graph)
    others.remove_node(centre)
    roots = [node for node, parents in others.in_degree if not parents]
    order = list(dict.fromkeys(n for root in roots for n in nx.dfs_preorder_nodes(others, root)))
    angles = np.linspace(0, 2 * np.pi, len(order), endpoint=False)
    return {centre: (0, 0)} | {
        n: (np.sin(a), np.cos(a)) for n, a in zip(order, angles, strict=True)
    }


def _bend(inches: dict[str, np.ndarray], parent: str, child: str) -> float:
    """The gentlest curve that keeps an arrow clear of the other nodes, or else the clearest."""
    start, end = inches[parent], inches[child]
    others = np.reshape([p for n, p in inches.items() if n not in (parent, child)], (-1, 1, 2))
    along = np.linspace(0, 1, 25)[:, None]

    def clearance(bend: float) -> float:
        bulge = 2 * along * (1 - along) * bend * (end - start)[::-1] * [1, -1]
        curve = start + along * (end - start) + bulge
        return (np.abs(curve - others) / _HALF_NODE_INCHES).max(axis=2).min(initial=1)

    return max((0, 0.15, -0.15, 0.3, -0.3, 0.45, -0.45), key=clearance)


def plot_graph(nodes: Sequence[str], edges: pd.DataFrame, title: str, path: Path) -> None:
    """The last node is the target. `edges` has `parent`, `child` and `share_of_folds`."""
    graph, target = nx.empty_graph(nodes, nx.DiGraph), nodes[-1]
    graph.add_edges_from(zip(edges["parent"], edges["child"], strict=True))
    hub = graph.out_degree(target) == len(nodes) - 1
    places = _ring(graph, target) if hub else _layers(graph)
    scale = max(1.0, len(nodes) / 14) ** 0.7
    size = (8.4 * scale, 5.8 * scale)
    stretch = 0.8 * np.array(size) / np.maximum(np.ptp(list(places.values()), axis=0), 0.1)
    inches = {node: stretch * place for node, place in places.items()}
    with figure(path, title, size=size) as (axis,):
        boxes = {}
        for node, place in places.items():
            fill, ink = (COLOURS[0], "white") if node == target else ("#e8f1f8", "black")
            label = textwrap.fill(node.replace("_", " "), 14, max_lines=3)
            box = {"boxstyle": "round,pad=0.45", "fc": fill, "ec": COLOURS[0]}
            boxes[node] = axis.text(
                *place, label, ha="center", va="center", color=ink, bbox=box, size="small"
            )
        for parent, child, share in edges[["parent", "child", "share_of_folds"]].to_numpy():
            spoke = hub and parent == target
            bend = 0 if spoke else _bend(inches, parent, child)
            arrow = {
                "arrowstyle": "-|>",
                "mutation_scale": 14,
                "color": "#a9b4bd" if spoke else "#333333",
                "linestyle": "-" if share >= 0.8 else "--",
                "connectionstyle": f"arc3,rad={bend}",
                "patchA": boxes[parent].get_bbox_patch(),
                "patchB": boxes[child].get_bbox_patch(),
            }
            axis.annotate("", places[child], places[parent], arrowprops=arrow, zorder=4)
        axis.update_datalim(list(places.values()))
        axis.margins(0.09)
        axis.autoscale_view()
        axis.set_axis_off()
        caption = "Arrows show dependence, not cause. Dashed: linked in under 80% of the folds."
        axis.set_title(caption, color=GREY, fontsize="small")


def plot_by_target(profile: pd.DataFrame, target: str, title: str, path: Path) -> None:
    """A heat map of each state's probability for each class. Of yes and no, only yes is shown."""
    binary = (
        profile.groupby("node")["state"].transform(lambda s: set(s) <= {"no", "yes"}).astype(bool)
    )
    labels = profile["node"].str.replace("_", " ") + (": " + profile["state"]).where(~binary, "")
    shown = profile.assign(label=labels)[~binary | (profile["state"] == "yes")]
    grid = shown.pivot_table("probability", "label", "target", sort=False).iloc[:_MOST_ROWS, :30]
    if grid.empty:
        return
    size = (2.5 + 0.7 * grid.shape[1], 0.8 + 0.3 * len(grid))
    with figure(path, title, size=size) as (axis,):
        axis.imshow(grid, cmap="Blues", vmin=0, vmax=1, aspect="auto")
        for (row, column), chance in np.ndenumerate(grid.to_numpy()):
            ink = "white" if chance > 0.55 else "black"
            axis.text(column, row, f"{chance:.0%}", ha="center", va="center", color=ink)
        axis.set_xticks(range(grid.shape[1]), [name[:16] for name in grid.columns])
        axis.set_yticks(range(len(grid)), [name[:50] for name in grid.index])
        axis.set_xlabel(target.replace("_", " "))
        axis.spines[:].set_visible(False)


def plot_calibration(bins: pd.DataFrame, title: str, path: Path) -> None:
    """Bins that hold too few predictions to expect or show an error are left out."""
    errors = bins[["expected_error", "observed_error"]].max(axis=1) * bins["tasks"]
    bins = bins[(errors >= 3) & (bins["tasks"] >= 10)]
    if bins.empty:
        return
    with figure(path, title, size=(7, 4)) as (axis,):
        for model, rows in bins.groupby("model_id", sort=False):
            x, y = (
                rows[c].clip(lower=_SMALLEST_SHARE) for c in ("expected_error", "observed_error")
            )
            style = (
                {"color": GREY, "ls": "--", "marker": "s"}
                if model == "baseline"
                else {"marker": "."}
            )
            axis.loglog(x, y, lw=1.1, label=model, **style)
        span = (min(*axis.get_xlim(), *axis.get_ylim(), 0.05), 1)
        axis.plot(span, span, color="k", lw=0.6, label="calibrated")
        axis.set(
            xlabel="chance of error that the model gave", ylabel="share of errors that it made"
        )
        plain_log_axis(axis.xaxis)
        plain_log_axis(axis.yaxis)
        axis.legend()
