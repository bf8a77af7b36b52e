"""Whether earlier variants help to forecast a new one, and for how long."""

import numpy as np
import pandas as pd

from outbreaklab.core import Panel
from outbreaklab.errors import UserError
from outbreaklab.jobs.job import BASELINE, CONTROL, Job
from outbreaklab.options import options
from outbreaklab.runs.finished import FinishedParts
from outbreaklab.runs.scorecard import rounded
from outbreaklab.scoring.paired import paired_difference, verdict

ALL = "all"
_AGAINST = {CONTROL: "its equal-updates control", BASELINE: "the last value"}
_SCORES = ("wis", "log_wis")
# A variant's onset is its second week above the threshold.
_WEEKS_AT_ONSET = 2


@options
class VariantGain:
    """Compares the model with every other one, early in each part's variant.

    Args:
        early_weeks: The headline counts origins with up to this many weeks of data.
        weeks: The weeks of data at which the gain is plotted.
    """

    early_weeks: int = 8
    weeks: tuple[int, ...] = (2, 4, 8, 16)

    def __call__(self, finished: FinishedParts) -> None:
        from outbreaklab.report.variants import plot_gain

        result, model = finished.result, finished.job.model_name
        scored = finished.scored()
        parts = scored.groupby("part", sort=False)
        scored = pd.concat(with_weeks(rows, finished.jobs[part]) for part, rows in parts)
        scored["fold"] = scored.groupby(["part", "fold"], sort=False).ngroup()
        overlap = scored["horizon"].nunique()
        early = scored[scored["weeks"] <= self.early_weeks]
        groups = {ALL: early, **dict(list(early.groupby("part", sort=False)))}
        gain = pd.concat(
            _against_all(rows, model, overlap).assign(variant=name) for name, rows in groups.items()
        )
        gain["weeks"] = self.early_weeks
        by_weeks = pd.concat(
            _against_all(rows, model, overlap).assign(weeks=weeks)
            for weeks, rows in scored[scored["weeks"].isin(self.weeks)].groupby("weeks")
        )
        by_seed = early.groupby(["seed", "model_id"])[list(_SCORES)].mean().reset_index()
        result.tables |= {"gain": gain, "gain_by_weeks": by_weeks, "early_scores_by_seed": by_seed}
        result.title = f"{model} against others over each variant's first {self.early_weeks} weeks"
        result.table = gain.query("score == 'wis' and (variant == @ALL or against == @CONTROL)")[
            ["variant", "against", "tasks", "ratio", "ratio_low", "ratio_high"]
        ]
        result.metrics = rounded(
            {
                f"{row['variant']}_{row['score']}_ratio_to_{row['against']}": row["ratio"]
                for row in gain.to_dict("records")
            }
        )
        judged = gain[(gain["score"] == "wis") & gain["against"].isin(_AGAINST)]
        result.findings += [
            "Ratios are of mean WIS on the same tasks, with 95% intervals. Below 1, transfer is better.",
            *(
                verdict(f"{row['variant']}: transfer", _AGAINST[row["against"]], "wis", row)
                for row in judged.to_dict("records")
            ),
        ]
        plot_gain(gain, by_weeks, CONTROL, finished.folder / "plots/gain.png")


def with_weeks(scored: pd.DataFrame, job: Job) -> pd.DataFrame:
    """Add the weeks of data that each task's series had at its origin."""
    panel = job.dataset
    if not isinstance(panel, Panel) or panel.releases is None:
        raise UserError("VariantGain needs series that are published from their onset.")
    onsets = pd.Series(panel.releases.day).groupby(panel.releases.series).min().to_numpy()
    age = scored["reference_date"].to_numpy() - onsets[panel.rows_of(scored)]
    return scored.assign(weeks=age // np.timedelta64(7, "D") + _WEEKS_AT_ONSET)


def _against_all(scored: pd.DataFrame, model: str, overlap: int) -> pd.DataFrame:
    tasks = len(scored[["fold", "task"]].drop_duplicates())
    return pd.DataFrame(
        {"against": other, "score": score, "tasks": tasks}
        | paired_difference(scored, model, other, score, overlap)
        for other in scored["model_id"].unique()
        if other != model
        for score in _SCORES
    )
