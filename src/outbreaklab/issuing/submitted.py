"""Reading forecast files, whether a hub's or the user's own, and scoring what is not a quantile."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from outbreaklab.core import Forecast, Panel
from outbreaklab.core.build import construct
from outbreaklab.core.calendar import DAY
from outbreaklab.core.forecast import TASK_KEYS
from outbreaklab.data.reading import Sheet
from outbreaklab.derived.categories import RateChange
from outbreaklab.errors import UserError
from outbreaklab.evaluation.derived_truth import DerivedTruth, categories
from outbreaklab.evaluation.folds import round_column
from outbreaklab.evaluation.season import Season
from outbreaklab.hubs.outputs import PeakTarget, observed_categories, peak_targets
from outbreaklab.hubs.source import Hub
from outbreaklab.hubs.submissions import open_submission, outputs_in, submitted_rows
from outbreaklab.jobs.job import Job

Outputs = dict[tuple[str, str], Sheet]
"""A file's rows by target and output type."""

_MOST_ROWS = 500_000


@dataclass
class Submitted:
    """One model's quantile forecasts, the scores of its other outputs, and notes on its files."""

    forecasts: list[Forecast] = field(default_factory=list)
    derived: list[pd.DataFrame] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unjudged: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Reader:
    """What it takes to read forecasts of a panel, in this process or another."""

    truth: DerivedTruth
    categories: dict[str, RateChange] = field(default_factory=dict)
    peaks: dict[str, PeakTarget] = field(default_factory=dict)
    oracle: dict[str, tuple[list[str], pd.DataFrame]] = field(default_factory=dict)

    @classmethod
    def of(cls, job: Job, scorable: Panel) -> Self:
        if not isinstance(job.source, Hub):
            return cls(DerivedTruth(scorable))
        hub, rules = job.source.clone(), job.settings.categories.items()
        return cls(
            DerivedTruth(scorable),
            {name: construct(RateChange, rule, f"categories.{name}") for name, rule in rules},
            peak_targets(hub),
            observed_categories(hub),
        )

    @property
    def targets(self) -> list[str]:
        return list(self.truth.panel.series["target"].unique())

    def open(self, path: Path) -> Sheet:
        return open_submission(path, round_column(self.truth.panel))

    def outputs(self, sheet: Sheet) -> Outputs:
        return outputs_in(sheet, self.targets[0])

    def quantile_rows(self, outputs: Outputs) -> list[pd.DataFrame]:
        wanted = ((target, "quantile") for target in self.targets)
        return [self._rows(outputs[key], *key) for key in wanted if key in outputs]

    def gather(self, rows: pd.DataFrame) -> Forecast:
        rounds = self.truth.panel.rounds
        keys = [*TASK_KEYS, *rows.columns.intersection(["seed"])]
        return Forecast.from_long(rows, keys, rounds.levels if rounds else None)

    def read(self, files: list[Path]) -> Submitted:
        """Files are parsed together, since most of the time for one is pandas' own overhead.

        One that cannot be read costs a note.
        """
        found, waiting = Submitted(), list[Sheet]()
        for path in files:
            try:
                sheet = self.open(path)
            except UserError as error:
                found.notes.append(f"Skipped {path.name}: {error}")
                continue
            if waiting and (
                sheet.layout != waiting[0].layout or sum(map(len, waiting)) > _MOST_ROWS
            ):
                self._add_sheets(waiting, found)
                waiting = []
            waiting.append(sheet)
        if waiting:
            self._add_sheets(waiting, found)
        return found

    def _add_sheets(self, sheets: list[Sheet], found: Submitted) -> None:
        """A fault is traced to its file by halving. One in other outputs spares its quantiles."""
        forecasts = []
        try:
            outputs = self.outputs(Sheet.joined(sheets))
            forecasts = [self.gather(rows) for rows in self.quantile_rows(outputs)]
            self.add_derived(outputs, found)
        except UserError as error:
            if half := len(sheets) // 2:
                self._add_sheets(sheets[:half], found)
                self._add_sheets(sheets[half:], found)
                return
            lost = "the other outputs of " if forecasts else ""
            found.notes.append(f"Skipped {lost}{Path(sheets[0].name).name}: {error}")
        found.forecasts += forecasts

    def add_derived(self, outputs: Outputs, found: Submitted) -> None:
        """Score samples, categories and peaks. After a fault, none is added."""
        ordered = [*self.categories, *self.peaks, *self.oracle]
        scorable = {"sample": self.targets, "pmf": ordered, "quantile": list(self.peaks)}
        found.derived += [
            self._scored(target, kind, rows)
            for (target, kind), sheet in outputs.items()
            if target in scorable.get(kind, ())
            for rows in self._alike(self._rows(sheet, target, kind), target, kind)
        ]
        found.unjudged |= {name for name, kind in outputs if kind == "pmf" and name not in ordered}

    def _alike(self, rows: pd.DataFrame, target: str, kind: str) -> list[pd.DataFrame]:
        """Rounds that can be scored at once: for a peak, those of one season with the same ids."""
        if kind != "sample" and target not in self.peaks:
            return [rows]
        dates, ids = rows["reference_date"].to_numpy("datetime64[D]"), rows["output_type_id"].array
        groups = defaultdict[object, list[np.ndarray]](list)
        for own in rows.groupby("reference_date").indices.values():
            date = dates[own[0]]
            key = date if kind == "sample" else (self._season(date), frozenset(ids[own].unique()))
            groups[key].append(own)
        return [rows.take(np.concatenate(own)) for own in groups.values()]

    def _season(self, date: np.datetime64) -> Season:
        weeks = next((own.dates_for(date) for own in self.peaks.values() if own.dates), None)
        return Season(date, date - DAY) if weeks is None else Season(weeks[0], weeks[-1])

    def _rows(self, sheet: Sheet, target: str, kind: str) -> pd.DataFrame:
        panel = self.truth.panel
        rows = submitted_rows(sheet, round_column(panel), target, kind)
        if "target_end_date" not in rows and target not in self.peaks:
            start = rows["reference_date"].to_numpy("datetime64[D]") + (
                panel.rounds.offset * DAY if panel.rounds else 0 * DAY
            )
            rows["target_end_date"] = panel.calendar.shift(
                start, rows["horizon"].fillna(0).to_numpy(int)
            )
        return rows

    def _scored(self, target: str, kind: str, rows: pd.DataFrame) -> pd.DataFrame:
        keys = [key for key in TASK_KEYS if key in rows and rows[key].notna().any()]
        rows = (
            rows
            if kind == "sample"
            else rows.assign(target=pd.Categorical(self.targets[:1]).repeat(len(rows)))
        )
        if kind == "pmf":
            return self._scored_chances(target, rows, keys)
        if kind == "sample":
            # Ids may be a location's own, so samples are matched by their order within it.
            order = rows.groupby("location")["output_type_id"].transform(
                lambda ids: pd.factorize(ids)[0]
            )
            made = Forecast.from_long(rows.assign(output_type_id=order), keys)
            return self.truth.samples(made.tasks, made.quantiles)
        season = self._season(rows["reference_date"].to_numpy("datetime64[D]")[0])
        return self.truth.peak_height(Forecast.from_long(rows, keys), season)

    def _scored_chances(self, target: str, rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
        ids = rows["output_type_id"].cat

        def by_category(names: Sequence[str]) -> tuple[pd.DataFrame, np.ndarray]:
            numbered = rows.assign(
                output_type_id=pd.Index(names).get_indexer(ids.categories)[ids.codes]
            )
            made = Forecast.from_long(numbered, keys, range(len(names)))
            return made.tasks, made.quantiles

        if target in self.peaks:
            tasks, chances = by_category(weeks := sorted(ids.remove_unused_categories().unique()))
            dates = pd.to_datetime(weeks, format="ISO8601", errors="coerce").to_numpy(
                "datetime64[D]"
            )
            return self.truth.peak_date(tasks, dates, chances)
        if rule := self.categories.get(target):
            return self.truth.rate_change(target, rule, *by_category(rule.names))
        names, happened = self.oracle[target]
        tasks, chances = by_category(names)
        on = list(tasks.columns.intersection(happened.columns))
        observed = tasks.merge(happened.drop_duplicates(on, keep="last"), how="left", on=on)[
            "category"
        ]
        counts = np.isfinite(self.truth.outcomes(tasks)[0])
        return categories(target, tasks, observed.where(counts).fillna(-1).to_numpy(int), chances)
