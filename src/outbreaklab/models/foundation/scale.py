"""A context on the networks' scale.

Values are logarithms, measured from the newest level in units of the series' recent volatility,
so that series of any size and unit look alike.
"""

from collections.abc import Iterable

import numpy as np

from outbreaklab.models.foundation.context import RECENT, Context
from outbreaklab.models.foundation.series import fading, levels
from outbreaklab.transforms.scaling import resolution

WINDOW = 16
"""Steps that a network reads one by one."""
_PATTERN_WEEKS = 4

Named = dict[str, np.ndarray]


def each(template: str, labels: Iterable[object], columns: np.ndarray) -> Named:
    """A name for each column."""
    return {template.format(label): own for label, own in zip(labels, columns.T, strict=True)}


def fading_mean(values: np.ndarray, known: np.ndarray, memory: float, prior: float) -> np.ndarray:
    """An exponentially weighted mean, in which `prior` counts as a fifth of a recent value."""
    weights = fading(values.shape[1], memory)
    return ((values * known) @ weights + 0.2 * prior) / (known.astype(np.float32) @ weights + 0.2)


class Scaled:
    """Paths have shape (rows, `RECENT`), and end in 0.

    Attributes:
        stride: The steps that slopes and a signal's lags are counted in.
        unit: Shape (rows, 1): what is added before a log is taken. It is one case, or more for large counts.
        size: The newest level, in units.
        counts: Whether the recent values are whole numbers.
        case: Shape (rows, 1): 1 for those, and else `unit`.
        age: Steps since the first value, and `late` since the last.
        moved: A mask of the steps whose `change` was observed.
        shares: Shape (rows, 7): the multiple of the level that each of the next days usually brings.
        excess: Shape (rows, `WINDOW`): each recent day's log value beyond its usual share.
    """

    def __init__(self, context: Context) -> None:
        self.context, self.calendar, self.values = (
            context,
            context.calendar,
            context.values[:, -RECENT:],
        )
        self.stride = self.calendar.choose(daily=4, weekly=1, monthly=1)
        self.seen = np.isfinite(self.values)
        self.level, self.unit = levels(self.values, self.calendar), resolution(self.values)[:, -1:]
        logs = np.log(self.level + self.unit)
        self.now, self.path = logs[:, -1:], logs - logs[:, -1:]
        self.change = np.diff(self.path, axis=1, prepend=self.path[:, :1])
        first, self.late = self.seen.argmax(axis=1), self.seen[:, ::-1].argmax(axis=1)
        self.age, self.moved = RECENT - 1 - first, self.seen & (np.arange(RECENT) > first[:, None])
        self.size = self.level[:, -1] / self.unit[:, 0]
        self.counts = ~(self.values[:, -52:] % 1 > 0).any(axis=1)
        self.case = np.where(self.counts[:, None], np.float32(1), self.unit)
        self.shares, self.excess = self._weekdays()
        self.volatility = (
            fading_mean(np.abs(self.change), self.moved, 10, prior=0.15)
            + np.abs(self.excess).mean(axis=1)
            + 0.15 / np.sqrt(self.size + 1)
            + 0.005
        )[:, None]
        peers = context.peer_change.cumsum(axis=1)
        self.peer_history = peers - peers[:, -1:]
        self.peers, self.peer_change = (
            self.peer_history[:, -RECENT:],
            context.peer_change[:, -RECENT:],
        )

    def _weekdays(self) -> tuple[np.ndarray, np.ndarray]:
        level, unit, rows = self.level, self.unit, len(self.level)
        if not self.calendar.has_weekdays:
            return np.ones((rows, 7), np.float32), np.zeros((rows, WINDOW), np.float32)
        days = np.arange(-7 * _PATTERN_WEEKS, 0)
        # A day is compared with the week around it, as far as that is known.
        around, own = level[:, np.minimum(days + 3, -1)], self.values[:, days]
        ratios = np.where(np.isfinite(own), (own + unit) / (around + unit), 1)
        ratios = np.sort(np.minimum(ratios, 7).reshape(rows, _PATTERN_WEEKS, 7), axis=1)
        # The median over weeks ignores holidays and backlogs.
        share = ratios[:, 1:3].mean(axis=1)
        # Where chance explains the differences between weekdays, there is no pattern to keep.
        logs = np.log(ratios)
        chance = np.square(logs[:, 2] - logs[:, 1]).mean(axis=1, keepdims=True)
        trust = np.clip(1 - 0.6 * chance / (np.log(share).var(axis=1, keepdims=True) + 1e-6), 0, 1)
        share = share**trust
        share /= share.mean(axis=1, keepdims=True)
        usual = np.maximum((level[:, -WINDOW:] + unit) * share[:, np.arange(-WINDOW, 0) % 7], unit)
        excess = np.nan_to_num(np.log((self.values[:, -WINDOW:] + unit) / usual))
        return share, np.clip(excess, -2, 2)

    def anchor(self, steps: np.ndarray) -> np.ndarray:
        """The log value of no change but the weekday's, for `steps` of shape (rows, steps)."""
        share = np.take_along_axis(self.shares, (steps - 1) % 7, axis=1)
        return np.log(np.maximum((self.level[:, -1:] + self.unit) * share, self.unit))

    def struck(self) -> np.ndarray:
        """The cases so far, of which older ones count for less as immunity wanes."""
        return (self.level * self.seen) @ fading(RECENT, 180 / self.calendar.mean_days)
