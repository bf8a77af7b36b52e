"""From what was reported to the few readings of the recent past on which a model is asked."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from outbreaklab.core import Panel
from outbreaklab.nowcast.completion import Completion
from outbreaklab.nowcast.corrections import Corrections
from outbreaklab.nowcast.late_reports import completion
from outbreaklab.nowcast.outliers import outliers
from outbreaklab.nowcast.repairs import daily_changes, daily_doubts, lone_backlogs, with_repairs
from outbreaklab.nowcast.silences import silences
from outbreaklab.nowcast.truncation import INCOMPLETE, suspected_truncation
from outbreaklab.transforms.changes import Changes
from outbreaklab.transforms.covariates import Effects

BELIEVED = 0.3
"""The chance that a doubted report is true."""
_NOTICEABLE = 0.1


class Reading(NamedTuple):
    """One way in which the recent past may have gone.

    Args:
        weights: Its weight in each series.
        naive: Whether it is carried on by the baseline, and not by the model.
    """

    weights: np.ndarray
    panel: Panel
    naive: bool = False


@dataclass(frozen=True)
class Nowcast:
    """What the newest values of a panel will turn out to be. Each part is worked out when first used.

    Args:
        steps: How far ahead the effects of covariates are needed.
        whole: The nowcast of which this one makes fewer corrections.
    """

    reported: Panel
    cutoff: np.datetime64
    corrections: Corrections
    steps: int = 0
    whole: Nowcast | None = None
    _limited: dict[Corrections, Self] = field(default_factory=dict, init=False, repr=False)

    def limited_to(self, wanted: Corrections) -> Self:
        if (shared := self.corrections & wanted) == self.corrections:
            return self
        return self._limited.setdefault(shared, replace(self, corrections=shared, whole=self))

    @cached_property
    def late(self) -> Completion | None:
        """What the panel's own revisions say of its newest values."""
        if not self.corrections & (Corrections.LATE_REPORTS | Corrections.REVISIONS):
            return None
        return self.whole.late if self.whole else completion(self.reported, self.cutoff)

    @cached_property
    def _completed(self) -> Panel:
        small = Corrections.REVISIONS in self.corrections
        return self.late.completed(small=small) if self.late else self.reported

    @cached_property
    def effects(self) -> Effects | None:
        wanted = Corrections.COVARIATES in self.corrections
        return Effects.of(self._completed, self.steps) if wanted else None

    @cached_property
    def _usual(self) -> Panel:
        return self.effects.removed(self._completed) if self.effects else self._completed

    @cached_property
    def _backlogs(self) -> list[Changes]:
        return lone_backlogs(self._usual) if Corrections.OUTLIERS in self.corrections else []

    @cached_property
    def _credited(self) -> Panel:
        """With all corrections but the doubts."""
        return _changed(self._usual, self._backlogs)

    @cached_property
    def doubts(self) -> list[Changes]:
        """The newest values that may be an error or incomplete, and what is expected if so."""
        late = self.late
        finders: tuple[tuple[Corrections, Callable[[Panel], list[Changes]]], ...] = (
            (
                Corrections.LATE_REPORTS,
                lambda own: silences(own, late, self.cutoff) if late else [],
            ),
            (Corrections.LATE_REPORTS, suspected_truncation),
            (Corrections.OUTLIERS, outliers),
            (Corrections.OUTLIERS | Corrections.REPAIRS, daily_doubts),
        )
        found, undoubted = [], np.ones((len(self.reported), 1), bool)
        for find in (find for when, find in finders if self.corrections & when):
            for doubt in [
                replace(own, where=own.where & undoubted) for own in find(self._credited)
            ]:
                found += [doubt] if doubt.where.any() else []
                undoubted = undoubted & ~doubt.where.any(axis=1, keepdims=True)
        return [_with_totals(doubt, undoubted[:, 0]) for doubt in found]

    def doubted(self, *, incomplete: bool | None = None) -> np.ndarray:
        """A mask of all values in doubt, or of those that do or do not look `incomplete`."""
        masks = [own.where for own in self.doubts if incomplete in (None, own.repair == INCOMPLETE)]
        return np.logical_or.reduce([np.zeros(self.reported.values.shape, bool), *masks])

    @cached_property
    def panel(self) -> Panel:
        """The likeliest reading, on which models are also fitted."""
        return self.repaired(_changed(self._credited, self.doubts))

    def _expected(self, panel: Panel) -> Panel:
        return self.repaired(_changed(panel, [*self._backlogs, *self.doubts]))

    def repaired(self, panel: Panel, *, believed: bool = False) -> Panel:
        wanted = Corrections.REPAIRS in self.corrections
        return with_repairs(panel, believed=believed) if wanted else panel

    def other_readings(self) -> list[Reading]:
        """Those beside `panel`, which has the rest of the weight."""
        late, readings = self.late, []
        if late and late.material.any():
            # With the likeliest, these are Gauss and Hermite's three points for a normal error.
            for score in (-np.sqrt(3), np.sqrt(3)):
                own = self._completed.restated(late.shifted(self._completed.values, score))
                own = self.effects.removed(own) if self.effects else own
                readings.append(Reading(late.material / 6, self._expected(own)))
        if self.doubts:
            share = np.where(self.doubted().any(axis=1), BELIEVED, 0)
            withheld = self.panel.with_values(np.where(self.doubted(), np.nan, self.panel.values))
            # The naive ones make sure that the 95% interval reaches either level.
            readings += [
                Reading(share / 2, self.repaired(self._credited, believed=True)),
                Reading(share / 2, self._credited, naive=True),
                Reading(share / 3, withheld, naive=True),
            ]
        return readings

    def changes(self) -> list[Changes]:
        """Every value that a model does not get as it was reported."""
        found = [*self._backlogs, *self.doubts]
        if Corrections.REPAIRS in self.corrections:
            found += daily_changes(self._credited)
        usual = self.effects.past if self.effects else 1
        found = [replace(own, panel=self.reported, used=own.used * usual) for own in found]
        return [*(self.late.changes(self._completed.values) if self.late else ()), *found]


def _changed(panel: Panel, changes: list[Changes]) -> Panel:
    for own in changes:
        if own.where.any():
            panel = panel.restated(np.where(own.where, own.used, panel.values))
    return panel


def _with_totals(doubt: Changes, undoubted: np.ndarray) -> Changes:
    """The doubt, also of the totals that it moves noticeably, and by more than counting noise."""
    panel, where, used = doubt.panel, doubt.where.copy(), doubt.used.copy()
    for total, parts in panel.sum_rows():
        own, moved = (
            panel.values[total],
            np.where(doubt.where, used - panel.values, 0)[parts].sum(axis=0),
        )
        adds_up = np.isclose(own, np.nansum(panel.values[parts], axis=0), rtol=2 * _NOTICEABLE)
        if (
            undoubted[total]
            and (np.abs(moved) > _NOTICEABLE * own + 3 * np.sqrt(own))[adds_up].any()
        ):
            where[total], used[total] = adds_up & (moved != 0), np.maximum(own + moved, 0)
    return replace(doubt, where=where, used=used)
