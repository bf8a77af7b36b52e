"""Ranking a job's table, and writing the result."""

import time
from dataclasses import replace

import pandas as pd

from outbreaklab.core import Table
from outbreaklab.core.build import construct
from outbreaklab.data.reading import Sheet
from outbreaklab.errors import UserError, listed
from outbreaklab.runs.job import Job
from outbreaklab.runs.recording import claiming, recording, tracked
from outbreaklab.runs.result import Result
from outbreaklab.runs.scorecard import rounded
from outbreaklab.tables.ranking import Ranker, Ranking, growth


def execute(job: Job) -> Result:
    started, ranker = time.time(), construct(Ranker, job.settings.rank, "rank")
    with claiming(job, "rank", job.out("rank")):
        return _ranked(job, ranker, started)


def _ranked(job: Job, ranker: Ranker, started: float) -> Result:
    table = job.dataset
    if not isinstance(table, Table) or not table.id:
        raise UserError(
            "rank needs a table with named rows: data=table data.path=FILE data.id=COLUMN."
        )
    ranker, notes = _with_headers(ranker, table)
    periods = table.frame.groupby(table.group, sort=False) if table.group else [("", table.frame)]
    rankings = {name: _rank(ranker, rows, table, name, job.settings.seed) for name, rows in periods}
    key = table.group or "period"
    scores = pd.concat(
        {name: r.scores.sort_values("rank", kind="stable") for name, r in rankings.items()},
        names=[key],
    )
    weights = pd.concat({name: r.weights for name, r in rankings.items()}, names=[key]).reset_index(
        0, drop=not table.group
    )
    if len(rankings) > 1:
        scores = scores.join(growth(scores["score"].unstack(key)[list(rankings)]).swaplevel())
    scores = scores.reset_index(table.id).reset_index(drop=not table.group)
    notes += [
        f"{name}: {note}" if name else note for name, r in rankings.items() for note in r.notes
    ]
    result = Result(
        title=f"{table.name}: CoCoSo scores with CRITIC weights; rank 1 has the {ranker.best} score",
        out=job.out("rank"),
        table=scores.drop(columns=["rank_kept", "left_out_low", "left_out_high"]),
        tables={"ranking": scores, "weights": weights},
        metrics=rounded(
            {
                "rank_kept": scores["rank_kept"].mean(),
                "mean_rank_range": (scores["rank_high"] - scores["rank_low"]).mean(),
            }
        ),
        findings=[
            f"rank_low to rank_high holds 95% of the ranks when each weight "
            f"moves by up to {ranker.perturbation:.0%}."
        ],
        notes=[*table.notes, *notes],
    )
    if table.individuals:
        result.notes.append(
            "The rows may be people, so the ranking stays out of MLflow and the report. "
            "If they are not, set data.individuals=false."
        )
    with recording(job, "rank", result, started) as record:
        record.tags = {
            "data_hash": job.data_hash(),
            "protocol": job.settings.protocol or "ranking",
            "model": "cocoso",
        }
        if job.settings.plots:
            from outbreaklab.report.ranking import plot_rankings

            plot_rankings(rankings, scores, table.id, record.folder / "plots")
    return tracked(job, result)


def _with_headers(ranker: Ranker, table: Table) -> tuple[Ranker, list[str]]:
    """The options with their columns spelled as the table spells them."""
    cells = table.frame.drop(columns=list(filter(None, (table.id, table.group))))
    sheet = Sheet(table.name, cells)
    numeric = list(cells.select_dtypes("float"))
    criteria = tuple(sheet.require(name, "rank.criteria") for name in ranker.criteria or numeric)
    lowers = tuple(sheet.require(name, "rank.lowers") for name in ranker.lowers)
    if text := [name for name in (*criteria, *lowers) if name not in numeric]:
        raise UserError(
            f"{table.name}: column {text[0]!r} holds text, so it cannot be a criterion."
        )
    ignored = [] if ranker.criteria else cells.columns.difference(numeric)
    for name in ignored:
        stray = pd.to_numeric(cells[name], errors="coerce").isna()
        if 0 < stray.mean() <= 0.5 and cells[name][stray].notna().any():
            row = (stray & cells[name].notna()).idxmax()
            raise UserError(
                f"{table.name}, {table.frame[table.id][row]}, column {name!r}: "
                f"{cells[name][row]!r} is not a number. Correct it, or choose rank.criteria."
            )
    notes = [f"Columns of text are not criteria: {listed(ignored)}."] if len(ignored) else []
    return replace(ranker, criteria=criteria, lowers=lowers), notes


def _rank(ranker: Ranker, rows: pd.DataFrame, table: Table, period: str, seed: int) -> Ranking:
    matrix = rows.set_index(table.id)[list(ranker.criteria)]
    try:
        if matrix.index.has_duplicates:
            raise UserError(
                f"{listed(matrix.index[matrix.index.duplicated()].unique())} has several rows. "
                "Keep one, or name the column of periods with data.group."
            )
        return ranker.rank(matrix, seed)
    except UserError as error:
        raise UserError(f"{' '.join(filter(None, (table.name, period)))}: {error}") from error
