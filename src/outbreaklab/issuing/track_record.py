"""A forecast beside those that were issued before it, in plain words."""

from dataclasses import dataclass, replace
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
from outbreaklab.issuing.identity import Stored, model_options, stored_in
from outbreaklab.issuing.issued import Issued
from outbreaklab.issuing.submitted import Reader
from outbreaklab.jobs.job import slug
from outbreaklab.report.brief import RANGE, amount, day
from outbreaklab.runs.result import Result

_MOST_FILES = 26
_CELL = ["target", "location", "target_end_date"]


@dataclass(frozen=True)
class TrackRecord:
    """`past` has a row for each earlier task: its keys, `low`, `median` and `high`."""

    issued: Issued
    past: pd.DataFrame

    @classmethod
    def of(cls, issued: Issued, result: Result) -> Self:
        """From the same model's forecasts of the same data: in `result.out`, in the default folders
        beside it, and in `score.runs`.
        """
        job, parts = issued.job, []
        reader = Reader(DerivedTruth(issued.snapshot.known))
        for stored in _earlier(issued, result):
            try:
                for rows in reader.quantile_rows(reader.outputs(reader.open(stored.files[0]))):
                    own = rows[rows["model_id"] == job.model_name] if "model_id" in rows else rows
                    own = own.drop_duplicates([*TASK_KEYS, "output_type_id"])
                    parts.append(Forecast.from_long(own, TASK_KEYS, RANGE))
            except UserError as error:
                result.notes.append(f"The brief leaves out an earlier forecast: {error}")
        made = Forecast.concat(
            [replace(issued.forecast.take(np.s_[:0]), quantiles=np.empty((0, 3))), *parts]
        )
        past = made.tasks[TASK_KEYS].assign(
            low=made.quantiles[:, 0], median=made.quantiles[:, 1], high=made.quantiles[:, 2]
        )
        past = past[past["reference_date"] < issued.snapshot.origin.reference_date]
        return cls(issued, past.drop_duplicates(TASK_KEYS, keep="last").dropna())

    def changes(self, lead: pd.DataFrame) -> list[str]:
        """How the series `lead`, added up, moved against the newest earlier forecast."""
        past = self.past.merge(lead[["target", "location"]])
        last = past[past["reference_date"] == past["reference_date"].max()]
        if last.empty:
            return []
        forecast, known = self.issued.distribution, self.issued.snapshot.completed
        whole, lines = bool(known.are_counts().all()), []
        since = f"The forecast of {day(last['reference_date'].iloc[0])}"
        seen = last.assign(now=_at(known, last)).dropna()
        newest = seen[seen["target_end_date"] == seen["target_end_date"].max()]
        is_final = np.isfinite(_at(self._settled, newest)).all()
        ahead = last.merge(forecast.tasks[_CELL].assign(now=forecast.at(0.5)))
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
        return lines

    def record(self) -> list[str]:
        past = self.past
        origins = past.assign(target_end_date=past["reference_date"] - self._lag())
        start = _at(self.issued.snapshot.completed, origins)
        scored = past.assign(observed=_at(self._settled, past), start=start).dropna()
        if scored.empty:
            return []
        inside = scored["observed"].between(scored["low"], scored["high"])
        dates = scored["reference_date"].nunique()
        whole = bool(self.issued.snapshot.known.are_counts().all())
        own, naive = (
            amount((scored[name] - scored["observed"]).abs().mean(), whole=whole)
            for name in ("median", "start")
        )
        return [
            f"Of {len(scored):,} values that were forecast on {dates} earlier "
            f"{'date' if dates == 1 else 'dates'}, "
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


def _earlier(issued: Issued, result: Result) -> list[Stored]:
    """The newest that count, oldest first, and backtests before what was really issued."""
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
        # New data gets a new default folder, so the earlier forecasts of a file lie beside `out`.
        places += out.parent.glob(f"forecast-{slug(job.name)}-*/")
    found = {stored for place in places for stored in stored_in(place)}
    newest_first = sorted(found, key=lambda own: (not own.is_backtest, own.order), reverse=True)
    return list(islice(filter(counts, newest_first), _MOST_FILES))[::-1]
