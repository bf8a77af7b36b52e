"""Training examples, drawn afresh from the simulator and the corpus."""

import math
from collections.abc import Iterator
from dataclasses import field, replace
from typing import Annotated, NamedTuple, TypeVar

import numpy as np
from pydantic import Field, NonNegativeFloat

from outbreaklab.errors import listed
from outbreaklab.options import options
from outbreaklab.training.pretraining.augmentation import varied
from outbreaklab.training.pretraining.corpus import Corpus
from outbreaklab.training.pretraining.dynamics import FAMILIES
from outbreaklab.training.pretraining.inputs import STEPS, encode
from outbreaklab.training.pretraining.series import (
    DAYS,
    FEWEST_VALUES,
    Context,
    Frequency,
    SeriesSet,
    context_at,
)
from outbreaklab.training.pretraining.simulator import simulate

T = TypeVar("T")
Probability = Annotated[float, Field(ge=0, le=1)]
# Small enough that the arrays of one draw stay in the processor's cache.
_ROWS_PER_DRAW = 1536
_CELLS_PER_ROW = 32
_LOCATIONS = (1, 1, 1, 2, 4, 8, 12, 24, 48)
_LENGTHS = (44, 44, 110, 110, 220, 220, 220)
_USUAL_HORIZON: dict[Frequency, int] = {"daily": 10, "weekly": 4, "monthly": 3}


class Examples(NamedTuple):
    """Arrays that start with (groups, locations): a group is one panel at one origin.

    Attributes:
        targets: On the network's scale, for each step ahead.
        weights: The weight of each target in the loss; 0 where it was not observed.
    """

    sequence: np.ndarray
    features: np.ndarray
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

    real: Probability = 0.5
    augmentation: Annotated[float, Field(ge=0, le=1.6)] = 1.1
    undated: Probability = 0.25
    families: dict[str, NonNegativeFloat] = field(
        default_factory=lambda: {
            "compartments": 20,
            "seasons": 25,
            "waves": 19,
            "outbreaks": 21,
            "steady": 11,
            "takeovers": 4,
            "exponentials": 9,
            "shares": 3,
        }
    )
    frequencies: dict[Frequency, NonNegativeFloat] = field(
        default_factory=lambda: {"daily": 20, "weekly": 72, "monthly": 8}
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
            steps = int(rng.choice(_LENGTHS))
            if corpus.panels and rng.random() < self.real:
                shares = dict.fromkeys(DAYS, 0.0)
                for panel in corpus.panels:
                    shares[panel.frequency] += panel.weight
                frequency = _pick(rng, shares)
                alike = [panel for panel in corpus.panels if panel.frequency == frequency]
                weights = np.array([panel.weight for panel in alike]) / shares[frequency]
                picks = rng.choice(len(alike), math.ceil(cells / steps / 10), p=weights)
                yield varied(rng, [alike[pick] for pick in picks], steps, self.augmentation)
            else:
                locations = int(rng.choice(_LOCATIONS))
                frequency = _pick(rng, self.frequencies)
                steps = min(steps, 110) if frequency == "monthly" else steps
                yield simulate(
                    rng,
                    _pick(rng, self.families),
                    frequency,
                    panels=math.ceil(cells / steps / max(locations, 3)),
                    locations=locations,
                    steps=steps,
                )

    def _examples(
        self, rng: np.random.Generator, series: SeriesSet, locations: int
    ) -> Examples | None:
        rows, times = _origins(rng, series, locations)
        if not len(rows):
            return None
        context = _as_first_reported(rng, context_at(series, rows, times), locations)
        hidden = (rng.random(len(rows) // locations) < self.undated).repeat(locations)
        inputs = encode(replace(context, day=np.where(hidden, np.nan, context.day)))
        padded = np.pad(series.values, [(0, 0), (0, STEPS)], constant_values=np.nan)
        ahead = np.arange(1, STEPS + 1)
        targets = inputs.to_outputs(padded[rows[:, None], times[:, None] + ahead])
        by_step = np.minimum(_USUAL_HORIZON[series.frequency] / ahead, 1) ** 2.5
        # Scores are taken on the log scale and the natural one, where large values weigh most.
        by_row = inputs.spread[:, 0] ** 0.4 * (0.6 + np.sqrt(inputs.height))
        weights = np.where(np.isfinite(targets), by_row[:, None] * by_step / by_step.sum(), 0)
        arrays = (inputs.sequence, inputs.features, np.nan_to_num(targets), weights)
        return Examples(
            *(part.astype(np.float32).reshape(-1, locations, *part.shape[1:]) for part in arrays)
        )


def _pick(rng: np.random.Generator, weights: dict[T, float]) -> T:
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
        odds[:, :52] *= 0.3
    odds *= np.where(_is_surging(series.values), 3, 1)
    if not odds.any():
        return np.empty(0, int), np.empty(0, int)
    groups = math.ceil(min(_ROWS_PER_DRAW, usable.sum()) / locations)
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
    peer_change[:, -1] += np.where(provisional & (context.peer_count > 0), 0.65 * shared, 0)
    late = np.where(rng.random(rows) < 0.08, np.minimum(rng.geometric(0.45, rows), 12), 0)
    withheld = np.arange(12)[::-1] < late[:, None]
    enough = np.isfinite(values).sum(axis=1) - late >= FEWEST_VALUES
    values[:, -12:][withheld & enough[:, None]] = np.nan
    return replace(context, provisional=provisional)
