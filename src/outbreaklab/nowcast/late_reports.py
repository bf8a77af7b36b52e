"""A nowcast from a panel's own revisions: the chain ladder, weighed against the trend."""

import numpy as np

from outbreaklab.core import Panel
from outbreaklab.nowcast.completion import Completion
from outbreaklab.nowcast.trend import Trend, recent_dates
from outbreaklab.nowcast.triangle import Triangle
from outbreaklab.transforms.scaling import fill_forward

# Dates count as complete from the age at which less than this share is still expected to change.
_SETTLED = 0.002
# The error of a smaller revision is lost in that of the forecast.
_MATERIAL = 0.2
# With this many reports expected, none at all means that the release was skipped.
NEVER_NONE = 15


def completion(panel: Panel, cutoff: np.datetime64) -> Completion | None:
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
    exposure = np.where(_skipped(panel, factor, triangle.unit), 0, 1 / factor)
    expected, spread, shared = _with_trend(panel, exposure, noise, triangle.unit)
    least = np.where(triangle.falls[:, None], 0, shown)
    typical = np.where(np.isfinite(shown), np.abs(np.log(factor)), 0).max(axis=1)
    return Completion(
        panel=panel,
        expected=np.where(np.isnan(shown), np.nan, panel.bounded(np.fmax(expected, least))),
        spread=spread,
        shared=shared,
        least=least,
        exposure=exposure,
        noise=noise,
        material=typical > _MATERIAL,
    )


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


def _skipped(panel: Panel, factor: np.ndarray, unit: np.ndarray) -> np.ndarray:
    """A mask of the unsettled dates whose zero is no report."""
    values, ages = panel.values[:, -recent_dates(panel.calendar) :], factor.shape[1]
    usual = fill_forward(np.where(values > 0, values, np.nan))[:, -ages:]
    return (values[:, -ages:] == 0) & (usual > NEVER_NONE * unit * factor) & (factor > 1.05)


def _with_trend(
    panel: Panel, exposure: np.ndarray, noise: np.ndarray, unit: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each date's ladder estimate and the trend, weighed by precision: as `Completion`'s first arrays."""
    cases, ages = panel.values[:, -recent_dates(panel.calendar) :] / unit, exposure.shape[1]
    settled = ((0, 0), (cases.shape[1] - ages, 0))
    shares = np.pad(exposure, settled, constant_values=1)
    trend = Trend.of(
        np.where(shares > 0, cases, np.nan),
        shares,
        np.pad(noise, settled),
        panel.calendar.steps_in(7),
    )
    mean, factor = trend.mean[:, -ages:], 1 / np.maximum(exposure, 1e-12)
    own = mean + (trend.wobble * mean) ** 2
    counting, ladder = np.abs(factor - 1) * mean, (noise * mean) ** 2
    trust = own / (own + counting + ladder)
    expected = mean + trust * (np.nan_to_num(cases[:, -ages:]) * factor - mean)
    of_trend = ((1 - trust) * mean) ** 2 * trend.variance(np.eye(cases.shape[1])[:, -ages:])
    variance = of_trend + trust * (counting + ladder)
    shared = np.sqrt((of_trend + trust**2 * ladder) / np.maximum(variance, 1e-300))
    return expected * unit, np.sqrt(variance) * unit, np.minimum(shared, 1)
