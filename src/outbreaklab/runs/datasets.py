"""Describing datasets and sources, and extracting figures from bulletins."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import cast

import pandas as pd

from outbreaklab.config.compose import compose
from outbreaklab.config.groups import choices
from outbreaklab.core import Panel, Table
from outbreaklab.core.build import construct
from outbreaklab.data.bulletins import Extractor
from outbreaklab.data.sources.download import Published
from outbreaklab.data.summary import describe_panel, describe_table
from outbreaklab.files import write_csv
from outbreaklab.folders import claimed, publishing
from outbreaklab.jobs.job import Job, slug
from outbreaklab.runs.recording import claiming
from outbreaklab.runs.result import Result


def describe(job: Job) -> Result:
    dataset = job.dataset
    if isinstance(dataset, Panel):
        (facts, details), rows = describe_panel(dataset), dataset.to_frame
    else:
        (facts, details), rows = describe_table(dataset), partial(_records, dataset)
    if folders := [
        str(part.locate()) for part in job.source.parts() if isinstance(part, Published)
    ]:
        facts["files"] = ", ".join(folders)
    result = Result(
        title=dataset.name,
        table=details,
        findings=[f"{name}: {fact}" for name, fact in facts.items()],
        notes=list(dataset.notes),
    )
    if job.settings.out:
        result.out, result.tables = job.out("data"), {"summary": details, "data": rows()}
        with claiming(job, "data", result.out, "data.csv", "summary.csv"):
            _write_tables(result)
    return result


def _records(table: Table) -> pd.DataFrame:
    return table.frame if table.counts is None else table.frame.assign(records=table.counts)


def extract(words: Sequence[str]) -> Result:
    paths = [
        f"data.path={word}" if "=" not in word or Path(word).exists() else word for word in words
    ]
    chosen = (
        []
        if any(word.lstrip("+").startswith("bulletins=") for word in words)
        else ["bulletins=china_nhc"]
    )
    config = compose(
        [re.sub(r"^\+?bulletins=", "+bulletins=", word) for word in [*chosen, *paths]], data="csv"
    )
    path = Path(config["data"]["path"]).expanduser()
    extractor = construct(Extractor, config["bulletins"], "bulletins")
    values, unparsed = extractor.extract(path, config["data"].get("encoding"))
    panel = values.pivot(index=["date", "location"], columns="field", values="value").reset_index()
    spans = values.groupby(["location", "field"], as_index=False)["date"].agg(
        ["size", "min", "max"]
    )
    result = Result(
        title=f"{len(values):,} values for {values['date'].nunique()} days from {path}",
        out=Path(config["out"] or f"outputs/extract-{slug(path.name)}").expanduser(),
        table=spans.rename(columns={"size": "days", "min": "first", "max": "last"}),
        tables={"panel": panel, "values": values, "unparsed": unparsed},
        findings=[f"{len(unparsed)} bulletins did not parse in full: see unparsed.csv."],
    )
    with claimed(cast(Path, result.out), "data", inputs=[path]):
        _write_tables(result)
    return result


def _write_tables(result: Result) -> None:
    assert result.out is not None
    with publishing(result.out, "data") as folder:
        for name, table in result.tables.items():
            write_csv(table, folder / f"{name}.csv", digits=None)


def list_sources() -> Result:
    """Each source's description is the comment on the first line of its config."""
    lines = {
        name: path.read_text("utf-8").partition("\n")[0] for name, path in choices("data").items()
    }
    table = pd.DataFrame(
        {
            "data": lines.keys(),
            "description": [
                line[1:].strip() if line.startswith("#") else "" for line in lines.values()
            ],
        }
    )
    return Result(title="Sources", table=table)
