"""The type of each column of a submission, as the hubverse derives it from `tasks.json`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from outbreaklab.data.reading import Sheet
from outbreaklab.hubs.config import Json, allowed

if TYPE_CHECKING:
    import pyarrow as pa

# A column takes the first of these that any of its values has.
_WIDEST_FIRST = ("character", "double", "integer", "logical", "Date")


def _type_of(value: Any) -> str:
    if isinstance(value, str):
        return "Date" if re.fullmatch(r"\d{4}-\d\d-\d\d", value) else "character"
    return {bool: "logical", int: "integer"}.get(type(value), "double")


def _widest(types: set[str]) -> str:
    if "Date" in types and len(types) > 1:
        return "character"
    return next((name for name in _WIDEST_FIRST if name in types), "character")


def column_types(config: Json) -> dict[str, str]:
    """Each column's type over all rounds, by its name in R."""
    found: dict[str, set[str]] = {"output_type": set(), "output_type_id": set(), "value": set()}
    for task in (task for round_ in config["rounds"] for task in round_["model_tasks"]):
        choices = list(task["task_ids"].items())
        for rules in task["output_type"].values():
            choices.append(("output_type_id", rules.get("output_type_id")))
            found["value"].add(rules["value"]["type"])
            if params := rules.get("output_type_id_params"):
                found["output_type_id"].add(params.get("type", "character"))
        for name, own in choices:
            found.setdefault(name, set()).update(_type_of(v) for v in allowed(own) if v != "NA")
    types = {name: _widest(own) for name, own in found.items()}
    if (stated := config.get("output_type_id_datatype")) in _WIDEST_FIRST:
        types["output_type_id"] = stated
    return types


def arrow_type(name: str) -> pa.DataType:
    import pyarrow as pa

    types = (pa.string(), pa.float64(), pa.int32(), pa.bool_(), pa.date32())
    return dict(zip(_WIDEST_FIRST, types, strict=True))[name]


def _name_in_r(kind: pa.DataType) -> str:
    from pyarrow import types

    if types.is_string(kind) or types.is_large_string(kind):
        return "character"
    tests = (types.is_floating, types.is_integer, types.is_boolean, types.is_date32)
    names = zip(_WIDEST_FIRST[1:], tests, strict=True)
    return next((name for name, fits in names if fits(kind)), str(kind))


def type_faults(path: Path, sheet: Sheet, config: Json) -> list[str]:
    expected = column_types(config)
    if sheet.separator:
        whole = [name for name in sheet.cells if expected.get(name) == "integer"]
        return [
            f"Column {name} must hold whole numbers, written without a decimal point."
            for name in whole
            if sheet.cells[[name]].iloc[:, 0].str.contains(".", regex=False).any()
        ]
    if path.suffix not in (".parquet", ".arrow"):
        return []
    from pyarrow import feather, parquet

    schema = (
        parquet.read_schema(path) if path.suffix == ".parquet" else feather.read_table(path).schema
    )
    return [
        f"Column {own.name} has the type {found}, and the hub needs {expected[own.name]}."
        for own in schema
        if own.name in expected
        and (found := _name_in_r(own.type)) not in (expected[own.name], "null")
    ]
