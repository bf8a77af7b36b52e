"""What every run on classes reports beyond its scores."""

from outbreaklab.api.analyses import Finished
from outbreaklab.api.analyses.networks import describe_network
from outbreaklab.api.scorecard import rounded
from outbreaklab.scoring.classes import auc, calibration, calibration_error


def describe_classifiers(run: Finished) -> list[str]:
    """Add calibration, AUC for two classes, and any network. Returns what must stay private."""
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
