"""The JSON files in a hub's `hub-config` folder, for schema versions 2 to 6."""

import json
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any

from outbreaklab.data.reading.files import refuse_lfs_pointer
from outbreaklab.errors import UserError

Json = dict[str, Any]

FORMATS = ("csv", "parquet", "arrow")


def _object(*required: str, **properties: Json) -> Json:
    return {"type": "object", "required": list(required), "properties": properties}


def _list_of(item: Json) -> Json:
    return {"type": "array", "minItems": 1, "items": item}


def _each(value: Json) -> Json:
    return {"type": "object", "additionalProperties": value}


# Only what we rely on, and what all versions of the hubverse schemas agree on.
_TEXT, _WHOLE, _NUMBER = {"type": "string"}, {"type": "integer"}, {"type": "number"}
_VALUES = {"type": ["array", "null"]}
_CHOICES = _object() | {"properties": {"required": _VALUES, "optional": _VALUES}}
_OUTPUT = _object(
    "value",
    value=_object("type", minimum=_NUMBER, maximum=_NUMBER),
    output_type_id=_CHOICES,
    output_type_id_params=_object(min_samples_per_task=_WHOLE, max_samples_per_task=_WHOLE),
)
_TASK = _object(
    "task_ids",
    "output_type",
    "target_metadata",
    task_ids=_each(_CHOICES),
    output_type=_each(_OUTPUT),
    target_metadata=_list_of(_object("target_id", target_keys={"type": ["object", "null"]})),
)
_ROUND = _object(
    "round_id_from_variable",
    "round_id",
    "model_tasks",
    "submissions_due",
    round_id=_TEXT,
    model_tasks=_list_of(_TASK),
    submissions_due=_object("end"),
)
_SHAPES = {
    "tasks.json": _object("rounds", rounds=_list_of(_ROUND)),
    "admin.json": _object(model_output_dir=_TEXT, file_format=_list_of(_TEXT)),
    "target-data.json": _object(date_col=_TEXT),
}


def config_file(hub: Path, name: str) -> Json:
    """The content of a file in `hub-config`, which callers must not change; empty if there is none."""
    path = hub / "hub-config" / name
    if not path.is_file():
        return {}
    refuse_lfs_pointer(path)
    return _checked(path, path.read_bytes())


@lru_cache(maxsize=16)
def _checked(path: Path, content: bytes) -> Json:
    from jsonschema import Draft202012Validator

    try:
        config = json.loads(content)
    except ValueError as error:
        raise UserError(f"{path} is not valid JSON: {error}.") from error
    for fault in Draft202012Validator(_SHAPES.get(path.name, _object())).iter_errors(config):
        raise UserError(
            f"{path} does not follow the hubverse schema, at {fault.json_path}: "
            f"{fault.message[-200:]}."
        )
    return config


def read_config(hub: Path) -> Json:
    """The hub's `tasks.json`."""
    if not (config := config_file(hub, "tasks.json")):
        path = hub / "hub-config" / "tasks.json"
        raise UserError(f"{hub} is not a hubverse hub: {path} is missing. Check data.path.")
    return config


def model_output_dir(hub: Path) -> str:
    """The folder of submissions, relative to the hub."""
    folder = PurePosixPath(config_file(hub, "admin.json").get("model_output_dir", "model-output"))
    if folder.is_absolute() or ".." in folder.parts or not folder.parts:
        raise UserError(f"{hub}/hub-config/admin.json: model_output_dir must lie within the hub.")
    return str(folder)


def file_formats(hub: Path, round_: Json) -> list[str]:
    """The formats in which a round takes submissions."""
    return round_.get("file_format") or config_file(hub, "admin.json").get(
        "file_format", [*FORMATS]
    )


def allowed(choices: Json | None) -> list[Any]:
    """The required and optional values of a task id or an output type id."""
    return [value for key in ("required", "optional") for value in (choices or {}).get(key) or []]


def target_keys(metadata: Json) -> dict[str, str]:
    """The task ids that mark a target's rows. Up to schema 3, a value may be a list of one."""
    keys = (metadata.get("target_keys") or {}).items()
    return {name: str(value[0] if isinstance(value, list) else value) for name, value in keys}


def round_ids(round_: Json) -> list[str]:
    """The ids of the rounds that one block of `tasks.json` describes."""
    name = round_["round_id"]
    if not round_["round_id_from_variable"]:
        return [name]
    return [
        str(own) for task in round_["model_tasks"] for own in allowed(task["task_ids"].get(name))
    ]


def round_named(hub: Path, round_id: str) -> Json | None:
    return next((own for own in read_config(hub)["rounds"] if round_id in round_ids(own)), None)
