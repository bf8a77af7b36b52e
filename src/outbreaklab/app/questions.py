"""The Forecast page's further questions, and their answers."""

import math
import re

import streamlit as st

from outbreaklab.app.display import offer, say, show_plots, show_table
from outbreaklab.app.fields import Fields
from outbreaklab.app.wording import LABELS
from outbreaklab.errors import UserError
from outbreaklab.runs.result import Result

_EXAMPLES = {"generation_time": "5 2", "what_if": "-20 10", "stay": "7 4", "capacity": "250"}
_COUNTS = {"generation_time": 2, "stay": 2, "capacity": 1}
_SECTIONS = {
    "intensity": "Chances of each band of intensity",
    "reproduction": "R over time",
    "what_if": "What if transmission changes",
    "averted": "Cases averted",
    "occupancy": "Beds in use",
}


def numbers(text: str, option: str) -> list[float]:
    found = []
    for word in filter(None, re.split(r"[,;]?\s+|;", text)):
        try:
            found.append(float(word))
        except ValueError:
            found.append(math.nan)
        if not math.isfinite(found[-1]):
            example = _EXAMPLES.get(option, "0.5 1200")
            raise UserError(
                f"{LABELS[option]}: {word!r} is not a number. Write them like this: {example}"
            )
    if found and len(found) != _COUNTS.get(option, len(found)):
        raise UserError(f"{LABELS[option]}: write it like this: {_EXAMPLES[option]}")
    return found


def ask_further(fields: Fields) -> list[str]:
    """The overrides for R, scenarios and beds."""
    with st.expander("What if, and how many beds", fields.any_set(list(_EXAMPLES))):
        texts = {}
        for cell, (name, example) in zip([*st.columns(2)] * 2, _EXAMPLES.items(), strict=True):
            with cell:
                texts[name] = fields.text(name, placeholder=example)
    given = {name: own for name, text in texts.items() if (own := numbers(text, name))}
    scenarios = [
        f"{abs(change):g}%_{'less' if change < 0 else 'more'}:{{transmission:{1 + change / 100:g}}}"
        for change in dict.fromkeys(given.pop("what_if", ()))
    ]
    words = [f"{name}={own[0] if name == 'capacity' else own}" for name, own in given.items()]
    return [*words, *([f"what_if={{{','.join(scenarios)}}}"] if scenarios else [])]


def show_answers(result: Result) -> None:
    assert result.out is not None
    outlook = result.tables["outlook"]
    if outlook["unusual"].any():
        st.subheader("Unusually high")
        flagged = outlook[outlook["unusual"]].sort_values("unusual_rank")
        show_table(flagged.filter(regex="^location$|^unusual_(for|dates|observed|expected)"))
    for name in filter(result.tables.__contains__, _SECTIONS):
        st.subheader(_SECTIONS[name])
        if name == "what_if":
            say(["These are assumptions, and no forecasts."], "note")
        show_plots(result.out, name)
        with st.expander(f"Table: {_SECTIONS[name]}", expanded=name == "averted"):
            show_table(result.tables[name])
        offer(f"Download {name}.csv", result.out / f"{name}.csv")
