"""Places whose reports, which usually come late, have stopped coming at all."""

import numpy as np

from outbreaklab.core import Panel
from outbreaklab.nowcast.completion import Completion
from outbreaklab.nowcast.late_reports import NEVER_NONE
from outbreaklab.nowcast.trend import recent_dates
from outbreaklab.nowcast.truncation import INCOMPLETE
from outbreaklab.transforms.changes import Changes


def silences(panel: Panel, late: Completion, cutoff: np.datetime64) -> list[Changes]:
    """Where a silence is the longest yet, the dates that it left open may have had the usual level.

    When cases stop, the reports of earlier ones thin out first. A silence falls at once.
    """
    if not late.material.any():
        return []
    releases, period, reach = (
        late.panel.releases,
        panel.calendar.steps_in(7),
        recent_dates(panel.calendar),
    )
    assert releases is not None
    gains = np.nan_to_num(releases.value)
    gains[1:] -= np.where(releases.repeats_cell(), gains[:-1], 0)
    ago = (cutoff - releases.day).astype(int) // panel.calendar.days
    recent = (releases.signal == 0) & (ago < reach)
    reports = np.zeros((len(panel), reach))
    np.add.at(reports, (releases.series[recent], ago[recent]), np.abs(gains[recent]))
    where, used, length = np.zeros(panel.values.shape, bool), panel.values.copy(), len(panel.dates)
    for row in np.flatnonzero(late.material & (reports[:, 0] == 0) & reports.any(axis=1)):
        active = np.flatnonzero(reports[row])
        silent, pace = active[0], reports[row, active[0] :][:period].mean()
        first = length - silent - int((late.exposure[row] < 0.9).sum())
        if (
            first >= period
            and silent >= np.diff(active).max(initial=0)
            and pace * silent > NEVER_NONE
        ):
            where[row, first:] = np.isfinite(used[row, first:])
            used[row, first:] = np.resize(used[row, first - period : first], length - first)
    return [Changes(INCOMPLETE, panel, where & np.isfinite(used), used)]
