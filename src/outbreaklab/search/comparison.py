"""Comparing search methods at equal numbers of evaluations, over repeated seeds."""

import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from outbreaklab.config import Config
from outbreaklab.config.compose import compose, model_configs
from outbreaklab.config.nested import flatten
from outbreaklab.core import Panel
from outbreaklab.core.build import construct
from outbreaklab.errors import UserError, listed
from outbreaklab.executor import Lost
from outbreaklab.files import read_json, write_json
from outbreaklab.jobs.job import BASELINE, Datasets, Job
from outbreaklab.jobs.key import Key, digest
from outbreaklab.runs import scorecard
from outbreaklab.runs.recording import claiming, recording, tracked
from outbreaklab.runs.result import Result
from outbreaklab.runs.workers import executor_of
from outbreaklab.samplers import METHODS
from outbreaklab.search import contests, ranks
from outbreaklab.search.plan import SUITES, Features, Functions, Models, Suite
from outbreaklab.search.settings import Search
from outbreaklab.search.space import flat_entries
from outbreaklab.search.trials import Tuning
from outbreaklab.tracking.trials import TRIALS

_REFERENCE = "tpe"
_SUITE_NAMES = {"functions": "test functions", "tuning": "tuning", "selection": "feature selection"}


@dataclass(frozen=True)
class _Race:
    """All methods on one problem with one seed."""

    suite: str
    problem: str
    seed: int
    budgets: dict[str, int]
    setting: Any


@dataclass
class _Track:
    """What workers receive."""

    config: Config
    datasets: Datasets

    @cached_property
    def _tunings(self) -> dict[str, Tuning]:
        return {}

    def tuning(self, model: Config) -> Tuning:
        fresh = Tuning(self.config | {"model": model, "rivals": {}}, self.datasets)
        return self._tunings.setdefault(json.dumps(model), fresh)

    def run(self, race: _Race) -> list[dict[str, Any]]:
        started, contest = time.time(), self._contest(race)
        records = contests.race(contest, race.budgets, race.seed)
        labels = {"suite": race.suite, "problem": race.problem, "seed": race.seed}
        return [
            labels | record | {"started": started, "finished": time.time()} for record in records
        ]

    def _contest(self, race: _Race) -> contests.Contest:
        if race.suite == "functions":
            return contests.FunctionContest(**race.setting, seed=race.seed)
        if race.suite == "selection":
            return contests.SelectionContest(self.tuning(self.config["model"]).folds, race.setting)
        own = self.tuning(race.setting)
        naive = own.job.contestants()[BASELINE]
        return contests.TuningContest(own.folds, own.space, own.model, naive, race.seed)


def comparison_config(words: Sequence[str]) -> Config:
    """`search.trials` sets every suite's evaluations, and `model=` the model to tune."""
    config = compose(words)
    keys = {word.partition("=")[0].lstrip("+") for word in words}
    plan = config["compare"] = config.get("compare") or {}
    for name in (name for name in SUITES if isinstance(plan.setdefault(name, {}), dict)):
        if "search.trials" in keys and f"compare.{name}.evaluations" not in keys:
            plan[name]["evaluations"] = config["search"]["trials"]
    if "model" in keys and isinstance(plan["tuning"], dict):
        model = config["model"]
        space = flat_entries(model.get("space") or {})
        free = {name: entry for name, entry in space.items() if f"model.{name}" not in keys}
        plan["tuning"]["models"] = {model["name"]: model | {"space": free}}
    return config


def execute(job: Job) -> Result:
    started, track = time.time(), _Track(job.config, job.datasets)
    search = construct(Search, job.settings.search, "search")
    methods = search.methods or tuple(method for method in METHODS if method != "gp")
    suites = _suites(job)
    races = [race for name, suite in suites.items() for race in _races(job, name, suite, methods)]
    if not races:
        raise UserError("Nothing is left to compare. Check search.methods and the compare options.")
    for race in races:
        if race.suite == "tuning":
            _ = track.tuning(race.setting).space
    out = job.out("compare")
    with claiming(job, "compare", out):
        records = _run(job, races, out / ".races")
        result = _summed_up(records, out)
        if {"tuning", "selection"} & suites.keys():
            result.title += f", on {job.dataset.name}"
            result.notes += job.dataset.notes
        with recording(job, "compare", result, started) as record:
            record.id = digest([own["started"] for own in records])
            record.tags = {"protocol": "equal evaluations", "data_hash": job.data_hash()}
            searches = [own for own in records if own["suite"] == "tuning"]
            children = [_child(job, number, own) for number, own in enumerate(searches)]
            write_json({"trials": children}, record.folder / TRIALS)
            if job.settings.plots:
                from outbreaklab.search.comparison_plots import plot_comparison

                plot_comparison(result.tables, _SUITE_NAMES, record.folder / "plots")
        return tracked(job, result)


def _suites(job: Job) -> dict[str, Suite]:
    plan = dict(job.settings.compare)
    shared = {key: plan.pop(key) for key in ("seeds", "evaluations") if key in plan}
    if unknown := plan.keys() - SUITES.keys():
        raise UserError(
            f"There is no option compare.{min(unknown)}. "
            f"The options are: seeds, evaluations, {listed(SUITES)}."
        )
    if not isinstance(job.dataset, Panel) and not plan.get("selection"):
        plan["selection"] = None
    chosen = {name: plan.get(name, {}) for name in SUITES}
    return {
        name: construct(
            SUITES[name], own | shared if isinstance(own, dict) else own, f"compare.{name}"
        )
        for name, own in chosen.items()
        if own is not None
    }


def _races(job: Job, name: str, suite: Suite, methods: Any) -> Iterator[_Race]:
    problems: dict[str, Any] = {}
    match suite:
        case Functions():
            problems = {
                f"{function} {place}": {
                    "name": function,
                    "dimensions": suite.dimensions,
                    "shifted": shifted,
                }
                for function in suite.names
                for shifted, place in enumerate(("centred", "shifted"))
            }
        case Features():
            problems = {f"{size} features": size for size in suite.sizes}
        case Models():
            problems = _models(suite.models)
    for problem, setting in problems.items() if suite.budgets(methods) else ():
        for seed in range(job.settings.seed, job.settings.seed + suite.seeds):
            yield _Race(name, problem, seed, suite.budgets(methods), setting)


def _models(entries: Any) -> dict[str, Config]:
    """Each model's config. An entry's own `space` replaces the model's."""
    models = model_configs(entries, "compare.tuning.models")
    for label, model in models.items():
        changes = (entries.get(label) if isinstance(entries, dict) else None) or {}
        space = flat_entries(model.get("space") or {})
        free = {name: entry for name, entry in space.items() if name not in flatten(changes)}
        model["space"] = changes.get("space", free)
    return models


def _key(job: Job, race: _Race) -> Key:
    """All of the config, but for what only chooses the races or has no effect on one."""
    own = Job(job.config | {"model": race.setting}, job.datasets) if race.suite == "tuning" else job
    options = own.options_without("compare", "search", "rivals", "seed")
    return own.key(options | {"holdout": job.settings.search.get("holdout"), "race": repr(race)})


def _run(job: Job, races: list[_Race], folder: Path) -> list[dict[str, Any]]:
    """Every race's records. Each is kept as it ends, so an interrupted comparison resumes."""
    folder.mkdir(exist_ok=True)
    files = [folder / f"{_key(job, race).stamp()[:32]}.json" for race in races]
    for stale in set(folder.iterdir()) - set(files):
        stale.unlink()
    # The long races go first, so that no worker is left with one at the end.
    due = [n for n, file in enumerate(files) if not file.is_file()]
    due.sort(key=lambda n: races[n].suite != "tuning")
    with executor_of(job).open(_Track(job.config, job.datasets), len(due)) as pool:
        ended = pool.map(_Track.run, [races[n] for n in due])
        for index, records in tqdm(ended, "races", len(due), disable=None, leave=False):
            if isinstance(records, Lost):
                raise UserError(
                    f"The race on {races[due[index]].problem} failed: {records.reason}."
                )
            write_json({"records": records}, folder / "draft")
            (folder / "draft").replace(files[due[index]])
    return [record for file in files for record in read_json(file)["records"]]


def _summed_up(records: list[dict[str, Any]], out: Path) -> Result:
    runs = ranks.run_table(records)
    board = ranks.rank_table(runs, _REFERENCE)
    tables = {
        "comparison": ranks.problem_table(runs),
        "ranks": board,
        "searches": runs,
        "convergence": ranks.convergence(records),
    }
    metrics = {
        f"{row['suite']}_{row['evaluations']}_{row['method']}_{name}": row[name]
        for row in board.to_dict("records")
        for name in ("mean_rank", "held_out")
        if np.isfinite(row[name])
    }
    findings = [_verdict(own) for _, own in board.groupby(["suite", "evaluations"], sort=False)]
    if (runs["suite"] == "functions").any():
        bias = tables["bias"] = ranks.bias_table(runs)
        metrics |= {f"shifted_over_centred_{method}": ratio for method, ratio in bias.to_numpy()}
        ratios = ", ".join(f"{method} {ratio:.3g}" for method, ratio in bias.to_numpy())
        findings.append(f"Error with a shifted optimum over that with a centred one: {ratios}.")
    return Result(
        title=f"{runs['method'].nunique()} search methods at equal evaluations",
        out=out,
        table=board.drop(columns=["search_rank", "against"]),
        tables=tables,
        metrics=scorecard.rounded(metrics),
        findings=findings,
        notes=["held_out is relative to the naive forecast: below 1 beats it."],
    )


def _verdict(board: pd.DataFrame) -> str:
    first, clear = board.iloc[0], board[board["p_value"] < 0.05]
    sides = {"Better": clear[clear["ratio"] < 1], "Worse": clear[clear["ratio"] > 1]}
    tests = [
        f"{side} than {first['against']}: {listed(rows['method'], 10)}."
        for side, rows in sides.items()
        if len(rows)
    ]
    return (
        f"On {_SUITE_NAMES[first['suite']]}, after {first['evaluations']} evaluations, "
        f"{first['method']} ranks first. "
        + (" ".join(tests) or f"No method differs clearly from {first['against']}.")
    )


def _child(job: Job, number: int, search: dict[str, Any]) -> dict[str, Any]:
    """One search on real data, in the form that `tracking.trials` logs."""
    metrics = [("best", value, count) for count, value in enumerate(search["best"], start=1)]
    metrics += [("held_out", value, int(count)) for count, value in search["held_out"].items()]
    labels = {key: search[key] for key in ("problem", "method", "seed")}
    return {
        "number": number,
        "name": "{method} seed={seed} {problem} ({name})".format(name=job.name, **labels),
        "state": "COMPLETE" if search["params"] else "FAIL",
        "started": search["started"],
        "finished": search["finished"],
        "parameters": labels | {f"model.{k}": value for k, value in search["params"].items()},
        "metrics": [point for point in metrics if np.isfinite(point[1])],
        "tags": {"protocol": "equal evaluations"},
    }
