"""The `data` command."""

import pandas as pd

from outbreaklab.api.job import Job
from outbreaklab.api.result import Result
from outbreaklab.config.compose import choices, compose
from outbreaklab.data import Panel
from outbreaklab.data.sources.download import Published
from outbreaklab.data.summary import describe_panel, describe_table
from outbreaklab.files import publishing, write_csv


def data(*words: str) -> Result:
    """Describe a dataset, downloading it if need be. The word `list` names the sources instead."""
    if words[:1] == ("list",):
        return _sources()
    job = Job(compose([word for word in words if word != "download"]))
    dataset = job.dataset
    if isinstance(dataset, Panel):
        (facts, details), rows = describe_panel(dataset), dataset.to_frame
    else:
        (facts, details), rows = describe_table(dataset), dataset.frame.copy
    if isinstance(job.source, Published):
        facts["files"] = str(job.source.locate())
    result = Result(
        title=dataset.name,
        table=details,
        findings=[f"{name}: {fact}" for name, fact in facts.items()],
        notes=list(dataset.notes),
    )
    if job.settings.out:
        result.out, result.tables = job.out("data"), {"summary": details, "data": rows()}
        with publishing(result.out) as folder:
            for name, table in result.tables.items():
                write_csv(table, folder / f"{name}.csv", digits=None)
    return result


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
