"""The models that `score.runs` holds, each with its forecasts and a label of its own."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from outbreaklab.core import Forecast, Panel
from outbreaklab.errors import UserError, listed, plural
from outbreaklab.issuing.identity import Stored, model_options, stored_in
from outbreaklab.issuing.submitted import Reader, Submitted
from outbreaklab.jobs.job import BASELINE, Job
from outbreaklab.report.labels import differences


@dataclass
class Entry:
    """One model: a backtest's, that of a folder of files, or all that it issued.

    Args:
        place: Where it is kept; None for issued forecasts, which are known by their `options`.
    """

    name: str
    place: Path | None
    options: dict[str, Any]
    found: Submitted = field(default_factory=Submitted)

    @property
    def is_companion(self) -> bool:
        """Whether it is the baseline that a backtest scored beside its models."""
        return self.name == BASELINE and self.place is not None and not self.options


def read_entries(job: Job, panel: Panel, reader: Reader, notes: list[str]) -> list[Entry]:
    """In an order, and with a content, that does not depend on the order of `score.runs`."""
    entries: dict[object, Entry] = {}
    for stored in _of_this_data(job, panel, notes):
        for name, part in _read(stored, reader).items():
            _require_known(stored.files[0], part.forecasts, panel, notes)
            config, issued = stored.config, bool(stored.config) and not stored.is_backtest
            own = config and (name != BASELINE or name == stored.model_name)
            options = model_options(config, name) if config and own else {}
            place = None if issued else stored.folder
            key = name, place and place.resolve(), repr(sorted(options.items()))
            found = entries.setdefault(key, Entry(name, place, options)).found
            found.forecasts += part.forecasts
            found.derived += part.derived
            found.unjudged |= part.unjudged
    return list(entries.values())


def _of_this_data(job: Job, panel: Panel, notes: list[str]) -> list[Stored]:
    config, chosen = job.saved_config(), dict[Path, Stored]()
    for path in sorted(Path(run).expanduser() for run in job.scope.runs):
        if not (found := list(stored_in(path))):
            raise UserError(f"score.runs: {path} has no predictions.parquet or forecast.csv.")
        if not (own := [stored for stored in found if stored.is_of(config, panel)]):
            raise UserError(
                f"score.runs: {path} forecast other data: its file, filter or target differs from "
                f"this one's. If it is the same after all, name the file itself: {found[0].files[0]}."
            )
        if others := len(found) - len(own):
            notes.append(f"{path}: {plural(others, 'forecast')} of other data not scored.")
        chosen |= {stored.files[0].resolve(): stored for stored in own}
    return sorted(chosen.values(), key=lambda stored: stored.order)


def _read(stored: Stored, reader: Reader) -> dict[str, Submitted]:
    models = defaultdict[str, Submitted](Submitted)
    for outputs in map(reader.outputs, map(reader.open, stored.files)):
        for rows in reader.quantile_rows(outputs):
            named = "model_id" in rows
            for model, own in rows.groupby("model_id") if named else [(stored.model_name, rows)]:
                models[str(model)].forecasts.append(reader.gather(own))
        reader.add_derived(outputs, models[stored.model_name])
    if not (found := {name: own for name, own in models.items() if own.forecasts or own.derived}):
        raise UserError(
            f"score.runs: {stored.files[0]} has no forecast of {listed(map(repr, reader.targets))}."
        )
    return found


def _require_known(path: Path, forecasts: list[Forecast], panel: Panel, notes: list[str]) -> None:
    known = set(panel.series["location"])
    unknown = sorted(
        {place for own in forecasts for place in own.tasks["location"].unique()} - known
    )
    padded = {place.lstrip("0"): place for place in known}
    if lost := [place for place in unknown if place in padded]:
        raise UserError(
            f"score.runs: {path} has the locations {listed(lost)}, where the data has "
            f"{listed(padded[place] for place in lost)}. Save the codes as text, with their zeros."
        )
    if unknown:
        notes.append(f"{path}: not scored, since the data lacks them: {listed(unknown)}.")


def labelled(entries: list[Entry], taken: Collection[str]) -> Iterator[tuple[str, Entry]]:
    """Each by its name and, if another has that too or it is `taken`, by what tells it apart."""
    for name in sorted({entry.name for entry in entries}):
        namesakes = [entry for entry in entries if entry.name == name]
        if len(namesakes) == 1 and name not in taken:
            yield name, namesakes[0]
            continue
        issued = [entry for entry in namesakes if entry.place is None]
        options = differences([dict(sorted(entry.options.items())) for entry in issued], most=None)
        yield from (
            (f"{name} ({own or 'issued'})", entry)
            for own, entry in zip(options, issued, strict=True)
        )
        yield from ((f"{name} ({entry.place})", entry) for entry in namesakes if entry.place)
