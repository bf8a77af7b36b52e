"""A Bayesian network's graph, tables and stability, and checks against published figures."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from outbreaklab.core import Table
from outbreaklab.errors import UserError, listed
from outbreaklab.options import options
from outbreaklab.runs.classifiers import fitted_networks, link_shares
from outbreaklab.runs.finished import Finished
from outbreaklab.tables.bayes.model import BayesianNetwork

_STABLE_SHARE = 0.8


@options
class EdgeStability:
    """Relearns each learned graph on bootstrap samples of the records."""

    resamples: PositiveInt = 50

    def __call__(self, run: Finished) -> None:
        learners = {name: fits[0] for name, fits in fitted_networks(run).items()}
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
        linked, directed = link_shares(graphs), Counter(e for edges in graphs for e in edges)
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

    Args:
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
        networks, rows = fitted_networks(run), []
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
