"""The wave table and the outlook for the next peak."""

import datetime as dt
import time
from pathlib import Path

import numpy as np
import pandas as pd

from outbreaklab.core import Dataset, Panel
from outbreaklab.errors import UserError
from outbreaklab.jobs.job import Job
from outbreaklab.models.curves.trend import trend
from outbreaklab.models.curves.wave import FULL_FIT_DAYS, LTF, RECONSTRUCTION
from outbreaklab.options import options
from outbreaklab.papers.waves import outlook, wave_table
from outbreaklab.runs.finished import Finished
from outbreaklab.runs.recording import claiming, recording
from outbreaklab.runs.result import Result
from outbreaklab.scoring.summary import summarise
from outbreaklab.transforms.increments import increments


@options
class Waves:
    segments: tuple[dt.date, ...] = ()

    def __call__(self, finished: Finished) -> None:
        self.write(finished.job.dataset, finished.result, finished.folder)

    def write(self, dataset: Dataset, result: Result, folder: Path) -> None:
        from outbreaklab.report.waves import plot_waves

        if not isinstance(dataset, Panel):
            raise UserError(f"{dataset.name} is a table, and only series have waves.")
        panel = increments(dataset)
        waves, (coming, past) = wave_table(panel), outlook(panel, LTF(segments=self.segments))
        result.tables |= {"waves": waves, "outlook": coming, "outlook_backtest": past}
        plot_waves(panel, waves, coming, folder / "plots/waves.png")
        result.notes.append(
            RECONSTRUCTION if len(coming) else f"An outlook needs {FULL_FIT_DAYS} days of data."
        )
        for row in coming.head(5).to_dict("records"):
            result.findings.append(
                f"{row['location']}: the wave model's next peak is "
                f"{row['height']:.4g} on {row['peak_date']:%Y-%m-%d}."
            )
        if len(past):
            errors = past.filter(like="error").abs().mean()
            result.findings.append(
                f"Its {len(past)} earlier outlooks missed by {errors['error_days']:.0f} days and "
                f"{errors['error_height']:.3g} in height on average; repeating the last wave missed "
                f"by {errors['naive_error_days']:.0f} days and {errors['naive_error_height']:.3g}."
            )
        elif len(coming):
            result.findings.append("The history has too few waves to test that outlook on.")


@options
class SameDayFit:
    """Scores trend lines on the last day that they were fitted to, which is no forecast."""

    windows: tuple[int, ...]

    def __call__(self, finished: Finished) -> None:
        panel = finished.job.dataset
        assert isinstance(panel, Panel)
        times = np.tile(np.arange(len(panel.dates)), (len(panel), 1))
        fits = pd.concat(
            pd.DataFrame(
                {
                    "observed": panel.values.ravel(),
                    "predicted": trend(panel.values, times, window, np.zeros(1)).ravel(),
                    "window": window,
                }
            )
            for window in self.windows
        )
        scores = summarise(fits.dropna(), ["window"])[["r2", "rmse", "mae"]]
        finished.result.tables["same_day_fit"] = scores.reset_index()


def describe_waves(job: Job) -> Result:
    result = Result(
        title=f"Waves in {job.dataset.name}", out=job.out("waves"), notes=list(job.dataset.notes)
    )
    with (
        claiming(job, "data", job.out("waves")),
        recording(job, "data", result, time.time()) as record,
    ):
        Waves(segments=getattr(job.model, "segments", ())).write(job.dataset, result, record.folder)
        result.table = result.tables["waves"]
    return result
