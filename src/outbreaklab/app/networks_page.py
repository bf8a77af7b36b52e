"""The Symptom networks page."""

from pathlib import Path

import numpy as np
import streamlit as st

from outbreaklab import api
from outbreaklab.app.display import (
    as_label,
    faults_shown,
    offer,
    say,
    show_plots,
    show_table,
    warn,
)
from outbreaklab.app.fields import NONE, Fields
from outbreaklab.app.reading import preview
from outbreaklab.app.session import chosen_file, followed, models_of, unlogged, visit
from outbreaklab.app.uploads import words
from outbreaklab.config.compose import compose
from outbreaklab.core.privacy import identifies
from outbreaklab.data.reading import Sheet
from outbreaklab.data.reading.answers import (
    ANSWERS,
    BLANK,
    NO,
    YES,
    codes_in,
    is_numbered,
    is_ticked,
    stray_answers,
)
from outbreaklab.data.sources.records import RecordFiles
from outbreaklab.data.sources.signs import WARNING_SIGNS, sign_named
from outbreaklab.data.sources.simulated_symptoms import simulate_records
from outbreaklab.errors import listed
from outbreaklab.jobs.job import Job
from outbreaklab.queries.query import ask, load_checklist, load_network
from outbreaklab.runs.result import Result
from outbreaklab.tables.bayes.model import BayesianNetwork

_PAGE, _STEP = "networks", "Cross-validating"
_FIELDS = Fields(_PAGE)
_BY_RULE = "a symptom group, from the severity rule"
_UNKNOWN = "unknown"
_QUERY_COLUMNS = 5
_ANSWERS_PER_TYPO = 20


def networks() -> None:
    st.title("Symptom networks")
    st.write("Learn how the columns of your records depend on each other, then ask about one case.")
    label = "A table with one row per person"
    path = chosen_file(_PAGE, label, "simulated_records.csv", lambda: simulate_records(3000))
    if path is None:
        return
    st.subheader("Confirm the columns")
    data = _data(path)
    st.subheader("Choose models")
    given = [*(data or ()), *_models()]
    if st.button("Learn the network", type="primary", disabled=data is None):
        visit().start(_PAGE, {_STEP: lambda folder: api.run(*given, *unlogged(folder))}, given)
    if task := followed(_PAGE, given):
        say(task.faults.copy().values(), "alert")
        if _STEP in task.results:
            _show(task.results[_STEP])


def _data(path: Path) -> list[str] | None:
    sheet, reading = preview(_FIELDS, path, [])
    left, right = st.columns([1, 3])
    targets = [_BY_RULE, *sheet.cells] if _rule_applies(sheet) else list(sheet.cells)
    with left:
        first = _BY_RULE if _BY_RULE in targets else targets[-1]
        target = _FIELDS.one("target", targets, first, label="What to predict")
    others = [header for header in sheet.cells if header != target]
    answered = [header for header in others if _holds_answers(sheet, header)]
    anonymous = [h for h in others if not identifies(h, sheet.cells[h], np.ones(len(sheet), int))]
    with right:
        features = _FIELDS.several("data.features", others, answered or anonymous)
    if not features:
        return None
    source, column = ("symptoms", None) if target == _BY_RULE else ("records", target)
    columns = words(reading | {"data.target": column, "data.features": features})
    coding = _coding(sheet, [*features, *filter(None, map(sheet.find, _ruled(source)))], column)
    return (
        None
        if coding is None
        else [f"data={source}", f"data.path={path}", *columns, *words(coding)]
    )


def _ruled(source: str) -> list[str]:
    return st.session_state["rule"].columns if source == "symptoms" else []


def _coding(sheet: Sheet, headers: list[str], target: str | None) -> dict[str, list[str]] | None:
    """What the codes mean that the cells leave open; None until the visitor has said."""
    found = {header: codes_in(sheet, header) for header in filter(None, (*headers, target))}
    coding: dict[str, list[str]] = {
        "data.coded_yes": [],
        "data.coded_no": [],
        "data.coded_unknown": [],
    }
    meanings = dict(zip((YES, NO, _UNKNOWN), coding.values(), strict=True))
    ticked = [header for header, codes in found.items() if is_ticked(codes)]
    numbered = [
        h for h in dict.fromkeys(headers) if is_numbered(found[h], graded=bool(sign_named(h)))
    ]
    others = []
    if numbered:
        label = "Of these columns of codes, those that hold no yes and no"
        others = _FIELDS.several("data.categorical", numbered, [], label=label)
    codes = sorted({code for h in numbered if h not in others for code in found[h] - {BLANK}})
    questions = {code: f"{code} means" for code in codes}
    questions |= {BLANK: f"In {as_label(listed(ticked, 3))}, a blank means"} if ticked else {}
    with st.container(horizontal=True):
        said = {
            code: _FIELDS.one(
                f"code {code}",
                [NONE, *([] if code == BLANK else [YES]), NO, _UNKNOWN],
                NONE,
                label=label,
                width=250,
            )
            for code, label in questions.items()
        }
    for code, meaning in said.items():
        if not meaning:
            return None
        meanings[meaning].append(code)
    return {key: own for key, own in (coding | {"data.categorical": others}).items() if own}


def _models() -> list[str]:
    left, middle, right = st.columns([1, 2, 1])
    offered = models_of(BayesianNetwork)
    with left:
        model = _FIELDS.one("model", [*offered], "tan", label="The network to draw and ask")
    with middle:
        label = "Others to score beside it"
        rivals = _FIELDS.several("rivals", [*offered], ["naive_bayes"], label=label)
    with right:
        label = "Its score, if hill-climbed"
        score = _FIELDS.one(
            "score", ["bic", "k2"], "bic", label=label, disabled="hill" not in model
        )
    say((f"{name}: {offered[name]}" for name in (model, *rivals) if offered[name]), "note")
    return [f"model={model}", f"model.score={score}", *words({"rivals": rivals})]


def _holds_answers(sheet: Sheet, header: str) -> bool:
    if is_ticked(found := codes_in(sheet, header)) or is_numbered(found):
        return True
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
    nodes = list(network.nodes)
    target = _FIELDS.one("asked", nodes, nodes[-1], label="The probability of", width=300)
    choices = {node: own.names for node, own in zip(nodes, network.states, strict=True)}
    del choices[target]
    st.write("Warning signs, whatever the records call them:")
    with st.container(horizontal=True):
        ticked = [
            words
            for sign, words in WARNING_SIGNS.items()
            if _FIELDS.tick(f"sign {sign}", label=words.capitalize())
        ]
    cells, given = st.columns(_QUERY_COLUMNS), {}
    for n, (name, states) in enumerate(choices.items()):
        with cells[n % _QUERY_COLUMNS]:
            look = {"label": as_label(name), "format_func": lambda state: state or _UNKNOWN}
            if state := _FIELDS.one(f"given {name}", [NONE, *states], NONE, **look):
                given[name] = state
    with faults_shown():
        answer = ask(run, given | dict.fromkeys(ticked, YES), target, load_checklist())
        warnings = int(answer.metrics["warning"])
        warn(answer.findings[:warnings])
        say([answer.title])
        show_table(answer.table)
        say([*answer.findings[warnings:], *answer.notes], "note")
