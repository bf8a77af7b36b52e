"""What counts as identifying a person, and what may leave an output folder.

MLflow, the report and the tables for git get only what `shared` gives them.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from typing import Any

import numpy as np
import pandas as pd

from outbreaklab.core import migrations
from outbreaklab.core.panel import Panel
from outbreaklab.core.storage import Storable
from outbreaklab.core.table import Table
from outbreaklab.errors import listed

_PERSON = (
    "patient|pat|pt|person|subject|participant|respondent|client|member|user|case|record|visit"
    "|study|sample|specimen"
)
_IDENTIFYING_HEADER = re.compile(
    rf"(({_PERSON}) ?)?(id|ids|identifier|uid|uuid|guid|name|initials)"
    rf"|({_PERSON})( ?(no|nr|num|number|code|key|ref))|patient|person|subject|participant|respondent"
    r"|(.* )?(mrn|ssn|nhs ?(no|number)|passport|dob|birth ?(date|day)|date of birth|born|e ?mail"
    r"|(tele)?phone|mobile|address|surname|(first|last|full|given|family) ?name)( .*)?"
)
# Files of series head their places with these too.
_ANY_LABEL = ("id", "ids", "identifier", "name")
_CODE_OR_DATE = r".*@.*|.*\d{3}.*|\d{1,2}[-/.]\w+[-/.]\d{2}"
_RANGE = r"[\d.,<>=+ ]*(-|to)?[\d.,+ ]*"
_MANY_LABELS, _CROWD = 20, 50
_SHORTEST_NUMERIC_ID = 100_000

_ONE_ROW_EACH = (
    *("predictions.parquet", "scores.parquet", "shap_values.csv", "rows/*", "ranking.csv"),
    *("plots/ranking.png", "plots/stability.png", "plots/rpi.png"),
    # These give a line list's counts by date and place, as they stood on a day.
    *("nowcast.csv", "repairs.csv", "observed.parquet"),
)
_WITHOUT_LABELS = (
    *("metrics.json", "trials.json", "leaderboard.csv", "folds.csv"),
    *("paired.csv", "calibration.csv", "losses.csv", "weights.csv", "pit.csv"),
    *("scores_by_phase.csv", "plots/phases_and_pit.png"),
    *("plots/scores.png", "plots/losses.png", "plots/calibration.png", "plots/weights.png"),
)
_CONFIGS, _RECORD = ("config.yaml", "best.yaml"), "run.json"
_OPTIONS_WITH_LABELS = re.compile(
    r"(.*\.)?(locations|totals|exclude_locations|(filter|thresholds|capacity)(\..+)?)"
)
_NOTES_WITHHELD = (
    "The notes and most results may name people, so they are only in the output folder."
)


def _words(header: str) -> str:
    return " ".join(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header).lower()))


def identifies(header: str, column: pd.Series, weights: np.ndarray) -> bool:
    """Whether a column's values stand for people, by its header or by how they look and repeat."""
    records = pd.Series(weights).groupby(column.to_numpy()).sum()
    if len(records) <= 2:
        return False
    if _IDENTIFYING_HEADER.fullmatch(_words(header)):
        return True
    if column.dtype.kind == "f":
        values = records.index.to_numpy(float)
        like_codes = (
            values.min() >= _SHORTEST_NUMERIC_ID
            and (values % 10 > 0).mean() > 0.5
            and not (values % 1).any()
        )
        return bool(
            like_codes
            and np.ptp(np.floor(np.log10(values))) == 0
            and len(records) > _MANY_LABELS
            and records.median() > 1
        )
    labels = records.index.astype(str)
    is_range = labels.str.fullmatch(_RANGE) & ~labels.str.fullmatch(r"\d{3,}")
    like_codes = (labels.str.fullmatch(_CODE_OR_DATE) & ~is_range).mean() > 0.8
    return bool(records.median() < _CROWD and (like_codes or len(records) > _MANY_LABELS))


def identifiers(table: Table, columns: Iterable[str]) -> list[str]:
    """Those of `columns` that identify the people whom `table` describes."""
    chosen = columns if table.individuals else ()
    return [name for name in chosen if identifies(name, table.frame[name], table.weights)]


def without_identifiers(table: Table) -> Table:
    """The table without the features that identify people."""
    found = identifiers(table, table.features)
    if not found:
        return table
    note = (
        f"Left out, since their values may identify people: {listed(found)}. To use one all the "
        "same, name it in data.features; most results then stay out of MLflow and the report."
    )
    features = tuple(name for name in table.features if name not in found)
    return replace(
        table, frame=table.frame.drop(columns=found), features=features, notes=(*table.notes, note)
    )


def _plainly_people(header: str, labels: Iterable[str]) -> bool:
    words = _words(header)
    by_header = words not in _ANY_LABEL and _IDENTIFYING_HEADER.fullmatch(words)
    return bool(by_header or any(re.fullmatch(r"\S+@\S+\.\w+", label) for label in labels))


def people_in(
    panel: Panel,
    places: Mapping[str, pd.Series],
    filters: Mapping[str, Iterable[str]],
    line_list: bool,
    individuals: bool | None,
) -> Panel:
    """The panel, marked by what it tells of people.

    Args:
        places: Its file's columns of locations.
        filters: The labels by which its rows were chosen, for each column.
        individuals: Whether the rows are people. By default those of a line list are.
    """
    if individuals is False:
        return panel

    def names_people(header: str, labels: pd.Series) -> bool:
        if line_list or individuals:
            return identifies(header, labels.astype(str), np.ones(len(labels)))
        return _plainly_people(header, labels.cat.categories)

    found = [header for header, labels in places.items() if names_people(header, labels)]
    found += [header for header, labels in filters.items() if _plainly_people(header, labels)]
    if found:
        return replace(panel, individuals="named").noting(
            f"The labels in {listed(found)} may identify people, so the model and most results "
            "stay out of MLflow and the report. If they do not, set data.individuals=false."
        )
    return replace(panel, individuals="counted") if line_list or individuals else panel


def labels_identify(datasets: Iterable[object]) -> bool:
    """Whether a feature, a target or a location stands for people."""
    return any(
        identifiers(own, filter(None, (*own.features, own.target)))
        if isinstance(own, Table)
        else isinstance(own, Panel) and own.individuals == "named"
        for own in datasets
    )


def holds_counts(content: Any) -> bool:
    """Whether a model, or anything that is saved with it, keeps the values of a panel of people."""
    if isinstance(content, Panel):
        return bool(content.individuals and np.isfinite(content.cube).any())
    if isinstance(content, Storable):
        content = {name: own for name, own in vars(content).items() if name[0] != "_"}
    parts = content.values() if isinstance(content, dict) else content
    return isinstance(content, dict | list | tuple) and any(map(holds_counts, parts))


def private_files(
    datasets: Iterable[object],
    files: Iterable[str],
    parameters: Mapping[str, Any],
    with_rows: Iterable[str] = (),
) -> list[str]:
    """Those of a result's `files` that must reach neither MLflow, the report nor git.

    Args:
        parameters: The result's flat options.
        with_rows: The files and folders from which its training rows could be read.
    """
    people = [own for own in datasets if getattr(own, "individuals", False)]
    if labels_identify(people):
        safe = (*_WITHOUT_LABELS, *(() if _with_labels(parameters) else _CONFIGS))
        return [name for name in (*files, _RECORD) if name not in safe]
    return [*with_rows, *_with_a_row_each(files)] if people else []


def _with_a_row_each(files: Iterable[str]) -> list[str]:
    return [name for name in files if any(fnmatch(name, own) for own in _ONE_ROW_EACH)]


def holds_labels(option: str) -> bool:
    """Whether an option's name or value repeats labels of the data."""
    return bool(_OPTIONS_WITH_LABELS.fullmatch(option))


def _with_labels(parameters: Mapping[str, Any]) -> set[str]:
    return {key for key, value in parameters.items() if value and holds_labels(key)}


@dataclass(frozen=True)
class Shared:
    """What may leave an output folder."""

    files: list[str]
    notes: list[str]
    parameters: dict[str, Any]


def shared(record: Mapping[str, Any], files: list[str]) -> Shared:
    """From the content of a folder's `run.json`, and the names of its files."""
    private, parameters = record["private"], record["parameters"]
    if migrations.shares_a_line_list(record):
        private = [*private, "model", *_with_a_row_each(files)]
    if _RECORD not in private:
        return Shared(public_files(files, private), record["notes"], parameters)
    withheld = _with_labels(parameters)
    parameters = {key: value for key, value in parameters.items() if key not in withheld}
    return Shared(public_files(files, private), [_NOTES_WITHHELD], parameters)


def public_files(files: Iterable[str], private: Iterable[str]) -> list[str]:
    """`files` without those that are, or lie within, an entry of `private`."""
    prefixes = tuple(f"{name}/" for name in private)
    return [name for name in files if not f"{name}/".startswith(prefixes)]
