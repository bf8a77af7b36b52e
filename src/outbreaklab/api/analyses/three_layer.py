"""Risk levels from the three-layer classifier."""

from typing import Annotated

import pandas as pd
from pydantic import Field, PositiveFloat, PositiveInt

from outbreaklab.errors import UserError
from outbreaklab.evaluation.backtest import Backtest
from outbreaklab.evaluation.loop import cross_validate
from outbreaklab.jobs.job import BASELINE
from outbreaklab.models.three_layer.forecaster import ThreeLayer
from outbreaklab.options import options
from outbreaklab.runs import scorecard
from outbreaklab.runs.finished import Finished
from outbreaklab.scoring.summary import compare


@options
class RiskLevels:
    """`risk_levels.csv`: the classifier form beside the persistence of levels.

    Args:
        thresholds: Where each level but the lowest begins.
        per: Thresholds are per this many people; null for the data's own unit.
        ahead: Steps after the newest value.
    """

    thresholds: Annotated[tuple[float, ...], Field(min_length=1)]
    per: PositiveFloat | None = None
    ahead: PositiveInt = 2

    def __call__(self, run: Finished) -> None:
        from outbreaklab.papers import risk_levels as risk

        job, name = run.job, "three_layer"
        if not isinstance(job.problem, Backtest):
            raise UserError(
                "Risk levels need series. For a table of classes, use model=three_layer."
            )
        problem = risk.RiskProblem(job.problem, sorted(set(self.thresholds)), self.per, self.ahead)
        layers = job.model if isinstance(job.model, ThreeLayer) else ThreeLayer()
        models = {name: risk.LevelClassifier(layers=layers), BASELINE: risk.LevelPersistence()}
        scored = pd.concat(
            cross_validate(problem, model, label, job.settings.seeds).scored
            for label, model in models.items()
        ).reset_index(drop=True)
        scores = ["accuracy", "balanced_accuracy", "log_loss", "relative_log_loss", "brier"]
        table = compare(scored, [], BASELINE)[["model_id", "tasks", *scores]]
        confusion = scored.groupby(["model_id", "observed", "predicted"]).size()
        run.result.tables |= {
            "risk_levels": table,
            "risk_confusion": confusion.reset_index(name="tasks"),
        }
        own, naive = (table.set_index("model_id").loc[label] for label in models)
        run.result.metrics |= scorecard.rounded(
            {f"risk_{score}": own[score] for score in scores}
            | {f"risk_baseline_{score}": naive[score] for score in scores[:3]}
        )
        run.result.findings.append(
            f"Risk level {self.ahead} steps ahead: accuracy {own['accuracy']:.3f} and log loss "
            f"{own['log_loss']:.3f}, against {naive['accuracy']:.3f} and {naive['log_loss']:.3f} "
            "for persistence."
        )
