"""Families of epidemics. Each gives log incidence by week, of shape (panels, locations, weeks).

Only the course matters here: `reporting` sets the size, and adds all noise.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit

from outbreaklab.core.calendar import YEAR

_WEEKS_PER_YEAR = YEAR / 7


@dataclass(frozen=True)
class Draws:
    """Random arrays that broadcast to (panels, locations, steps)."""

    rng: np.random.Generator
    panels: int
    locations: int
    steps: int

    @property
    def time(self) -> np.ndarray:
        return np.arange(self.steps, dtype=np.float32)

    def uniform(self, low: float, high: float, *, local: bool = False) -> np.ndarray:
        """One value for each panel or, if `local`, for each location."""
        shape = (self.panels, self.locations if local else 1, 1)
        return self.rng.uniform(low, high, shape).astype(np.float32)

    def log_uniform(self, low: float, high: float, *, local: bool = False) -> np.ndarray:
        return np.exp(self.uniform(np.log(low), np.log(high), local=local))

    def chance(self, probability: float | np.ndarray, *, local: bool = False) -> np.ndarray:
        return self.uniform(0, 1, local=local) < probability

    def sometimes(self, probability: float, values: np.ndarray) -> np.ndarray:
        """`values` in a share of the panels, and 0 in the others."""
        return np.where(self.chance(probability), values, 0)

    def normal(self, *, local: bool = False, steps: int = 1) -> np.ndarray:
        shape = (self.panels, self.locations if local else 1, steps)
        return self.rng.standard_normal(shape, dtype=np.float32)

    def events(self, rate: float | np.ndarray, *, local: bool = True) -> np.ndarray:
        shape = (self.panels, self.locations if local else 1, self.steps)
        return self.rng.random(shape, dtype=np.float32) < rate

    def drift(self, shortest: float, longest: float, *, local: bool = False) -> np.ndarray:
        """A stationary AR(1) path of variance 1, whose memory in steps lies between two bounds."""
        keep = np.exp(-1 / np.exp(self.rng.uniform(np.log(shortest), np.log(longest))))
        shocks = self.normal(local=local, steps=self.steps) * np.float32(np.sqrt(1 - keep**2))
        start = keep * self.normal(local=local)
        return lfilter([1], [1, -keep], shocks, zi=start)[0].astype(np.float32)


def compartments(draw: Draws, year: np.ndarray) -> np.ndarray:
    """SIRS strains with seasons, a winter break, drifting transmission, immune escape and imports."""
    burn_in = 60
    long = Draws(draw.rng, draw.panels, draw.locations, draw.steps + burn_in)
    year = year[..., :1] + (long.time - burn_in) / _WEEKS_PER_YEAR
    season = np.cos(2 * np.pi * (year - _peak_time(draw) + 0.1 + 0.02 * draw.normal(local=True)))
    winter_break = np.exp(-np.square(np.minimum(np.abs((year + 0.5) % 1 - 0.51) * 40, 5)))
    forcing = (
        draw.sometimes(0.8, draw.uniform(0.03, 0.35)) * season
        - draw.sometimes(0.6, draw.uniform(0, 0.25)) * winter_break
        + draw.log_uniform(0.01, 0.12) * long.drift(3, 25)
        + draw.log_uniform(0.01, 0.08) * long.drift(2, 20, local=True)
    )
    strains = [_strain(long, forcing) for _ in range(draw.rng.integers(1, 4))]
    total = sum(draw.log_uniform(0.2, 1) * strain[..., burn_in:] for strain in strains)
    floor = draw.log_uniform(0.003, 0.8) * np.mean(total, axis=2, keepdims=True)
    return np.log(total + floor)


def _strain(draw: Draws, forcing: np.ndarray) -> np.ndarray:
    reproduction = 1 + draw.log_uniform(0.15, 1.5)
    transmission = np.log(reproduction) + forcing + 0.03 * draw.normal(local=True)
    escape = draw.events(draw.log_uniform(0.005, 0.05), local=False) * draw.uniform(0, 0.4)
    waning = draw.log_uniform(0.003, 0.06) + escape
    generations = draw.log_uniform(0.5, 2.2)[..., 0]
    mixing = draw.log_uniform(0.003, 0.2)[..., 0]
    imports = draw.log_uniform(1e-6, 2e-4)[..., 0]
    susceptible = (draw.uniform(0.9, 1.1) / reproduction)[..., 0].repeat(draw.locations, axis=1)
    infected = draw.log_uniform(1e-4, 3e-3, local=True)[..., 0]
    incidence = np.empty((draw.steps, draw.panels, draw.locations), np.float32)
    for week in range(draw.steps):
        contacts = infected + mixing * (infected.mean(axis=1, keepdims=True) - infected) + imports
        growth = np.exp(generations * (transmission[..., week] + np.log(susceptible)))
        infected = susceptible * -np.expm1(-contacts * growth / susceptible)
        susceptible = susceptible - infected
        susceptible += waning[..., week] * (1 - susceptible) + 1e-6
        incidence[week] = infected
    return incidence.transpose(1, 2, 0)


def _peak_time(draw: Draws) -> np.ndarray:
    """As a share of the year: the northern winter in two panels of five, else any time."""
    return np.where(draw.chance(0.4), 0.05 + 0.07 * draw.normal(), draw.uniform(0, 1))


def seasons(draw: Draws, year: np.ndarray) -> np.ndarray:
    """Up to three waves a year over a background, which repeat closely, loosely or every second year."""
    peak, lag = _peak_time(draw), draw.log_uniform(0.005, 0.05)
    irregular = np.where(draw.chance(0.28), draw.log_uniform(0.005, 0.15), draw.uniform(0.15, 1.5))
    loose, rounded = np.minimum(irregular / 0.15, 1), draw.chance(0.3)
    alternating = draw.sometimes(0.12, draw.uniform(-1.5, 1.5))
    usual_lag = lag * draw.normal(local=True)
    total = np.zeros((draw.panels, draw.locations, draw.steps), np.float32)
    for wave in range(draw.rng.integers(1, 4)):
        offset = np.where(draw.chance(0.6), draw.uniform(0.05, 0.25), draw.uniform(0.3, 0.7))
        centre = peak + offset if wave else peak
        size = draw.log_uniform(0.15, 1) if wave else 1
        rise = draw.log_uniform(0.08, 0.7)
        fall = rise * draw.log_uniform(0.4, 1.3)
        since = year - centre - np.floor(year[..., :1] - centre)
        for season in range(-1, int(since.max()) + 2):
            shift = (
                0.07 * irregular * draw.normal() + usual_lag + loose * lag * draw.normal(local=True)
            )
            weeks = (since - season - shift) * _WEEKS_PER_YEAR
            pace = np.exp(0.25 * irregular * draw.normal() + 0.1 * loose * draw.normal(local=True))
            height = np.exp(irregular * (0.6 * draw.normal() + 0.25 * draw.normal(local=True)))
            up, down = (np.minimum(rate * pace * weeks, 30) for rate in (-rise, fall))
            bell = np.exp(-np.minimum(np.square(np.maximum(up, down)) / 6, 30)) / 2
            shape = np.where(rounded, bell, 1 / (np.exp(up) + np.exp(down)))
            total += size * height * np.exp(alternating * (-1) ** (season % 2)) * shape
    background = draw.log_uniform(0.002, 1) * np.exp(
        draw.uniform(0, 0.6) * np.cos(2 * np.pi * (year - peak))
    )
    swings = draw.drift(2, 8) + draw.uniform(0.2, 0.8) * draw.drift(2, 8, local=True)
    swings = draw.sometimes(0.6, draw.uniform(0, 0.4)) * lfilter([0.4], [1, -0.6], swings)
    return np.log(total + background) + loose * (_wandering(draw, 0.3) + swings.astype(np.float32))


def _wandering(draw: Draws, most: float) -> np.ndarray:
    """Slow changes in level, shared and local, and a long trend."""
    trend = draw.sometimes(0.5, 0.006 * draw.normal()) * draw.time
    shared = draw.log_uniform(0.1 * most, most) * draw.drift(8, 60)
    return trend + shared + draw.log_uniform(0.1 * most, most) * draw.drift(6, 60, local=True)


def waves(draw: Draws, year: np.ndarray) -> np.ndarray:
    """Waves that keep no calendar: a noisy, damped oscillation about a trend."""
    period = draw.rng.uniform(18, 70)
    damping = draw.rng.uniform(0.86, 0.98)
    smoothing = draw.rng.uniform(0, 0.7)
    poles = np.convolve([1, -2 * damping * np.cos(2 * np.pi / period), damping**2], [1, -smoothing])

    def oscillation(local: bool) -> np.ndarray:
        shocks = draw.normal(local=local, steps=draw.steps + 50)
        path = lfilter([1], poles, shocks * np.exp(0.4 * np.roll(shocks, 25, axis=2)))[..., 50:]
        return (path / path.std()).astype(np.float32)

    size = draw.log_uniform(0.15, 1.5)
    path = size * (oscillation(False) + draw.log_uniform(0.15, 1.2) * oscillation(True))
    winter = draw.sometimes(0.5, draw.uniform(0, 0.7)) * np.cos(
        2 * np.pi * (year - _peak_time(draw))
    )
    decline = draw.sometimes(0.4, draw.uniform(-0.018, 0.004)) * draw.time
    return path + winter + decline + _wandering(draw, 0.3)


def outbreaks(draw: Draws, year: np.ndarray) -> np.ndarray:
    """A new outbreak in some or all places: growth for an unknown time, then a plateau or a fall."""
    early = draw.chance(0.5)
    onset = np.where(early, draw.uniform(-6, 6), draw.uniform(0, 0.85 * draw.steps))
    onset = onset + draw.log_uniform(0.5, 10) * np.abs(draw.normal(local=True))
    rate = draw.log_uniform(0.08, 2.5) * np.exp(0.2 * draw.normal(local=True))
    # The total rise is exponential: fast outbreaks end sooner, but no size makes a turn overdue.
    rise = (1.2 - 3.5 * np.log(draw.uniform(0.03, 1))) * np.exp(0.2 * draw.normal(local=True))
    # One from a common source, such as a food, ends early and falls about as fast as it rose.
    common_source = draw.chance(0.2)
    rise = np.where(common_source, 0.6 * rise, rise)
    turn = np.minimum(rise / rate, draw.uniform(15, 70))
    weeks = draw.time - onset
    control = expit((weeks - turn) / (draw.log_uniform(0.02, 0.3) * turn + 0.2))
    fall = np.where(
        common_source,
        rate * draw.uniform(0.25, 0.9),
        np.minimum(rate, 0.5) * draw.uniform(-0.05, 0.9),
    )
    fall = -fall * draw.uniform(0.6, 1.4, local=True)
    wobble = draw.log_uniform(0.003, 0.12) * (draw.drift(3, 15) + draw.drift(3, 15, local=True))
    # Most outbreaks grow more slowly than exponentially from the start (Chowell et al. 2016).
    slowing = 1 + draw.sometimes(0.7, draw.log_uniform(0.05, 0.8)) * rate * np.maximum(weeks, 0)
    growth = rate / slowing * (1 - control) + fall * control * np.exp(
        -np.maximum(weeks - turn, 0) / 40
    )
    path = ((growth + wobble) * (weeks > 0)).cumsum(axis=2)
    struck = draw.chance(np.where(draw.chance(0.6), 1, draw.uniform(0.1, 0.7)), local=True)
    struck[:, 0] = True
    head_start = draw.uniform(0, 2.5)
    outbreak = np.where(struck & (weeks > 0), np.minimum(path, 13) - head_start, -20)
    background = np.where(early & draw.chance(0.7), -4, 0) + draw.sometimes(
        0.4, _wandering(draw, 0.2)
    )
    return np.logaddexp(outbreak, background)


def epidemics(draw: Draws, year: np.ndarray) -> np.ndarray:
    """The share of a population that is infected, as an epidemic travels and runs out of people.

    People take more care the more are ill, and measures come and go. Some begin after a quiet record.
    """
    reproduction = (1 + draw.log_uniform(0.2, 3)) * np.exp(0.08 * draw.normal(local=True))
    begun = draw.log_uniform(3, 60) + draw.sometimes(0.5, 2 * draw.normal(local=True))
    measures = (draw.time > begun) & (draw.time < begun + draw.log_uniform(5, 60))
    transmission = np.log(reproduction) * (
        1 - draw.sometimes(0.5, draw.uniform(0.5, 1.6)) * measures
    )
    transmission += draw.log_uniform(0.01, 0.15) * (
        draw.drift(3, 25) + draw.drift(2, 20, local=True)
    )
    generations, mixing, waning, caution, unevenness = (
        own[..., 0]
        for own in (
            draw.log_uniform(0.4, 2),
            draw.log_uniform(1e-4, 0.1),
            draw.log_uniform(0.002, 0.04),
            draw.sometimes(0.5, draw.log_uniform(10, 3000)),
            1 + draw.sometimes(0.5, draw.uniform(0, 2)),
        )
    )
    infected = (draw.log_uniform(3e-7, 2e-3) * np.exp(1.5 * draw.normal(local=True)))[..., 0]
    infected, susceptible, worry = np.minimum(infected, 0.05), np.ones_like(infected), 0.0
    incidence = np.empty((draw.steps, draw.panels, draw.locations), np.float32)
    for week in range(draw.steps):
        contacts = infected + mixing * (infected.mean(axis=1, keepdims=True) - infected) + 1e-7
        worry = 0.7 * worry + 0.3 * caution * infected
        log_growth = transmission[..., week] + unevenness * np.log(susceptible) - np.log1p(worry)
        infected = susceptible * -np.expm1(
            -contacts * np.exp(generations * log_growth) / susceptible
        )
        susceptible = susceptible - infected + waning * (1 - susceptible) + 1e-6
        incidence[week] = infected
    since = draw.time - draw.sometimes(0.5, draw.uniform(0, 0.85 * draw.steps))
    shares = np.take_along_axis(incidence.transpose(1, 2, 0), np.maximum(since, 0).astype(int), 2)
    return np.log(shares + 1e-9)


def steady(draw: Draws, year: np.ndarray) -> np.ndarray:
    """An endemic level: constant, or with a mild season and slow changes."""
    season = draw.sometimes(0.5, draw.uniform(0, 0.6)) * np.cos(
        2 * np.pi * (year - _peak_time(draw))
    )
    return draw.sometimes(0.55, season + _wandering(draw, 0.4))


def takeovers(draw: Draws, year: np.ndarray) -> np.ndarray:
    """A logistic rise that levels off, as a variant's share does, and may later give way."""
    rate = draw.log_uniform(0.12, 1.0)
    middle = draw.uniform(0, min(draw.steps, 70)) + 3 * draw.normal(local=True)
    stay = 6 / rate + draw.log_uniform(5, 200)
    weeks = draw.time - middle
    return np.log(expit(rate * weeks) * expit(rate * (stay - weeks)) + 1e-3)


def exponentials(draw: Draws, year: np.ndarray) -> np.ndarray:
    """Growth at a constant rate from a constant level, in some or all places, until a sudden end."""
    rate = draw.log_uniform(0.1, 1.8) * np.exp(0.15 * draw.normal(local=True))
    rise = 1 - 7 * np.log(draw.uniform(0.13, 1, local=True))
    # Many never take off, or a quiet record would foretell an outbreak.
    onset = np.where(draw.chance(0.3), -1, draw.uniform(0, 1.8 * draw.steps))
    weeks = np.maximum(draw.time - onset - 2 * np.abs(draw.normal(local=True)), 0)
    after = np.maximum(weeks - rise / rate, 0)
    path = rate * (weeks - after) - draw.uniform(0, 0.3) * after
    struck = draw.chance(np.where(draw.chance(0.5), 1, 0.3), local=True)
    struck[:, 0] = True
    # The record stops soon after the peak, so that most examples show the growth.
    return np.where(struck, np.where(after > 10, np.nan, path), draw.uniform(0, 4, local=True))


def shares(draw: Draws, year: np.ndarray) -> np.ndarray:
    """A share that rises towards a ceiling, and in most panels stays there."""
    rate = draw.log_uniform(0.1, 1.0) * np.exp(0.1 * draw.normal(local=True))
    weeks = draw.time - draw.uniform(0, min(draw.steps, 40)) - 2 * draw.normal(local=True)
    stay = 8 / rate + draw.log_uniform(8, 500)
    share = expit(rate * weeks) * expit(rate * (stay - weeks))
    share = share * (1 - draw.sometimes(0.6, draw.log_uniform(0.003, 0.4)))
    return np.where(weeks > 8 / rate + 30, np.nan, np.log(share + 1e-6))


FAMILIES: dict[str, Callable[[Draws, np.ndarray], np.ndarray]] = {
    family.__name__: family
    for family in (
        *(compartments, seasons, waves, outbreaks, epidemics),
        *(steady, takeovers, exponentials, shares),
    )
}
"""Each takes the random draws, and the date of each week in years."""
