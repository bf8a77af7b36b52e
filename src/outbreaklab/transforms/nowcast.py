"""What the newest values will be once their reports are complete. Method: docs/weekly-questions.md."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from outbreaklab.core import Panel
from outbreaklab.transforms.changes import Changes
from outbreaklab.transforms.scaling import smallest_units
from outbreaklab.transforms.triangle import Triangle

# Dates count as complete from the age at which less than this share is still expected to change.
_SETTLED = 0.002
# Smaller revisions are left to the models, which learn from values as they were reported.
_MATERIAL = 0.2
# With this many reports expected, none at all means that the release was skipped.
_NEVER_NONE = 15
_DEGREES_OF_FREEDOM = 4


@dataclass(frozen=True)
class Nowcast:
    """The last dates of `panel` once complete. Arrays have shape (series, those dates).

    Args:
        expected: NaN where nothing has been reported.
        spread: The scale of the error.
        least: The value below which it does not end.
        material: A mask of the series for which models get `expected`.
        guessed: Whether it rests on the look of the newest values alone, for want of vintages.
    """

    panel: Panel
    expected: np.ndarray
    spread: np.ndarray
    least: np.ndarray
    material: np.ndarray
    guessed: bool = False

    @property
    def dates(self) -> np.ndarray:
        return self.panel.dates[-self.expected.shape[1] :]

    def values(self, series: np.ndarray | None = None) -> np.ndarray:
        """The panel's values, completed for all series or for those of a mask."""
        values, rows = self.panel.values.copy(), slice(None) if series is None else series
        values[rows, -len(self.dates) :] = self.expected[rows]
        return values

    def completed(self) -> Panel:
        """The panel that models get. Its `material` series look as if they were never revised."""
        panel, values = self.panel, self.values(self.material)
        if (releases := panel.releases) is None:
            return panel.with_values(values)
        replaced = self.material[releases.series] & (releases.signal == 0)
        final = np.where(replaced, values[releases.series, releases.time], releases.value)
        kept = ~(replaced & np.append(False, releases.repeats_cell()))
        return replace(
            panel.with_values(values), releases=replace(releases, value=final).take(kept)
        )

    def changes(self) -> Changes:
        used = self.values(self.material)
        repair = "looks incomplete" if self.guessed else "nowcast"
        return Changes(repair, self.panel, np.isfinite(used) & (used != self.panel.values), used)

    def quantiles(self, levels: Sequence[float]) -> np.ndarray:
        """Shape (series, dates, levels). Errors follow Student's t on the square-root scale."""
        from scipy.special import stdtrit

        root = np.sqrt(self.expected)[..., None]
        scale = np.sqrt(self.expected + self.spread)[..., None] - root
        made = np.maximum(root + scale * stdtrit(_DEGREES_OF_FREEDOM, np.array(levels)), 0) ** 2
        made = np.clip(made, self.least[..., None], self.panel.ceiling)
        return np.where(self.panel.are_counts()[:, None, None], made.round(), made)

    def level_error(self) -> np.ndarray:
        """The relative error of each series' newest level, which its forecast inherits."""
        recent = np.s_[:, -self.panel.calendar.steps_in(7) :]
        level = np.nansum(self.expected[recent], axis=1) + smallest_units(self.panel.values)[:, 0]
        error = np.sqrt(np.nansum(self.spread[recent] ** 2, axis=1)) / level
        return np.where(self.material, error, 0)


def nowcast(panel: Panel, cutoff: np.datetime64) -> Nowcast | None:
    """From the panel's own revisions; None if it has none that matter."""
    if (triangle := Triangle.of(panel, cutoff)) is None:
        return None
    reported, factors = triangle.reported, triangle.to_come()
    dates, ages = reported.shape[1], min(reported.shape[1:])
    newest = np.s_[:, np.arange(dates - ages, dates), np.arange(ages)[::-1]]
    noise = _ladder_noise(triangle, factors, newest)[:, ::-1][:, -ages:]
    shown, factor = panel.values[:, -ages:], factors[newest]
    weight = triangle.weights.sum(axis=1)
    unsettled = weight @ (np.abs(factor - 1) + noise) / weight.sum() > _SETTLED
    if not unsettled.any():
        return None
    first = int(unsettled.argmax())
    shown, factor, noise = shown[:, first:], factor[:, first:], noise[:, first:]
    expected, spread = _with_trend(panel, factor, noise)
    falls = (np.diff(reported) < 0).reshape(len(panel), -1).sum(axis=1) > 0
    least = np.where(falls[:, None], 0, shown)
    expected = np.clip(expected, least, panel.ceiling)
    expected = np.where(panel.are_counts()[:, None], expected.round(), expected)
    typical = np.where(np.isfinite(shown), np.abs(np.log(factor)), 0).max(axis=1)
    return Nowcast(panel, expected, spread, least, typical > _MATERIAL)


def _ladder_noise(
    triangle: Triangle, factors: np.ndarray, newest: tuple[object, ...]
) -> np.ndarray:
    """The chain ladder's relative error at each age beyond counting noise, shape (series, ages)."""
    made, unit = triangle.reported * factors, triangle.unit[..., None]
    dates, ages = made.shape[1:]
    age_today = np.minimum(np.arange(dates)[::-1], ages - 1)
    outcome = made[:, np.arange(dates), age_today][..., None]
    # A date tells of the error at an age only once it has been reported again.
    known = np.isfinite(made + outcome) & (np.arange(ages) < age_today[:, None])
    size = np.where(known, (made + outcome) / 2, 0) + unit
    error = np.where(known, np.abs(made - outcome) / size, 0)
    weights = known * triangle.weights[..., None]
    error = np.minimum(error, 3 * triangle.mean(error, weights))
    counting = triangle.mean(np.sqrt(np.abs(factors - 1) * unit / size), weights)
    total = triangle.mean(error, weights)
    return np.sqrt(np.maximum(total**2 - (0.8 * counting) ** 2, (total / 3) ** 2))[:, 0]


def _with_trend(
    panel: Panel, factor: np.ndarray, noise: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each date's ladder estimate and the trend of the dates before it, weighed by precision."""
    period, ages = panel.calendar.steps_in(7), factor.shape[1]
    unit = smallest_units(panel.values)[:, 0]
    values = np.pad(
        panel.values[:, -ages - 80 :], ((0, 0), (3 * period + 1, 0)), constant_values=np.nan
    )
    start, variance = values.shape[1] - ages, np.zeros_like(values)
    wander = _trend_error(values[:, :start], period, unit)
    for column, time in enumerate(range(start, values.shape[1])):
        shown, more = values[:, time].copy(), factor[:, column]
        ladder, trend = shown * more, _trend(values[:, :time], period, unit)[:, -1]
        size = np.where(np.isnan(trend), ladder, (ladder + trend) / 2) + unit / 2
        ladder_variance = np.abs(more - 1) * unit * size + (noise[:, column] * size) ** 2
        trend_variance = unit * size + (wander * size) ** 2 + variance[:, time - period]
        trust = np.where(np.isnan(trend), 1, trend_variance / (trend_variance + ladder_variance))
        skipped = (shown == 0) & (trend > _NEVER_NONE * unit * more) & (more > 1.05)
        trust = np.where(skipped, 0, trust)
        values[:, time] = trust * ladder + (1 - trust) * np.nan_to_num(trend)
        variance[:, time] = np.nan_to_num(
            np.where(skipped, 4 * trend_variance, trust * ladder_variance)
        )
    return values[:, start:], np.sqrt(variance[:, start:])


def _trend(values: np.ndarray, period: int, unit: np.ndarray) -> np.ndarray:
    """For each date with enough before it, a guess at the next: the last of its weekday, grown."""
    span = max(period, 2)
    windows = np.lib.stride_tricks.sliding_window_view(values, span + period, axis=1)
    later, earlier = (
        part.sum(axis=2) + 5 * unit[:, None] for part in (windows[..., -span:], windows[..., :span])
    )
    return windows[..., -period] * np.nan_to_num(np.clip(later / earlier, 0.5, 2), nan=1) ** 0.7


def _trend_error(values: np.ndarray, period: int, unit: np.ndarray) -> np.ndarray:
    """The trend's relative error on complete values, which is taken as large on a short record."""
    guessed = _trend(values, period, unit)[:, :-1]
    outcome = values[:, values.shape[1] - guessed.shape[1] :]
    size = (guessed + outcome) / 2 + unit[:, None]
    weights = np.nan_to_num(size / (size + 20 * unit[:, None]))
    excess = np.nan_to_num(((guessed - outcome) ** 2 - unit[:, None] * size) / size**2)
    return np.sqrt(
        (np.maximum((excess * weights).sum(axis=1), 0) + 0.25) / (weights.sum(axis=1) + 1)
    )
