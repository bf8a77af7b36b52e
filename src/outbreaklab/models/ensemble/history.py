"""Views as they stood at earlier origins, rebuilt from a later view alone."""

from dataclasses import replace

import numpy as np

from outbreaklab.evaluation import View

ORIGIN_DAYS = 7
_MOST_SERIES = 300


def earlier(view: View, days: int) -> View | None:
    """The view of `days` before: that day's vintage if there is one, else today's values cut short.

    A large panel is thinned, since a sample of its series tells as much about past errors.
    """
    panel, cutoff = view.panel, view.cutoff - days
    if len(panel) > _MOST_SERIES:
        panel = panel.select(np.arange(len(panel)) % -(-len(panel) // _MOST_SERIES) == 0)
    last = panel.dates[-1] - days
    then = panel.as_of(cutoff) if panel.releases is not None else None
    if then is None or not len(then) or then.dates[-1] != last:
        then = replace(panel, releases=None).between(end=last)
    if not len(then):
        return None
    donors = (donor.as_of(cutoff) for donor in view.donors)
    return replace(
        view, panel=then, cutoff=cutoff, donors=tuple(donor for donor in donors if len(donor))
    )


def days_since_refit(date: np.datetime64, weeks: int) -> int:
    """Whole weeks, in days, back to the last date of a fixed calendar of refits.

    With a fixed calendar, the origins of a replay share their earlier fits, and a single
    forecast still gets exactly the same ones.
    """
    return ORIGIN_DAYS * (int(date.astype(int)) // ORIGIN_DAYS % weeks)
