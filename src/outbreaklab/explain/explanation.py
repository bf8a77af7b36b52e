"""SHAP values for the saved models of finished runs, on rows that they were not fitted to."""

from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt, PositiveInt

from outbreaklab.errors import UserError
from outbreaklab.evaluation import Forecaster, TableModel
from outbreaklab.evaluation.backtest import Backtest
from outbreaklab.evaluation.kfold import KFold
from outbreaklab.evaluation.snapshot import Snapshot
from outbreaklab.explain.attribution import (
    BY_GROUPS,
    Attributions,
    explain_forecasts,
    explain_rows,
    explained_class,
)
from outbreaklab.files import write_csv
from outbreaklab.folders import written
from outbreaklab.issuing.issued import newest_data
from outbreaklab.jobs.job import Job, slug
from outbreaklab.options import options
from outbreaklab.runs.finished import Finished, FinishedParts
from outbreaklab.runs.result import Result
from outbreaklab.tracking.saved_model import SavedForecaster, load_model


@options
class Explanation:
    """The `explain` options: docs/explanations.md."""

    step: PositiveInt = 1
    rows: PositiveInt = 100
    row: NonNegativeInt | None = None
    location: str | None = None

    def __call__(self, finished: Finished | FinishedParts) -> None:
        if isinstance(finished, Finished):
            runs = {"": (finished.job, finished.folder)}
        else:
            runs = {name: (job, finished.outputs[name]) for name, job in finished.jobs.items()}
        self.write(runs, finished.result, finished.folder, single_rows=False)

    def write(
        self,
        runs: dict[str, tuple[Job, Path]],
        result: Result,
        folder: Path,
        *,
        single_rows: bool = True,
    ) -> None:
        """Explain each named run into `folder`. People's own rows are written only with `single_rows`."""
        from outbreaklab.explain import plots

        importance, tables = {}, []
        for name, (job, out) in runs.items():
            found, keys, meaning = self._explain(job, out)
            importance[name or job.model_name] = found.values.abs().mean()
            title = f"{job.name}: {meaning}"
            suffix = f"_{slug(name)}.png" if name else ".png"
            plots.plot_bar(
                importance[name or job.model_name], title, folder / "plots" / f"shap_bar{suffix}"
            )
            personal = getattr(job.dataset, "individuals", False)
            if single_rows or not personal:
                place = folder / ("rows" if personal else "plots")
                row = self._chosen_row(found, keys)
                plots.plot_beeswarm(found, title, place / f"shap_beeswarm{suffix}")
                subject = ", ".join(str(key).removesuffix(" 00:00:00") for key in keys.iloc[row])
                plots.plot_waterfall(
                    found, row, f"{subject}: {meaning}", place / f"shap_waterfall{suffix}"
                )
                about = keys.assign(
                    run=name or job.model_name, output=found.output, base=found.base
                )
                tables.append(pd.concat([about, found.values.add_prefix("shap: ")], axis=1))
            result.notes.append(
                f"SHAP values are of the {meaning}, by the {found.explainer} explainer."
            )
        result.notes[:] = dict.fromkeys(result.notes)
        if len(runs) > 1:
            plots.plot_comparison(pd.DataFrame(importance), folder / "plots/shap_comparison.png")
        ranked = {
            name: values.sort_values(ascending=False, kind="stable")
            for name, values in importance.items()
        }
        result.tables["shap_importance"] = (
            pd.concat(ranked, names=["run", "input"]).rename("mean_abs_shap").reset_index()
        )
        if tables:
            write_csv(pd.concat(tables), folder / "shap_values.csv", digits=None)

    def _explain(self, job: Job, out: Path) -> tuple[Attributions, pd.DataFrame, str]:
        if not (out / "model").is_dir():
            raise UserError(f"{out} holds no saved model to explain. Its run.json says why.")
        model = (saved := load_model(out / "model")).model
        if isinstance(saved, SavedForecaster) and saved.model and "forecast.csv" in written(out):
            known = saved.known if saved.last is None else newest_data(job)
            return self._of_forecasts(saved.model, [saved.pipeline.snapshot(known, saved.origin)])
        problem = job.problem
        if isinstance(problem, Backtest) and isinstance(model, Forecaster):
            # The saved model is the last fold's, so the rows are the forecasts that it made.
            schedule = problem.schedule(cast(Forecaster, job.learner()))
            folds = [fold for fold, fit in enumerate(schedule) if fit == schedule[-1]]
            return self._of_forecasts(model, [problem.snapshot(fold) for fold in folds])
        if not (isinstance(problem, KFold) and isinstance(model, TableModel)):
            raise UserError(f"{out} holds no fitted model to explain.")
        rows = problem.folds[-1].test
        rows = rows[self._sample(np.ones(len(rows), bool))]
        fitted_on, held_out = problem.view(len(problem.folds) - 1).table, problem.table.take(rows)
        keys = held_out.frame[[held_out.id]] if held_out.id else pd.DataFrame({"row": rows})
        label = explained_class(fitted_on)
        meaning = f"probability of {label}" if label else f"predicted {held_out.target}"
        return explain_rows(model, fitted_on, held_out), keys, meaning

    def _of_forecasts(
        self, model: Forecaster, snapshots: list[Snapshot]
    ) -> tuple[Attributions, pd.DataFrame, str]:
        views = [snapshot.seen_by(model).view for snapshot in snapshots]
        if self.step > views[0].prediction_length:
            raise UserError(
                f"explain.step={self.step}, but the model forecasts {views[0].prediction_length} steps."
            )
        keys = pd.concat(
            view.panel.series[["location", "target"]].assign(
                reference_date=snapshot.origin.reference_date
            )
            for snapshot, view in zip(snapshots, views, strict=True)
        )
        able = np.concatenate([model.can_forecast(view) for view in views])
        keep = self._sample(able) | (able & (keys["location"] == self.location).to_numpy())
        found = explain_forecasts(model, snapshots, keep, self.step - 1)
        ahead = f"{views[0].panel.calendar.duration(self.step)} ahead"
        scale = "the log scale" if found.explainer == BY_GROUPS else "the model's scale"
        meaning = f"median change {ahead}, on {scale}"
        return found, keys[keep].reset_index(drop=True), meaning

    def _sample(self, able: np.ndarray) -> np.ndarray:
        chosen = np.random.default_rng(0).permutation(np.flatnonzero(able))[: self.rows]
        return np.isin(np.arange(len(able)), chosen)

    def _chosen_row(self, found: Attributions, keys: pd.DataFrame) -> int:
        """The waterfall's row: as asked, or else the one furthest from the mean output."""
        if self.location is not None:
            if not len(matches := np.flatnonzero(keys.iloc[:, 0].astype(str) == self.location)):
                raise UserError(f"explain.location={self.location} is not among the held-out rows.")
            return int(matches[-1])
        if self.row is not None and self.row >= len(keys):
            raise UserError(
                f"explain.row={self.row}, but the rows are numbered 0 to {len(keys) - 1}."
            )
        return int(np.abs(found.output - found.base).argmax()) if self.row is None else self.row
