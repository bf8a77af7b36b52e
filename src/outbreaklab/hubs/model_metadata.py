"""Reading a model's metadata file, and checking it against its hub's JSON Schema."""

import json
from pathlib import Path

import yaml

from outbreaklab.errors import UserError, described, listed
from outbreaklab.hubs.checks.optional import not_run, requested
from outbreaklab.hubs.config import Json, config_file

FOLDER, SUFFIXES = "model-metadata", (".yml", ".yaml")


def metadata_files(root: Path, model: str) -> list[Path]:
    return [path for own in SUFFIXES if (path := root / FOLDER / f"{model}{own}").is_file()]


def metadata_schema(hub: Path) -> Json:
    return config_file(hub, "model-metadata-schema.json")


def read_metadata(path: Path) -> Json:
    """A YAML file's content as JSON types, in which a date is text."""
    try:
        content = json.loads(json.dumps(yaml.safe_load(path.read_bytes()), default=str))
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}. Check the path.") from error
    except (yaml.YAMLError, TypeError, ValueError) as error:
        raise UserError(f"{path} is not valid YAML: {described(error)}.") from error
    if not isinstance(content, dict):
        raise UserError(f"{path} must hold lines such as `team_abbr: Ours`.")
    return content


def model_id(metadata: Json) -> str | None:
    if "model_id" in metadata:
        return str(metadata["model_id"])
    named = {"team_abbr", "model_abbr"} <= metadata.keys()
    return "{team_abbr}-{model_abbr}".format(**metadata) if named else None


def review_metadata(path: Path, hub: Path) -> tuple[list[str], list[str]]:
    """The file's faults, and notes on what could not be checked."""
    metadata, notes = read_metadata(path), []
    faults = _schema_faults(metadata, hub)
    if not metadata_schema(hub):
        notes.append("The hub has no model-metadata-schema.json, so the fields are not checked.")
    if (model := model_id(metadata)) != path.stem:
        faults.append(
            f"The file describes {model}, so its name must be {model}{path.suffix}."
            if model
            else "The file needs model_id, or both team_abbr and model_abbr."
        )
    if (place := path.resolve()).is_relative_to(hub.resolve()) and place.parent.name != FOLDER:
        faults.append(f"The file belongs in {hub / FOLDER}.")
    for name, check in requested(hub, ("validate_model_metadata",)).items():
        most = check["args"].get("n_max", "2").removesuffix("L")
        if check["fn"] != "opt_check_metadata_team_max_model_n" or not most.isdigit():
            notes.append(not_run(name))
            continue
        team = path.stem.partition("-")[0]
        models = {own.stem for own in (hub / FOLDER).glob(f"{team}-*.y*ml")} | {path.stem}
        if len(models) > int(most):
            faults.append(f"Team {team} has {len(models)} models, and the hub allows {most}.")
    return faults, notes


def _schema_faults(metadata: Json, hub: Path) -> list[str]:
    from jsonschema import FormatChecker, SchemaError
    from jsonschema.validators import validator_for
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    schema = metadata_schema(hub)
    # An empty registry keeps a schema's references from being fetched.
    validator = validator_for(schema)(schema, registry=Registry(), format_checker=FormatChecker())
    try:
        errors = list(validator.iter_errors(metadata))
    except (SchemaError, Unresolvable, AttributeError, TypeError) as error:
        raise UserError(
            f"{hub}/hub-config/model-metadata-schema.json is not usable: {described(error)}."
        ) from error
    faults = [
        f"{error.json_path.removeprefix('$.') if error.path else 'Fields'}: {error.message[-300:]}."
        for error in errors
        if error.path or error.validator != "required"
    ]
    if absent := [key for key in schema.get("required", []) if key not in metadata]:
        faults.insert(0, f"Fields are missing: {listed(absent, 30)}.")
    return faults
