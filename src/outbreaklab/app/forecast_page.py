"""The Forecast page: a forecast from the chosen model, and its backtest beside any others."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from outbreaklab import api
from outbreaklab.api._forecast import config
from outbreaklab.app.display import offer, say, show_notes, show_plots, show_table
from outbreaklab.app.fields import Fields
from outbreaklab.app.questions import ask_further, numbers, show_answers
from outbreaklab.app.series_form import ask_about
from outbreaklab.app.session import chosen_file, followed, models_of, unlogged, visit
from outbreaklab.app.tasks import Step, Task
from outbreaklab.app.uploads import words
from outbreaklab.core.names import with_names
from outbreaklab.data.sources.simulated import Simulated
from outbreaklab.evaluation import Forecaster
from outbreaklab.jobs.job import BASELINE
from outbreaklab.runs.result import Result

_PAGE = "forecast"
_LONGEST_HORIZON = 366
_BRIEF_PIXELS = 640


def _example() -> pd.DataFrame:
    """Six regions in the middle of a wave."""
    source = Simulated(locations=tuple(f"region-{n}" for n in range(1, 7)), end=date(2024, 3, 16))
    return source.load().to_frame()[["date", "location", "value"]].astype({"value": "Int64"})


@st.cache_resource(show_spinner=False)
def _default_model() -> str:
    return config()["model"]["name"]


def forecast() -> None:
    st.title("Forecast")
    st.write(
        "Upload dated counts or rates. You get a forecast, and its model's record on your past."
    )
    path = chosen_file(_PAGE, "A table of dated values", "simulated_cases.csv", _example)
    if path is None:
        return
    fields = Fields(_PAGE)
    st.subheader("Confirm the columns")
    data = ask_about(fields, path)
    st.subheader("Choose models")
    models = _models(fields)
    left, right = st.columns(2)
    with left:
        steps = fields.count("horizon", _LONGEST_HORIZON, placeholder="4 weeks or 14 days")
    with right:
        hint = "Levels that matter to you, such as a capacity. You get the chance of passing each."
        text = fields.text("thresholds", placeholder="100 250", help=hint)
    asked = [f"thresholds={numbers(text, 'thresholds')}", *ask_further(fields)]
    given = [*(data or ()), *words({"horizon": steps})]
    chosen = given, models, asked
    if st.button("Backtest and forecast", type="primary", disabled=data is None):
        visit().start(_PAGE, _steps(*chosen), chosen)
    if task := followed(_PAGE, chosen):
        _show(task)


def _models(fields: Fields) -> list[str]:
    """The model that forecasts, and then those to compare it with."""
    offered = models_of(Forecaster)
    look: dict[str, Any] = {
        "format_func": lambda name: ": ".join(filter(None, (name, offered[name])))
    }
    model = fields.one("model", [*offered], _default_model(), label="Model that forecasts", **look)
    say(filter(None, [offered[model]]), "note")
    others = [name for name in offered if name != BASELINE]
    rivals = fields.several("rivals", others, label="Others to backtest beside it", **look)
    return [*dict.fromkeys([model, *rivals])]


def _steps(given: list[str], models: list[str], asked: list[str]) -> dict[str, Step]:
    """Each model has a run of its own, so that one which fails costs the others nothing."""

    def step(command: Callable[..., Result], model: str, *more: str) -> Step:
        return lambda folder: command(*given, f"model={model}", *more, *unlogged(folder))

    def with_track_record(folder: Path) -> Result:
        backtests = [str(own.parent) for own in folder.parent.glob("*/predictions.parquet")]
        return step(api.forecast, main, *asked, *words({"score.runs": backtests}))(folder)

    main, *others = models
    return {
        f"Backtesting {main}": step(api.run, main),
        f"Forecasting with {main}": with_track_record,
    } | {f"Backtesting {name}": step(api.run, name, "plots=false") for name in others}


def _show(task: Task) -> None:
    results, faults = dict(task.results), dict(task.faults)
    main, ahead, *others = task.steps
    if not results and len(set(faults.values())) == 1 and ahead in faults:
        # A fault in the file stops every step alike.
        say(faults.values(), "alert")
        return
    shown = results[ahead].notes if ahead in results else []
    if ahead in results:
        _show_forecast(_with_names(results[ahead]), results.get(main))
    elif ahead in faults:
        say([f"{ahead} failed: {faults[ahead]}"], "alert")
    if results.keys() - {ahead} or faults.keys() - {ahead}:
        st.subheader("Backtest")
    for fault in dict.fromkeys(faults[name] for name in (main, *others) if name in faults):
        names = [name.split(" ", 1)[1] for name in (main, *others) if faults.get(name) == fault]
        say([f"No backtest of {', '.join(names)}: {fault}"], "alert")
    if backtests := [results[name] for name in (main, *others) if name in results]:
        _show_scores(backtests)
    if main in results:
        show_notes(results[main], shown)
        with st.expander("Past forecasts over what was observed, and scores by date and horizon"):
            show_plots(results[main].out, "fan_chart", "scores")


def _with_names(ahead: Result) -> Result:
    """With the locations called as in the charts. The downloads keep their codes."""
    names = ahead.location_names
    tables = {name: with_names(table, names) for name, table in ahead.tables.items()}
    return replace(ahead, table=with_names(ahead.table, names), tables=tables)


def _show_forecast(ahead: Result, backtest: Result | None) -> None:
    assert ahead.out is not None
    st.subheader("Forecast")
    say(ahead.findings)
    say(f"In the backtest, {finding}" for finding in (backtest.findings[:1] if backtest else ()))
    show_plots(ahead.out, "fan_chart*")
    with st.container(horizontal=True):
        offer("Download the forecast (all quantiles)", ahead.out / "forecast.csv")
        offer("Download the summary (median and intervals)", ahead.out / "summary.csv")
        offer("Download the outlook", ahead.out / "outlook.csv")
        offer("Download the nowcast", ahead.out / "nowcast.csv")
        offer("Download the brief", ahead.out / "brief.html")
    show_table(ahead.table)
    show_notes(ahead)
    if "outlook" in ahead.tables:
        st.subheader("Outlook")
        show_table(ahead.tables["outlook"].dropna(axis=1, how="all"))
    show_answers(ahead)
    if "nowcast" in ahead.tables:
        st.subheader("Nowcast")
        say(["The newest values are incomplete. This is what they should come to."], "note")
        show_table(_intervals(ahead.tables["nowcast"]))
    if (brief := ahead.out / "brief.html").is_file():
        st.subheader("Brief")
        st.iframe(brief.read_text("utf-8"), height=_BRIEF_PIXELS)


def _intervals(quantiles: pd.DataFrame) -> pd.DataFrame:
    """Hubverse rows as one row for each series and date."""
    names = {0.5: "median", 0.025: "lower_95", 0.975: "upper_95"}
    rows = quantiles.assign(level=quantiles["output_type_id"].astype(float).map(names))
    wide = rows.pivot_table("value", ["location", "target_end_date"], "level", observed=True)
    return wide.reindex(columns=list(names.values())).reset_index()


def _show_scores(backtests: list[Result]) -> None:
    board = pd.concat(own.tables["leaderboard"] for own in backtests).sort_values("wis")
    columns = ["model_id", "wis", "relative_wis", "mae", "coverage_50", "coverage_95", "tasks"]
    show_table(board.drop_duplicates(["model_id", "tasks"])[columns])
    say(finding for own in backtests for finding in own.findings[:1])
    say(
        [
            "WIS is the forecasts' error, so lower is better. The baseline repeats the last value. "
            "The 50% and 95% intervals should cover 0.50 and 0.95 of what was observed.",
            backtests[0].title,
        ],
        "note",
    )
