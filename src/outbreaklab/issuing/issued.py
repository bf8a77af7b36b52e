"""One target's forecast for use: fitted on all that is known, with what follows from it."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self, cast

import numpy as np
import pandas as pd

from outbreaklab.core import Forecast, Panel
from outbreaklab.core.forecast import TASK_KEYS
from outbreaklab.derived.outlook import Outlook
from outbreaklab.derived.peaks import INTERVALS, Peaks
from outbreaklab.derived.probabilities import probability_above
from outbreaklab.derived.sums import sum_notes
from outbreaklab.derived.thresholds import BY_LOCATION, limits_of
from outbreaklab.errors import UserError
from outbreaklab.evaluation import Forecaster
from outbreaklab.evaluation.backtest import pipeline_for
from outbreaklab.evaluation.folds import Origin
from outbreaklab.evaluation.next_origin import data_notes, ended, next_origin
from outbreaklab.evaluation.notes import covariate_notes, nowcast_notes, task_notes
from outbreaklab.evaluation.pipeline import Pipeline
from outbreaklab.evaluation.season import Season
from outbreaklab.evaluation.snapshot import Snapshot
from outbreaklab.issuing.answers import Answers
from outbreaklab.jobs.job import Job
from outbreaklab.models.baseline import Baseline
from outbreaklab.tracking.saved_model import SavedForecaster

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_FANS, _MOST_PANELS = 60, 6
_MOST_SAMPLE_ROWS = 20_000_000


def origin_of(job: Job) -> tuple[Origin, list[str]]:
    return next_origin(job.panel, job.settings.horizon, job.settings.round, np.datetime64("today"))


@dataclass(frozen=True)
class Issued:
    """A fitted model with its forecast, and notes on both.

    Args:
        whole: The forecast of every series, including those that have ended, on the whole grid.
        limits: Each threshold's value for each series of the snapshot.
    """

    job: Job
    saved: SavedForecaster
    snapshot: Snapshot
    whole: Forecast
    limits: dict[str, np.ndarray]
    notes: list[str]

    @classmethod
    def of(cls, job: Job, label: str) -> Self:
        panel, (origin, notes), settings = newest_data(job), origin_of(job), job.settings
        pipeline = pipeline_for(
            panel, Baseline(), job.cv.window, settings.quantiles, job.donors, settings.nowcast
        )
        snapshot = pipeline.snapshot(panel, origin)
        limits = limits_of(snapshot.known.series, settings.thresholds, settings.rate_thresholds)
        if (
            rows := (settings.samples or 0) * len(snapshot.known) * len(origin.horizons)
        ) > _MOST_SAMPLE_ROWS:
            raise UserError(
                f"samples={settings.samples} makes {rows:,} rows, and {_MOST_SAMPLE_ROWS:,} is the limit."
            )
        model, forecast = _fitted(job, pipeline, snapshot)
        # A round or a date that the user names is in the past on purpose.
        looks_back = (
            panel.rounds or getattr(job.source, "until", None) or getattr(job.source, "end", None)
        )
        notes = [
            *panel.notes,
            *notes,
            *data_notes(snapshot.known, origin.cutoff if looks_back else np.datetime64("today")),
            *job.donor_notes,
            *nowcast_notes(snapshot),
            *covariate_notes(snapshot),
            *sum_notes(snapshot.reported),
            *(model.remarks() if model else []),
        ]
        made = cls(
            job,
            SavedForecaster.of(model, pipeline, panel, origin),
            snapshot,
            forecast,
            limits,
            notes,
        )
        notes += task_notes(label, made.forecast.tasks)
        return made

    @property
    def target(self) -> str:
        return self.snapshot.known.series["target"].iloc[0]

    def current(self, keys: pd.DataFrame) -> np.ndarray:
        """A mask of the rows whose series has not ended."""
        known = self.snapshot.known
        return ~ended(known)[known.rows_of(keys)]

    @cached_property
    def distribution(self) -> Forecast:
        """The forecast from which every figure is read."""
        return replace(self.whole.take(self.current(self.whole.tasks)), changes=self.whole.changes)

    @cached_property
    def forecast(self) -> Forecast:
        """The same at the levels that were asked for."""
        return self.saved.pipeline.selected(self.distribution, self.snapshot)

    @cached_property
    def nowcast(self) -> Forecast | None:
        return self._nowcast(self.saved.pipeline.levels)

    def _nowcast(self, levels: tuple[float, ...]) -> Forecast | None:
        made = self.snapshot.nowcast_forecast(levels)
        return made.take(self.current(made.tasks)) if made else None

    @cached_property
    def outlook(self) -> Outlook:
        made = self.snapshot.outlook(self.whole, seed=self.job.settings.seed)
        return made.select(self.current(made.reported.series))

    @cached_property
    def answers(self) -> Answers:
        return Answers(self.outlook, self.job.settings, self.job.beds_in_use())

    def peaks(self, season: Season) -> Peaks:
        """Where the season outlasts the horizon, the model is fitted again to reach its end."""
        origin = season.reached_from(self.snapshot.origin, self.snapshot.known)
        if origin.target_dates[-1] <= self.outlook.dates[-1]:
            return self.outlook.peaks(season.start, season.end)
        pipeline = self.saved.pipeline
        snapshot = pipeline.snapshot(newest_data(self.job), origin)
        made = snapshot.outlook(
            _fitted(self.job, pipeline, snapshot)[1], seed=self.job.settings.seed
        )
        return made.select(self.current(made.reported.series)).peaks(season.start, season.end)

    def limits_for(self, keys: pd.DataFrame) -> dict[str, np.ndarray]:
        rows = self.snapshot.known.rows_of(keys)
        return {name: limit[rows] for name, limit in self.limits.items()}

    def summary(
        self, forecast: Forecast | None = None, paths: Outlook | None = None
    ) -> pd.DataFrame:
        """Intervals, and the chances of ending above the nowcast's newest value and each threshold.

        A scenario gives its own `forecast` and `paths`.
        """
        forecast, completed = forecast or self.distribution, self.snapshot.completed
        limits, rows = self.limits_for(forecast.tasks), completed.rows_of(forecast.tasks)
        columns = {name: forecast.at(level) for name, level in INTERVALS.items()}
        above = {"p_rise": completed.last_value()[rows]}
        above |= {f"p_above_{name}": limit for name, limit in limits.items()}
        # A count is above a limit once it rounds to a whole number above it, as in the paths.
        whole = completed.are_counts()[rows]
        for name, limit in above.items():
            columns[name] = probability_above(
                forecast, np.where(whole, np.floor(limit) + 0.5, limit)
            ).round(3)
        highest = completed.bounded(np.full(len(forecast), np.inf), rows)
        columns |= {name: np.where(own >= highest, 0, columns[name]) for name, own in above.items()}
        columns["p_rise"] = self._with_uncertain_start(columns["p_rise"], paths or self.outlook)
        columns |= {name: limits[name] for name in limits.keys() & {BY_LOCATION}}
        return forecast.tasks[TASK_KEYS].assign(**columns)

    def _with_uncertain_start(self, rises: np.ndarray, outlook: Outlook) -> np.ndarray:
        """Where a rise is measured from a nowcast, only the joint paths give its chance."""
        late, tasks = self.snapshot.nowcast.late, self.distribution.tasks
        if late is None or self.snapshot.known.cumulative:
            return rises
        rows, steps = outlook.cells_of(tasks)
        drawn = late.material[late.panel.rows_of(tasks)] & (steps >= 0)
        return np.where(drawn, outlook.rises()[rows, steps].round(3), rises)

    def outlook_table(self) -> pd.DataFrame:
        limits = self.limits_for(self.outlook.reported.series)
        table = self.outlook.table(limits, self.job.settings.generation_time)
        return pd.concat([table, self.answers.columns()], axis=1)

    def samples(self, count: int) -> pd.DataFrame:
        """Hubverse rows, in which one `output_type_id` is one path through all dates and series."""
        tasks = self.forecast.tasks[TASK_KEYS]
        return (
            tasks.take(np.tile(np.arange(len(tasks)), count))
            .reset_index(drop=True)
            .assign(
                output_type="sample",
                output_type_id=np.arange(1, count + 1).repeat(len(tasks)),
                value=self.forecast.samples(count, self.job.settings.seed).T.ravel(),
            )
        )

    def fan_chart(self, title: str, path: Path | None = None) -> Figure:
        from outbreaklab.report.forecasts import largest, plot_fans

        known = self.snapshot.known.select(~ended(self.snapshot.known))
        title += f" (the {_MOST_FANS} largest series)" if len(known) > _MOST_FANS else ""
        rows = largest(known, _MOST_FANS)
        nowcast = self._nowcast(self.whole.levels)
        return plot_fans(known, self.distribution, rows, title, path, nowcast)

    def answer_chart(self, name: str, path: Path | None = None) -> Figure:
        """One of `asked_charts`, for the largest series."""
        from outbreaklab.report import answer_charts
        from outbreaklab.report.forecasts import largest

        answers, panel = self.answers, self.outlook.completed
        if name not in self.asked_charts():
            raise UserError(
                f"There is no chart {name!r}. reproduction needs generation_time=, what_if needs "
                "what_if=, and occupancy needs stay=."
            )
        titles = panel.titles
        rows = {row: titles[row] for row in largest(panel, _MOST_PANELS)}
        if name == "what_if":
            scenarios = {label: own for label, (_, own) in answers.scenarios.items()}
            return answer_charts.plot_scenarios(self.outlook, scenarios, rows, path)
        if name == "occupancy" and (beds := answers.occupancy):
            return answer_charts.plot_occupancy(
                beds.dates, beds.paths, answers.capacity, rows, path
            )
        table = cast(pd.DataFrame, answers.reproduction)
        return answer_charts.plot_reproduction(table, panel.rows_of(table), rows, path)

    def asked_charts(self) -> list[str]:
        own = self.job.settings
        asked = {"reproduction": own.generation_time, "what_if": own.what_if, "occupancy": own.stay}
        return [name for name, option in asked.items() if option]


def newest_data(job: Job) -> Panel:
    """A hub's round may be a past one. Any other forecast is made with all that the file holds."""
    panel = job.panel
    return panel if panel.rounds else panel.settled()


def _fitted(job: Job, pipeline: Pipeline, snapshot: Snapshot) -> tuple[Forecaster | None, Forecast]:
    model = pipeline.fit(cast(Forecaster, job.learner()), snapshot, job.settings.seed)
    return model, pipeline.distribution(model, snapshot)
