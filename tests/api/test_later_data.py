"""Nothing that was published after an origin changes what is made from it, whatever the options."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import QUICK, cases, contents, differing, make_hub, with_vintages
from hypothesis import given, settings
from hypothesis import strategies as st

import outbreaklab
from outbreaklab import api
from outbreaklab.data.sources.csv import CsvSource
from outbreaklab.options import option_fields
from outbreaklab.tracking.saved_model import load_model

ORIGIN = pd.Timestamp("2024-06-01")
SPY = ("model=spy", "horizon=2", *QUICK)
EXTRAS = {
    "parent": ["data.parent=region"],
    "totals": ["data.totals=[b]"],
    "future": ["data.future=[temp]"],
    "signals": ["data.signals=[tests]"],
    "population": ["data.population=people"],
    "absent": ["data.absent=zero"],
    "filter": ["data.filter.virus=flu"],
    "keys": ["data.location=[location,virus]"],
    "locations": ["data.locations=[a,b]"],
    "start": ["data.start=2024-01-10"],
    "ceiling": ["data.ceiling=90000"],
    "delay": ["data.delay=2"],
    "frequency": ["data.frequency=weekly"],
    "as_of": ["data.as_of=published"],
    "individuals": ["data.individuals=true"],
    "holidays": ["data.holidays=US"],
    "static": ["data.static=[density]"],
    "gaps": [],
}
KINDS = {
    "counts": [],
    "percent": [],
    "cumulative": ["data.cumulative=true"],
    "difference": ["data.difference=true"],
    "sum": ["data.aggregate=sum"],
    "count": ["data.aggregate=count"],
}
# These say how cells are spelled, or are set by every test here.
OF_READING = {"name", "path", "encoding", "sheet", "header_row", "decimal", "date", "target"}
OF_READING |= {"date_format", "timezone", "week_end", "dated_by", "until", "end"}


@dataclass(frozen=True)
class World:
    """One past, and any number of different futures."""

    kind: str
    extras: frozenset
    seed: int

    @property
    def daily(self):
        return self.kind == "count" or "frequency" in self.extras

    @property
    def cutoff(self):
        lag = 0 if self.kind == "count" else 3
        return ORIGIN + pd.Timedelta(days=lag if "as_of" in self.extras else self.delay)

    @property
    def delay(self):
        return 2 if "delay" in self.extras and "as_of" not in self.extras else 0

    def words(self):
        own = self.extras - ({"delay"} if "as_of" in self.extras else set())
        own -= {"locations"} if "keys" in own else set()
        words = [word for name in sorted(own) for word in EXTRAS[name]]
        return ["data=csv", "data.path=rows.csv", "data.absent=missing", *KINDS[self.kind], *words]

    def rows(self, future):
        """`future` seeds all that comes after the cutoff. With None, nothing does."""
        past, later = self._draw([self.seed], False), self._draw([self.seed, future or 0], True)
        later = later[later["published"] > self.cutoff][: None if future else 0]
        rows = pd.concat([past[past["published"] <= self.cutoff], later])
        if "future" in self.extras and self.kind != "count":
            rows = self._with_weather(rows, future)
        if self.kind == "percent":
            rows["value"] = rows["value"].map("{:g}%".format, na_action="ignore")
        if not {"filter", "keys"} & self.extras and self.kind not in ("sum", "count"):
            rows = rows[rows["virus"] == "flu"]
        return rows if "as_of" in self.extras else rows.drop(columns="published")

    def _with_weather(self, rows, future):
        """Without vintages a covariate is known from the start, so every future has the same."""
        dates = pd.date_range(
            ORIGIN, periods=30 if self.daily else 5, freq="D" if self.daily else "7D"
        )
        keys = ["date", "location", "virus"]
        ahead = pd.MultiIndex.from_product([dates[1:], list("abc"), ["flu", "rsv"]], names=keys)
        ahead = ahead.to_frame(index=False).assign(temp=15.0, published=self.cutoff)
        if "as_of" in self.extras:
            return pd.concat([rows, ahead])
        later = rows[rows["date"] > ORIGIN].drop(columns="temp")
        return pd.concat(
            [rows[rows["date"] <= ORIGIN], later.merge(ahead[[*keys, "temp"]], "outer")]
        )

    def _draw(self, seed, is_later):
        rng, step = np.random.default_rng(seed), 1 if self.daily else 7
        steps = np.arange(-110 if self.daily else -22, 29 if self.daily else 5)
        dates = ORIGIN + pd.to_timedelta(step * (steps - 3 * is_later * (steps == steps[0])), "D")
        places = [
            "a",
            "b",
            "c",
            *(rng.choice(["0", "d", "R", "a1"], 2, replace=False) if is_later else ()),
        ]
        keys = {"location": places, "virus": ["flu", "rsv"], "date": dates}
        rows = pd.MultiIndex.from_product(keys.values(), names=keys).to_frame(index=False)
        count = len(rows)
        rows["value"] = rng.poisson(rng.choice([30, 110]) if is_later else 30, count).astype(float)
        if self.kind in ("cumulative", "difference"):
            rows["value"] = rows.groupby(["location", "virus"])["value"].cumsum() + 500 * is_later
        rows["value"] += rng.choice([0, 0.5]) * is_later
        # What the past leaves blank, only some futures fill in.
        blank = (rows["location"] == "c") & (not is_later or rng.random() < 0.3)
        parents = rows["location"].map({"a1": "a", "R": ""}).fillna("R")
        rows["density"] = rows["location"].map(lambda name: ord(name[0])).mask(blank)
        rows["region"], rows["people"] = (
            parents.mask(blank, ""),
            np.where(blank, np.nan, 5000 + count),
        )
        rows["tests"], rows["temp"] = rng.poisson(99, count), rng.normal(15, 5, count).round(1)
        if "gaps" in self.extras:
            # One series always has the newest date, so that every future has this origin.
            kept = (rows["location"] == "a") & (rows["date"] >= ORIGIN - pd.Timedelta(days=7))
            kept |= is_later & (rows["date"] <= ORIGIN)
            rows = rows[kept | (rng.random(count) > (0.03 if self.daily else 0.2))]
        if self.kind == "count":
            # So few cases could be the same in two futures by chance.
            certain = (rows["location"] == "a") * (1 + 4 * is_later * seed[-1])
            rows = rows.loc[rows.index.repeat(rng.poisson(1, len(rows)) + certain)]
            rows = rows.drop(columns="value")
        if "as_of" not in self.extras:
            return rows.assign(published=rows["date"] + pd.Timedelta(days=self.delay))
        if self.kind == "count":
            delays = rng.geometric(0.01 if is_later else 0.4, len(rows)) - 1
            return rows.assign(published=rows["date"] + pd.to_timedelta(delays, "D"))
        first = rows.assign(published=rows["date"] + pd.Timedelta(days=3), value=rows["value"] - 5)
        second = rows.assign(published=rows["date"] + pd.Timedelta(days=10))
        backfill = rows[rows["date"] < ORIGIN - pd.Timedelta(days=14)]
        return pd.concat([first, second, backfill.assign(published=ORIGIN + pd.Timedelta(days=17))])


@st.composite
def worlds(draw):
    kind = draw(st.sampled_from(sorted(KINDS)))
    extras = {name for name in EXTRAS if draw(st.integers(0, 2 if name != "as_of" else 1)) == 1}
    if kind == "count" and "as_of" not in extras:
        # A case's own row would be all that tells of a covariate.
        extras -= {"future"}
    return World(kind, frozenset(extras), draw(st.integers(0, 99)))


@pytest.fixture(autouse=True)
def spy(workspace):
    Path("conf/model").mkdir(parents=True)
    Path("conf/model/spy.yaml").write_text("{_target_: spy.Spy, space: {scale: {low: 1, high: 2}}}")


def made(command, world, future, *words):
    world.rows(future).to_csv("rows.csv", index=False)
    shutil.rmtree(out := Path(f"future-{future}"), ignore_errors=True)
    command(*world.words(), *SPY, *words, f"out={out}")
    return out


def test_the_worlds_cover_every_option_of_the_data():
    words = [word for own in (*EXTRAS.values(), *KINDS.values()) for word in own]
    used = {word.partition("=")[0].split(".")[1] for word in words}
    assert set(option_fields(CsvSource)) == used | OF_READING


@settings(max_examples=40)
@given(worlds(), st.sampled_from([api.forecast, api.run, api.tune]), st.sampled_from([None, 2]))
def test_until_gives_the_files_that_the_data_of_that_day_gives(world, command, other):
    words = [f"data.until={world.cutoff.date()}", "cv.folds=4", "cv.stride=2", "samples=3"]
    # Days that are added up to weeks leave a search few origins.
    words += ["search.trials=2", "cv.min_history=6"] if command is api.tune else []
    assert differing(*(made(command, world, own, *words) for own in (1, other))) == []


@settings(max_examples=60)
@given(worlds())
def test_a_backtest_and_its_saved_model_know_only_the_origins_past(world):
    origin = [f"cv.{bound}={ORIGIN.date()}" for bound in ("start", "end")]
    if world.kind in ("cumulative", "difference") and "frequency" in world.extras:
        origin.append("cv.min_history=8")
    first, second = (made(api.run, world, future, *origin) for future in (1, 2))
    changed = differing(first, second)
    assert "scores.parquet" in changed
    assert [name for name in changed if name.startswith(("predictions", "model/"))] == []
    history = world.rows(None).reset_index(drop=True)
    if not {"filter", "parent"} & world.extras:
        pd.testing.assert_frame_equal(
            *(load_model(out / "model").predict(history) for out in (first, second))
        )


@settings(max_examples=12)
@given(worlds())
def test_a_search_knows_only_what_its_first_held_out_origin_does(world):
    # The outcomes of the search's origins must be complete by then.
    steps = 12 if "as_of" in world.extras and world.kind == "count" else 4
    weekly = "frequency" in world.extras or not world.daily
    start = ORIGIN - pd.Timedelta(days=7 * 5 if weekly else steps)
    words = [
        f"cv.start={start.date()}",
        f"cv.end={ORIGIN.date()}",
        "cv.stride=1",
        "cv.min_history=8",
    ]
    words += ["search.holdout=0.1", "search.trials=2"]
    first, second = (contents(made(api.tune, world, future, *words)) for future in (1, 2))
    assert first["trials.csv"] == second["trials.csv"]


def test_a_hub_as_of_a_day_ignores_later_vintages_and_their_faults():
    rows, until = with_vintages(cases()), "2024-02-07"
    later = rows[rows["as_of"] > until]
    stray = later[:1].assign(date=later["date"].iloc[0] - pd.Timedelta(days=1))
    futures = (later[:0], pd.concat([later.assign(value=7), later[:2], stray]))
    tasks = (make_hub("hub", rows) / "hub-config/tasks.json").read_text()
    for number, future in enumerate(futures):
        make_hub("hub", pd.concat([rows[rows["as_of"] <= until], future]))
        Path("hub/hub-config/tasks.json").write_text(tasks)
        words = ["data=hub", "data.path=hub", f"data.until={until}", "model=spy", *QUICK]
        api.run(*words, f"out=run{number}")
        api.forecast(*words, f"out=forecast{number}")
    assert differing("run0", "run1") == differing("forecast0", "forecast1") == []


@pytest.mark.parametrize("known", [True, False])
def test_a_covariate_helps_only_where_its_vintage_had_it(known):
    rng, dates = np.random.default_rng(0), pd.date_range("2023-01-07", periods=80, freq="7D")
    rows = pd.DataFrame({"date": dates, "as_of": dates, "temp": rng.normal(15, 5, 80)})
    rows["value"] = rng.poisson(1000 * np.exp(0.1 * (rows["temp"] - 15)))
    told = rows.assign(as_of=dates - pd.Timedelta(weeks=3), value=np.nan)
    frame = pd.concat([rows, told if known else told.assign(temp=15.0)])
    tried = outbreaklab.backtest(frame, "ridge", future=["temp"], horizon=3, folds=20)
    ratio = tried.metrics["relative_wis"]
    assert ratio < 0.2 if known else ratio > 0.6


def test_a_daily_covariate_is_averaged_over_its_own_week():
    rows = cases(28, locations=["a"], freq="D").assign(date=pd.date_range("2024-01-07", periods=28))
    rows.assign(closed=rows["date"].between("2024-01-14", "2024-01-15") * 7).to_csv(
        "d.csv", index=False
    )
    panel = CsvSource(path="d.csv", future="closed", frequency="weekly").load()
    assert panel.covariates(0).ravel().tolist() == [0, 2, 0, 0]


def test_a_total_counts_each_part_from_its_first_value_on():
    rows = cases(6, locations=["north", "south", "east"]).assign(
        value=[1] * 6 + [10] * 6 + [100] * 6
    )
    rows.drop([7, 12, 13, 14, 15]).assign(region="R").to_csv("parts.csv", index=False)
    panel = CsvSource(path="parts.csv", parent="region").load()
    np.testing.assert_array_equal(panel.values[0], [11, np.nan, 11, 11, 111, 111])
    assert panel.as_of(panel.dates[3]).sums == {"R": ("north", "south")}
