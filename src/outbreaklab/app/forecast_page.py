"""The Forecast page: a backtest of the chosen models, then a forecast from the best of them."""

from datetime import date
from pathlib import Path

import pandas as pd
import streamlit as st

from outbreaklab import api
from outbreaklab.app.display import offer, say, show_plots, show_table
from outbreaklab.app.reading import preview
from outbreaklab.app.session import chosen_file, models_of, unlogged, working
from outbreaklab.app.uploads import words
from outbreaklab.data.reading import Sheet
from outbreaklab.data.sources.simulated import Simulated
from outbreaklab.evaluation import Forecaster
from outbreaklab.runs.result import Result

# Each option's label, and the headers that are proposed for it.
_ROLES = {
    "data.date": ("Date", ("date", "target_end_date", "week_ending", "week", "day")),
    "data.target": ("Value to forecast", ("value", "observation", "cases", "count", "admissions")),
    "data.location": ("Location, if several", ("location", "region", "state", "country", "area")),
    "data.as_of": ("Day of publication, if revised", ("as_of",)),
}
_ROWS = {
    "one value for a date and location": None,
    "part of a value: add them up (data.aggregate=sum)": "sum",
    "one case: count them (data.aggregate=count)": "count",
}


def _example() -> pd.DataFrame:
    """Six regions in the middle of a wave."""
    source = Simulated(locations=tuple(f"region-{n}" for n in range(1, 7)), end=date(2024, 3, 16))
    return source.load().to_frame()[["date", "location", "value"]].astype({"value": "Int64"})


def forecast() -> None:
    st.title("Forecast")
    st.write("Upload dated counts or rates. Models are tested on your past before one forecasts.")
    path = chosen_file(
        "forecast", "A table with one row per date and location", "simulated_cases.csv", _example
    )
    if path is None:
        return
    st.subheader("Confirm the columns")
    sheet, reading = preview(path, ["date", "value", "location", "as_of", "population"])
    columns = _columns(sheet, path)
    st.subheader("Choose models")
    left, right = st.columns([3, 1])
    offered = [name for name in models_of(Forecaster) if name != "baseline"]
    models = left.multiselect(
        "Models, which run beside the baseline",
        offered,
        ["mlp"],
        help="mlp is quick. ensemble takes longer, and is usually more accurate.",
    )
    horizon = right.number_input("Steps ahead", 1, 366, None, placeholder="4 weeks or 14 days")
    given = ["data=csv", f"data.path={path}", *words(reading | columns)]
    given += [f"horizon={horizon}"] * bool(horizon)
    given += ["data.cumulative=true"] * st.session_state[f"cumulative{path}"]
    ready = columns["data.date"] and (
        columns["data.target"] or columns["data.aggregate"] == "count"
    )
    if st.button("Backtest and forecast", type="primary", disabled=not ready):
        st.session_state["forecast"] = None
        st.session_state["forecast"] = (given, models), _run(given, models or ["baseline"])
    if not ready:
        say(["Choose the columns that hold the date and the value."], "note")
    if (done := st.session_state.get("forecast")) and done[0] == (given, models):
        _show(*done[1])


def _columns(sheet: Sheet, path: Path) -> dict[str, str | None]:
    headers, chosen = list(sheet.cells), {}
    for cell, (option, (label, names)) in zip(st.columns(len(_ROLES)), _ROLES.items(), strict=True):
        guess = sheet.find(*names)
        index = headers.index(guess) if guess else None
        chosen[option] = cell.selectbox(label, headers, index, key=f"{option}{path}")
    with st.expander("What the rows mean"):
        left, right = st.columns(2)
        chosen["data.aggregate"] = _ROWS[
            left.selectbox("Each row is", list(_ROWS), key=f"rows{path}")
        ]
        chosen["data.frequency"] = right.selectbox(
            "Frequency (data.frequency)", ["daily", "weekly"], None, key=f"frequency{path}"
        )
        chosen["data.date_format"] = left.text_input(
            "Date format (data.date_format)", placeholder="%d/%m/%Y", key=f"format{path}"
        )
        right.checkbox("Values are running totals (data.cumulative)", key=f"cumulative{path}")
    return chosen


def _run(given: list[str], models: list[str]) -> tuple[Result, str, Result]:
    with working("Backtesting") as advance:
        backtest = api.run(
            *given, f"model={models[0]}", *words({"rivals": models[1:]}), *unlogged("backtest")
        )
        best = backtest.tables["leaderboard"]["model_id"].iloc[0]
        advance(f"Forecasting with `{best}`", 0.9)
        return backtest, best, api.forecast(*given, f"model={best}", *unlogged("forecast"))


def _show(backtest: Result, best: str, ahead: Result) -> None:
    assert ahead.out is not None
    st.subheader("Backtest")
    say([backtest.title], "note")
    show_table(backtest.table)
    say(backtest.findings)
    explained = "A lower WIS is better. The 50% and 95% intervals should cover 0.50 and 0.95."
    say([explained, *backtest.notes], "note")
    with st.expander("Past forecasts over what was observed, and scores by date and horizon"):
        show_plots(backtest.out, "fan_chart", "scores")
    st.subheader("Forecast")
    say([f"From {best}, which had the lowest WIS in the backtest."])
    show_plots(ahead.out, "fan_chart*")
    with st.container(horizontal=True):
        offer("Download the forecast (all quantiles)", ahead.out / "forecast.csv")
        offer("Download the summary (median and intervals)", ahead.out / "summary.csv")
    show_table(ahead.table)
    say([note for note in ahead.notes if note not in backtest.notes], "note")
