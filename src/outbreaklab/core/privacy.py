"""What counts as identifying a person, and what may leave an output folder."""

import re
from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatch

import numpy as np
import pandas as pd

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
_CODE_OR_DATE = r".*@.*|.*\d{3}.*|\d{1,2}[-/.]\w+[-/.]\d{2}"
_RANGE = r"[\d.,<>=+ ]*(-|to)?[\d.,+ ]*"
_MANY_LABELS, _CROWD = 20, 50
_SHORTEST_NUMERIC_ID = 100_000

_ONE_ROW_EACH = (
    *("predictions.parquet", "scores.parquet", "shap_values.csv", "rows/*", "ranking.csv"),
    *("plots/ranking.png", "plots/stability.png", "plots/rpi.png"),
)
_WITHOUT_LABELS = (
    *("config.yaml", "best.yaml", "metrics.json", "trials.*", "leaderboard.csv", "folds.csv"),
    *("paired.csv", "calibration.csv", "losses.csv", "weights.csv"),
    *("plots/scores.png", "plots/losses.png", "plots/calibration.png", "plots/weights.png"),
)


def identifies(header: str, column: pd.Series, weights: np.ndarray) -> bool:
    """Whether a column's values stand for people, by its header or by how they look and repeat."""
    records = pd.Series(weights).groupby(column.to_numpy()).sum()
    words = " ".join(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header).lower()))
    if len(records) <= 2:
        return False
    if _IDENTIFYING_HEADER.fullmatch(words):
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


def private_files(datasets: Iterable[object], files: Iterable[str]) -> list[str]:
    """Those of a result's `files` that must reach neither MLflow, the report nor git."""
    people = [own for own in datasets if isinstance(own, Table) and own.individuals]
    if any(identifiers(own, filter(None, (*own.features, own.target))) for own in people):
        return [name for name in files if not any(fnmatch(name, safe) for safe in _WITHOUT_LABELS)]
    return [name for name in files if people and any(fnmatch(name, own) for own in _ONE_ROW_EACH)]


def public_files(files: Iterable[str], private: Iterable[str]) -> list[str]:
    """`files` without those that are, or lie within, an entry of `private`."""
    prefixes = tuple(f"{name}/" for name in private)
    return [name for name in files if not f"{name}/".startswith(prefixes)]
