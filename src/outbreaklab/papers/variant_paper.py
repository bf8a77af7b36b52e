"""Our three arms beside the errors that Salehi Amiri et al. (2024) published."""

import pandas as pd

from outbreaklab.jobs.job import BASELINE, CONTROL
from outbreaklab.options import options
from outbreaklab.runs.finished import FinishedParts
from outbreaklab.runs.scorecard import rounded
from outbreaklab.scoring.summary import summarise


@options
class PaperGain:
    """The gain from transfer, as published and as measured.

    Args:
        published: For each part, the published MAE with and without transfer.
        scratch: The rival that is trained once from scratch, as the paper's comparison was.
    """

    published: dict[str, tuple[float, float]]
    scratch: str = "scratch"

    def __call__(self, finished: FinishedParts) -> None:
        from outbreaklab.report.variants import plot_arms

        result, model = finished.result, finished.job.model_name
        # The paper averages each score over its folds.
        by_fold = summarise(finished.scored(), ["part", "model_id", "fold"])[["mae", "mse", "rmse"]]
        means = by_fold.groupby(["part", "model_id"]).mean()
        mae = means["mae"].unstack().loc[list(finished.outputs)]
        published = pd.DataFrame(self.published, index=["with", "without"]).T.reindex(mae.index)
        # The first variant has no donor, so its control is the scratch arm itself.
        equal = mae[CONTROL].fillna(mae[self.scratch])
        table = pd.DataFrame(
            {
                "published_transfer": published["with"],
                "published_scratch": published["without"],
                "transfer": mae[model],
                "scratch": mae[self.scratch],
                "scratch_equal_updates": equal,
                "baseline": mae[BASELINE],
                "published_gain": 1 - published["with"] / published["without"],
                "gain_over_scratch": 1 - mae[model] / mae[self.scratch],
                "gain_over_equal_updates": 1 - mae[model] / equal,
            }
        ).rename_axis("variant")
        result.tables |= {"paper_table": table.reset_index(), "paper_scores": means.reset_index()}
        result.title = (
            "MAE under the paper's protocol, which forecasts nothing (see docs/variants.md)"
        )
        result.table = table.reset_index()
        gains = table.filter(like="gain_over")
        result.metrics = rounded(
            {f"{part}_{name}": value for (part, name), value in gains.stack().items()}
        )
        mean = table[mae[CONTROL].notna()].mean()
        result.findings.append(
            f"Mean gain of transfer: {mean['published_gain']:.0%} as published, "
            f"{mean['gain_over_scratch']:.0%} here over the paper's scratch arm, and "
            f"{mean['gain_over_equal_updates']:.0%} over scratch with equal updates."
        )
        plot_arms(table.iloc[:, :6], result.title, finished.folder / "plots/arms.png")
