"""The Symptom checklist page."""

import math

import streamlit as st

from outbreaklab.app.display import say, warn
from outbreaklab.data.sources.severity import NOT_A_DIAGNOSIS
from outbreaklab.queries.query import assess, load_checklist

_COLUMNS = 3
_EXAMPLE_LEVEL = 2


def checklist() -> None:
    st.title("Symptom checklist")
    st.write("Tick your symptoms to see which rule-based group they match. Nothing is stored.")
    rules = load_checklist()

    def tick(symptoms: set[str]) -> None:
        st.session_state.update({f"ticked {name}": name in symptoms for name in rules.symptoms})

    example = {name for level in rules.levels[:_EXAMPLE_LEVEL] for name in level.adds}
    with st.container(horizontal=True):
        st.button("Use example data", on_click=tick, args=(example,))
        st.button("Clear", on_click=tick, args=(set(),))
    cells, rows = st.columns(_COLUMNS), math.ceil(len(rules.symptoms) / _COLUMNS)
    ticked = [
        name
        for n, (name, label) in enumerate(rules.symptoms.items())
        # Down each column, so that a phone, which stacks them, lists the warning signs first.
        if cells[n // rows].checkbox(label, key=f"ticked {name}")
    ]
    if ticked:
        result = assess(ticked, rules)
        warnings = int(result.metrics["warning"])
        warn(result.findings[:warnings])
        say(result.findings[warnings:])
        say(result.notes, "note")
    else:
        say([NOT_A_DIAGNOSIS], "note")
    with st.expander("The groups"):
        say(
            (
                f"{n}. {level.name}: {'the above, and ' if n > 1 else ''}"
                + ", ".join(rules.symptoms[name].lower() for name in level.adds)
                for n, level in enumerate(rules.levels, start=1)
            ),
            "note",
        )
