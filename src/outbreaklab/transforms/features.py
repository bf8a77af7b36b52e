"""The inputs that pooled models learn from: a recent window of each series, and its context.

Values are fourth roots divided by a recent level of the series, so that places of any size, and
donors in other units, look alike. Targets are changes on that scale.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from outbreaklab.core import Panel
from outbreaklab.core.storage import Storable
from outbreaklab.transforms import inputs
from outbreaklab.transforms.inputs import GAIN, Input, Moments
from outbreaklab.transforms.scaling import Roots

SHORT_HISTORY_DAYS = 364
_SEASONAL_DAYS = 5 * 364


def has_short_history(panel: Panel) -> bool:
    return len(panel.dates) * panel.calendar.days < SHORT_HISTORY_DAYS


def _static_scales(panel: Panel) -> tuple[tuple[str, float, float], ...]:
    """One that has a single value, as a label has, tells only who has it."""
    scales = []
    for name, values in zip(
        panel.static_names, panel.static_values(panel.static_names).T, strict=True
    ):
        known = values[np.isfinite(values)]
        if len(known):
            varies = np.ptp(known) > 0
            centre, spread = (known.mean(), known.std()) if varies else (known[0] - 1, 1)
            scales.append((name, float(centre), float(spread)))
    return tuple(scales)


@dataclass(frozen=True)
class Windows:
    """Inputs for some (series, time) pairs, and the way between changes and values."""

    inputs: np.ndarray
    anchor: np.ndarray
    scale: np.ndarray
    roots: Roots

    def to_changes(self, values: np.ndarray) -> np.ndarray:
        """`values` of shape (rows, steps) on the scale that models predict."""
        return (self.roots.of_values(values) - self.anchor) * GAIN / self.scale[:, None]

    def to_values(self, changes: np.ndarray) -> np.ndarray:
        """`changes` of shape (rows, steps, levels) on the data's own scale."""
        moved = self.anchor[:, :, None] + changes * (self.scale / GAIN)[:, None, None]
        return self.roots.to_values(moved)


@dataclass(frozen=True, kw_only=True)
class Features(Storable):
    """A recipe for inputs. They start with `window` steps of each channel, oldest step first.

    Args:
        static: Each static covariate's name, mean and standard deviation.
        seasonal: Whether the time of year is an input.
        daily: Whether the series is taken apart into a seven-day mean and a weekday pattern.
        short_history: Whether the dataset is short, so that donors are cut into pieces as short.
        single_location: Whether the dataset has no peers, so that donors' series have none either.
        bounds: The lowest and highest value of each input, to which windows are clipped.
    """

    window: int
    prediction_length: int
    signals: tuple[str, ...] = ()
    static: tuple[tuple[str, float, float], ...] = ()
    seasonal: bool = True
    daily: bool = False
    short_history: bool = False
    single_location: bool = False
    bounds: np.ndarray | None = field(default=None, compare=False)

    @classmethod
    def for_panels(
        cls,
        panels: Sequence[Panel],
        *,
        window: int | None,
        prediction_length: int,
        seasonal: bool | None = None,
    ) -> Self:
        """The recipe for learning to forecast the first of `panels` from all of them."""
        # Over a few years, the time of year mostly tells the model which wave it is in.
        long_enough = (
            max(len(panel.dates) * panel.calendar.days for panel in panels) >= _SEASONAL_DAYS
        )
        return cls(
            window=window or panels[0].calendar.choose(daily=14, weekly=8, monthly=12),
            prediction_length=prediction_length,
            signals=panels[0].signals,
            static=_static_scales(panels[0]),
            daily=panels[0].calendar.has_weekdays,
            short_history=has_short_history(panels[0]),
            single_location=panels[0].series["location"].nunique() == 1,
            seasonal=long_enough if seasonal is None else seasonal,
        )

    def within(self, *examples: np.ndarray) -> Self:
        """Keep inputs to the range of `examples`: beyond it, a model's output can grow unchecked."""
        ends = np.vstack(
            [end(rows, axis=0) for rows in examples if len(rows) for end in (np.min, np.max)]
        )
        return replace(self, bounds=np.stack([ends.min(axis=0), ends.max(axis=0)]))

    @property
    def channels(self) -> list[tuple[str, Input]]:
        """The inputs that have a value for each step of the window."""
        signals = [(name, inputs.signal_path(name)) for name in self.signals]
        daily = [("day's excess", inputs.days_excess)] if self.daily else []
        return [("own", inputs.own_path), ("peers", inputs.peer_path), *signals, *daily]

    @property
    def context(self) -> list[tuple[str, Input]]:
        """The inputs that have one value."""
        return [
            *inputs.CONTEXT.items(),
            *((f"{name} level", inputs.signal_level(name)) for name in self.signals),
            *((own[0], inputs.static_value(*own)) for own in self.static),
            *(inputs.SEASONAL.items() if self.seasonal else ()),
            *(inputs.DAILY.items() if self.daily else ()),
        ]

    def names(self) -> list[str]:
        lags = [
            f"{name} lag {lag}" for lag in range(self.window)[::-1] for name, _ in self.channels
        ]
        return [*lags, *(name for name, _ in self.context)]

    def windows(
        self,
        panel: Panel,
        rows: np.ndarray,
        times: np.ndarray,
        *,
        donor: bool = False,
        known: int | None = None,
    ) -> Windows:
        """The inputs for series `rows` at `times`.

        Scales and neighbours are taken from the first `known` dates, which by default are all.
        """
        moments = Moments(
            panel,
            rows,
            times,
            window=self.window,
            known=known,
            has_peers=not self.single_location,
            is_donor=donor,
        )
        sequence = np.stack([channel(moments) for _, channel in self.channels], axis=2)
        columns = np.column_stack(
            [sequence.reshape(len(rows), -1), *(own(moments) for _, own in self.context)]
        )
        if self.bounds is not None:
            columns = np.clip(columns, *self.bounds)
        roots = moments.roots.take(rows)
        if self.daily:
            pattern = moments.weekday_pattern[:, np.arange(self.prediction_length) % 7]
            anchor = roots.of_values(moments.at(moments.level)[:, None] * pattern)
        else:
            anchor = np.repeat(moments.now[:, None], self.prediction_length, axis=1)
        return Windows(columns.astype(np.float32), anchor, moments.scale, roots)
