"""What every run on classes reports beyond its scores."""

from collections import Counter
from pathlib import Path
from typing import cast

import pandas as pd

from outbreaklab.core import Table, storage
from outbreaklab.evaluation import TableView
from outbreaklab.files import write_csv, write_json
from outbreaklab.runs.finished import Finished
from outbreaklab.runs.scorecard import rounded
from outbreaklab.scoring.classes import auc, calibration, calibration_error
from outbreaklab.tables.bayes.export import CODING, write_bif
from outbreaklab.tables.bayes.model import BayesianNetwork

NETWORK = "network"


def describe_classifiers(run: Finished) -> list[str]:
    """Add calibration, AUC for two classes, and any network. Returns the files that hold rows."""
    result, name = run.result, run.job.model_name
    bins = result.tables["calibration"] = calibration(run.scored)
    scores = {"calibration_error": calibration_error(bins)}
    classes = [column for column in run.scored if column.startswith("probability_")]
    if len(classes) == 2:
        scores["auc"] = auc(run.scored, classes[1].removeprefix("probability_"))
    for score, values in scores.items():
        for table in (result.tables["leaderboard"], result.table):
            if table is not None:
                table[score] = table["model_id"].map(values)
        result.metrics |= rounded(
            {score if model == name else f"{model}_{score}": v for model, v in values.items()}
        )
    if run.job.settings.plots:
        from outbreaklab.report.networks import plot_calibration

        plot_calibration(bins, result.title, run.folder / "plots/calibration.png")
    return describe_network(run)


def describe_network(run: Finished) -> list[str]:
    """Refit a configured network on all records, and write it. Returns the files that hold rows."""
    job, table = run.job, run.job.dataset
    if not (job.learner().tags.graph and isinstance(table, Table)):
        return []
    (model,) = job.model.fit_many([TableView(table=table)], [job.settings.seed])
    network, folder = model.network_, run.folder / NETWORK
    storage.save(network, folder)
    write_csv(network.probability_tables(), folder / "probability_tables.csv", digits=10)
    if table.coding:
        write_json(table.coding, folder / CODING)
    write_bif(network, folder / "network.bif")
    linked = link_shares([fit.network_.edges for fit in fitted_networks(run)[job.model_name]])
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
    return [NETWORK] if model.holds_rows() else []


def fitted_networks(run: Finished) -> dict[str, list[BayesianNetwork]]:
    """Each fold's fit, for the models that are networks."""
    fits = {
        name: [cast(BayesianNetwork, own) for own in outcome.models if own and own.tags.graph]
        for name, outcome in run.outcomes.items()
    }
    return {name: models for name, models in fits.items() if models}


def link_shares(graphs: list[list[tuple[str, str]]]) -> dict[frozenset[str], float]:
    """How often two nodes are linked in either direction, which the data often cannot settle."""
    links = Counter(frozenset(edge) for edges in graphs for edge in edges)
    return {link: count / len(graphs) for link, count in links.items()}
