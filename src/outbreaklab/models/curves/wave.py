"""The long-term forecast (LTF): waves of a fixed period that fade or grow."""

import copy
import datetime as dt
import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Self

import numpy as np

from outbreaklab.core import Panel
from outbreaklab.errors import listed
from outbreaklab.evaluation import Tags, View
from outbreaklab.executor.threads import in_chunks
from outbreaklab.models.curves.fitting import CELLS_IN_CACHE, Curves, refit_phase
from outbreaklab.models.curves.grid import fit_on_grid
from outbreaklab.models.curves.polishing import polish
from outbreaklab.models.curves.trend import curve_corrections, curve_values
from outbreaklab.models.point import PointForecaster
from outbreaklab.nowcast.corrections import Corrections
from outbreaklab.options import learned, options

FULL_FIT_DAYS, PHASE_FIT_DAYS = 120, 14
RECONSTRUCTION = (
    "The wave curve (LTF) and its blend with the trend are our reconstruction: the paper does not "
    "give their formulas. A periodic curve is a scenario, and cannot foresee a new variant."
)


@options
class LTF(PointForecaster):
    """A periodic wave that fades or grows, fitted to each series.

    Args:
        segments: The days on which new variants start. Each counts only from that day on.

    Example:
        >>> LTF(segments=["2021-06-01"]).segments
        (datetime.date(2021, 6, 1),)
    """

    tags = Tags(series=True, local=True)

    segments: tuple[dt.date, ...] = ()
    repair: bool = True

    short_: list[str] = learned()

    def history_needed(self, panel: Panel) -> int:
        return math.ceil(FULL_FIT_DAYS / panel.calendar.days)

    def curves(self, panel: Panel, times: np.ndarray) -> Curves:
        """The curve that each series had at each of `times`, with days counted from the panel's start.

        One origin a series is fitted fully. Many, as for past errors, stop at the grid's best.
        """
        values, days = (
            curve_values(panel, self.repair),
            np.arange(len(panel.dates)) * float(panel.calendar.days),
        )
        starts = panel.dates.searchsorted(np.array(self.segments, "datetime64[D]"))
        chosen = np.full((6, *times.shape), np.nan)
        earlier = Curves.of(np.full((6, len(panel), 1), np.nan))
        for start, stop in pairwise(sorted({0, *starts.tolist(), len(days)})):
            part = (values[:, start:stop], days[start:stop])
            inside = (times >= start) & (times < stop)
            if inside.any():
                ends = np.clip(times - start, 0, stop - start - 1)
                chosen = np.where(
                    inside, _in_segment(earlier, *part, ends, panel.calendar.days).stacked(), chosen
                )
            if stop < len(days):
                earlier = _in_segment(
                    earlier, *part, np.full((len(panel), 1), stop - start - 1), panel.calendar.days
                )
        return Curves.of(chosen)

    @property
    def corrections(self) -> Corrections:
        return curve_corrections(self.repair)

    def points(self, panel: Panel, times: np.ndarray, steps: int) -> np.ndarray:
        curves = self.curves(panel, times).stacked()

        def ahead(rows: slice) -> np.ndarray:
            days = (times[rows, :, None] + np.arange(1, steps + 1)) * panel.calendar.days
            return np.minimum(Curves.of(curves[:, rows]).at(days), panel.ceiling)

        return in_chunks(
            ahead, len(panel), math.ceil(CELLS_IN_CACHE / times.shape[1] / steps), axis=0
        )

    def can_forecast(self, view: View) -> np.ndarray:
        panel = view.panel
        starts = panel.dates.searchsorted(np.array(self.segments, "datetime64[D]"))
        counts = np.add.reduceat(
            np.isfinite(panel.values), sorted({0, *starts[starts < len(panel.dates)]}), axis=1
        )
        return super().can_forecast(view) & (counts.max(axis=1) >= self.history_needed(panel))

    def learn(self, views: Sequence[View], seeds: Sequence[int]) -> list[Self]:
        models = [copy.copy(self) for _ in views]
        for model, view in zip(models, views, strict=True):
            panel = view.panel
            curves = self.curves(panel, np.repeat(panel.last_time()[:, None], 2, axis=1))
            covered = panel.last_time() * panel.calendar.days - curves.start[:, 0]
            model.short_ = np.array(panel.labels)[covered < 2 * curves.period[:, 0]].tolist()
        return models

    def remarks(self) -> list[str]:
        short = f"The data cover fewer than two fitted periods for: {listed(self.short_)}."
        return [RECONSTRUCTION, *([short] if self.short_ else [])]


def _in_segment(
    earlier: Curves, values: np.ndarray, days: np.ndarray, ends: np.ndarray, step: int
) -> Curves:
    """A full fit once the segment is long enough; before that, the `earlier` curve, rephased."""
    known_days = step * np.take_along_axis(np.isfinite(values).cumsum(axis=1), ends, axis=1)
    rephased = np.broadcast_to(earlier.stacked(), (6, *ends.shape))
    if np.isfinite(earlier.scale).any():
        rephased = np.where(
            known_days >= PHASE_FIT_DAYS,
            refit_phase(earlier, values, days, ends).stacked(),
            rephased,
        )
        rephased = np.where(np.isfinite(earlier.scale), rephased, np.nan)
    long_enough = known_days >= FULL_FIT_DAYS
    if not long_enough.any():
        return Curves.of(rephased)
    full = Curves.of(np.where(long_enough, fit_on_grid(values, days, ends).stacked(), np.nan))
    if ends.shape[1] == 1:
        full = polish(full, values, days, ends)
    return Curves.of(np.where(long_enough, full.stacked(), rephased))
