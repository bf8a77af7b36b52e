"""The `score` command."""

import time
from pathlib import Path

from outbreaklab.api.hub_scores import HubScorer
from outbreaklab.api.job import Job
from outbreaklab.api.recording import recording
from outbreaklab.api.result import Result
from outbreaklab.config.compose import compose


def score(*words: str) -> Result:
    """Score each model on the tasks that it shares with the reference model."""
    return execute(Job(compose(words)))


def execute(job: Job) -> Result:
    started = time.time()
    scorer = HubScorer(job)
    for run in job.scope.runs:
        scorer.add_run(Path(run).expanduser())
    reference = scorer.reference()
    result = Result(out=job.out("score"), notes=list(job.dataset.notes))
    scorer.compare(reference, result)
    with recording(job, "score", result, started) as record:
        record.tags = {
            "data_hash": job.data_hash(),
            "protocol": "submitted forecasts",
            "model": reference,
        }
    return result
