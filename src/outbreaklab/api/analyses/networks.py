"""A Bayesian network's graph, tables and stability, and checks against published figures."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from outbreaklab import storage
from outbreaklab.api.analyses import Finished
from outbreaklab.data import Table
from outbreaklab.errors import UserError, listed
from outbreaklab.evaluation import TableView
from outbreaklab.files import write_csv
from outbreaklab.models.bayes.export import write_bif
from outbreaklab.models.bayes.model import BayesianNetwork
from outbreaklab.options import options

NETWORK = "network"
_STABLE_SHARE = 0.8


def describe_network(run: Finished) -> list[str]:
    """Refit a configured network on all records, and write it. Returns what must stay private."""
    job, table = run.job, run.job.dataset
    if not (isinstance(job.model, BayesianNetwork) and isinstance(table, Table)):
        return []
    (model,) = job.model.fit_many([TableView(table=table)], [job.settings.seed])
    network, folder = model.network_, run.folder / NETWORK
    storage.save(network, folder)
    write_csv(network.probability_tables(), folder / "probability_tables.csv", digits=10)
    write_bif(network, folder / "network.bif")
    linked = _link_shares([fit.network_.edges for fit in _networks(run)[job.model_name]])
    edges = run.result.tables["edges"] = pd.DataFrame(
        [(*edge, linked.get(frozenset(edge), 0.0)) for edge in network.edges],
        columns=["parent", "child", "share_of_folds"],
    )
    profile = run.result.tables["probability_by_target"] = network.by_target()
    if job.settings.plots:
        from outbreaklab.report.networks import plot_by_target, plot_graph

        title = f"{job.model_name} on {table.weights.sum():,} records of {Path(table.name).name}"
        plots = run.folder / "plots"
        plot_graph(network.nodes, edges, title, plots / "graph.png")
        plot_by_target(profile, network.target, title, plots / "probability_by_target.png")
    return [NETWORK] if table.individuals and model.holds_rows() else []


def _networks(run: Finished) -> dict[str, list[BayesianNetwork]]:
    """Each fold's fit, for the models that are networks."""
    fits = {
        name: [model for model in outcome.models if isinstance(model, BayesianNetwork)]
        for name, outcome in run.outcomes.items()
    }
    return {name: models for name, models in fits.items() if models}


def _link_shares(graphs: list[list[tuple[str, str]]]) -> dict[frozenset[str], float]:
    """How often two nodes are linked in either direction, which the data often cannot settle."""
    links = Counter(frozenset(edge) for edges in graphs for edge in edges)
    return {link: count / len(graphs) for link, count in links.items()}


@options
class EdgeStability:
    """Relearns each learned graph on bootstrap samples of the records."""

    resamples: PositiveInt = 50

    def __call__(self, run: Finished) -> None:
        learners = {name: fits[0] for name, fits in _networks(run).items()}
        table, rows = run.job.dataset, []
        for name, model in learners.items():
            # Neural tables sit on the same graph as counted ones.
            twin = model.neural and model.structure in (
                m.structure for m in learners.values() if not m.neural
            )
            if model.structure in ("tan", "hill_climb") and isinstance(table, Table) and not twin:
                edges = list(self._edges(model, table, run.job.settings.seed))
                rows += [(name, *edge) for edge in edges]
                kept = [linked >= _STABLE_SHARE for *_, linked, _, present in edges if present]
                run.result.metrics[f"{name}_stable_edges"] = sum(kept)
                run.result.findings.append(
                    f"{sum(kept)} of {name}'s {len(kept)} edges recur in at least "
                    f"{_STABLE_SHARE:.0%} of {self.resamples} bootstrap samples."
                )
        columns = ["model_id", "parent", "child", "linked", "in_this_direction", "in_network"]
        run.result.tables["edge_stability"] = pd.DataFrame(rows, columns=columns)

    def _edges(
        self, model: BayesianNetwork, table: Table, seed: int
    ) -> Iterable[tuple[str, str, float, float, bool]]:
        nodes, _, counts = model.count(table)
        rng = np.random.default_rng(seed)
        samples = [counts, *(counts.resampled(rng) for _ in range(self.resamples))]
        whole, *graphs = (
            [(nodes[p], nodes[f[-1]]) for f in model.families(nodes, sample) for p in f[:-1]]
            for sample in samples
        )
        linked, directed = _link_shares(graphs), Counter(e for edges in graphs for e in edges)
        shares = {edge: linked.get(frozenset(edge), 0.0) for edge in {*whole, *directed}}
        for edge in sorted(shares, key=lambda edge: (-shares[edge], edge)):
            yield *edge, shares[edge], directed[edge] / len(graphs), edge in whole


@options
class Entry:
    model: str
    node: str
    state: str
    given: dict[str, str]


@options
class PaperChecks:
    """The figures in which papers report networks.

    Attributes:
        entries: Probabilities to read from the networks of the last fold.
    """

    entries: tuple[Entry, ...] = ()

    def __call__(self, run: Finished) -> None:
        scored, result = run.scored, run.result
        hits = scored.assign(correct=(scored["accuracy"] * scored.get("weight", 1)).astype(int))
        totals = hits.groupby("model_id", sort=False)["correct"].sum()
        result.metrics |= {f"{model}_correct": int(total) for model, total in totals.items()}
        if result.table is not None:
            result.table.insert(2, "correct", result.table["model_id"].map(totals))
        if "column" in scored:
            by_column = hits.pivot_table("correct", "column", "model_id", "sum", sort=False)
            result.tables["correct_by_column"] = by_column.reset_index()
        networks, rows = _networks(run), []
        for entry in self.entries:
            if entry.model not in networks:
                raise UserError(
                    f"analyses: {entry.model} is none of the networks {listed(networks)}."
                )
            answer = networks[entry.model][-1].network_.query(entry.node, entry.given)
            given = "; ".join(f"{name}={state}" for name, state in entry.given.items())
            chance = answer.loc[answer["state"] == entry.state, "probability"].sum()
            rows.append((entry.model, entry.node, entry.state, given, chance))
        columns = ["model_id", "node", "state", "given", "probability"]
        result.tables["table_checks"] = pd.DataFrame(rows, columns=columns)
