"""Scoring what follows from a forecast: totals, peaks, categories, samples and nowcasts.

Each method takes forecasts, and gives a row of `COLUMNS` for each task with an
outcome. `naive` is the same score for "no change", or for equal chances.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from outbreaklab.core import Forecast, Panel
from outbreaklab.core.calendar import DAY
from outbreaklab.derived.categories import RateChange
from outbreaklab.evaluation.season import Season
from outbreaklab.evaluation.truth import seasons
from outbreaklab.scoring.outputs import crps, energy_score, ranked_probability_score
from outbreaklab.scoring.quantile import coverage, wis

_TASK = ["quantity", "score", "reference_date", "target", "location", "horizon"]
COLUMNS = [*_TASK, "value", "naive", "coverage_50", "coverage_95"]


@dataclass(frozen=True)
class DerivedTruth:
    """`panel` is the newest vintage, with NaN for whatever is not to be scored."""

    panel: Panel

    def at(self, keys: pd.DataFrame, dates: np.ndarray) -> np.ndarray:
        """The values of each row's series on `dates`, which broadcast against (rows, 1)."""
        row, time = self.panel.rows_of(keys)[:, None], self.panel.time_of(np.asarray(dates))
        inside = (row >= 0) & (time >= 0) & (time < len(self.panel.dates))
        return np.where(
            inside, self.panel.values[row, np.clip(time, 0, len(self.panel.dates) - 1)], np.nan
        )

    def _newest(self, keys: pd.DataFrame) -> np.ndarray:
        """The newest date that each row's forecast started from, shape (rows, 1)."""
        lag = self.panel.rounds.lag if self.panel.rounds else 0
        return keys["reference_date"].to_numpy("datetime64[D]")[:, None] - lag * DAY

    def outcomes(self, tasks: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Each task's observation, and the value that its forecast started from."""
        dates = tasks["target_end_date"].to_numpy("datetime64[D]")[:, None]
        return self.at(tasks, dates)[:, 0], self.at(tasks, self._newest(tasks))[:, 0]

    def totals(self, made: Forecast, dates: np.ndarray) -> pd.DataFrame:
        keys = made.tasks
        naive = self.at(keys, self._newest(keys))[:, 0] * len(dates)
        return _intervals("total", made, self.at(keys, dates).sum(axis=1), naive)

    def highest(self, made: Forecast, dates: np.ndarray) -> pd.DataFrame:
        keys = made.tasks
        naive = self.at(keys, self._newest(keys))[:, 0]
        return _intervals("highest value", made, self.at(keys, dates).max(axis=1), naive)

    def nowcast(self, made: Forecast, known: Panel) -> pd.DataFrame:
        dates = made.tasks["target_end_date"].to_numpy("datetime64[D]")[:, None]
        reported = DerivedTruth(known).at(made.tasks, dates)[:, 0]
        return _intervals("nowcast", made, self.at(made.tasks, dates)[:, 0], reported)

    def _season(self, keys: pd.DataFrame, season: Season) -> tuple[np.ndarray, np.ndarray]:
        """The season's dates and values, which are all NaN until it is over."""
        dates = self.panel.dates
        over = self.panel.dates_after(1)[0] > season.end
        dates = dates[(dates >= season.start) & (dates <= season.end)] if over else dates[:0]
        return dates, self.at(keys, dates)

    def peak_height(self, made: Forecast, season: Season) -> pd.DataFrame:
        dates, values = self._season(made.tasks, season)
        so_far = np.where(dates <= self._newest(made.tasks), values, np.nan)
        observed = np.fmax.reduce(values, axis=1, initial=np.nan)
        return _intervals("peak height", made, observed, np.fmax.reduce(so_far, axis=1, initial=0))

    def peak_date(self, keys: pd.DataFrame, dates: np.ndarray, chances: np.ndarray) -> pd.DataFrame:
        values = self.at(keys, dates)
        over = np.isfinite(values).any(axis=1) & (dates[-1] <= self.panel.dates[-1])
        return categories(
            "peak date", keys, np.where(over, np.nan_to_num(values).argmax(axis=1), -1), chances
        )

    def rate_change(
        self, name: str, rule: RateChange, tasks: pd.DataFrame, chances: np.ndarray
    ) -> pd.DataFrame:
        ruled = tasks["horizon"].isin(rule.limits).to_numpy()
        tasks, chances = tasks[ruled], chances[ruled]
        observed, start = self.outcomes(tasks)
        population = self.panel.series["population"].to_numpy()[self.panel.rows_of(tasks)]
        category = (observed - start > rule.bounds(tasks, population)).sum(axis=0)
        return categories(
            name, tasks, np.where(np.isfinite(observed + start + population), category, -1), chances
        )

    def samples(self, tasks: pd.DataFrame, samples: np.ndarray) -> pd.DataFrame:
        """The CRPS of each task, and the energy score of each series' paths."""
        observed, start = self.outcomes(tasks)
        known = np.isfinite(observed + start + samples.sum(axis=1))
        tasks, observed, start, samples = (own[known] for own in (tasks, observed, start, samples))
        series = list(tasks.groupby(["target", "location"]).indices.values())
        joint = tasks.take([rows[0] for rows in series]).assign(horizon=0)
        energy = [energy_score(observed[rows], samples[rows]) for rows in series]
        naive = [np.linalg.norm((observed - start)[rows]) for rows in series]
        return pd.concat(
            [
                _rows(
                    "samples",
                    "crps",
                    tasks,
                    value=crps(observed, samples),
                    naive=np.abs(observed - start),
                ),
                _rows("samples", "energy", joint, value=np.array(energy), naive=np.array(naive)),
            ]
        )


def categories(
    name: str, keys: pd.DataFrame, observed: np.ndarray, chances: np.ndarray
) -> pd.DataFrame:
    """`observed` is the index of each row's category, or -1."""
    value, naive = (
        np.where(observed >= 0, ranked_probability_score(observed, own), np.nan)
        for own in (chances, np.full_like(chances, 1 / chances.shape[1]))
    )
    return _rows(name, "rps", keys, value=value, naive=naive)


def _intervals(name: str, made: Forecast, observed: np.ndarray, naive: np.ndarray) -> pd.DataFrame:
    given = observed, made.quantiles, np.array(made.levels)
    covered = {f"coverage_{percent}": coverage(*given, percent) for percent in (50, 95)}
    return _rows(
        name, "wis", made.tasks, value=wis(*given), naive=np.abs(observed - naive), **covered
    )


def _rows(quantity: str, score: str, keys: pd.DataFrame, **columns: np.ndarray) -> pd.DataFrame:
    rows = keys.assign(quantity=quantity, score=score, **columns).reindex(columns=COLUMNS)
    return rows.fillna({"horizon": 0}).dropna(subset=["value", "naive"])


def compared(parts: Sequence[pd.DataFrame], reference: str) -> pd.DataFrame:
    """From rows of `COLUMNS` and `model_id` to means by season, beside `reference` on shared tasks."""
    rows = pd.concat(parts, ignore_index=True).drop_duplicates(["model_id", *_TASK], keep="last")
    rows = rows.astype(
        {"reference_date": "datetime64[s]", "horizon": int, "location": str, "target": str}
    )
    theirs = rows.loc[rows["model_id"] == reference, [*_TASK, "value"]]
    rows = rows.merge(theirs.rename(columns={"value": "reference"}), how="left", on=_TASK)
    rows["shared"] = rows["value"].where(rows["reference"].notna())
    rows["season"] = seasons(rows["reference_date"].to_numpy())
    groups = rows.groupby(["quantity", "score", "season", "model_id"])
    means = groups[["value", "naive", "shared", "reference", "coverage_50", "coverage_95"]].mean()
    means.insert(0, "tasks", groups.size())
    means.insert(3, "relative_to_naive", means["value"] / means["naive"])
    means.insert(4, "relative_to_reference", means.pop("shared") / means.pop("reference"))
    return means.reset_index()
