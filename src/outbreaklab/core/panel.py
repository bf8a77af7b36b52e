"""Series by location and date, which can be viewed as they were known on any day."""

import datetime as dt
import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from outbreaklab.core.calendar import DAY, Calendar
from outbreaklab.core.covariates import Covariates
from outbreaklab.core.facts import PERCENT, Facts, Sums, sums_among
from outbreaklab.core.names import named
from outbreaklab.core.rounds import Rounds
from outbreaklab.core.storage import Storable

Day = np.datetime64 | dt.date | str
_EVERY = slice(None)


def _as_day(day: Day) -> np.datetime64:
    return np.datetime64(str(day)[:10])


@dataclass(frozen=True, eq=False)
class Releases(Storable):
    """Each value that a cell ever had. Records are sorted by cell, then by day of publication."""

    series: np.ndarray
    time: np.ndarray
    signal: np.ndarray
    day: np.ndarray
    value: np.ndarray

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def take(self, keep: np.ndarray) -> Self:
        return type(self)(*(column[keep] for column in vars(self).values()))

    def repeats_cell(self) -> np.ndarray:
        """Whether each record after the first restates the cell of the record before it."""
        cells = (self.series, self.time, self.signal)
        return np.logical_and.reduce([axis[1:] == axis[:-1] for axis in cells])

    def latest(self, shape: tuple[int, ...]) -> np.ndarray:
        cube = np.full(shape, np.nan)
        if len(self.day):
            last = self.take(np.append(~self.repeats_cell(), True))
            cube[last.series, last.time, last.signal] = last.value
        return cube


class Repairs(NamedTuple):
    """Arrays of shape (series, days), in which each day rests on its own past alone.

    Args:
        daily: The best estimate of that day's count.
        smooth: The mean of the last seven days, with batches spread over the days they cover.
        silent: 1 where a zero was taken for no report.
    """

    daily: np.ndarray
    smooth: np.ndarray
    silent: np.ndarray


@dataclass(frozen=True, eq=False, kw_only=True)
class Panel(Storable):
    """Series on one calendar, with the history of their revisions. Missing values are NaN.

    Args:
        series: One row per series: `location`, `target` and `population` (NaN if unknown).
        cube: Shape (series, dates, 1 + signals): the target, then each of `signals`.
        releases: The history of revisions, where the source has one.
        revised: False where `releases` only says when each value came out.
        delay: Days from a date to its publication, used when there are no `releases`.
        cumulative: The targets that are running totals.
        ceiling: The highest value that a target can take.
        censored: Shape (series, dates): suppressed counts, which are imputed and never scored.
        corrections: The negative values that were read as missing.
        future: Covariates known in advance.
        static: Covariates that are constant for a location, as in `Facts`.
        holidays: The country, or region, whose public holidays are further ones.
        sums: For each location that is a sum, the locations that add up to it. Those are no sums.
        facts: The days from which the file gave its sums, populations and bounds.
        individuals: `counted` for counts of a line list, and `named` if the locations are people.
        repaired: A daily target without its reporting artefacts, for the models that ask for it.
        layout: The options of `data=csv` that read further rows laid out like the user's file.
        names: What people call the locations that the data knows by codes.
        notes: What a reader of the results should know about the data.

    Example:
        >>> from outbreaklab.data.sources.simulated import Simulated
        >>> panel = Simulated(regions=3, length=20).load()
        >>> panel.values.shape, panel.as_of("2024-06-01").values.shape
        ((3, 20), (3, 15))
    """

    name: str
    series: pd.DataFrame
    start: np.datetime64
    calendar: Calendar
    cube: np.ndarray
    signals: tuple[str, ...] = ()
    releases: Releases | None = None
    revised: bool = True
    delay: int = 0
    cumulative: tuple[str, ...] = ()
    ceiling: float = np.inf
    censored: np.ndarray | None = None
    corrections: pd.DataFrame | None = None
    rounds: Rounds | None = None
    future: Covariates | None = None
    static: pd.DataFrame | None = None
    holidays: str | None = None
    sums: Sums | None = None
    facts: Facts | None = None
    individuals: Literal["counted", "named"] | None = None
    repaired: Repairs | None = None
    layout: dict[str, Any] | None = None
    names: dict[str, str] | None = None
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return self.cube.shape[0]

    @property
    def values(self) -> np.ndarray:
        """The target, shape (series, dates)."""
        return self.cube[:, :, 0]

    @property
    def dates(self) -> np.ndarray:
        return self.calendar.shift(self.start, np.arange(self.cube.shape[1]))

    def dates_after(self, steps: int) -> np.ndarray:
        """The `steps` dates that follow the last."""
        return self.calendar.shift(self.start, self.cube.shape[1] + np.arange(steps))

    @property
    def labels(self) -> list[str]:
        """A key for each series, as the data spells it."""
        return self._labelled(self.series["location"])

    @property
    def titles(self) -> list[str]:
        """The `labels` for charts and the brief, with names in place of codes."""
        return self._labelled(self.named(self.series["location"]))

    def named(self, locations: pd.Series) -> pd.Series:
        return named(locations, self.names)

    def _labelled(self, locations: pd.Series) -> list[str]:
        several = self.series["target"].nunique() > 1
        return list(locations + " " + self.series["target"] if several else locations)

    @cached_property
    def _last_time(self) -> np.ndarray:
        return self.cube.shape[1] - 1 - np.isfinite(self.values)[:, ::-1].argmax(axis=1)

    def last_time(self) -> np.ndarray:
        """The index of each series' newest value."""
        return self._last_time

    def are_counts(self) -> np.ndarray:
        """A mask of the series whose values are all whole numbers."""
        return (np.nan_to_num(self.values) % 1 == 0).all(axis=1)

    def bounded(self, values: np.ndarray, rows: np.ndarray | slice = _EVERY) -> np.ndarray:
        """The nearest that each series can take, for `values` whose first axis is its `rows`.

        None is negative or above the ceiling. A count is whole, and at most its population.
        """
        counts, highest = (own[rows].reshape(-1, *[1] * (values.ndim - 1)) for own in self._bounds)
        values = np.clip(values, 0, highest)
        return np.rint(values, out=values, where=counts)

    @cached_property
    def _bounds(self) -> tuple[np.ndarray, np.ndarray]:
        counts = self.are_counts()
        highest = np.minimum(np.where(counts, self.people(), np.inf), self.ceiling)
        return counts, np.where(counts, np.floor(highest), highest)

    def people(self) -> np.ndarray:
        """Each series' population, and infinity where that is unknown or bounds nothing."""
        people = self.series["population"].to_numpy(float)
        # Tests or visits, of which a series has had more than it has people, are no count of people.
        bounds = (np.fmax.reduce(self.values, axis=1, initial=0) <= people) & (people > 0)
        return np.where(bounds, people, np.inf)

    def sum_rows(self) -> Iterator[tuple[int, np.ndarray]]:
        """The row of each declared total, with those of its parts."""
        for rows in self.series.groupby("target").indices.values() if self.sums else ():
            index = pd.Index(self.series["location"].iloc[rows])
            for name in index.intersection(list(self.sums or ())):
                own = index.get_indexer(list((self.sums or {})[name]))
                if (own >= 0).any():
                    yield rows[index.get_loc(name)], rows[own[own >= 0]]

    def last_value(self) -> np.ndarray:
        return self.values[np.arange(len(self)), self.last_time()]

    def time_of(self, dates: np.ndarray | np.datetime64) -> np.ndarray:
        """The index of each date, which may lie outside the panel."""
        return self.calendar.steps_between(self.start, dates)

    def steps_to(self, dates: np.ndarray) -> np.ndarray:
        """Steps from each series' newest value to each date, shape (series, dates)."""
        return self.time_of(dates) - self.last_time()[:, None]

    def rows_of(self, keys: pd.DataFrame) -> np.ndarray:
        """The series index for each row's `location` and `target`; -1 where there is none."""
        locations, targets, rows = self._rows_by_key
        return rows[_positions(locations, keys["location"]), _positions(targets, keys["target"])]

    @cached_property
    def _rows_by_key(self) -> tuple[pd.Index, pd.Index, np.ndarray]:
        """A table of rows by location and target. Its last row and column are for unknown ones."""
        (place, locations), (kind, targets) = (
            pd.factorize(self.series[key]) for key in ("location", "target")
        )
        rows = np.full((len(locations) + 1, len(targets) + 1), -1)
        rows[place, kind] = np.arange(len(self.series))
        return locations, targets, rows

    def as_of(self, day: Day) -> Self:
        """What had been published by `day`: no trace remains of later values, series or dates."""
        day = _as_day(day)
        # A donor that ended long ago gives every origin the same object, and so the same work.
        if self.releases is None and day - self.delay * DAY >= self.dates_after(1)[0]:
            return self._all_known
        return self._known_by(day)

    @cached_property
    def _all_known(self) -> Self:
        return self._known_by(self.dates_after(1)[0] + self.delay * DAY)

    def _known_by(self, day: np.datetime64) -> Self:
        known = self.until(day).settled()
        releases = known.releases if known.revised else None
        return replace(
            known, releases=releases, censored=None, corrections=None, rounds=None, notes=()
        )

    def until(self, day: Day) -> Self:
        """The dataset as it stood on `day`, from which earlier days can still be replayed."""
        day = _as_day(day)
        if self.releases is None:
            known = self.between(end=day - self.delay * DAY)
        else:
            releases = self.releases.take(self.releases.day <= day)
            cube = releases.latest(self.cube.shape)
            known = replace(self, releases=releases, cube=cube, repaired=None)
            known = known.between(ever=True)
        if self.facts:
            known = known._with_facts(self.facts, self.facts.until(day))
        places, names = known.series["location"], self.names
        return replace(
            known._without_empty_signals(),
            future=known.future and known.future.until(day, places),
            sums=(known.sums and sums_among(known.sums, set(places))) or None,
            names=names and {code: names[code] for code in places if code in names},
        )

    def _with_facts(self, later: Facts, facts: Facts) -> Self:
        known, parents = self, later.sums()
        if not (heard_of := facts.knows(self.series["location"])).all():
            known = self.select(heard_of).between()
        totals = {name: parts for name, parts in (self.sums or {}).items() if name not in parents}
        return replace(
            known,
            facts=facts,
            static=facts.static,
            series=facts.described(known.series),
            sums=totals | facts.sums(),
            ceiling=PERCENT if later.unbounded != facts.unbounded else self.ceiling,
        )

    def settled(self) -> Self:
        """The panel for a forecast from its newest day, by which all that it holds was known."""
        return replace(self.between(), facts=None, future=self.future and self.future.latest())

    def held_back(self, reported: np.ndarray) -> Self:
        """The panel in which each value of the target comes out on its day in `reported`."""
        signal, series, time = np.nonzero(np.isfinite(self.cube).transpose(2, 0, 1))
        day = np.where(signal == 0, reported[series, time], self.dates[time]) + self.delay * DAY
        releases = Releases(series, time, signal, day, self.cube[series, time, signal])
        return replace(self, releases=releases, revised=False)

    def covariates(self, steps: int) -> np.ndarray:
        """Shape (series, dates + steps, names) of `future`; NaN where it is not given."""
        assert self.future is not None
        return self.future.at(self.series["location"], self.edges(steps))

    @property
    def static_names(self) -> list[str]:
        return [] if self.static is None else sorted(set(self.static["name"]))

    def static_values(self, names: Sequence[str]) -> np.ndarray:
        """Shape (series, names); NaN where a location has no such value or label."""
        if self.static is None:
            return np.full((len(self), len(names)), np.nan)
        table = self.static.pivot(index="location", columns="name", values="value")
        return table.reindex(index=self.series["location"], columns=names).to_numpy(float)

    def edges(self, steps: int) -> np.ndarray:
        """The date before the first, every date, and `steps` more."""
        return self.calendar.shift(self.start, np.arange(-1, self.cube.shape[1] + steps))

    def _without_empty_signals(self) -> Self:
        stated = np.append(True, np.isfinite(self.cube[:, :, 1:]).any(axis=(0, 1)))
        if stated.all():
            return self
        releases = self.releases and self.releases.take(stated[self.releases.signal])
        return replace(
            self,
            cube=self.cube[:, :, stated],
            signals=tuple(compress(self.signals, stated[1:])),
            releases=releases and replace(releases, signal=(stated.cumsum() - 1)[releases.signal]),
        )

    def between(
        self, start: Day | None = None, end: Day | None = None, *, ever: bool = False
    ) -> Self:
        """The dates in a closed range, without the series and outer dates that have no value.

        With `ever`, a value that was later withdrawn counts too, so that replays still see it.
        """
        dates = self.dates
        first = 0 if start is None else int(dates.searchsorted(_as_day(start)))
        stop = None if end is None else int(dates.searchsorted(_as_day(end), "right"))
        seen = np.isfinite(self.values)
        if ever and self.releases is not None:
            stated = self.releases.take(self.releases.signal == 0)
            seen[stated.series, stated.time] = True
        seen = seen[:, first:stop]
        times = first + np.flatnonzero(seen.any(axis=0))
        span = slice(int(times[0]), int(times[-1]) + 1) if len(times) else slice(0, 0)
        return self._crop(seen.any(axis=1), span)

    def select(self, keep: np.ndarray) -> Self:
        """The series for which the mask `keep` is true, on the same dates."""
        return self._crop(np.asarray(keep), slice(0, self.cube.shape[1]))

    def _crop(self, keep: np.ndarray, span: slice) -> Self:
        rows = slice(None) if keep.all() else keep
        releases = self.releases
        if releases is not None:
            inside = (releases.time >= span.start) & (releases.time < span.stop)
            releases = releases.take(keep[releases.series] & inside)
            renumbered = (np.cumsum(keep) - 1)[releases.series]
            releases = replace(releases, series=renumbered, time=releases.time - span.start)
        cube = self.cube[rows, span]
        cube.flags.writeable = False
        return replace(
            self,
            series=self.series if keep.all() else self.series[keep].reset_index(drop=True),
            start=self.calendar.shift(self.start, span.start),
            cube=cube,
            releases=releases,
            censored=None if self.censored is None else self.censored[rows, span],
            repaired=self.repaired and Repairs(*(own[rows, span] for own in self.repaired)),
        )

    def with_values(self, values: np.ndarray) -> Self:
        """The same panel with another target, to which the revision history no longer applies."""
        cube = np.concatenate([values[:, :, None], self.cube[:, :, 1:]], axis=2)
        return replace(self, cube=cube, releases=None, repaired=None)

    def restated(self, values: np.ndarray) -> Self:
        """The same panel with another estimate of its target, and its history as it was reported."""
        return replace(self.with_values(values), releases=self.releases)

    def map_vintages(self, function: Callable[[np.ndarray], np.ndarray]) -> Self:
        """The panel whose target, on any day, is `function` of the target as it then stood."""
        latest = self.with_values(function(self.values))
        if self.releases is None:
            return latest
        is_target = self.releases.signal == 0
        own = self.releases.take(is_target)
        values, before = np.full((2, *self.values.shape), np.nan)
        parts = [self.releases.take(~is_target)]
        for day, records in pd.Series(own.day).groupby(own.day).indices.items():
            values[own.series[records], own.time[records]] = own.value[records]
            now = function(values.copy())
            series, time = np.nonzero((now != before) & ~(np.isnan(now) & np.isnan(before)))
            days = np.full(len(series), np.datetime64(day, "D"))
            parts.append(Releases(series, time, np.zeros_like(series), days, now[series, time]))
            before = now
        joined = Releases.concat(parts)
        order = np.lexsort((joined.day, joined.time, joined.series, joined.signal))
        return replace(latest, releases=joined.take(order))

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=(*self.notes, *notes))

    def to_frame(self) -> pd.DataFrame:
        """The newest values as a long table, with a row wherever any signal is known."""
        rows, times = np.nonzero(np.isfinite(self.cube).any(axis=2))
        frame = self.series.iloc[rows].reset_index(drop=True)
        frame.insert(0, "date", self.dates[times])
        frame[["value", *self.signals]] = self.cube[rows, times]
        return frame

    def fingerprint(self) -> str:
        """A hash of all that results depend on, the same however the file was spelled or sorted."""
        if self.rounds is None and self.censored is None and not self.sums:
            return self._fingerprint
        suppressed = () if self.censored is None else np.flatnonzero(self.censored)
        rounds = vars(self.rounds).values() if self.rounds else ()
        parts = (np.asarray(part).tolist() for part in (*rounds, suppressed))
        return hashlib.sha256(repr([self._fingerprint, self.sums, *parts]).encode()).hexdigest()

    def values_fingerprint(self) -> str:
        """`fingerprint` without the rounds and the censoring."""
        return self._fingerprint

    @cached_property
    def _fingerprint(self) -> str:
        days = self.calendar.days
        shape = (self.start, days, self.delay, self.signals, self.cumulative, self.ceiling)
        digest = hashlib.sha256((repr(shape) + self.series.to_csv()).encode())
        parts = [self.cube, *(vars(self.releases).values() if self.releases else ())]
        for part in parts:
            defined = np.nan_to_num(part, nan=-np.inf) if part.dtype.kind == "f" else part
            digest.update(defined.tobytes())
        if self.future is not None:
            digest.update(self.future.rows.to_csv(index=False).encode())
        if self.static is not None:
            digest.update(self.static.to_csv(index=False).encode())
        digest.update((self.holidays or "").encode())
        return digest.hexdigest()


def _positions(known: pd.Index, names: pd.Series) -> np.ndarray:
    codes, distinct = pd.factorize(names, use_na_sentinel=False)
    return known.get_indexer(distinct)[codes]
