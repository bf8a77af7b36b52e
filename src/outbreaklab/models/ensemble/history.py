"""Views as they stood at earlier origins, rebuilt from a later view alone."""

import math
from dataclasses import replace

import numpy as np

from outbreaklab.core import WEEKLY, Calendar, Panel
from outbreaklab.evaluation import View

_MOST_SERIES = 300


def origin_calendar(panel: Panel) -> Calendar:
    """The record has an origin for each week or, where series are monthly, for each month."""
    return WEEKLY if panel.calendar.has_weekdays else panel.calendar


def earlier(view: View, origins: int) -> View | None:
    """The view of some `origins` before: that day's vintage if there is one, else today's values cut short.

    A large panel is thinned, since a sample of its series tells as much about past errors.
    """
    panel = view.panel
    last = origin_calendar(panel).shift(panel.dates[-1], -origins)
    cutoff = view.cutoff - (panel.dates[-1] - last)
    if len(panel) > _MOST_SERIES:
        panel = panel.select(np.arange(len(panel)) % math.ceil(len(panel) / _MOST_SERIES) == 0)
    then = panel.as_of(cutoff) if panel.releases is not None else None
    if then is None or not len(then) or then.dates[-1] != last:
        then = replace(panel, releases=None).between(end=last)
    if not len(then):
        return None
    donors = (donor.as_of(cutoff) for donor in view.donors)
    return replace(
        view, panel=then, cutoff=cutoff, donors=tuple(donor for donor in donors if len(donor))
    )


def refit_before(panel: Panel, origins: int, every: int) -> int:
    """The origins back to the fit that served an earlier origin, on a fixed calendar of refits.

    With a fixed calendar, the origins of a replay share their earlier fits, and a single
    forecast still gets exactly the same ones.
    """
    number = int(origin_calendar(panel).steps_between(np.datetime64(0, "D"), panel.dates[-1]))
    return origins + (number - origins) % every
