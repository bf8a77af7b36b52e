"""A model's metadata file, as its hub expects it."""

import re
from pathlib import Path

from outbreaklab.config.compose import write_config
from outbreaklab.errors import UserError, listed
from outbreaklab.files import read_json
from outbreaklab.folders import Manifest, files_under
from outbreaklab.runs.job import Job
from outbreaklab.runs.result import Result


def team_of(job: Job) -> dict[str, object]:
    team = {
        "team_abbr": "outbreaklab",
        "model_abbr": re.sub(r"\W", "_", job.model_name),
    } | job.settings.team
    for key in ("team_abbr", "model_abbr"):
        if not re.fullmatch(r"[A-Za-z0-9_+]+", str(team[key])):
            raise UserError(f"team.{key}={team[key]} may hold only letters, digits, _ and +.")
    return team


def write_metadata(job: Job, clone: Path, result: Result, folder: Path) -> None:
    team, out = team_of(job), Path(str(result.out))
    model = "{team_abbr}-{model_abbr}".format(**team)
    metadata = f"model-metadata/{model}.yml"
    existing = files_under(out, [f"model-metadata/{model}.y*ml"])
    if theirs := [own for own in existing if not Manifest.of(out).owns(out, own)]:
        result.notes.append(f"The team's own {out / theirs[0]} is left as it is.")
    else:
        (folder / "model-metadata").mkdir()
        write_config(team, folder / metadata)
    schema = clone / "hub-config" / "model-metadata-schema.json"
    if (
        absent := [key for key in read_json(schema).get("required", []) if key not in team]
        if schema.is_file() and not theirs
        else []
    ):
        result.notes.append(
            f"The hub also wants this metadata, each as team.KEY=...: {listed(absent, 20)}."
        )
