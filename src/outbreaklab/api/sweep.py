"""Running several jobs as the children of one parent run."""

import hashlib
import time
from pathlib import Path

import pandas as pd
from tqdm.auto import tqdm

from outbreaklab.api.analyses import FinishedParts
from outbreaklab.api.experiment import run_one
from outbreaklab.api.job import Job, slug
from outbreaklab.api.recording import recording
from outbreaklab.api.result import Result


def run_many(parent: Job, jobs: dict[str, Job]) -> Result:
    """Each job writes a folder inside the parent's, whose analyses then read them."""
    started = time.time()
    digest = hashlib.sha256("".join(job.digest() for job in jobs.values()).encode()).hexdigest()
    out = parent.out("sweep", digest)
    folders = {label: Path(f"{n}-{slug(label)}") for n, label in enumerate(jobs)}
    results = {
        label: run_one(job, out / folders[label])
        for label, job in tqdm(jobs.items(), "runs", disable=None, leave=False)
    }
    board = pd.concat({label: r.table for label, r in results.items()}, names=["run"]).reset_index(
        0
    )
    result = Result(
        title=f"{parent.name}: {len(jobs)} runs",
        out=out,
        table=board,
        tables={"leaderboard": board},
    )
    for label, child in results.items():
        scores = (name for name in board.select_dtypes("float") if name in child.metrics)
        result.metrics |= {f"{label}_{name}": child.metrics[name] for name in scores}
    result.notes = list(dict.fromkeys(note for child in results.values() for note in child.notes))
    with recording(parent, "run", result, started) as record:
        record.tags = {"protocol": parent.settings.protocol or "sweep"}
        record.children = [str(folder) for folder in folders.values()]
        outputs = {label: out / folder for label, folder in folders.items()}
        for analysis in parent.analyses:
            analysis(FinishedParts(parent, jobs, outputs, result, record.folder))
    return result
