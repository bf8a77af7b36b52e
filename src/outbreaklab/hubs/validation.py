"""Checking a submission as its hub does: the file's name and place, its columns and its rows."""

import csv
import re
from dataclasses import replace
from pathlib import Path

import pandas as pd

from outbreaklab.data.reading import Sheet, read_sheet
from outbreaklab.data.reading.files import read_text
from outbreaklab.errors import UserError, listed
from outbreaklab.hubs.checks import optional
from outbreaklab.hubs.checks.checker import OUTPUT, Checker, rows_of
from outbreaklab.hubs.checks.column_types import type_faults
from outbreaklab.hubs.checks.rows import check_rows, rows_by_task
from outbreaklab.hubs.config import (
    FORMATS,
    Json,
    file_formats,
    model_output_dir,
    read_config,
    round_ids,
    round_named,
)
from outbreaklab.hubs.model_metadata import FOLDER, SUFFIXES, metadata_files, review_metadata
from outbreaklab.hubs.target_data import populations
from outbreaklab.hubs.tasks import CALENDARS
from outbreaklab.hubs.wording import with_remedy

_FILE_NAME = re.compile(
    r"(?P<round>\d{4}-\d\d-\d\d|\w+)-(?P<model>\w+-\w+)"
    r"(\.(snappy|gzip|gz|brotli|zstd|lz4|lzo|bz2))?\.(?P<format>\w+)",
    re.ASCII,
)


@with_remedy("Correct the file.")
def review(path: Path, hub: Path, offset: int | None) -> tuple[list[str], list[str]]:
    """Every kind of fault in a submission or a metadata file, and notes on what else to know.

    `offset` is the days from a round date to horizon 0, if known.
    """
    if path.suffix in SUFFIXES:
        return review_metadata(path, hub)
    try:
        faults, notes = _review_content(path, hub, offset)
    except (KeyError, TypeError) as error:
        raise UserError(
            f"{hub}/hub-config/tasks.json does not follow the hubverse schema: {error!r}."
        ) from error
    if _root_of(path, hub) is None:
        notes.append(
            f"The file is not under {model_output_dir(hub)}/, so its folder and its metadata are "
            "not checked." + (" Submit it unpacked." if path.suffix == ".gz" else "")
        )
    return [*_file_faults(path, hub), *faults], notes


def faults_of(path: Path, hub: Path, offset: int | None) -> list[str]:
    return review(path, hub, offset)[0]


def _root_of(path: Path, hub: Path) -> Path | None:
    """The clone or the output folder in whose folder of submissions a file lies, if it does."""
    for own in (model_output_dir(hub), "model-output"):
        for folder in path.absolute().parents[:3]:
            if folder.match(own):
                return folder.parents[len(Path(own).parts) - 1]
    return None


def _file_faults(path: Path, hub: Path) -> list[str]:
    root = _root_of(path, hub)
    named = _FILE_NAME.fullmatch(path.name if root else path.name.removesuffix(".gz"))
    if not named:
        return [
            "The file's name must be ROUND-TEAM-MODEL.FORMAT, with only letters, digits and _ in "
            "TEAM and MODEL."
        ]
    faults, model = [], named["model"]
    if (round_ := round_named(hub, named["round"])) is None:
        faults.append(f"The file is named for {named['round']}, which is not a round of the hub.")
    if named["format"] not in (formats := file_formats(hub, round_ or {})):
        faults.append(f"The hub takes no {named['format']} files, only {listed(formats)}.")
    if root is None:
        return faults
    if path.absolute().parent != root / model_output_dir(hub) / model:
        faults.append(f"The file belongs in {model_output_dir(hub)}/{model}.")
    same_round = path.parent.glob(f"{named['round']}-{model}.*")
    if others := {own.name for own in same_round if own.suffix[1:] in FORMATS} - {path.name}:
        faults.append(f"A round takes one file from a model, and there is also {listed(others)}.")
    # A hub that was downloaded in part has no folder of metadata to look in.
    if (hub / FOLDER).is_dir() and not (metadata_files(root, model) or metadata_files(hub, model)):
        faults.append(f"The model has no metadata: add {FOLDER}/{model}.yml.")
    return faults


def _review_content(path: Path, hub: Path, offset: int | None) -> tuple[list[str], list[str]]:
    sheet, config = read_sheet(path, OUTPUT), read_config(hub)
    rows, named = rows_of(sheet), _FILE_NAME.match(path.name)
    round_id = named["round"] if named else None
    round_ = _round_of(rows, config["rounds"], round_id)
    ids = list(dict.fromkeys(name for task in round_["model_tasks"] for name in task["task_ids"]))
    faults = _column_faults(path, sheet, [*ids, *OUTPUT])
    if not {*ids, *OUTPUT} <= set(rows):
        return faults, []
    # Hubs from before schema 4 cannot declare that their target dates are derived.
    derived = round_.get("derived_task_ids", config.get("derived_task_ids")) or []
    derived = [*derived, "target_end_date"] if "horizon" in ids else derived
    free = [name for name in ids if name not in derived]
    check = Checker(rows, ids, free, [*faults, *type_faults(path, sheet, config)])
    if round_["round_id_from_variable"]:
        name = round_["round_id"]
        usual = rows[name].mode()[0]
        check.report(rows[name] != usual, f"differs from the file's round, {usual}", name)
        if round_id and round_id != usual:
            check.faults.append(f"The file is named for {round_id}, but its {name} is {usual}.")
    check_rows(check, round_)
    asked = optional.requested(hub, ("validate_model_file", "validate_model_data"), round_id)
    notes = optional.run_requested(check, hub, asked)
    doubts = _doubts(check, round_, hub, {own["fn"] for own in asked.values()}, offset)
    return check.faults, [*notes, *(f"{doubt} The hub does not check this." for doubt in doubts)]


def _round_of(rows: pd.DataFrame, rounds: list[Json], round_id: str | None) -> Json:
    """The block of `tasks.json` that the rows are for, or else the one that the file is named for."""
    for block in rounds:
        name = block["round_id"]
        if name in rows and rows[name].isin(round_ids(block)).any():
            return block
    return next((block for block in rounds if round_id in round_ids(block)), rounds[-1])


def _column_faults(path: Path, sheet: Sheet, wanted: list[str]) -> list[str]:
    """Our reader forgives titles, remarks and unnamed columns. A hub's does not."""
    faults, headers = [], list(sheet.cells)
    if sheet.separator == ",":
        first = next(csv.reader(read_text(path, None)[:10_000].lstrip("\r\n").splitlines()[:1]))
        if first != headers or sheet.notes:
            faults.append(
                "The first line must name each column, without spaces, and every other line must "
                "be a forecast. Remove any titles, remarks and row numbers."
            )
    elif sheet.separator:
        faults.append(f"The separator is {sheet.separator!r}, and hubs take only commas.")
    if missing := [name for name in wanted if name not in headers]:
        faults.append(f"Columns are missing: {listed(missing)}.")
    if extra := [
        name for n, name in enumerate(headers) if name not in wanted or name in headers[:n]
    ]:
        faults.append(f"Columns are not allowed: {listed(extra)}.")
    return faults


def _doubts(
    check: Checker, round_: Json, hub: Path, asked: set[str], offset: int | None
) -> list[str]:
    """Target dates and counts that cannot be right, where the hub would let them pass."""
    check, columns = replace(check, faults=[]), (round_["round_id"], "target_end_date", "horizon")
    for task, rows in rows_by_task(check, round_):
        about = task["target_metadata"]
        calendar = CALENDARS.get(about[0].get("time_unit"))
        dated = set(columns) <= set(check.ids) and optional.HORIZONS not in asked
        if calendar and dated and offset is not None:
            optional.check_horizons(check, rows, columns, calendar.days, offset)
        counted = all(own.get("target_units") == "count" for own in about)
        if counted and "location" in check.ids and optional.POPULATIONS not in asked:
            counts = rows[~rows["output_type"].isin(["pmf", "cdf"])]
            optional.check_populations(check, counts, populations(hub))
    return check.faults
