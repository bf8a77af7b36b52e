"""Taking the effect of covariates that are known in advance out of a series, to put it back later."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from outbreaklab.core import Panel
from outbreaklab.transforms.scaling import smallest_units

# No covariate moves a series by more than this factor, however far beyond its range it lies.
_LARGEST_FACTOR = 20.0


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
        if panel.future is None or len(panel.dates) < 4:
            return None
        given, length = panel.covariates(steps), len(panel.dates)
        usual = np.ma.median(np.ma.masked_invalid(given[:, :length]), axis=1).filled(np.nan)
        covariates = given - usual[:, None]
        unit = smallest_units(panel.values)
        # Second differences take out a wave's own rise and fall.
        y, x = (
            np.diff(v, 2, axis=1) for v in (np.log(panel.values + unit / 2), covariates[:, :length])
        )
        level = panel.values[:, 1:-1]
        weight = np.sqrt(level / (level + 10 * unit)) * np.isfinite(y + x.sum(axis=2))
        y, x = np.nan_to_num(y * weight), np.nan_to_num(x * weight[..., None])
        slopes = np.zeros((len(panel), x.shape[2]))
        for rows in panel.series.groupby("target").indices.values():
            slopes[rows] = _slopes(x[rows], y[rows])
        logs = np.einsum("stc,sc->st", np.nan_to_num(covariates), slopes)
        factors = np.exp(np.clip(logs, -np.log(_LARGEST_FACTOR), np.log(_LARGEST_FACTOR)))
        return cls(factors[:, :length], factors[:, length:])

    def removed(self, panel: Panel) -> Panel:
        """The panel as it would have been with usual covariates, in every vintage."""
        counts = panel.are_counts()
        values = panel.values / self.past
        plain = panel.with_values(np.where(counts[:, None], values.round(), values))
        if (releases := panel.releases) is None:
            return plain
        stated = releases.value / self.past[releases.series, releases.time]
        stated = np.where(counts[releases.series], stated.round(), stated)
        value = np.where(releases.signal == 0, stated, releases.value)
        return replace(plain, releases=replace(releases, value=value))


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
