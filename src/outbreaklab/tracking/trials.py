"""A search's trials as child runs in MLflow."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mlflow import MlflowClient

TRIALS = "trials.json"
PARENT_TAG = "mlflow.parentRunId"
LONGEST_PARAMETER = 6000


def valid_key(name: str) -> str:
    return re.sub(r"[^\w\-. ]|^\.|\.\.", "_", name)[:250]


class TrialRuns:
    """Logs each trial once, and completes a run whose logging was cut short.

    A trial is a mapping with `number`, `name`, `state`, `started`, `finished`, `parameters`,
    `metrics` (as rows of key, value and step) and `tags`.
    """

    def __init__(self, client: MlflowClient, experiment: str, parent: str) -> None:
        self.experiment, self.parent = experiment, parent
        self.whole: set[int] = set()
        self.begun: dict[int, str] = {}
        query, token = f"tags.`{PARENT_TAG}` = '{parent}'", None
        while True:
            page = client.search_runs([experiment], query, page_token=token)
            for run in (run for run in page if "trial" in run.data.tags):
                if run.info.status == "RUNNING":
                    self.begun[int(run.data.tags["trial"])] = run.info.run_id
                else:
                    self.whole.add(int(run.data.tags["trial"]))
            if not (token := page.token):
                break

    def log(self, client: MlflowClient, trials: Sequence[dict[str, Any]]) -> None:
        from mlflow.entities import Metric, Param

        for trial in (trial for trial in trials if trial["number"] not in self.whole):
            started, finished = int(trial["started"] * 1000), int(trial["finished"] * 1000)
            tags = trial["tags"] | {
                PARENT_TAG: self.parent,
                "trial": str(trial["number"]),
                "state": trial["state"],
            }
            run_id = (
                self.begun.get(trial["number"])
                or client.create_run(
                    self.experiment, started, tags, trial["name"][:250]
                ).info.run_id
            )
            client.log_batch(
                run_id,
                [Metric(key, value, finished, step) for key, value, step in trial["metrics"]],
                [
                    Param(valid_key(k), str(v)[:LONGEST_PARAMETER])
                    for k, v in trial["parameters"].items()
                ],
            )
            status = "FAILED" if trial["state"] == "FAIL" else "FINISHED"
            client.set_terminated(run_id, status, finished)
            self.whole.add(trial["number"])
