"""The further targets that `also=` names, and their rows in a hub's columns."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from outbreaklab.core.build import construct
from outbreaklab.derived.categories import RateChange
from outbreaklab.errors import UserError
from outbreaklab.evaluation.season import Season
from outbreaklab.hubs.outputs import PeakTarget, hub_targets, peak_targets
from outbreaklab.hubs.source import Hub
from outbreaklab.hubs.tasks import forecastable_targets
from outbreaklab.jobs.job import Job

EVERY = "all"


@dataclass(frozen=True)
class FurtherTargets:
    """Those that are forecast in their own right, and those that follow from the main forecast."""

    own: list[str]
    categories: dict[str, RateChange]
    peaks: dict[str, PeakTarget]

    @classmethod
    def of(cls, job: Job) -> Self:
        names, rules = list(job.settings.also), job.settings.categories
        if not names:
            return cls([], {}, {})
        if not isinstance(job.source, Hub):
            raise UserError(
                "also= names further targets of a hub. For a file, use data.target=[a,b]."
            )
        hub, panel = job.source.clone(), job.panel
        peaks = peak_targets(hub)
        if names == [EVERY]:
            with_data = set(forecastable_targets(hub)) & set(panel.signals)
            names = [name for name in hub_targets(hub) if name in {*rules, *peaks, *with_data}]
        return cls(
            [name for name in names if name not in rules and name not in peaks],
            {
                name: construct(RateChange, rules[name], f"categories.{name}")
                for name in names
                if name in rules
            },
            {name: peaks[name] for name in names if name in peaks},
        )


def season_of(
    job: Job, round_date: np.datetime64, newest: np.datetime64, *, asked: bool
) -> Season | None:
    """The user's season; else, if a hub's peak is `asked` for, the weeks that the hub lists."""
    settings = job.settings
    if settings.peak_by:
        return Season.of(settings.peak_from, settings.peak_by, newest)
    if not (asked and isinstance(job.source, Hub)):
        return None
    for target in peak_targets(job.source.clone()).values():
        if target.dates:
            return Season(*target.dates_for(round_date)[[0, -1]])
    raise UserError("The hub does not say when its season ends. Add peak_by=DATE.")
