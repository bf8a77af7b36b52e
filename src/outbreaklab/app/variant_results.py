"""The finished runs that the Variants page can show, and what they mean in plain words."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from outbreaklab.api._report import runs_under
from outbreaklab.jobs.job import BASELINE, CONTROL
from outbreaklab.papers.variant_gain import ALL
from outbreaklab.report.folders import Folder, read_table
from outbreaklab.report.ranking import best_score
from outbreaklab.scoring.paired import SCORE_NAMES
from outbreaklab.tables.ranking import most_followed, what_it_follows

_AGAINST = {
    CONTROL: "the same training without earlier variants (the control)",
    BASELINE: "repeating the last value",
}


@dataclass(frozen=True)
class Tables:
    """A run's tables. `run` is its whole folder, which git does not keep."""

    label: str
    folder: Path
    run: Folder | None = None

    def has(self, name: str) -> bool:
        return name in self.run.table_names() if self.run else self.path(name).is_file()

    def path(self, name: str) -> Path:
        return self.folder / f"{name}.csv"

    def table(self, name: str) -> pd.DataFrame:
        return read_table(self.path(name))


def finished(example: Path | None) -> list[Tables]:
    """The example's runs, then real data before simulated, and a paper's protocol after ours."""
    found = [Tables(f"{run.name} ({run.place})", run.path, run) for run in runs_under([])]
    whole = {own.folder.parent for own in found}
    found += [
        Tables(f"{folder.parent.name} ({folder.as_posix()})", folder)
        for folder in Path("experiments").glob("*/tables")
        if folder.parent not in whole
    ]
    found.sort(key=lambda own: ("simulated" in own.label, "_paper" in own.label, own.label))
    examples = runs_under([example]) if example else []
    return [*(Tables(f"{run.name} (example)", run.path, run) for run in examples), *found]


def outcome(row: pd.Series) -> str:
    """A win or a loss only where the interval leaves out 1."""
    if not row["ratio_low"] <= row["ratio_high"]:
        return "too few weeks to tell"
    if row["ratio_high"] < 1:
        return "better"
    return "worse" if row["ratio_low"] > 1 else "not clearly different"


def did_transfer_help(gain: pd.DataFrame, score: str = "wis") -> list[str]:
    """A sentence against the control, and one against the last value, over all variants."""
    sentences = []
    for against, words in _AGAINST.items():
        rows = gain[
            (gain["variant"] == ALL) & (gain["score"] == score) & (gain["against"] == against)
        ]
        sentences += [
            f"Against {words}: {outcome(row)}. The {SCORE_NAMES[score]} ratio is {_ratio(row)}."
            for _, row in rows.iterrows()
        ]
    return sentences


def by_variant(gain: pd.DataFrame) -> pd.DataFrame:
    rows = gain[(gain["score"] == "wis") & gain["against"].isin(_AGAINST)]
    cells = rows.assign(cell=[f"{outcome(row)}: {_ratio(row)}" for _, row in rows.iterrows()])
    table = cells.pivot(index="variant", columns="against", values="cell")
    names = {CONTROL: "against the control", BASELINE: "against the last value"}
    return (
        table.reindex(index=rows["variant"].unique(), columns=[*names])
        .rename(columns=names)
        .reset_index()
    )


def _ratio(row: pd.Series) -> str:
    interval = f" ({row['ratio_low']:.2f} to {row['ratio_high']:.2f})"
    return f"{row['ratio']:.2f}{interval if row['ratio_low'] <= row['ratio_high'] else ''}"


def name_column(ranking: pd.DataFrame) -> str:
    return ranking.columns[ranking.columns.get_indexer(pd.Index(["score"]))[0] - 1]


def what_ranks_mean(ranking: pd.DataFrame, weights: pd.DataFrame) -> list[str]:
    best = best_score(ranking)
    sentences = [f"Rank 1 has the {best} score."]
    if "correlation" in weights:
        criterion, correlation = next(most_followed(weights).items())
        end = "high" if (correlation > 0) == (best == "highest") else "low"
        sentences += [
            what_it_follows(weights),
            f"So the first ranks tend to go with a {end} {criterion}. A rank shows no more than "
            "what its criteria share: it does not measure a variant's burden, or who coped well.",
        ]
    if "rpi_pct" in ranking:
        sentences.append(
            "The chart's relative performance index is how much more a score grew since the period "
            f"before than the mean did. A high one is a move "
            f"{'away from' if best == 'lowest' else 'towards'} rank 1. A blank rank had no data."
        )
    return sentences


def history_of(ranking: pd.DataFrame, name: str) -> list[str]:
    """A sentence on each period of one alternative."""
    label, period = name_column(ranking), ranking.columns[0]
    sign, sentences, before = -1 if best_score(ranking) == "lowest" else 1, [], None
    for row in ranking[ranking[label].astype(str) == name].to_dict("records"):
        peers = ranking if period == label else ranking[ranking[period] == row[period]]
        sentence = f"{row[period]}: rank {row['rank']} of {len(peers)}"
        if before and pd.notna(index := row.get("rpi_pct", float("nan"))):
            way = "towards" if sign * index > 0 else "away from"
            sentence += (
                f", after {before}. Its score moved {row['growth_pct']:+.1f}%, which is "
                f"{abs(index):.1f} points further {way} rank 1 than the mean (index {index:+.1f})"
            )
        sentences.append(f"{sentence}.")
        before = row["rank"]
    return sentences
