"""A forecast beside those that were issued before it, in plain words."""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from outbreaklab.core import Forecast, Panel
from outbreaklab.core.forecast import TASK_KEYS
from outbreaklab.errors import UserError
from outbreaklab.evaluation.derived_truth import DerivedTruth
from outbreaklab.evaluation.truth import incomplete
from outbreaklab.issuing.changes import CELL, changes_since, in_a_sentence
from outbreaklab.issuing.identity import Stored, model_options, stored_in
from outbreaklab.issuing.issued import Issued
from outbreaklab.issuing.submitted import Reader
from outbreaklab.jobs.job import slug
from outbreaklab.report.brief import RANGE, amount, day
from outbreaklab.runs.result import Result

_MOST_FILES = 26


@dataclass(frozen=True)
class TrackRecord:
    """Tables of earlier tasks, with their keys, `low`, `median`, `high` and `backtest`.

    Args:
        past: This model's.
        last: Those of the newest earlier origin: this model's or, if that is newer, any other's.
        observed: The values from which `last` was forecast, where they were kept.
    """

    issued: Issued
    past: pd.DataFrame
    last: pd.DataFrame
    observed: pd.DataFrame

    @classmethod
    def of(cls, issued: Issued, result: Result) -> Self:
        """From the same model's forecasts of the same data: in `result.out`, in the default folders
        beside it, and in `score.runs`.
        """
        ours, others = _earlier(issued, result)
        past = _tasks(ours, issued, result)
        stored = [*others, *ours]
        both = pd.concat(
            [_tasks(others, issued, result), past.assign(file=past["file"] + len(others))]
        )
        last = both[both["reference_date"] == both["reference_date"].max()]
        files = {stored[number]: number for number in last["file"].unique()}
        source = max(files, key=lambda own: (not own.is_backtest, own.order), default=None)
        last = last[last["file"] == files[source]] if source else last
        is_issued = source and source.config and not source.is_backtest
        return cls(
            issued, past, last, source.observed() if source and is_issued else pd.DataFrame()
        )

    @cached_property
    def why(self) -> pd.DataFrame:
        return changes_since(self.issued, self.last, self.observed)

    def changes(self, lead: pd.DataFrame) -> list[str]:
        """How the series `lead`, added up, moved against the newest earlier forecast, and why."""
        last = self.last.merge(keys := lead[["target", "location"]])
        if last.empty:
            return []
        forecast, known = self.issued.distribution, self.issued.snapshot.completed
        whole, lines = bool(known.are_counts().all()), []
        whose = "A backtest's" if last["backtest"].all() else "The"
        since = f"{whose} forecast of {day(last['reference_date'].iloc[0])}"
        seen = last.assign(now=_at(known, last)).dropna()
        newest = seen[seen["target_end_date"] == seen["target_end_date"].max()]
        is_final = np.isfinite(_at(self._settled, newest)).all()
        ahead = last.merge(forecast.tasks[CELL].assign(now=forecast.at(0.5)))
        for rows, verb in (
            (seen, "it came to" if is_final else "reports so far point to about"),
            (ahead, "we now expect"),
        ):
            if len(rows := rows[rows["target_end_date"] == rows["target_end_date"].max()]):
                then, now = (amount(rows[name].sum(), whole=whole) for name in ("median", "now"))
                lines.append(
                    f"{since} expected {then} for {day(rows['target_end_date'].iloc[0])}; {verb} {now}."
                )
                since = "It"
        return [*lines, *in_a_sentence(self.why.merge(keys), whole=whole)]

    def record(self) -> list[str]:
        past = self.past
        origins = past.assign(target_end_date=past["reference_date"] - self._lag())
        start = _at(self.issued.snapshot.completed, origins)
        scored = past.assign(observed=_at(self._settled, past), start=start).dropna()
        if scored.empty:
            return []
        inside = scored["observed"].between(scored["low"], scored["high"])
        dates = scored["reference_date"].nunique()
        replayed = scored["reference_date"][scored["backtest"]].nunique()
        how = {dates: " in a backtest", 0: ""}.get(replayed, f" ({replayed} in a backtest)")
        whole = bool(self.issued.snapshot.known.are_counts().all())
        own, naive = (
            amount((scored[name] - scored["observed"]).abs().mean(), whole=whole)
            for name in ("median", "start")
        )
        return [
            f"Of {len(scored):,} values that were forecast on {dates} earlier "
            f"{'date' if dates == 1 else 'dates'}{how}, "
            f"{inside.sum():,} ({inside.mean():.0%}) fell within their range. It should be about 95%.",
            f"The forecasts missed by {own} on average. Assuming no change would have missed by {naive}.",
        ]

    def _lag(self) -> pd.Timedelta:
        snapshot = self.issued.snapshot
        return pd.Timedelta(snapshot.origin.reference_date - snapshot.known.dates[-1])

    @cached_property
    def _settled(self) -> Panel:
        """The values that are outcomes already."""
        known = self.issued.snapshot.known
        return known.with_values(np.where(incomplete(known), np.nan, known.values))


def _at(panel: Panel, rows: pd.DataFrame) -> np.ndarray:
    dates = rows["target_end_date"].to_numpy("datetime64[D]")[:, None]
    return DerivedTruth(panel).at(rows, dates)[:, 0]


def _tasks(files: list[Stored], issued: Issued, result: Result) -> pd.DataFrame:
    """Those from before the origin, each with the number of the last `file` that has it."""
    reader, name = Reader(DerivedTruth(issued.snapshot.known)), issued.job.model_name
    none = issued.forecast.tasks[TASK_KEYS][:0].assign(file=0)
    parts = [Forecast(none, np.empty((0, len(RANGE))), RANGE)]
    for number, stored in enumerate(files):
        try:
            for rows in reader.quantile_rows(reader.outputs(reader.open(stored.files[0]))):
                own = rows[rows["model_id"] == name] if "model_id" in rows else rows
                own = own.drop_duplicates([*TASK_KEYS, "output_type_id"]).assign(file=number)
                parts.append(Forecast.from_long(own, [*TASK_KEYS, "file"], RANGE))
        except UserError as error:
            result.notes.append(f"The brief leaves out an earlier forecast: {error}")
    made = Forecast.concat(parts)
    past = made.tasks.assign(**dict(zip(("low", "median", "high"), made.quantiles.T, strict=True)))
    past["backtest"] = np.array([own.is_backtest for own in files], bool)[
        past["file"].to_numpy(int)
    ]
    past = past[past["reference_date"] < issued.snapshot.origin.reference_date]
    return past.drop_duplicates(TASK_KEYS, keep="last").dropna()


def _earlier(issued: Issued, result: Result) -> tuple[list[Stored], list[Stored]]:
    """The newest that count, oldest first, and backtests before what was really issued.

    Also gives the last forecast of the same data that another model has issued, if there is one.
    """
    job, out = issued.job, result.out
    config, places = job.saved_config(), [Path(run).expanduser() for run in job.scope.runs]

    ours = model_options(config)

    @cache
    def counts(stored: Stored) -> bool:
        theirs = stored.config and model_options(stored.config, job.model_name)
        return theirs in (None, ours) and stored.is_of(config, issued.snapshot.known)

    for place in places:
        if not any(map(counts, stored_in(place))):
            result.notes.append(
                f"The brief leaves out {place}, which has no forecast of this data by this model."
            )
    if out and job.settings.out:
        places += [out] if out.is_dir() else []
    elif out:
        # New data gets a new default folder, so a file's earlier forecasts and backtests lie beside `out`.
        for command in ("forecast", "run"):
            places += out.parent.glob(f"{command}-{slug(job.name)}-*/")
    found = {stored for place in places for stored in stored_in(place)}
    newest_first = sorted(found, key=lambda own: (not own.is_backtest, own.order), reverse=True)
    own = list(islice(filter(counts, newest_first), _MOST_FILES))
    known = issued.snapshot.known
    others = (
        stored
        for stored in newest_first
        if stored.config and not (stored.is_backtest or counts(stored))
        if stored.is_of(config, known) and stored.observed()["date"].max() < known.dates[-1]
    )
    return own[::-1], list(islice(others, 1))
