"""From true incidence to what a surveillance system publishes."""

import numpy as np

from outbreaklab.core.calendar import WEEKLY, YEAR, Calendar, first_of_march, first_week
from outbreaklab.models.foundation.pretraining.dynamics import Draws

_BEFORE_MARCH = 59
_DAYS_BEFORE_NEW_YEAR, _ERRATIC_DAYS = 8, 18


def reported(
    draw: Draws, mean: np.ndarray, day: np.ndarray, calendar: Calendar, tidy: np.ndarray
) -> np.ndarray:
    """Counts or rates with expected value `mean`, shape (panels, locations, steps), on dates `day`.

    The panels of the mask `tidy` are Poisson counts, with no artefact but the calendar's.
    """
    mean = mean * _holidays(draw, day, calendar, tidy)
    if calendar.has_weekdays:
        mean = mean * _weekday_shares(draw)
    mean = mean * np.where(tidy, 1, _level_shifts(draw, calendar))
    noisy = mean * np.where(tidy, 1, _overdispersion(draw))
    plain = draw.rng.poisson(np.minimum(noisy, 1e8)).astype(np.float32)
    # Estimates and smoothed series have less noise than any count.
    counts = np.where(
        draw.chance(0.07), np.rint(mean + draw.uniform(0, 0.3) * (plain - mean)), plain
    )
    if calendar.has_weekdays:
        counts = _batched(counts, _silent_days(draw))
    return np.where(tidy, plain, _with_gaps(draw, _as_rates(draw, _with_errors(draw, counts))))


def counted_exactly(draw: Draws, mean: np.ndarray) -> np.ndarray:
    """Counts with no artefact, and with Poisson's noise or less."""
    noise = draw.rng.poisson(np.minimum(np.nan_to_num(mean), 1e8)) - mean
    return np.rint(mean + np.where(draw.chance(0.5), 1, draw.uniform(0, 0.5) * (mean < 10)) * noise)


def as_percentages(draw: Draws, share: np.ndarray) -> np.ndarray:
    """A share as it is estimated from a sample."""
    size = draw.log_uniform(100, 50_000) * draw.uniform(0.5, 2, local=True)
    found = draw.rng.binomial(size.astype(int), np.clip(np.nan_to_num(share), 0, 1))
    return np.where(np.isnan(share), np.nan, np.round(100 * found / size.astype(int), 1))


def _overdispersion(draw: Draws) -> np.ndarray:
    """Noise beyond Poisson's: independent, lingering, and shared by all locations."""
    size = draw.sometimes(0.8, draw.log_uniform(0.015, 0.35))
    local = size * np.exp(0.35 * draw.normal(local=True))
    noise = (
        local * draw.uniform(0.3, 1) * draw.normal(local=True, steps=draw.steps)
        + local * draw.uniform(0, 1.2) * draw.drift(1, 8, local=True)
        + size * draw.uniform(0, 0.6) * draw.drift(0.3, 4)
    )
    return np.exp(noise)


def _holidays(draw: Draws, day: np.ndarray, calendar: Calendar, tidy: np.ndarray) -> np.ndarray:
    """Dips or rises that recur at the turn of the year and at other times, some with a catch-up.

    Most keep to a date, and some to a week's number. Unless `tidy`, reports around the turn of
    the year may also be erratic, in no way that recurs.
    """
    if calendar == WEEKLY:
        ends = day.astype(int)
        day = np.where(
            draw.chance(0.3),
            ends - first_week(ends) + 6,
            ends - first_of_march(ends) + _BEFORE_MARCH,
        )

    def effect(date: np.ndarray, size: np.ndarray) -> np.ndarray:
        since = ((day - date + YEAR / 2) % YEAR - YEAR / 2).astype(np.float32)
        length = np.where(draw.chance(0.6), 1, draw.uniform(1, 16))
        step, sharp, width = calendar.mean_days, draw.chance(0.5), draw.uniform(4, 9)

        def share(days: np.ndarray) -> np.ndarray:
            """Of a period that ends so many days after the holiday begins."""
            overlap = np.minimum(days + 1, length) - np.maximum(days + 1 - step, 0)
            within = np.clip(overlap / np.minimum(length, step), 0, 1)
            return np.where(
                sharp, within, np.exp(-np.minimum(np.square((days - step / 2) / width), 30))
            )

        catch_up = draw.sometimes(0.35, draw.uniform(0.1, 0.5))
        varying = 1 + draw.sometimes(0.6, draw.uniform(0, 0.4)) * draw.drift(5, 30)
        return size * varying * (share(since) - catch_up * share(since - np.maximum(length, step)))

    winter = effect(draw.uniform(-9, -1), draw.sometimes(0.45, draw.uniform(-0.9, 0.35)))
    others = sum(
        effect(draw.uniform(0, YEAR), draw.sometimes(0.3, draw.uniform(-1.1, 0.4)))
        for _ in range(4)
    )
    disturbed = ~tidy * ((day + _DAYS_BEFORE_NEW_YEAR) % YEAR < _ERRATIC_DAYS)
    erratic = (
        disturbed
        * draw.sometimes(0.6, draw.uniform(0.03, 0.25))
        * (draw.normal(steps=draw.steps) + draw.normal(local=True, steps=draw.steps))
    )
    return np.exp((winter + others) * draw.uniform(0.6, 1.4, local=True) + erratic).astype(
        np.float32
    )


def _level_shifts(draw: Draws, calendar: Calendar) -> np.ndarray:
    """Lasting steps, as when a case definition changes, and series that stop for good."""
    rate = 0.004 if calendar.has_weekdays else 0.006
    steps = draw.events(draw.sometimes(0.3, rate * draw.log_uniform(0.3, 3)))
    sizes = np.zeros(steps.shape, np.float32)
    sizes[steps] = draw.rng.normal(0, 1.4, steps.sum())
    stopped = draw.chance(0.02, local=True) & (draw.time > draw.uniform(0, draw.steps, local=True))
    return np.where(stopped, 0, np.exp(np.clip(sizes.cumsum(axis=2), -4, 4)))


def _weekday_shares(draw: Draws) -> np.ndarray:
    weekday = (draw.time + draw.uniform(0, 7)).astype(int) % 7
    weekend = np.array([0, 0.1, 0.1, 0.05, 0, -0.7, -1], np.float32)
    shape = weekend * draw.uniform(0.2, 1.5, local=True) + 0.2 * draw.normal(local=True, steps=7)
    shares = np.exp(draw.sometimes(0.7, draw.uniform(0.1, 1.3)) * shape)
    shares /= shares.mean(axis=2, keepdims=True)
    return np.take_along_axis(shares, weekday, axis=2)


def _silent_days(draw: Draws) -> np.ndarray:
    """Days without a report: some of each week from some date on, and others by chance."""
    weekday = (draw.time + draw.uniform(0, 7)).astype(int) % 7
    closed = np.where(draw.chance(0.15, local=True), 6, np.floor(draw.uniform(1, 3, local=True)))
    begun = draw.time > draw.uniform(-2 * draw.steps, draw.steps, local=True)
    weekly = draw.chance(0.4) & draw.chance(0.4, local=True) & begun & (weekday < closed)
    return weekly | draw.events(draw.sometimes(0.4, draw.log_uniform(0.003, 0.08, local=True)))


def _batched(counts: np.ndarray, silent: np.ndarray) -> np.ndarray:
    """Zero when `silent`, with the backlog added to the next report."""
    published = np.where(silent, 0, counts.cumsum(axis=2, dtype=float))
    return np.diff(np.maximum.accumulate(published, axis=2), prepend=0).astype(np.float32)


def _with_errors(draw: Draws, counts: np.ndarray) -> np.ndarray:
    """One-off spikes and drops, and reports that come a step late."""
    rate = draw.sometimes(0.4, draw.log_uniform(0.002, 0.03))
    wrong = draw.events(rate)
    counts[wrong] = np.rint(counts[wrong] * np.exp(draw.rng.normal(-0.1, 1.2, wrong.sum())))
    return _batched(counts, draw.events(draw.sometimes(0.3, rate)))


def _as_rates(draw: Draws, counts: np.ndarray) -> np.ndarray:
    """Some panels give rates, which may be rounded."""
    typical = counts.mean(axis=2, keepdims=True) + 0.1
    rates = counts / typical * draw.log_uniform(0.3, 300) * draw.uniform(0.6, 1.6, local=True)
    digits = np.float32(10) ** np.floor(draw.uniform(0.7, 5))
    return np.where(draw.chance(0.35), np.rint(rates * digits) / digits, counts)


def _with_gaps(draw: Draws, values: np.ndarray) -> np.ndarray:
    """Missing reports, and locations that join late."""
    missing = draw.events(draw.sometimes(0.2, draw.log_uniform(0.005, 0.15)))
    joined = draw.sometimes(0.2, draw.uniform(-2 * draw.steps, draw.steps, local=True))
    return np.where(missing | (draw.time < joined), np.nan, values)
