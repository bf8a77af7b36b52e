"""Making the forecasts of totals and of their parts agree."""

from typing import NamedTuple

import numpy as np

from outbreaklab.core import Panel
from outbreaklab.errors import listed

# A total may lack or hold this share beyond its parts, as where some cases have no address.
_TOLERANCE, _RECENT = 0.02, 26


class Sum(NamedTuple):
    """The row of a total, and those of its parts.

    Args:
        leads: Whether the total's own forecast stands. If a part has lately been missing from it,
            its history says less than theirs, and it is their sum.
    """

    total: int
    parts: np.ndarray
    leads: bool


def sums_in(panel: Panel, *, leading: bool = True) -> tuple[Sum, ...]:
    """The declared sums that the recent values bear out, from the fewest parts to the most.

    A rate, or a total of more parts, is none. Unless `leading`, no total leads.
    """
    found, recent = [], panel.values[:, -_RECENT:]
    for total, parts in panel.sum_rows():
        added, known = np.nansum(recent[parts], axis=0), np.isfinite(recent[total])
        gap = np.abs(recent[total] - added)[known].sum()
        if known.any() and gap <= _TOLERANCE * added[known].sum():
            whole = coverage(panel.values[parts])[-_RECENT:].min() >= 1 - _TOLERANCE
            leads = leading and whole and known[-1] and np.isinf(panel.ceiling)
            found.append(Sum(total, parts, bool(leads)))
    return tuple(sorted(found, key=lambda own: len(own.parts)))


def coverage(parts: np.ndarray) -> np.ndarray:
    """For each date, the share of a total that the `parts` with a value stand for."""
    seen = np.isfinite(parts)
    newest = seen & (seen[:, ::-1].cumsum(axis=1)[:, ::-1] <= _RECENT)
    sizes = np.where(newest, parts, 0).sum(axis=1) / np.maximum(newest.sum(axis=1), 1) + 1e-9
    return sizes @ seen / sizes.sum()


def reconcile(paths: np.ndarray, starts: np.ndarray, sums: tuple[Sum, ...], panel: Panel) -> None:
    """Share each total's paths out among its parts, in proportion to theirs.

    Args:
        paths: Shape (series, steps, paths). They are changed in place.
        starts: Shape (series, paths): what must stay with each path.
    """
    counts = panel.are_counts()
    for total, parts, _ in (own for own in sums if own.leads):
        own = paths[parts]
        # The highest path of the total goes with the highest of its parts, and so changes them least.
        ranks = own.sum(axis=(0, 1)).argsort(kind="stable").argsort()
        order = paths[total].sum(axis=0).argsort(kind="stable")[ranks]
        starts[total] = starts[total, order]
        usual = np.nansum(panel.values[parts], axis=1)[:, None, None] + 1e-9
        shares = np.where(own.any(axis=0), own, usual).cumsum(axis=0)
        reached = paths[total][:, order] * shares / shares[-1]
        if counts[parts].all():
            # Each path rounds from its own point, so that a small part keeps its mean.
            reached = np.floor(
                reached + np.random.default_rng(0).uniform(1e-6, 1 - 1e-6, len(order))
            )
        paths[parts] = np.diff(reached, axis=0, prepend=0)
    if sums:
        paths[:] = panel.bounded(paths)
    for total, parts, _ in sums:
        paths[total] = paths[parts].sum(axis=0)


def reconciled_series(sums: tuple[Sum, ...], series: int) -> np.ndarray:
    """A mask of the series whose distribution `reconcile` changes."""
    changed = np.zeros(series, bool)
    for total, parts, leads in reversed(sums):
        changed[total] = not leads or changed[parts].any()
        changed[parts] |= leads
    return changed


def sum_notes(panel: Panel) -> list[str]:
    """The declared totals that `sums_in` leaves out."""
    places = panel.series["location"]
    kept = {places.iloc[own.total] for own in sums_in(panel)}
    apart = sorted(set(panel.sums or ()) & set(places) - kept)
    note = f"Forecast on their own, since their values are not the sums of their parts': {listed(apart)}."
    return [note] if apart and panel.are_counts().all() else []
