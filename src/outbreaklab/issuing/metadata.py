"""A model's metadata file, as its hub expects it."""

import re
from pathlib import Path

from outbreaklab.config.nested import write_config
from outbreaklab.errors import UserError
from outbreaklab.folders import Manifest
from outbreaklab.hubs.config import Json
from outbreaklab.hubs.model_metadata import (
    FOLDER,
    metadata_files,
    metadata_schema,
    read_metadata,
    review_metadata,
)
from outbreaklab.jobs.job import Job
from outbreaklab.runs.result import Result

_NAMES = ("team_abbr", "model_abbr")


def team_of(job: Job) -> Json:
    """The fields in `team.file`, and over them the other `team` options."""
    given = dict(job.settings.team)
    file = given.pop("file", None)
    stated = read_metadata(Path(str(file)).expanduser()) if file else {}
    names = ["outbreaklab", re.sub(r"\W", "_", job.model_name)]
    if "-" in (model := str((stated | given).get("model_id"))):
        names = model.split("-", 1)
    team = dict(zip(_NAMES, names, strict=True)) | stated | given
    for key in _NAMES:
        if not re.fullmatch(r"[A-Za-z0-9_+]+", str(team[key])):
            raise UserError(f"team.{key}={team[key]} may hold only letters, digits, _ and +.")
    return team


def model_of(job: Job) -> str:
    return "{team_abbr}-{model_abbr}".format(**team_of(job))


def write_metadata(job: Job, clone: Path, result: Result, folder: Path) -> list[str]:
    """Write the model's metadata unless the team has its own, and return findings on either."""
    model, out = model_of(job), Path(str(result.out))
    ours = [
        path
        for path in metadata_files(out, model)
        if Manifest.of(out).owns(out, f"{FOLDER}/{path.name}")
    ]
    existing = [*metadata_files(out, model), *metadata_files(clone, model)]
    if theirs := [path for path in existing if not any(map(path.samefile, ours))]:
        shown = path = theirs[0]
        result.notes.append(f"The team's own {path} is left as it is.")
    else:
        shown, path = (root / FOLDER / f"{model}.yml" for root in (out, folder))
        path.parent.mkdir(exist_ok=True)
        # Fields that were given in an earlier week need not be given again.
        earlier = read_metadata(ours[0]) if ours and "file" not in job.settings.team else {}
        write_config(_fitted(earlier | team_of(job), model, metadata_schema(clone)), path)
    try:
        faults, _ = review_metadata(path, clone)
    except UserError as error:
        faults = [str(error)]
    verdict = "valid" if metadata_schema(clone) else "the hub has no schema for it"
    if faults and not theirs:
        result.notes.append(
            "The hub will refuse this metadata. Give its fields in a YAML file, as team.file=PATH."
        )
        # Metadata is submitted once, so a weekly job need not supply any.
        result.failed |= "file" in job.settings.team
    return [f"Metadata: {shown} ({'it has faults' if faults else verdict})", *faults]


def _fitted(team: Json, model: str, schema: Json) -> Json:
    """The fields with the model named as the schema wants it, and numbers as text where it wants text."""
    fields = schema.get("properties", {})
    if "model_id" in team or "model_id" in schema.get("required", ()):
        team = team | {"model_id": model}
    if "model_id" in fields and "team_abbr" not in fields:
        team = {"model_id": model} | {key: team[key] for key in team if key not in _NAMES}
    return {
        key: str(value)
        if type(value) in (int, float) and fields.get(key, {}).get("type") == "string"
        else value
        for key, value in team.items()
    }
