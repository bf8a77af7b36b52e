"""The `data` command."""

import re
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from outbreaklab.api.analyses.waves import Waves
from outbreaklab.api.job import Job, slug
from outbreaklab.api.recording import recording
from outbreaklab.api.result import Result
from outbreaklab.config.build import construct
from outbreaklab.config.compose import choices, compose
from outbreaklab.data import Panel, Table
from outbreaklab.data.bulletins import Extractor
from outbreaklab.data.sources.download import Published
from outbreaklab.data.summary import describe_panel, describe_table
from outbreaklab.files import publishing, write_csv


def data(*words: str) -> Result:
    """Describe a dataset, downloading it if need be.

    A first word of `list`, `waves` or `extract` names the sources, finds a series' waves, or
    turns bulletins into a panel.
    """
    if words[:1] == ("list",):
        return _sources()
    if words[:1] == ("extract",):
        return _extract(words[1:])
    if words[:1] == ("waves",):
        return _waves(Job(compose(words[1:], model="ltf")))
    job = Job(compose([word for word in words if word != "download"]))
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
        _write_tables(result)
    return result


def _records(table: Table) -> pd.DataFrame:
    return table.frame if table.counts is None else table.frame.assign(records=table.counts)


def _waves(job: Job) -> Result:
    result = Result(
        title=f"Waves in {job.dataset.name}", out=job.out("waves"), notes=list(job.dataset.notes)
    )
    with recording(job, "data", result, time.time()) as record:
        Waves(segments=getattr(job.model, "segments", ())).write(job.dataset, result, record.folder)
        result.table = result.tables["waves"]
    return result


def _extract(words: Sequence[str]) -> Result:
    paths = [f"data.path={word}" if "=" not in word else word for word in words]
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
    _write_tables(result)
    return result


def _write_tables(result: Result) -> None:
    assert result.out is not None
    with publishing(result.out) as folder:
        for name, table in result.tables.items():
            write_csv(table, folder / f"{name}.csv", digits=None)


def _sources() -> Result:
    """Each source's description is the comment on the first line of its config."""
    lines = {
        name: path.read_text("utf-8").partition("\n")[0] for name, path in choices("data").items()
    }
    table = pd.DataFrame(
        {
            "data": lines.keys(),
            "description": [line[1:].strip() * line.startswith("#") for line in lines.values()],
        }
    )
    return Result(title="Sources", table=table)
