"""The top level of a configuration."""

from dataclasses import field
from datetime import date
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from outbreaklab.config import Config
from outbreaklab.core.build import construct
from outbreaklab.derived.scenarios import Scenario
from outbreaklab.options import Names, options

Level = Annotated[float, Field(gt=0, lt=1)]
Duration = tuple[Annotated[float, Field(gt=0, le=366)], Annotated[float, Field(ge=0, le=366)]]
"""A mean and a standard deviation in days."""


@options
class Settings:
    """Options: docs/configuration.md. Each group is checked by the class that it builds."""

    data: Config
    model: Config
    transfer: Config
    cv: Config
    score: Config
    tracking: Config
    rivals: dict[str, Config]
    search: Config
    executor: Config
    trainer: Config = field(default_factory=dict)
    compare: Config = field(default_factory=dict)
    explain: Config = field(default_factory=dict)
    rank: Config = field(default_factory=dict)
    problem: Config | None = None
    analyses: tuple[Config, ...] = ()
    parts: dict[str, Config] = field(default_factory=dict)
    command: str = "run"
    name: str | None = None
    protocol: str | None = None
    seed: NonNegativeInt = 0
    repeats: PositiveInt = 1
    horizon: Annotated[int, Field(ge=1, le=366)] | None = None
    quantiles: Annotated[tuple[Level, ...], Field(min_length=1)] | None = None
    nowcast: bool | None = True
    also: Names = ()
    categories: Config = field(default_factory=dict)
    thresholds: tuple[float, ...] | dict[str, float] = ()
    rate_thresholds: tuple[NonNegativeFloat, ...] = ()
    samples: Annotated[int, Field(ge=1, le=100_000)] | None = None
    peak_from: date | None = None
    peak_by: date | None = None
    generation_time: Duration | None = None
    false_alarms: Level = 0.05
    skip_seasons: tuple[date, ...] = ()
    what_if: dict[str, Scenario] | None = None
    stay: Duration | None = None
    capacity: NonNegativeFloat | dict[str, NonNegativeFloat] | None = None
    occupancy: str | None = None
    team: Config = field(default_factory=dict)
    register: str | None = None
    round: date | None = None
    plots: bool = True
    out: Path | None = None

    def __post_init__(self) -> None:
        if self.quantiles:
            self.quantiles = tuple(sorted({*self.quantiles, 0.5}))
        if self.peak_from and not (self.peak_by and self.peak_from < self.peak_by):
            raise ValueError("peak_from needs a later peak_by, the season's last date")
        if self.what_if and not self.generation_time:
            raise ValueError("what_if needs generation_time=[MEAN,SD], in days")
        if (self.capacity is not None or self.occupancy) and not self.stay:
            raise ValueError("capacity and occupancy need the length of stay=[MEAN,SD], in days")

    @classmethod
    def of(cls, config: dict[str, Any]) -> Settings:
        return construct(cls, config, "")

    @property
    def seeds(self) -> range:
        return range(self.seed, self.seed + self.repeats)
