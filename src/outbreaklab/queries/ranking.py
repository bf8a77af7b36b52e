"""Ranking a job's table, and writing the result."""

import re
import time
from dataclasses import replace

import numpy as np
import pandas as pd

from outbreaklab.core import Table
from outbreaklab.core.build import construct
from outbreaklab.data.reading import Sheet
from outbreaklab.errors import UserError, listed
from outbreaklab.jobs.job import Job
from outbreaklab.runs.recording import claiming, recording, tracked
from outbreaklab.runs.result import Result
from outbreaklab.runs.scorecard import rounded
from outbreaklab.tables.ranking import Ranker, Ranking, growth, what_it_follows

_NUMBERING = re.compile(
    r"#|(s\W*|sl\W*|sr\W*|serial |row |lfd\W*)?(no|nr|n[o\u00b0\u00ba]|num|number)\.?|s/n|row|index|id|rank",
    re.IGNORECASE,
)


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
    periods = {}
    for name, rows in _periods(table):
        if summary := _ends_in_summary(rows[list(ranker.criteria)]):
            notes.append(
                f"{rows[table.id].iloc[-1]} is the {summary} of the rows above, and is left out."
            )
        periods[name] = rows.iloc[:-1] if summary else rows
    rankings = {
        name: _rank(ranker, rows, table, name, job.settings.seed) for name, rows in periods.items()
    }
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
            what_it_follows(weights),
            f"rank_low to rank_high holds 95% of the ranks when each weight "
            f"moves by up to {ranker.perturbation:.0%}.",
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


def _periods(table: Table) -> list[tuple[str, pd.DataFrame]]:
    return (
        list(table.frame.groupby(table.group, sort=False)) if table.group else [("", table.frame)]
    )


def _numbers_rows(table: Table, name: str) -> bool:
    """Whether a column only numbers the rows: by its header, or as the first, counting up by one."""
    columns = [rows[name].dropna() for _, rows in _periods(table)]
    if _NUMBERING.fullmatch(name):
        return all(own.is_unique and not (own % 1).any() for own in columns)
    counts_up = all(len(own) > 3 and (own.diff().iloc[1:] == 1).all() for own in columns)
    return name == table.features[0] and counts_up and columns[0].iloc[0] in (0, 1)


def _ends_in_summary(matrix: pd.DataFrame) -> str | None:
    """`sum` or `mean`, if the last row is that of all others, whatever it is called."""
    above, last = matrix.iloc[:-1], matrix.iloc[-1]
    if len(above) < 3 or (above.nunique() > 1).sum() < 2:
        return None
    rounding = np.minimum(0.5, 0.02 * above.std())
    return next(
        (how for how in ("sum", "mean") if ((above.agg(how) - last).abs() <= rounding).all()), None
    )


def _with_headers(ranker: Ranker, table: Table) -> tuple[Ranker, list[str]]:
    """The options with their columns spelled as the table spells them."""
    cells = table.frame.drop(columns=list(filter(None, (table.id, table.group))))
    sheet = Sheet(table.name, cells)
    numeric = list(cells.select_dtypes("float"))
    lowers = tuple(sheet.require(name, "rank.lowers") for name in ranker.lowers)
    unnamed = [] if ranker.criteria else [name for name in numeric if name not in lowers]
    numbering = [name for name in unnamed if _numbers_rows(table, name)]
    chosen = ranker.criteria or [name for name in numeric if name not in numbering]
    criteria = tuple(sheet.require(name, "rank.criteria") for name in chosen)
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
    if numbering:
        notes.append(
            f"Row numbers are not criteria: {listed(numbering)}. To use them, set rank.criteria."
        )
    if len(criteria) < 2 and notes:
        raise UserError(f"{table.name}: a ranking needs two numeric criteria. {' '.join(notes)}")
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
