"""Rolling origins for panels, and K folds for tables."""

import datetime as dt
import warnings
from dataclasses import dataclass, replace
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, PositiveInt

from outbreaklab.core import Calendar, Panel, Table
from outbreaklab.core.calendar import DAY
from outbreaklab.core.storage import Storable
from outbreaklab.errors import UserError
from outbreaklab.hubs.rounds import newest_dates, round_notes
from outbreaklab.options import options

DEFAULT_ORIGINS = 20
DEFAULT_SPLITS = 10


@options
class CrossValidation:
    """The `cv` config group. Options: docs/configuration.md."""

    scheme: Literal["auto", "rolling", "kfold", "grouped", "stratified"] = "auto"
    folds: PositiveInt | None = None
    start: dt.date | None = None
    end: dt.date | None = None
    stride: PositiveInt | None = None
    refit_every: PositiveInt = 4
    window: Annotated[int, Field(ge=2)] | None = None
    min_history: Annotated[int, Field(ge=2)] = 12
    holdout: Annotated[float, Field(gt=0, lt=1)] | None = None
    shuffle_seed: int = 0


@dataclass(frozen=True, kw_only=True)
class Origin(Storable):
    """One forecast occasion. Its data is what was published by `cutoff`."""

    reference_date: np.datetime64
    cutoff: np.datetime64
    horizons: tuple[int, ...]
    target_dates: np.ndarray

    def shifted(self, calendar: Calendar, steps: int, cutoff: np.datetime64) -> Self:
        """The same horizons, from so many `steps` later."""
        return replace(
            self,
            reference_date=calendar.shift(self.reference_date, steps),
            cutoff=cutoff,
            target_dates=calendar.shift(self.target_dates, steps),
        )


def round_column(panel: Panel) -> str:
    return panel.rounds.column if panel.rounds else "reference_date"


def default_horizon(panel: Panel) -> int:
    return panel.calendar.choose(daily=14, weekly=4, monthly=3)


def origin_after(
    panel: Panel, date: np.datetime64, cutoff: np.datetime64, horizon: int | None
) -> Origin:
    """Outside a hub, the reference date is the last observed one and horizons run from 1."""
    horizons = np.arange(1, (horizon or default_horizon(panel)) + 1)
    return Origin(
        reference_date=date,
        cutoff=cutoff,
        horizons=tuple(horizons.tolist()),
        target_dates=panel.calendar.shift(date, horizons),
    )


def hub_origins(panel: Panel) -> tuple[list[Origin], np.ndarray]:
    """Every round of the panel's hub, and whether each has the data that a round normally has."""
    rounds = panel.rounds
    assert rounds is not None
    origins = [
        Origin(
            reference_date=date,
            cutoff=cutoff,
            horizons=rounds.horizons,
            target_dates=panel.calendar.shift(
                date + rounds.offset * DAY, np.array(rounds.horizons)
            ),
        )
        for date, cutoff in zip(rounds.dates, rounds.cutoffs, strict=True)
    ]
    return origins, newest_dates(panel, rounds.cutoffs) >= rounds.dates - rounds.lag * DAY


def origins_on(panel: Panel, dates: np.ndarray, horizon: int) -> list[Origin]:
    """The origins of forecasts with those reference `dates`, as far as the panel has data for them."""
    if panel.rounds:
        origins, fresh = hub_origins(panel)
        return [
            own
            for own, has in zip(origins, fresh, strict=True)
            if has and own.reference_date in dates
        ]
    newest, cutoffs = _first_releases(panel)
    dates = dates[(dates >= panel.start) & (dates <= newest[-1])]
    return [
        origin_after(panel, date, cutoffs[newest.searchsorted(date)], horizon) for date in dates
    ]


def _first_releases(panel: Panel) -> tuple[np.ndarray, np.ndarray]:
    """Each date that was once the newest, and the day on which it became so."""
    releases = panel.releases
    cutoffs = panel.dates + panel.delay * DAY if releases is None else np.unique(releases.day)
    dates, first = np.unique(newest_dates(panel, cutoffs), return_index=True)
    return dates, cutoffs[first]


def _oldest_dates(panel: Panel, cutoffs: np.ndarray) -> np.ndarray:
    """Where the history began, as it was known on each of `cutoffs`."""
    if panel.releases is None:
        return np.full(len(cutoffs), panel.start)
    order = np.argsort(panel.releases.day, kind="stable")
    oldest = np.minimum.accumulate(panel.dates[panel.releases.time[order]])
    return oldest[panel.releases.day[order].searchsorted(cutoffs, "right") - 1]


def rolling_origins(
    panel: Panel, cv: CrossValidation, horizon: int | None, unsettled: int = 0
) -> tuple[list[Origin], list[str]]:
    """The origins of a backtest, oldest first, and notes on those that were skipped.

    The last `unsettled` dates are no outcomes yet.
    """
    if cv.scheme not in ("auto", "rolling"):
        raise UserError(
            f"cv={cv.scheme} would train on the future of a series. Use cv=rolling or cv=sliding."
        )
    if cv.start and cv.end and cv.start > cv.end:
        raise UserError(f"cv.start={cv.start} is after cv.end={cv.end}.")
    if panel.rounds is not None and horizon is not None:
        raise UserError("A hub sets its own horizons. Remove horizon=, or use score.horizons.")
    notes: list[str] = []
    if panel.rounds is None:
        origins = _release_origins(panel, cv, horizon, unsettled)
    else:
        origins, notes = _round_origins(panel, cv)
    stride = cv.stride or (1 if panel.rounds or len(origins) < 70 else panel.calendar.steps_in(7))
    origins = origins[::stride] if cv.start else origins[::-stride][::-1]
    most = cv.folds or (None if cv.start or panel.rounds else DEFAULT_ORIGINS)
    return origins[-most:] if most else origins, notes


def _within(origin: Origin, cv: CrossValidation) -> bool:
    date = dt.date.fromisoformat(str(origin.reference_date))
    return (cv.start or date) <= date <= (cv.end or date)


def _round_origins(panel: Panel, cv: CrossValidation) -> tuple[list[Origin], list[str]]:
    origins, fresh = hub_origins(panel)
    usable: list[Origin] = []
    skipped: list[Origin] = []
    for origin, is_fresh in zip(origins, fresh, strict=True):
        observed = origin.target_dates[0] <= panel.dates[-1]
        if _within(origin, cv) and (observed or cv.end):
            (usable if is_fresh else skipped).append(origin)
    if not usable:
        known = [o.reference_date for o, is_fresh in zip(origins, fresh, strict=True) if is_fresh]
        span = f"{known[0]} to {known[-1]}" if known else "no date"
        raise UserError(
            f"No round of {panel.name} between cv.start and cv.end has data to forecast from and "
            f"to score against. Its rounds with data run from {span}."
        )
    dates = (
        np.array([o.reference_date for o in own], "datetime64[D]") for own in (usable, skipped)
    )
    return usable, round_notes(panel, *dates)


def _release_origins(
    panel: Panel, cv: CrossValidation, horizon: int | None, unsettled: int
) -> list[Origin]:
    """An origin for each release that brought a newer date."""
    dates, cutoffs = _first_releases(panel)
    steps = horizon or default_horizon(panel)
    # Unless the user bounds the backtest, only origins with every horizon observed are taken.
    last = panel.calendar.shift(panel.dates[-1], -1 if cv.start or cv.end else -steps - unsettled)
    enough = panel.calendar.shift(dates, 1 - cv.min_history) >= _oldest_dates(panel, cutoffs)
    usable = enough & (dates <= last)
    if not usable.any():
        if len(panel.dates) >= cv.min_history + steps:
            raise UserError(
                f"{panel.name} cannot be replayed: its as_of days leave no forecast with a later, "
                "complete outcome. Add earlier vintages, or remove the as_of column."
            )
        raise UserError(
            f"{panel.name} is too short to backtest: it spans {panel.calendar.duration(len(panel.dates))}, "
            f"and cv.min_history={cv.min_history} with horizon={steps} needs "
            f"{cv.min_history + steps}. Add data, or lower those options."
        )
    pairs = zip(dates[usable], cutoffs[usable], strict=True)
    origins = [origin_after(panel, date, cutoff, horizon) for date, cutoff in pairs]
    if not (chosen := [origin for origin in origins if _within(origin, cv)]):
        raise UserError(
            f"No origin lies between cv.start and cv.end. {panel.name} can be backtested from "
            f"{origins[0].reference_date} to {origins[-1].reference_date}."
        )
    return chosen


@dataclass(frozen=True)
class Split:
    """Row numbers of one fold of a table."""

    train: np.ndarray
    test: np.ndarray


def table_splits(table: Table, cv: CrossValidation) -> tuple[list[Split], str]:
    """The folds of a table, and their protocol's name."""
    from sklearn import model_selection

    if cv.scheme == "rolling":
        raise UserError("A table has no dates to roll over. Use cv=kfold, grouped or stratified.")
    if cv.scheme == "grouped" and not table.group:
        raise UserError("cv=grouped needs data.group=COLUMN.")
    if cv.scheme == "stratified" and not table.classifies:
        raise UserError("cv=stratified needs a target of classes. Set data.task=classification.")
    grouped = bool(table.group) and cv.scheme != "kfold"
    stratified = table.classifies and cv.scheme in ("auto", "stratified")
    groups = table.frame[table.group].to_numpy() if grouped else None
    if cv.holdout:
        return [
            _holdout(table, cv, groups)
        ], f"one random split, {cv.holdout:.0%}{' of groups' if grouped else ''} held out"
    units = len(table) if groups is None else len(set(groups))
    if stratified:
        units = min(units, int(table.frame[table.target].value_counts().max()))
    folds = cv.folds or min(DEFAULT_SPLITS, units)
    if not 2 <= folds <= units:
        raise UserError(
            f"{table.name} cannot be split into cv.folds={folds}: it takes at least 2, and its "
            f"{'groups' if grouped else 'rows'} allow {units}."
        )
    kinds = [word for word, applies in (("Stratified", stratified), ("Group", grouped)) if applies]
    splitter = getattr(model_selection, "".join([*kinds, "KFold"]))(
        folds, shuffle=True, random_state=cv.shuffle_seed
    )
    # A class with fewer rows than folds is simply absent from some of them.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        splits = [Split(*rows) for rows in splitter.split(table.frame, table.outcome, groups)]
    return splits, " ".join([*kinds, f"{folds}-fold"]).replace("Group", "grouped").lower()


def _holdout(table: Table, cv: CrossValidation, groups: np.ndarray | None) -> Split:
    from sklearn import model_selection

    rows, choice = np.arange(len(table)), {"test_size": cv.holdout, "random_state": cv.shuffle_seed}
    try:
        if groups is not None:
            return Split(
                *next(model_selection.GroupShuffleSplit(1, **choice).split(rows, groups=groups))
            )
        classes = table.outcome if cv.scheme == "stratified" else None
        return Split(*model_selection.train_test_split(rows, stratify=classes, **choice))
    except ValueError as error:
        raise UserError(
            f"{table.name} cannot be split by cv.holdout={cv.holdout}: {error}"
        ) from error
