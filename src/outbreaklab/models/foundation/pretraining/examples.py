"""Training examples, drawn afresh from the simulator and the corpus."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import field, replace
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field, NonNegativeFloat

from outbreaklab.core.calendar import Calendar, Frequency
from outbreaklab.errors import listed
from outbreaklab.models.foundation.context import RECENT, Context, context_at
from outbreaklab.models.foundation.inputs import encode
from outbreaklab.models.foundation.pretraining.augmentation import varied
from outbreaklab.models.foundation.pretraining.corpus import Corpus
from outbreaklab.models.foundation.pretraining.dynamics import FAMILIES
from outbreaklab.models.foundation.pretraining.simulator import simulate
from outbreaklab.models.foundation.series import FEWEST_VALUES, SeriesSet
from outbreaklab.options import options

Probability = Annotated[float, Field(ge=0, le=1)]
# Small enough that the arrays of one draw stay in the processor's cache.
_ROWS_PER_DRAW = 1536
_CELLS_PER_ROW = 64
_DEPLETING = 0.02
_LOCATIONS = (1, 1, 1, 2, 4, 8, 12, 24, 48)
_LENGTHS = (44, 44, 110, 110, 110, 220, 220, 400, 520)
_SIGNALS = (0, 0, 0, 0, 0, 0, 1, 1, 2, 3)
# An example has one step ahead from each stretch between these bounds, with that weight in the loss.
_STRETCHES: dict[Frequency, tuple[int, ...]] = {
    "daily": (1, 2, 4, 8, 11, 15, 22, 36, 61),
    "weekly": (1, 2, 3, 4, 5, 9, 17, 33, 61),
    "monthly": (1, 2, 3, 4, 5, 7, 10, 13, 61),
}
_STRETCH_WEIGHTS = np.array([1, 1, 1, 1, 0.6, 0.4, 0.35, 0.35]) / 5.7


class Examples(NamedTuple):
    """Arrays that start with (groups, locations): a group is one panel at one origin.

    Attributes:
        sequence: This and the next four are the `arrays` of `Inputs`.
        targets: On the network's scale, for each of `steps`.
        weights: The weight of each target in the loss; 0 where it was not observed.
    """

    sequence: np.ndarray
    features: np.ndarray
    steps: np.ndarray
    guesses: np.ndarray
    step_features: np.ndarray
    targets: np.ndarray
    weights: np.ndarray


@options
class Mixture:
    """What the examples are made of. Options: docs/pretraining.md.

    Attributes:
        real: The share of examples from the corpus, if there is one.
        augmentation: Scales the chance that a real panel is stretched, reshaped or thinned.
        undated: The share of examples whose time of year is hidden.
    """

    real: Probability = 0.4
    augmentation: Annotated[float, Field(ge=0, le=1.6)] = 1.1
    undated: Probability = 0.25
    families: dict[str, NonNegativeFloat] = field(
        default_factory=lambda: {
            "compartments": 17,
            "seasons": 27,
            "waves": 18,
            "outbreaks": 16,
            "epidemics": 11,
            "steady": 10,
            "takeovers": 2,
            "exponentials": 7,
            "shares": 3,
        }
    )
    frequencies: dict[Frequency, NonNegativeFloat] = field(
        default_factory=lambda: {"daily": 22, "weekly": 71, "monthly": 7}
    )

    def __post_init__(self) -> None:
        if unknown := set(self.families) - set(FAMILIES):
            raise ValueError(f"families has {listed(unknown)}; choose from {listed(FAMILIES)}")
        if not sum(self.families.values()) or not sum(self.frequencies.values()):
            raise ValueError("families and frequencies each need a weight above 0")

    def draw(self, rng: np.random.Generator, corpus: Corpus, rows: int, locations: int) -> Examples:
        """About `rows` examples, in groups of `locations`."""
        parts: list[Examples] = []
        sources = self._sources(rng, corpus)
        while sum(len(part.targets) for part in parts) * locations < rows:
            series = next(sources)
            if (part := self._examples(rng, series, locations)) is not None:
                parts.append(part)
        return Examples(*map(np.concatenate, zip(*parts, strict=True)))

    def _sources(self, rng: np.random.Generator, corpus: Corpus) -> Iterator[SeriesSet]:
        cells = _ROWS_PER_DRAW * _CELLS_PER_ROW
        while True:
            steps, signals = int(rng.choice(_LENGTHS)), int(rng.choice(_SIGNALS))
            if corpus.panels and rng.random() < self.real:
                shares: dict[Calendar, float] = defaultdict(float)
                for panel in corpus.panels:
                    shares[panel.calendar] += panel.weight
                calendar = _pick(rng, shares)
                alike = [panel for panel in corpus.panels if panel.calendar == calendar]
                weights = np.array([panel.weight for panel in alike]) / shares[calendar]
                picks = rng.choice(len(alike), math.ceil(cells / steps / 10), p=weights)
                yield varied(
                    rng, corpus, [alike[n] for n in picks], steps, signals, self.augmentation
                )
            else:
                locations, calendar = (
                    int(rng.choice(_LOCATIONS)),
                    Calendar(_pick(rng, self.frequencies)),
                )
                steps = min(steps, calendar.choose(daily=220, weekly=steps, monthly=130))
                yield simulate(
                    rng,
                    _pick(rng, self.families),
                    calendar,
                    panels=math.ceil(cells / steps / max(locations, 3)),
                    locations=locations,
                    steps=steps,
                    signals=signals,
                )

    def _examples(
        self, rng: np.random.Generator, series: SeriesSet, locations: int
    ) -> Examples | None:
        rows, times = _origins(rng, series, locations)
        if not len(rows):
            return None
        context = _as_first_reported(rng, context_at(series, rows, times), locations)
        hidden = (rng.random(len(rows) // locations) < self.undated).repeat(locations)
        bounds = _STRETCHES[series.calendar.frequency]
        ahead = rng.integers(bounds[:-1], bounds[1:], (len(rows), len(bounds) - 1))
        inputs = next(encode(replace(context, day=np.where(hidden, np.nan, context.day)), ahead))
        padded = np.pad(series.values, [(0, 0), (0, bounds[-1])], constant_values=np.nan)
        targets = inputs.to_outputs(padded[rows[:, None], times[:, None] + ahead])
        # Scores are taken on the log scale and the natural one, where large values weigh most.
        by_row = inputs.spread[:, 0] ** 0.4 * (0.6 + np.sqrt(inputs.height))
        weights = np.where(np.isfinite(targets), by_row[:, None] * _STRETCH_WEIGHTS, 0)
        arrays = (
            *inputs.arrays,
            *(own.astype(np.float32) for own in (np.nan_to_num(targets), weights)),
        )
        return Examples(*(part.reshape(-1, locations, *part.shape[1:]) for part in arrays))


def _pick[T](rng: np.random.Generator, weights: dict[T, float]) -> T:
    shares = np.array(list(weights.values()), float)
    return list(weights)[rng.choice(len(shares), p=shares / shares.sum())]


def _origins(
    rng: np.random.Generator, series: SeriesSet, locations: int
) -> tuple[np.ndarray, np.ndarray]:
    """Series and times to forecast from, in groups of `locations` that share a panel and a time."""
    seen = np.isfinite(series.values)
    usable = seen & (seen.cumsum(axis=1) >= FEWEST_VALUES)
    usable[:, -1] = False
    cases = (series.values > 0).cumsum(axis=1)
    cases[:, 8:] -= cases[:, :-8].copy()
    sizes = np.bincount(series.panel)
    # Long runs of zeros teach little, and the locations of one panel teach much the same.
    odds = np.where(cases > 0, 1, 0.2) * usable / np.sqrt(sizes[series.panel, None])
    if series.values.shape[1] > 150:
        # The short records show beginnings enough.
        odds *= np.linspace(0.1, 1, odds.shape[1])
    odds *= np.where(_is_surging(series.values), 3, 1)
    # Few dates show a population running out, and no others teach what follows.
    odds *= np.where(series.values > _DEPLETING * series.population[:, None], 12, 1)
    if not odds.any():
        return np.empty(0, int), np.empty(0, int)
    groups = math.ceil(min(_ROWS_PER_DRAW, int(usable.sum())) / locations)
    bounds = odds.cumsum()
    cells = bounds.searchsorted(np.sort(rng.random(groups)) * bounds[-1], "right")
    rows, times = np.divmod(cells, seen.shape[1])
    panel = series.panel[rows, None]
    first = (sizes.cumsum() - sizes)[panel]
    others = first + (rows[:, None] - first + np.arange(locations)) % sizes[panel]
    others = np.where(usable[others, times[:, None]], others, rows[:, None])
    return others.ravel(), times.repeat(locations)


def _is_surging(values: np.ndarray) -> np.ndarray:
    """Where a value is three times any of those three to five steps before: rare, and much watched."""
    padded = np.pad(values, [(0, 0), (5, 0)], constant_values=np.nan)
    before = np.fmax(np.fmax(padded[:, :-5], padded[:, 1:-4]), padded[:, 2:-3])
    return (values > 3 * before) & (values > 10)


def _as_first_reported(rng: np.random.Generator, context: Context, locations: int) -> Context:
    """`context` as it might have stood in real time: some rows are late, and some provisional."""
    values, peer_change, rows = context.values, context.peer_change, len(context.values)
    provisional = (rng.random(rows // locations) < 0.25).repeat(locations)
    shared = rng.normal(0, 0.03, rows // locations).repeat(locations)
    own = 0.04 * rng.standard_t(3, rows) - np.where(
        rng.random(rows) < 0.03, rng.exponential(0.6, rows), 0
    )
    error = np.where(provisional, shared + np.clip(own, -3, 1), 0)
    newest = values[:, -3:]
    # A count is no longer whole once it has been corrected for its expected revision.
    revised = newest * np.exp(error[:, None] * [0.15, 0.35, 1])
    counts = ~(newest % 1 > 0).any(axis=1, keepdims=True)
    values[:, -3:] = np.where(counts & (rng.random((rows, 1)) < 0.5), np.rint(revised), revised)
    peer_change[:, -1] += np.where(
        provisional & (context.peers["peer count"] > 0), 0.65 * shared, 0
    )
    late = np.where(rng.random(rows) < 0.08, np.minimum(rng.geometric(0.45, rows), 12), 0)
    withheld = np.arange(12)[::-1] < late[:, None]
    enough = np.isfinite(values[:, -RECENT:]).sum(axis=1) - late >= FEWEST_VALUES
    values[:, -12:][withheld & enough[:, None]] = np.nan
    return replace(context, provisional=provisional)
