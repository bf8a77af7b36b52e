"""Gathering what the brief says of an issued forecast."""

from pathlib import Path

import numpy as np
import pandas as pd

from outbreaklab.core import Panel
from outbreaklab.data.reading.frames import IN_MEMORY
from outbreaklab.derived.sums import sum_notes
from outbreaklab.derived.thresholds import limits_of
from outbreaklab.errors import listed
from outbreaklab.evaluation.next_origin import ended, staleness
from outbreaklab.evaluation.notes import covariate_notes
from outbreaklab.evaluation.truth import incomplete
from outbreaklab.issuing.issued import Issued
from outbreaklab.issuing.track_record import TrackRecord
from outbreaklab.report.brief import RANGE, Brief, Place, day
from outbreaklab.report.brief_answers import Said, concern
from outbreaklab.runs.result import Result
from outbreaklab.transforms.covariates import covariates_named
from outbreaklab.transforms.increments import falls

# These keep it to one page.
_MOST_ROWS, _MOST_CONCERNS = 12, 6
_EVERYWHERE, _UNNAMED = "All locations", "your data"
_MATTERS = 0.1


def brief_of(issued: Issued, result: Result, past: TrackRecord | None = None) -> str:
    """`result` holds the outlook's table, whose first rows are those of `issued`."""
    outlook, settings, past = (
        issued.outlook,
        issued.job.settings,
        past or TrackRecord.of(issued, result),
    )
    series, (order, led) = outlook.completed.series, outlook.total_first()
    table, limits = result.tables["outlook"][: len(series)], issued.limits_for(series)
    source = Path(issued.snapshot.known.name).stem
    title = issued.job.settings.name or (_UNNAMED if source == IN_MEMORY else source)
    labels = (
        [_EVERYWHERE if title == _UNNAMED else title]
        if outlook.completed.labels == ["all"]
        else outlook.completed.titles
    )
    last = issued.distribution.take(
        issued.distribution.tasks["target_end_date"] == outlook.dates[-1]
    )
    ends = np.full((len(series), len(RANGE)), np.nan)
    rows = outlook.completed.rows_of(last.tasks)
    ends[rows[rows >= 0]] = np.transpose([last.at(level) for level in RANGE])[rows >= 0]

    def place(row: int) -> Place:
        return Place(
            outlook.select(np.arange(len(series)) == row),
            labels[row],
            table.iloc[row].to_dict(),
            {name: own[row] for name, own in limits.items()},
            ends[row],
        )

    lead, many = series.iloc[order[:1]], len(series) > _MOST_ROWS
    concerns = concern(table, growth=many) if len(series) > 1 else order[:0]
    concerns = concerns[concerns != order[0]] if led else concerns
    attention = [Said(place(row)) for row in concerns[:_MOST_CONCERNS]]
    places = [place(row) for row in order[: 1 if many and attention else _MOST_ROWS]]
    own_rows = (result.tables.get(name) for name in ("intensity", "averted"))
    keys = lead[["location", "target"]]
    said = Said(places[0], *(None if own is None else own.merge(keys) for own in own_rows))
    if not led and series["target"].nunique() == 1 and outlook.are_counts().all():
        said = _total(issued, list(limits))
        places.insert(0, said.place)
        lead, led = series[~outlook.are_sums()], True
    return Brief(
        title=f"Outlook for {title}",
        places=places,
        led=led,
        lists_places=len(series) > 1 and not (many and attention),
        trends=table["trend"].value_counts(),
        changes=past.changes(lead),
        record=past.record(),
        doubts=_doubts(issued),
        said=said,
        attention=attention,
        concerning=len(concerns),
        charts=settings.plots,
    ).html()


def _total(issued: Issued, names: list[str]) -> Said:
    """Thresholds and capacities are meant for single locations, so only rates apply."""
    parts, settings = ~issued.outlook.are_sums(), issued.job.settings
    summed = issued.outlook.select(parts).summed(_EVERYWHERE)
    has_people = summed.completed.series["population"].notna().all()
    limits = limits_of(summed.completed.series, (), settings.rate_thresholds if has_people else ())
    answers = issued.answers.of_total(summed, parts)
    table = pd.concat([summed.table(limits, settings.generation_time), answers.columns()], axis=1)
    # Where a part is missing, the total holds a stand-in and no observation.
    table["unusual"] &= np.isfinite(issued.outlook.reported.values[parts, -7:]).all()
    shown = {name: limits.get(name, [np.nan])[0] for name in names}
    place = Place(summed, _EVERYWHERE, table.iloc[0].to_dict(), shown)
    return Said(place, answers.bands(), answers.averted)


def _doubts(issued: Issued) -> list[str]:
    known, late, tasks = issued.snapshot.known, issued.snapshot.nowcast.late, issued.forecast.tasks
    calendar, places = known.calendar, known.series["location"]
    doubts = []
    if age := staleness(known, np.datetime64("today")):
        doubts.append(
            f"The data is stale: it ends on {day(known.dates[-1])}, {calendar.duration(age)} ago."
        )
    length = np.isfinite(known.values).sum(axis=1)
    short = length < calendar.choose(daily=42, weekly=26, monthly=24)
    behind = (known.last_time() < len(known.dates) - 1) & ~ended(known)
    estimated = late.panel.series["location"][late.material] if late else places[:0]
    unsettled = places[:0] if late else places[incomplete(known).any(axis=1)]
    fell = np.zeros(len(known), bool)
    for own in falls(known):
        fell |= own.where[:, -calendar.steps_in(7) :].any(axis=1)
    marked = {
        name: tasks["location"][tasks[name]] for name in ("incomplete", "doubtful", "fallback")
    }
    reasons: dict[str, pd.Series] = {
        "The newest reports will still change, so their final values are estimated": estimated,
        "The newest values look incomplete; the ranges also allow for a real fall": marked[
            "incomplete"
        ],
        "The newest report may be an error; the ranges also allow for a real change": marked[
            "doubtful"
        ],
        "Corrections are switched off, so the newest values may be far from complete": unsettled,
        "The running total fell, so an earlier count stands in for a new one": places[fell],
        "Cases began only lately, so growth may come from the start of reporting": places[
            _joined(known)
        ],
        f"The newest {calendar.unit} has not been reported": places[behind],
        "The history is short, so the outlook is rough": places[short & ~ended(known)],
        "There is too little recent data to expect anything but no change": marked["fallback"],
        "Reports have stopped, so there is no forecast": places[ended(known)],
    }
    for reason, where in reasons.items():
        if len(where):
            doubts.append(
                f"{reason}."
                if where.nunique() == places.nunique()
                else f"{reason} ({listed(known.named(where).unique(), 8)})."
            )
    of_the_data = (
        *_allowances(issued),
        *covariate_notes(issued.snapshot),
        *sum_notes(issued.snapshot.reported),
    )
    answers, names = issued.answers, np.array(issued.outlook.completed.titles)
    seasons = answers.season_notes(names) if answers.intensity.known.any() else []
    return [*doubts, *issued.job.dataset.notes, *of_the_data, *seasons, *answers.bed_notes(names)]


def _allowances(issued: Issued) -> list[str]:
    """The dates ahead that holidays or other covariates move noticeably."""
    snapshot = issued.snapshot.seen_by(issued.saved.model)
    if (effects := snapshot.nowcast.effects) is None:
        return []
    panel, changes = snapshot.reported, np.median(effects.ahead, axis=0) - 1
    moved = np.flatnonzero(np.abs(changes) >= _MATTERS)
    dates = panel.dates_after(len(changes))
    shown = listed((f"{changes[step]:+.0%} on {day(dates[step])}" for step in moved), 4)
    return [f"The forecast allows for {covariates_named(panel)}: {shown}."] if len(moved) else []


def _joined(known: Panel) -> np.ndarray:
    """A mask of a line list's places whose first case came within the last four weeks, after others'."""
    first = (known.values > 0).argmax(axis=1)
    late = (first > first.min()) & (first >= len(known.dates) - known.calendar.steps_in(28))
    counts = np.nansum(known.values[:, -known.calendar.steps_in(14) :], axis=1)
    return late & (counts > _MATTERS * counts.max()) & (known.individuals == "counted")
