"""The report: one HTML file with everything inside it, and no script."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from outbreaklab.report.folders import Folder, labelled
from outbreaklab.report.groups import plot_relative
from outbreaklab.report.leaderboard import Contest
from outbreaklab.report.markup import rendered
from outbreaklab.report.networks import plot_calibration
from outbreaklab.report.pictures import Picture
from outbreaklab.report.scores import plot_scores
from outbreaklab.report.titles import heading
from outbreaklab.report.variants import headline_gain
from outbreaklab.scoring.paired import SCORE_NAMES, verdict

_SECTIONS = {
    "transfer": "Transfer",
    "tune": "Searches",
    "compare": "Searches",
    "explain": "Explanations and rankings",
    "rank": "Explanations and rankings",
    "forecast": "Forecasts",
}
_ORDER = ("Backtests and cross-validations", *dict.fromkeys(_SECTIONS.values()))
_MAIN_TABLES = ("ranks", "ranking", "leaderboard", "summary")
# What the leaderboards show already, and what is too long to read.
_RANKED = ("leaderboard", "folds", "calibration", "scores")
_UNREAD = ("forecast", "losses", "shap_values", "convergence", "pit")
_HUB_SCORES = [
    "model_id",
    "tasks",
    "relative_skill",
    "wis",
    "relative_wis",
    "mae",
    "coverage_50",
    "coverage_95",
]
_SHOWN_INPUTS = 5
_MAIN_PLOTS = ("fan_chart", "gain", "graph", "shap_comparison", "shap_beeswarm")


@dataclass(frozen=True)
class Card:
    """One run as the report shows it. Of its `tables`, `main` is not folded away."""

    run: Folder
    main: pd.DataFrame | None
    tables: dict[str, pd.DataFrame]
    pictures: list[Picture]
    parts: list[Card]


def render(runs: Sequence[Folder], contests: Sequence[Contest]) -> str:
    ranked = {run.path: n for n, contest in enumerate(contests) for run in contest.runs}
    sections: dict[str, list[Card]] = {name: [] for name in _ORDER}
    for run in runs:
        sections[_section(run)].append(_card(run, set(ranked)))
    everything = [folder for run in runs for folder in run.family()]
    labels = labelled(everything)
    explained = [
        _explanation(run)
        for run in everything
        if "shap_importance" in run.table_names() and run.tags["command"] != "explain"
    ]
    filled = {name for name, cards in sections.items() if cards}
    filled |= {_SECTIONS["explain"]} if explained else set()
    return rendered(
        "report.html",
        boards=[(contest, _pictures(contest), _breakdowns(contest)) for contest in contests],
        sections={name: cards for name, cards in sections.items() if name in filled},
        explained=explained,
        labels=labels,
        titles=labelled(runs, "title"),
        transfers=_transfers(everything, labels),
        anchors={folder.path: f"run-{n}" for n, folder in enumerate(everything)},
        ranked=ranked,
        score_names=SCORE_NAMES,
    )


def _section(run: Folder) -> str:
    transfers = any(folder.tags.get("transfer", "none") != "none" for folder in run.family())
    kind = "transfer" if transfers and run.tags["command"] == "run" else run.tags["command"]
    return _SECTIONS.get(kind, _ORDER[0])


def _card(run: Folder, ranked: set[Path]) -> Card:
    def wanted(name: str) -> bool:
        ranked_above = run.path in ranked and (name in _RANKED or name.startswith("scores_by_"))
        explained_below = name.startswith("shap_") and run.tags["command"] != "explain"
        return not (ranked_above or explained_below or name in _UNREAD)

    parts = [child for child in run.children if child in run.family()]
    tables = {name: run.table(name) for name in run.table_names() if wanted(name)}
    if parts and run.tags["command"] == "run":
        # Its parts may differ in data or folds, so their scores must not stand in one table.
        tables.pop("leaderboard", None)
    main = next((tables.pop(name) for name in _MAIN_TABLES if name in tables), None)
    if "gain" in tables:
        main = headline_gain(tables["gain"])
    elif "shap_importance" in tables:
        main = _top_inputs(run)
    elif "scores" in tables:
        main = tables["scores"].filter(_HUB_SCORES)
    pictures = [Picture.of(path) for path in _main_first(run) if wanted(path.stem)]
    return Card(run, main, tables, pictures, [_card(part, ranked) for part in parts])


def _explanation(run: Folder) -> Card:
    """The SHAP values that a run computed along the way."""
    pictures = [Picture.of(path) for path in _main_first(run) if path.stem.startswith("shap_")]
    return Card(run, _top_inputs(run), {}, pictures, [])


def _top_inputs(run: Folder) -> pd.DataFrame:
    return run.table("shap_importance").groupby("run", sort=False).head(_SHOWN_INPUTS)


def _main_first(run: Folder) -> list[Path]:
    return sorted(run.plots(), key=lambda path: not path.stem.startswith(_MAIN_PLOTS))


def _pictures(contest: Contest) -> list[Picture]:
    tables, score, label = contest.tables, contest.headline, SCORE_NAMES[contest.headline]
    forecasts = "scores_by_horizon" in tables
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if tables["folds"]["fold"].nunique() > 1 or forecasts:
            more = ", by horizon, coverage, and the leader's medians" if forecasts else ""
            title = f"{label} by {'origin' if forecasts else 'fold'}{more}"
            plot_scores(tables, contest.points, score, title, folder / "by_fold.png")
        for key in ("location", "column"):
            if (table := tables.get(f"scores_by_{key}")) is not None and len(contest.ranking) > 1:
                plot_relative(table, key, score, label, folder / f"relative_by_{key}.png")
        if "calibration" in tables:
            plot_calibration(tables["calibration"], "Calibration", folder / "calibration.png")
        return [Picture.of(path) for path in sorted(folder.iterdir())]


def _breakdowns(contest: Contest) -> dict[str, pd.DataFrame]:
    """The headline score with a row for each fold, horizon or location and a column for each model."""
    tables = contest.tables
    keys = {"folds": "reference_date" if "reference_date" in tables["folds"] else "fold"}
    keys |= {
        name: name.removeprefix("scores_by_") for name in tables if name.startswith("scores_by_")
    }
    return {
        heading(key): tables[name]
        .pivot(index=key, columns="model_id", values=contest.headline)[contest.ranking["model_id"]]
        .reset_index(allow_duplicates=True)
        for name, key in keys.items()
    }


def _transfers(runs: Sequence[Folder], labels: dict[Path, str]) -> pd.DataFrame:
    """Each transfer run against the same training without donors."""
    return pd.DataFrame(
        {
            "run": labels[run.path],
            "ratio": row["ratio"],
            "scored on": run.span(),
            "donors": run.tags["transfer"],
            "verdict": verdict("Transfer", "its control", row["score"], row),
        }
        for run in runs
        if "paired" in run.table_names() and run.tags.get("transfer", "none") != "none"
        for row in run.table("paired").to_dict("records")
        if row["against"] == "control" and row["score"] == run.record["headline"]
    )
