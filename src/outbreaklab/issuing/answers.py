"""The questions that follow a forecast, answered from its joint paths."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from outbreaklab.config.settings import Settings
from outbreaklab.core import Panel
from outbreaklab.derived.intensity import ADVISED_SEASONS, FEWEST_SEASONS, Intensity
from outbreaklab.derived.occupancy import Occupancy
from outbreaklab.derived.outlook import Outlook
from outbreaklab.derived.paths import quantiles_of
from outbreaklab.derived.peaks import INTERVALS
from outbreaklab.derived.scenarios import first_date, with_scenario
from outbreaklab.derived.thresholds import by_location
from outbreaklab.derived.unusual import Alarms
from outbreaklab.errors import UserError, listed

# A count of beds that is this far from what admissions imply, beyond chance, casts doubt on the stay.
_MISMATCH = 0.25


@dataclass(frozen=True)
class Answers:
    """Each is worked out when first used.

    Args:
        counts: Beds that were in use, on any calendar.
        parts: For a total that is not among the series, the answers of those and a mask of its parts.
    """

    outlook: Outlook
    settings: Settings
    counts: Panel | None = None
    parts: tuple[Self, np.ndarray] | None = None

    def of_total(self, summed: Outlook, parts: np.ndarray) -> Self:
        return replace(self, outlook=summed, counts=None, parts=(self, parts))

    @property
    def _series(self) -> pd.DataFrame:
        return self.outlook.completed.series[["location", "target"]]

    @cached_property
    def intensity(self) -> Intensity:
        return Intensity.of(self.outlook.completed, self.settings.skip_seasons)

    @cached_property
    def scenarios(self) -> dict[str, tuple[np.datetime64, Outlook]]:
        """By name, each one's first date and paths."""
        made, generation_time = {}, self.settings.generation_time
        for name, scenario in (self.settings.what_if or {}).items():
            assert generation_time
            first = first_date(self.outlook, scenario, name)
            made[name] = first, with_scenario(self.outlook, scenario, first, generation_time)
        return made

    @cached_property
    def counted(self) -> tuple[np.ndarray, np.ndarray]:
        """Each series' newest count of beds in use or NaN, and its age in steps."""
        panel = self.outlook.completed
        beds, ages = np.full(len(panel), np.nan), np.zeros(len(panel), int)
        if self.counts and len(counts := self.counts.between(end=panel.dates[-1])):
            rows = pd.Index(counts.series["location"]).get_indexer(panel.series["location"])
            steps = panel.calendar.steps_between(counts.dates[counts.last_time()], panel.dates[-1])
            # The patients of a count from over a year ago have long left.
            used = (rows >= 0) & (steps[rows] <= panel.calendar.per_year)
            beds[used], ages[used] = counts.last_value()[rows[used]], steps[rows[used]]
        return beds, ages

    @cached_property
    def occupancy(self) -> Occupancy | None:
        if self.parts:
            whole, parts = self.parts
            return whole.occupancy and whole.occupancy.summed(parts)
        if self.settings.stay and self.outlook.in_percent:
            raise UserError("stay= needs admissions, and the target is a percentage.")
        return self.settings.stay and Occupancy.of(self.outlook, self.settings.stay, *self.counted)

    @cached_property
    def capacity(self) -> np.ndarray:
        """One number is meant for each single location, and not for their total."""
        beds = None if self.parts else self.settings.capacity
        if isinstance(beds, Mapping):
            return by_location(self._series, beds, "capacity")
        return np.where(self.outlook.are_sums(), np.nan, np.nan if beds is None else beds)

    def columns(self) -> pd.DataFrame:
        """Those that they add to `outlook.csv`."""
        own = self.outlook
        alarms = Alarms.of(own.reported, own.exposure, own.noise)
        beds = [self.occupancy.table(self.capacity)] if self.occupancy else []
        tables = [alarms.table(self.settings.false_alarms), self.intensity.table(), *beds]
        return pd.concat(tables, axis=1)

    def by_date(self, dates: np.ndarray, columns: Mapping[str, np.ndarray]) -> pd.DataFrame:
        """A row for each series and date, from columns of shape (series, dates)."""
        keys = self._series.take(np.arange(len(self._series)).repeat(len(dates)))
        flat = {name: own.ravel() for name, own in columns.items()}
        dated = {"target_end_date": np.tile(dates, len(self._series))} | flat
        return keys.reset_index(drop=True).assign(**dated)

    def bands(self) -> pd.DataFrame | None:
        """The chances of each band, for the series that have bands."""
        if not self.intensity.known.any():
            return None
        chances = {name: own.round(3) for name, own in self.intensity.chances(self.outlook).items()}
        known = self.intensity.known.repeat(len(self.outlook.dates))
        return self.by_date(self.outlook.dates, chances)[known]

    @cached_property
    def reproduction(self) -> pd.DataFrame | None:
        if not self.settings.generation_time:
            return None
        growth = self.outlook.growth(every_date=True)
        dates = self.outlook.completed.dates[-growth.rate.shape[1] :]
        table = self.by_date(dates, growth.reproduction(self.settings.generation_time))
        # Before a series began, its trend is only a line drawn backwards.
        begun = np.logical_or.accumulate(self.outlook.completed.values > 0, axis=1)[
            :, -len(dates) :
        ]
        begun[:, -1] = True
        return table[begun.ravel()].rename(columns={"target_end_date": "date"})

    @cached_property
    def averted(self) -> pd.DataFrame | None:
        """For each scenario and series, the total of the forecast less that of the scenario."""
        if not self.scenarios:
            return None
        tables, totals = [], self.outlook.paths.sum(axis=1)
        for name, (first, changed) in self.scenarios.items():
            ends = quantiles_of(totals - changed.paths.sum(axis=1), tuple(INTERVALS.values()))
            ends = ends * np.nan if self.outlook.in_percent else ends
            scenario = (self.settings.what_if or {})[name]
            about = {"scenario": name, "transmission": scenario["transmission"], "from": first}
            about["delay"] = scenario.get("delay", 0)
            tables.append(self._series.assign(**about | dict(zip(INTERVALS, ends.T, strict=True))))
        return pd.concat(tables, ignore_index=True)

    def beds(self) -> pd.DataFrame | None:
        """The figures of `summary.csv`, for beds in use."""
        if not (beds := self.occupancy):
            return None
        ends = np.moveaxis(quantiles_of(beds.paths, tuple(INTERVALS.values())), 2, 0)
        columns = dict(zip(INTERVALS, ends.astype(float), strict=True))
        columns["p_rise"] = (beds.paths > beds.paths[:, :1]).mean(axis=2).round(3)
        if np.isfinite(capacity := self.capacity[:, None]).any():
            chances = (beds.paths > capacity[..., None]).mean(axis=2).round(3)
            columns["p_above_capacity"] = np.where(np.isnan(capacity), np.nan, chances)
        return self.by_date(beds.dates[1:], {name: own[:, 1:] for name, own in columns.items()})

    def season_notes(self, names: np.ndarray) -> list[str]:
        """Where bands are lacking or rough. `names` are those of the series."""
        seasons, known = self.intensity.seasons, self.intensity.known
        reasons = {
            f"There are no intensity bands, which need {FEWEST_SEASONS} earlier seasons": (
                seasons < FEWEST_SEASONS
            ),
            "There are no intensity bands, since most years had no epidemic": (
                ~known & (seasons >= FEWEST_SEASONS)
            ),
            f"The intensity bands are rough, since they rest on under {ADVISED_SEASONS} seasons": (
                known & (seasons < ADVISED_SEASONS)
            ),
        }
        return [
            f"{reason}{'' if where.all() else f' ({listed(names[where], 8)})'}."
            for reason, where in reasons.items()
            if where.any()
        ]

    def bed_notes(self, names: np.ndarray) -> list[str]:
        if not self.occupancy:
            return []
        (counted, ages), implied, panel = (
            self.counted,
            self.occupancy.implied,
            self.outlook.completed,
        )
        rates = ["The target is no count, so beds are in its own unit."] * (
            not self.outlook.are_counts().all()
        )
        if np.isnan(counted).all():
            return [
                "Beds in use are worked out from admissions and the length of stay alone.",
                *rates,
            ]
        oldest = panel.calendar.shift(panel.dates[-1], -ages.max())
        when = f", which goes back to {oldest}" if ages.any() else ""
        apart = np.abs(counted - implied) > np.maximum(_MISMATCH * counted, 3 * np.sqrt(implied))
        pairs = zip(names[apart], counted[apart], implied[apart], strict=True)
        shown = listed(
            (f"{name}: {own:,.0f} against {other:,.0f}" for name, own, other in pairs), 4
        )
        doubt = f" It is far from what admissions and that length of stay give ({shown})."
        return [
            f"Beds in use start from the file's newest count{when}.{doubt if apart.any() else ''}",
            *rates,
        ]
