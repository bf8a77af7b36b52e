"""Every model on every bed of a suite. Scores that are current are not worked out again."""

import copy
import time
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from outbreaklab.config import Config
from outbreaklab.config.compose import compose, model_configs
from outbreaklab.config.nested import read_config
from outbreaklab.config.overrides import is_config_file
from outbreaklab.errors import UserError, described, listed
from outbreaklab.executor import Lost
from outbreaklab.files import read_json, write_json
from outbreaklab.folders import claimed
from outbreaklab.jobs.job import BASELINE, Job
from outbreaklab.jobs.key import digest
from outbreaklab.runs.recording import recording, tracked
from outbreaklab.runs.result import Result
from outbreaklab.runs.scorecard import rounded
from outbreaklab.runs.workers import executor_of
from outbreaklab.suites import known_truth
from outbreaklab.suites.beds import SCORES, Scorers
from outbreaklab.suites.suite import read_suites

ALL = "all"
FILES = ("beds.csv", "summary.csv", "config.yaml", "run.json", "metrics.json")
_KEPT = ".scores"
_RATIOS = ("relative_wis", "relative_log_wis")
_OF_EACH_BED = ("data", "model", "rivals", "parts", "analyses")
_SHOWN = ("kind", "model_id", "beds", *_RATIOS, "worst_relative_wis", "coverage_50", "coverage_95")


class SuiteJob(Job):
    """A job whose config also has a `suite`, and may have `models`."""

    def __init__(self, config: Config, words: Sequence[str]) -> None:
        config = dict(config)
        suites, models = config.pop("suite", None), config.pop("models", None)
        if not suites:
            raise UserError(
                "Name the beds with suite=FILE, or with suite=hubs for five hub seasons."
            )
        keys = {word: word.partition("=")[0].lstrip("+").partition(".")[0] for word in words}
        if "data" in keys.values():
            raise UserError(
                "Each bed names its own data. Put data options in the suite's column options."
            )
        if models and "model" in keys.values():
            raise UserError(
                "Give either model= or models=. For options, write 'models={NAME: {OPTION: VALUE}}'."
            )
        super().__init__(config)
        self.has_one_model = not models
        self.suites = [str(name) for name in (suites if isinstance(suites, list) else [suites])]
        self.models = (
            model_configs(models, "models", config["tracking"])
            if models
            else {self.model_name: config["model"]}
        )
        self.models.setdefault(BASELINE, compose([f"model={BASELINE}"])["model"])
        self.shared = {k: v for k, v in super().saved_config().items() if k not in _OF_EACH_BED}
        if not _excludes_locations(self.config, words):
            # Unset, it leaves out each bed's own totals.
            del self.shared["score"]["exclude_locations"]

    @cached_property
    def scorers(self) -> Scorers:
        if known_truth.SUITE in self.suites:
            raise UserError(f"suite={known_truth.SUITE} stands alone, and only with `benchmark`.")
        return Scorers(read_suites(self.suites), self.shared, self.datasets)

    @property
    def name(self) -> str:
        return self.settings.name or "-".join(Path(name).stem for name in self.suites)

    def saved_config(self) -> Config:
        models = {"model": self.config["model"]} if self.has_one_model else {"models": self.models}
        return copy.deepcopy({"suite": self.suites} | models | self.shared)

    def input_files(self) -> list[Path]:
        if self.suites == [known_truth.SUITE]:
            return []
        beds = [self.scorers[number] for number in range(len(self.scorers.beds))]
        jobs = (bed.job(model) for bed in beds for model in self.models.values())
        return [
            *(own.bed.suite for own in beds),
            *(own for job in jobs for own in job.input_files()),
        ]

    def keys(self, number: int, model: Config) -> tuple[str, str]:
        """For a model on a bed: the digest that names the work, and the stamp of current scores."""
        scorer = self.scorers[number]
        with scorer.named_in_errors():
            own = scorer.job(model)
            config = own.options_without("search")
            key = own.key({"the options": config, "the shift": scorer.bed.shift})
        return key.digest(), key.stamp()


def _excludes_locations(config: Config, words: Sequence[str]) -> bool:
    """Whether the user has set `score.exclude_locations`, if only to none."""
    files = (read_config(Path(word)) for word in words if is_config_file(word))
    return bool(
        config["score"]["exclude_locations"]
        or any(word.lstrip("+").startswith("score.exclude_locations=") for word in words)
        or any("exclude_locations" in own.get("score", {}) for own in files)
    )


def execute(job: SuiteJob) -> Result:
    if job.suites == [known_truth.SUITE]:
        return known_truth.judge(job, job.models)
    started, scorers = time.time(), job.scorers
    tasks = [(number, name) for number in range(len(scorers.beds)) for name in job.models]
    keys = {(number, name): job.keys(number, job.models[name]) for number, name in tasks}
    out = job.out("benchmark", digest([own for own, _ in keys.values()]))
    with claimed(out, "benchmark", FILES, [bed.suite for bed in scorers.beds]):
        paths = {task: out / _KEPT / f"{stamp[:24]}.json" for task, (_, stamp) in keys.items()}
        due = [task for task in tasks if not paths[task].is_file()]
        failures = _score(job, due, paths) if due else {}
        spoiled = {number for number, _ in failures}
        if len(spoiled) == len(scorers.beds):
            raise UserError(next(iter(failures.values())))
        rows = [
            row_of(scorers, number, name) | read_json(paths[number, name])
            for number, name in tasks
            if number not in spoiled
        ]
        result = summed_up(pd.DataFrame(rows).astype(dict.fromkeys(SCORES, float)), job.name, out)
        result.failed = bool(failures)
        result.notes += [f"Left out: {reason}" for _, reason in sorted(failures.items())]
        if kept := len(tasks) - len(due):
            result.notes.append(f"{kept} of {len(tasks)} scores had finished before and were kept.")
        with recording(job, "benchmark", result, started) as record:
            record.id = digest([str(out.resolve()), *(stamp for _, stamp in keys.values())])
            record.tags = {"data": job.name, "model": next(iter(job.models)), "protocol": "suite"}
    return tracked(job, result)


def _score(
    job: SuiteJob, tasks: list[tuple[int, str]], paths: dict[tuple[int, str], Path]
) -> dict[tuple[int, str], str]:
    """Store each task's scores as it ends. Returns the reasons of those that failed."""
    failures = {}
    with executor_of(job).open(job.scorers, len(tasks)) as pool:
        ended = pool.map(_score_one, [(number, job.models[name]) for number, name in tasks])
        for index, outcome in tqdm(ended, "beds", len(tasks), disable=None, leave=False):
            number, name = task = tasks[index]
            if isinstance(outcome, dict):
                paths[task].parent.mkdir(exist_ok=True)
                write_json(outcome, draft := paths[task].with_suffix(".new"))
                draft.replace(paths[task])
            else:
                reason = outcome.reason if isinstance(outcome, Lost) else outcome
                failures[task] = f"bed {job.scorers.beds[number].bed}, model {name}: {reason}"
    return failures


def _score_one(scorers: Scorers, task: tuple[int, Config]) -> dict[str, float] | str:
    number, model = task
    try:
        scorers[number].prepare()
        started = time.perf_counter()
        return scorers[number].scores([model])[0] | {
            "seconds": round(time.perf_counter() - started, 2)
        }
    except Exception as error:
        return described(error)


def row_of(scorers: Scorers, number: int, model: str) -> dict[str, Any]:
    bed, reference = scorers.beds[number], scorers[number].reference
    return {"bed": bed.bed, "kind": bed.kind, "model_id": model, "reference": reference}


def summed_up(beds: pd.DataFrame, name: str, out: Path) -> Result:
    """The scores of `beds` for each model: over all of them, and by kind if there are several."""
    kinds = [beds.assign(kind=ALL), *([beds] if beds["kind"].nunique() > 1 else [])]
    groups = pd.concat(kinds, ignore_index=True).groupby(["kind", "model_id"], sort=False)
    summary = groups.apply(_summary).astype({"beds": int}).reset_index()
    by_kind = summary[summary["kind"] != ALL].rename(columns={"kind": "bed"})
    metrics = {
        "_".join([row["model_id"], *([row["bed"]] if "bed" in row else []), score]): row[score]
        for table in (summary[summary["kind"] == ALL], by_kind, beds)
        for row in table.to_dict("records")
        for score in (*_RATIOS, "coverage_95")
    }
    references = " or ".join(dict.fromkeys(beds["reference"]))
    return Result(
        title=f"{name}: geometric means over beds of WIS over that of {references}",
        out=out,
        table=summary[list(_SHOWN)],
        tables={"beds": beds, "summary": summary},
        metrics=rounded(metrics),
        notes=[
            f"{model} used the baseline's forecast for most tasks of {listed(own['bed'])}, where "
            "the history was too short or too old."
            for model, own in beds[beds["fallback"] > 0.5].groupby("model_id")
        ],
    )


def _summary(beds: pd.DataFrame) -> pd.Series:
    ratios = beds[list(_RATIOS)]
    return pd.Series(
        {"beds": len(beds)}
        | dict(np.exp(np.log(ratios.clip(lower=1e-12)).mean()))
        | dict(ratios.max().add_prefix("worst_"))
        | {"worst_bed": beds["bed"][ratios["relative_wis"].fillna(np.inf).idxmax()]}
        | dict(beds[["coverage_50", "coverage_95"]].mean())
        | {"lowest_coverage_95": beds["coverage_95"].min()}
    )
