"""A seeded epidemic of several regions and variants, with reporting noise and revisions."""

import datetime as dt
from dataclasses import replace
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt, PositiveInt

from outbreaklab.core import Calendar, Dataset, Panel
from outbreaklab.core.calendar import DAY
from outbreaklab.data.assembly import assemble
from outbreaklab.data.sources.base import PanelSource
from outbreaklab.options import options

_INFECTIOUS_DAYS = 4.5
_WEEKDAY_REPORTING = np.array([1.15, 1.05, 0.75, 0.6, 1.05, 1.2, 1.2])
_REPORTS = 3


@options
class Simulated(PanelSource):
    """Waves of an SIRS model in which each new variant partly escapes immunity.

    Args:
        worlds: Independent epidemics, each with `regions` regions and its own disease.
        length: Number of weeks or days, which end on `last_date`.
        revisions: Whether each value is first reported too low and then revised twice.
    """

    name: str = "simulated"
    seed: NonNegativeInt = 0
    regions: PositiveInt = 8
    worlds: PositiveInt = 1
    variants: PositiveInt = 4
    length: PositiveInt = 156
    frequency: Literal["daily", "weekly"] = "weekly"
    last_date: dt.date = dt.date(2024, 6, 29)
    revisions: bool = True

    def as_donor_for(self, dataset: Dataset) -> Self:
        daily = isinstance(dataset, Panel) and dataset.calendar.has_weekdays
        return replace(self, frequency="daily", length=3 * self.length) if daily else self

    def region_names(self) -> list[str]:
        count = self.worlds * self.regions
        return [f"region-{n + 1:0{len(str(count))}}" for n in range(count)]

    def counts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The dates, each region's population, and its cases of shape (regions, dates, variants)."""
        rng = np.random.default_rng(self.seed)
        calendar = Calendar(self.frequency)
        step = calendar.days
        days = np.datetime64(self.last_date) - np.arange(self.length * step)[::-1] * DAY
        population = np.round(10 ** rng.uniform(5.5, 7.2, (self.worlds, self.regions)), -3)
        reported = 10 ** rng.uniform(-2.6, -1.4, (self.worlds, 1))
        expected = self._infections(rng, days) * (population * reported)[..., None, None]
        expected = expected.reshape(-1, self.length, step, self.variants).sum(axis=2)
        if calendar.has_weekdays:
            expected *= _WEEKDAY_REPORTING[days.astype(int) % 7, None]
        steadiness = np.repeat(rng.uniform(40, 200, self.worlds), self.regions)[:, None]
        noise = rng.gamma(steadiness, 1 / steadiness, expected.shape[:2])
        return days[step - 1 :: step], population.ravel(), rng.poisson(expected * noise[..., None])

    def read(self) -> Panel:
        dates, population, counts = self.counts()
        calendar = Calendar(self.frequency)
        diseases = [f"simulated cases {n + 1}" for n in range(self.worlds)]
        targets = pd.Categorical(diseases if self.worlds > 1 else ["simulated cases"])
        records = pd.DataFrame(
            {
                "location": pd.Categorical(self.region_names()).repeat(self.length),
                "target": targets.repeat(self.regions * self.length),
                "date": np.tile(dates, len(counts)),
                "value": counts.sum(axis=2).ravel(),
                "population": population.repeat(self.length),
            }
        )
        if self.revisions:
            records = _with_revisions(records, np.random.default_rng([self.seed, 1]), calendar)
        panel = assemble("simulated data", records, calendar=calendar)
        return panel.noting("The data is simulated: it describes no real outbreak.")

    def _infections(self, rng: np.random.Generator, days: np.ndarray) -> np.ndarray:
        """Daily infections per person, shape (worlds, regions, days, variants)."""
        world, region = (self.worlds, 1), (self.worlds, self.regions)
        reproduction = rng.uniform(1.25, 1.7, world) * rng.normal(1, 0.03, region)
        waning = 1 / rng.uniform(250, 700, world)
        winter = np.cos(2 * np.pi * (days.astype(int) - rng.normal(0, 25, (*world, 1))) / 365.25)
        season = 1 + rng.uniform(0.05, 0.22, (*world, 1)) * winter
        spacing = len(days) / self.variants
        arrivals = (
            np.arange(self.variants) + rng.uniform(0, 0.4, (*world, self.variants))
        ) * spacing
        arrivals = (arrivals + rng.uniform(0, 21, (*region, self.variants))).astype(int)
        escape = rng.uniform(0.3, 0.7, (*world, self.variants))
        susceptible = np.full((*region, self.variants), 0.8)
        infectious = np.zeros_like(susceptible)
        shared, local = np.zeros(world), np.zeros(region)
        infections = np.empty((*region, len(days), self.variants))
        for day in range(len(days)):
            # Contact rates wander, partly together, which is what makes waves hard to call.
            shared = 0.95 * shared + rng.normal(0, 0.015, world)
            local = 0.95 * local + rng.normal(0, 0.012, region)
            contact = reproduction * season[..., day] * np.exp(shared + local) / _INFECTIOUS_DAYS
            circulating = arrivals <= day
            exposure = 0.97 * infectious + 0.03 * infectious.mean(axis=1, keepdims=True) + 2e-5
            new = contact[..., None] * susceptible * exposure * circulating
            total = new.sum(axis=2, keepdims=True)
            cross_protection = (total - new) * np.where(circulating, 1, 1 - escape) * susceptible
            susceptible += waning[..., None] * (1 - susceptible) - new - cross_protection
            infectious += new - infectious / _INFECTIOUS_DAYS
            infections[:, :, day] = new
        return infections


def _with_revisions(
    records: pd.DataFrame, rng: np.random.Generator, calendar: Calendar
) -> pd.DataFrame:
    """Cases reach the record over three releases, the first a few days after the date."""
    first_delay = 1 if calendar.has_weekdays else 4
    outstanding = records["value"].to_numpy()
    reports = []
    for report in range(_REPORTS):
        late_share = rng.beta(4, 36, len(records)) if report < _REPORTS - 1 else 0
        outstanding = rng.binomial(outstanding, late_share)
        published = records["date"] + pd.Timedelta(days=first_delay + report * calendar.days)
        reports.append(records.assign(value=records["value"] - outstanding, as_of=published))
    newest = records["date"].max() + pd.Timedelta(days=first_delay)
    return pd.concat(reports).loc[lambda frame: frame["as_of"] <= newest]
