"""Taking the effect of covariates that are known in advance out of a series, to put it back later."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from outbreaklab.core import Panel
from outbreaklab.core.public_holidays import holiday_counts
from outbreaklab.transforms.quantiles import normal_scores
from outbreaklab.transforms.scaling import fill_forward, smallest_units

# No covariate moves a series by more than this factor, unless it has been seen to cut it by more.
_LARGEST_FACTOR = 20.0
# A value that is cut to less, as by a closure, says too little of what it would have been.
_TELLING_FACTOR = 0.25


@dataclass(frozen=True)
class Effects:
    """The factors by which covariates move each series.

    Args:
        past: Shape (series, dates).
        ahead: Shape (series, steps). It is 1 where a covariate is not given.
    """

    past: np.ndarray
    ahead: np.ndarray

    @classmethod
    def of(cls, panel: Panel, steps: int) -> Self | None:
        """From a regression of changes in log values on changes in the covariates, by target."""
        length, unit = len(panel.dates), smallest_units(panel.values)
        if length < 4 or not (layers := list(_layers(panel, steps))):
            return None
        level, logs = panel.values[:, 1:-1], np.zeros((len(panel), length + steps))
        for covariates in layers:
            # Second differences take out a wave's own rise and fall.
            rest = np.log(panel.values + unit / 2) - logs[:, :length]
            y, x = (np.diff(own, 2, axis=1) for own in (rest, covariates[:, :length]))
            weight = np.sqrt(level / (level + 10 * unit)) * np.isfinite(y + x.sum(axis=2))
            y, x = np.nan_to_num(y * weight), np.nan_to_num(x * weight[..., None])
            if panel.calendar.has_weekdays:
                y, x = _beyond_weekdays(y, x, np.nan_to_num(weight))
            for rows in panel.series.groupby("target").indices.values():
                slopes = _slopes(x[rows], y[rows])
                logs[rows] += np.einsum("stc,sc->st", np.nan_to_num(covariates[rows]), slopes)
        least = logs[:, :length].min(axis=1, keepdims=True, initial=-np.log(_LARGEST_FACTOR))
        factors = np.exp(np.clip(logs, least, np.log(_LARGEST_FACTOR)))
        return cls(factors[:, :length], factors[:, length:])

    def restored_to(
        self, quantiles: np.ndarray, levels: Sequence[float], counts: np.ndarray
    ) -> np.ndarray:
        """A forecast with usual covariates, shape (series, steps, levels), under those that are ahead.

        A count that is cut keeps each case by chance, which adds a binomial's variance.
        """
        factor, scores = self.ahead[..., None], normal_scores(levels)
        median = quantiles[..., np.abs(scores).argmin(), None]
        # The factors were estimated with half a case added.
        kept = counts[:, None, None] * np.maximum(factor * median - 0.5, 0)
        thinning = kept * np.maximum(1 - factor, 0)
        reach = np.sqrt(np.square(factor * (quantiles - median)) + thinning * scores**2)
        return np.maximum(factor * median + np.sign(scores) * reach, 0)

    def removed(self, panel: Panel) -> Panel:
        """The panel as it would have been with usual covariates, in every vintage."""
        counts = panel.are_counts()
        scale = np.maximum(self.past, _TELLING_FACTOR)
        telling = np.where(scale == self.past, panel.values / scale, np.nan)
        lacking = (scale - self.past) * np.nan_to_num(fill_forward(telling))
        values = (panel.values + lacking) / scale
        plain = panel.with_values(np.where(counts[:, None], values.round(), values))
        if (releases := panel.releases) is None:
            return plain
        cells = releases.series, releases.time
        stated = (releases.value + lacking[cells]) / scale[cells]
        stated = np.where(counts[releases.series], stated.round(), stated)
        value = np.where(releases.signal == 0, stated, releases.value)
        return replace(plain, releases=replace(releases, value=value))


def covariates_named(panel: Panel) -> str:
    """Those whose joint `Effects` it has."""
    return " and ".join(
        [*["holidays"] * bool(panel.holidays), *(panel.future.names if panel.future else ())]
    )


def _layers(panel: Panel, steps: int) -> Iterator[np.ndarray]:
    """Covariates of shape (series, dates + steps, any). Each layer explains what the last has left."""
    length = len(panel.dates)
    if panel.future is not None:
        given = panel.covariates(steps)
        yield (
            given
            - np.ma.median(np.ma.masked_invalid(given[:, :length]), axis=1).filled(np.nan)[:, None]
        )
    if panel.holidays:
        counts = holiday_counts(panel.holidays, panel.edges(steps))
        closed = counts.sum(axis=1) > 0
        # What all holidays share, with the catch-up after them; then what is special to each.
        shared = np.column_stack([closed, np.append(False, closed[:-1]) & ~closed])
        special = counts[:, (counts[:length] > 0).sum(axis=0) > 1] > 0
        for own in (shared, special):
            if own.any():
                yield np.broadcast_to(own.astype(float), (len(panel), *own.shape))


def _beyond_weekdays(
    y: np.ndarray, x: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Both without each series' weekly pattern, which would bias holidays that keep to some weekdays.

    Covariates that only repeat each week are all that pattern, and stay as they are.
    """
    both = np.concatenate([y[..., None], x], axis=2)
    for day in range(7):
        own, weights = both[:, day::7], weight[:, day::7, None]
        usual = (own * weights).sum(axis=1) / np.maximum(np.square(weights).sum(axis=1), 1e-300)
        own -= weights * usual[:, None]
    rest = np.where(np.abs(both[..., 1:]) > 1e-9, both[..., 1:], 0)
    return (both[..., 0], rest) if rest.any() else (y, x)


def _slopes(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each series' slopes. Its own record counts as much as the common one, less what chance explains."""
    gram, moment = np.einsum("stc,std->scd", x, x), np.einsum("stc,st->sc", x, y)
    inverse = np.linalg.pinv(gram.sum(axis=0), hermitian=True)
    common = inverse @ moment.sum(axis=0)
    # Series share their weather and holidays, so a date counts as one piece of evidence.
    scores = np.einsum("stc,st->tc", x, y - x @ common) @ inverse
    variance = 2 * (scores**2).sum(axis=0)
    evidence = np.maximum(1 - 2 * variance / np.maximum(common**2, 1e-300), 0)
    prior = gram.mean(axis=0)
    own = np.linalg.pinv(gram + prior, hermitian=True) @ (moment + prior @ common)[..., None]
    return own[..., 0] * evidence
