"""Real panels, varied so that a few epidemics teach many lessons and cannot be memorised."""

from typing import NamedTuple

import numpy as np

from outbreaklab.core.calendar import WEEKLY, YEAR
from outbreaklab.core.facts import PERCENT
from outbreaklab.models.foundation.pretraining.corpus import Corpus, RealPanel
from outbreaklab.models.foundation.pretraining.dynamics import Draws
from outbreaklab.models.foundation.series import SeriesSet, levels

_LOCATIONS = (1, 1, 3, 8, 16, 32, 56, 56)


class _Piece(NamedTuple):
    values: np.ndarray
    signals: np.ndarray
    first_day: float
    ceiling: float


def varied(
    rng: np.random.Generator,
    corpus: Corpus,
    panels: list[RealPanel],
    steps: int,
    signals: int,
    strength: float,
) -> SeriesSet:
    """A random piece of each of `panels`, which share a calendar.

    `strength` scales the chance of each change, so 0 leaves the pieces as they were reported.
    """
    pieces = [_piece(rng, corpus, panel, steps, signals, strength) for panel in panels]
    values, others, first_days, ceilings = zip(*pieces, strict=True)
    sizes = list(map(len, values))
    return SeriesSet(
        calendar=panels[0].calendar,
        values=np.vstack(values),
        panel=np.arange(len(pieces)).repeat(sizes),
        first_day=np.repeat(first_days, sizes),
        signals=np.vstack(others),
        population=np.full(sum(sizes), np.inf),
        ceiling=np.repeat(ceilings, sizes),
    )


def _signal(
    rng: np.random.Generator,
    corpus: Corpus,
    panel: RealPanel,
    rows: np.ndarray,
    start: int,
    length: int,
) -> np.ndarray:
    """Another target in the same places. Failing that, other places are a fair model of one."""
    siblings = [
        own
        for own in corpus.panels
        if own is not panel and (own.dataset, own.calendar) == (panel.dataset, panel.calendar)
    ]
    if not siblings:
        others = _columns(panel.values, (rows + 1) % len(panel.values), start, length)
        return others if len(panel.values) > 1 else others * np.nan
    other = siblings[rng.integers(len(siblings))]
    theirs = other.locations.get_indexer(panel.locations[rows])
    start += round((panel.first_day - other.first_day) / panel.calendar.mean_days)
    return np.where(theirs[:, None] >= 0, _columns(other.values, theirs, start, length), np.nan)


def _piece(
    rng: np.random.Generator,
    corpus: Corpus,
    panel: RealPanel,
    steps: int,
    signals: int,
    strength: float,
) -> _Piece:
    length = panel.values.shape[1]
    stretched = panel.calendar == WEEKLY and rng.random() < 0.2 * strength
    pace = np.exp(rng.uniform(-0.35, 0.35)) if stretched else 1.0
    # A piece may overhang either end, or the first and last seasons would seldom be drawn.
    span = round(steps * pace)
    start = int(np.clip(rng.integers(-span // 2, length), 0, max(length - 2 * span // 3, 0)))
    alive = np.flatnonzero((panel.values[:, start : start + span] > 0).any(axis=1))
    rows = rng.permutation(alive)[: rng.choice(_LOCATIONS)] if len(alive) else np.zeros(1, int)
    values = _columns(panel.values, rows, start, span + 2)
    counts = not (values != np.rint(values))[np.isfinite(values)].any()
    others = np.empty((len(rows), signals, steps), np.float32)
    for number in range(signals):
        others[:, number] = _at_pace(
            _signal(rng, corpus, panel, rows, start, span + 2), pace, steps
        )
    # A second strain would be missing from the signals.
    if rng.random() < 0.45 * strength and not signals:
        values = _blended(rng, values, panel, rows, start)
    values = _at_pace(values, pace, steps)
    if rng.random() < 0.6 * strength:
        values = _reshaped(rng, values)
    # Counts become rates and rates counts, or the unit would tell which epidemic this is.
    if rng.random() < (0.15 if counts else 0.35) * strength:
        values = _resampled(rng, values)
    elif counts and rng.random() < 0.3 * strength:
        values = np.rint(values) * rng.uniform(0.01, 1)
    elif counts:
        values = np.rint(values)
    first_day = panel.first_day + start * panel.calendar.mean_days
    if rng.random() < 0.15 * strength:
        first_day += 7 * rng.integers(-8, 9)
    could_be_percent = (values % 1 > 0).any() and not (values > PERCENT).any()
    ceiling = PERCENT if could_be_percent and rng.random() < 0.5 else np.inf
    return _Piece(values.astype(np.float32), others, np.nan if stretched else first_day, ceiling)


def _columns(values: np.ndarray, rows: np.ndarray, start: int, length: int) -> np.ndarray:
    """`length` columns from `start`, NaN where they lie outside `values`."""
    piece = np.full((len(rows), length), np.nan, np.float32)
    inside = values[rows, max(start, 0) : max(start + length, 0)]
    piece[:, max(-start, 0) :][:, : inside.shape[1]] = inside
    return piece


def _blended(
    rng: np.random.Generator, values: np.ndarray, panel: RealPanel, rows: np.ndarray, start: int
) -> np.ndarray:
    """`values` plus the same places in another year, as if two strains had circulated together."""
    period = YEAR / panel.calendar.mean_days
    years = max(1, int(panel.values.shape[1] / period))
    other = (rng.integers(years) - start // period) * period + rng.normal(0, 0.04 * period)
    added = levels(_columns(panel.values, rows, start + round(other), values.shape[1]), WEEKLY)
    ratio = (np.nansum(values) + 1e-9) / (np.sum(added, where=np.isfinite(values)) + 1e-9)
    return values + added * np.float32(min(ratio, 5) * rng.uniform(0.2, 1))


def _at_pace(values: np.ndarray, pace: float, steps: int) -> np.ndarray:
    if pace == 1:
        return values[:, :steps]
    time, share = np.divmod(np.arange(steps) * pace, 1)
    before, after = values[:, time.astype(int)], values[:, time.astype(int) + 1]
    return before + share * (after - before)


def _reshaped(rng: np.random.Generator, values: np.ndarray) -> np.ndarray:
    """Steeper or flatter waves, each of another size."""
    draw = Draws(rng, 1, len(values), values.shape[1])
    typical = np.nansum(values, axis=1, keepdims=True) / values.shape[1] + 1e-9
    angle = draw.time * 2 * np.pi / draw.uniform(70, 250) + draw.uniform(0, 2 * np.pi)
    swell = np.exp(draw.uniform(0, 0.5) * np.sin(angle) + 0.5 * draw.normal(local=True))[0]
    return typical * (values / typical) ** np.exp(rng.uniform(-0.3, 0.25)) * swell


def _resampled(rng: np.random.Generator, values: np.ndarray) -> np.ndarray:
    """The counts that a population of another size would have had."""
    draw = Draws(rng, 1, len(values), values.shape[1])
    seen = np.isfinite(values)
    known = np.where(seen, values, 0)
    typical = known.sum(axis=1, keepdims=True) / np.maximum(seen.sum(axis=1, keepdims=True), 1)
    size = (draw.log_uniform(3, 2000) * np.exp(draw.normal(local=True)))[0]
    return np.where(seen, rng.poisson(known / (typical + 1e-9) * size), np.nan)
