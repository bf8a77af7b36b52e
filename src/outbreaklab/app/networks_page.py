"""The Symptom networks page."""

from pathlib import Path

import numpy as np
import streamlit as st

from outbreaklab import api
from outbreaklab.app.display import as_label, faults_shown, offer, say, show_plots, show_table
from outbreaklab.app.reading import preview
from outbreaklab.app.session import chosen_file, models_of, unlogged, working
from outbreaklab.app.uploads import words
from outbreaklab.config.compose import compose
from outbreaklab.core.privacy import identifies
from outbreaklab.data.reading import Sheet
from outbreaklab.data.sources.records import RecordFiles
from outbreaklab.data.sources.signs import WARNING_SIGNS
from outbreaklab.data.sources.simulated_symptoms import simulate_records
from outbreaklab.data.sources.table import ANSWERS, YES, stray_answers
from outbreaklab.runs.job import Job
from outbreaklab.runs.query import ask, load_checklist, load_network
from outbreaklab.runs.result import Result
from outbreaklab.tables.bayes.model import BayesianNetwork

_BY_RULE = "a symptom group, from the severity rule"
_UNKNOWN = "unknown"
_QUERY_COLUMNS = 5
_ANSWERS_PER_TYPO = 20


def networks() -> None:
    st.title("Symptom networks")
    st.write("Learn how the columns of your records depend on each other, then ask about one case.")
    path = chosen_file(
        "networks",
        "A table with one row per person",
        "simulated_records.csv",
        lambda: simulate_records(3000),
    )
    if path is None:
        return
    st.subheader("Confirm the columns")
    sheet, reading = preview(path, [])
    left, right = st.columns([1, 3])
    targets = [_BY_RULE, *sheet.cells] if _rule_applies(sheet) else list(sheet.cells)
    first = 0 if _BY_RULE in targets else len(targets) - 1
    target = left.selectbox("What to predict", targets, first, key=f"target{path}")
    others = [header for header in sheet.cells if header != target]
    answered = [header for header in others if _holds_answers(sheet, header)]
    anonymous = [h for h in others if not identifies(h, sheet.cells[h], np.ones(len(sheet), int))]
    features = right.multiselect(
        "From these columns", others, answered or anonymous, key=f"features{path}{target}"
    )
    st.subheader("Choose models")
    left, middle, right = st.columns([1, 2, 1])
    offered = models_of(BayesianNetwork)
    model = left.selectbox("The network to draw and ask", offered, offered.index("tan"))
    rivals = middle.multiselect("Others to score beside it", offered, ["naive_bayes"])
    score = right.selectbox(
        "Its score, if hill-climbed", ["bic", "k2"], disabled="hill" not in model
    )
    given = [
        "data=symptoms" if target == _BY_RULE else "data=records",
        f"data.path={path}",
        *words(
            reading
            | {"data.target": None if target == _BY_RULE else target, "data.features": features}
        ),
        f"model={model}",
        f"model.score={score}",
        *words({"rivals": rivals}),
    ]
    if st.button("Learn the network", type="primary", disabled=not features):
        st.session_state["networks"] = None
        with working("Cross-validating"):
            result = api.run(*given, *unlogged("network"))
        st.session_state["networks"] = given, result
    if (done := st.session_state.get("networks")) and done[0] == given:
        _show(done[1])


def _holds_answers(sheet: Sheet, header: str) -> bool:
    codes, texts = sheet.distinct(header)
    answers = texts.str.casefold().isin(list(ANSWERS)).to_numpy()[codes]
    return bool(answers.sum() > _ANSWERS_PER_TYPO * stray_answers(sheet, header).sum())


def _rule_applies(sheet: Sheet) -> bool:
    if "rule" not in st.session_state:
        source = Job(compose(["data=symptoms", "data.path=."])).source
        assert isinstance(source, RecordFiles)
        st.session_state["rule"] = source.rule
    return not st.session_state["rule"].missing_from(sheet)


def _show(result: Result) -> None:
    assert result.out is not None
    st.subheader("Scores")
    say([result.title], "note")
    show_table(result.table)
    say(result.findings)
    say(
        [
            "A lower log loss is better. The baseline always predicts the commonest class.",
            *result.notes,
        ],
        "note",
    )
    st.subheader("The network")
    left, right = st.columns([6, 5])
    with left:
        show_plots(result.out, "graph")
    with right:
        show_plots(result.out, "probability_by_target")
    with st.container(horizontal=True):
        offer("Download the tables (CSV)", result.out / "network" / "probability_tables.csv")
        offer("Download the network (BIF)", result.out / "network" / "network.bif")
    with st.expander("Calibration, and scores by fold"):
        show_plots(result.out, "calibration", "scores")
    _ask(result.out)


@st.fragment
def _ask(run: Path) -> None:
    st.subheader("Ask the network")
    network = load_network(run)
    target = st.selectbox("The probability of", network.nodes, len(network.nodes) - 1, width=300)
    choices = {
        node: states.names for node, states in zip(network.nodes, network.states, strict=True)
    }
    del choices[target]
    st.write("Warning signs, whatever the records call them:")
    with st.container(horizontal=True):
        ticked = [
            words
            for sign, words in WARNING_SIGNS.items()
            if st.checkbox(words.capitalize(), key=f"sign {sign}")
        ]
    cells, given = st.columns(_QUERY_COLUMNS), {}
    for n, (name, states) in enumerate(choices.items()):
        state = cells[n % _QUERY_COLUMNS].selectbox(
            as_label(name), states, None, placeholder=_UNKNOWN, key=f"given {name}"
        )
        if state is not None:
            given[name] = state
    with faults_shown():
        answer = ask(run, given | dict.fromkeys(ticked, YES), target, load_checklist())
        warnings = int(answer.metrics["warning"])
        say(answer.findings[:warnings], "alert")
        say([answer.title])
        show_table(answer.table)
        say([*answer.findings[warnings:], *answer.notes], "note")
