"""Asking a fitted network, or the symptom checklist."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from pathlib import Path

import pandas as pd

from outbreaklab.config.groups import choices
from outbreaklab.config.nested import read_config
from outbreaklab.config.overrides import Override
from outbreaklab.core import storage
from outbreaklab.core.build import construct
from outbreaklab.core.table import Answers
from outbreaklab.data.reading.answers import YES, code_of
from outbreaklab.data.reading.sheet import plain
from outbreaklab.data.sources.severity import GROUP, NOT_A_DIAGNOSIS, symptom_named
from outbreaklab.data.sources.signs import recognised, sign_answer, sign_named
from outbreaklab.errors import UserError, listed
from outbreaklab.files import read_json
from outbreaklab.folders import written
from outbreaklab.options import Names, options
from outbreaklab.runs.result import Result
from outbreaklab.tables.bayes.export import CODING
from outbreaklab.tables.bayes.network import Network
from outbreaklab.tables.checklist import Checklist, warning

_GIVEN = "query.given."
_NO_ALL_CLEAR = "This cannot rule out an illness. If you feel unwell or get worse, ask a clinician."


@options
class Question:
    """The options of `query`.

    Args:
        given: What is known, by column. All other columns are summed out.
        symptoms: What to tick on the checklist.
    """

    target: str | None = None
    given: dict[str, str] = field(default_factory=dict)
    symptoms: Names = ()
    checklist: str = "default"


def answer(words: Sequence[str]) -> Result:
    """With `from=RUN`, a network's probabilities given `query.given.*`; otherwise the checklist."""
    run, values, given = None, {}, {}
    for override in map(Override.parse, words):
        if override.key == "from":
            run = Path(override.text).expanduser()
        elif override.key.startswith(_GIVEN):
            given[override.key.removeprefix(_GIVEN)] = override.text
        elif override.key.startswith("query."):
            values[override.key.removeprefix("query.")] = override.value()
        else:
            raise UserError(
                f"There is no option {override.key}. Use from=RUN with query.given.COLUMN=VALUE, "
                "or query.symptoms=[a,b] for the checklist."
            )
    question = construct(Question, {"given": given} | values, "query")
    checklist = load_checklist(question.checklist)
    if run is not None:
        ticked = dict.fromkeys(_split(question.symptoms), YES)
        return ask(run, ticked | question.given, question.target, checklist)
    if question.given or question.target:
        raise UserError(
            "Add from=RUN, the output folder of a run such as: run data=simulated_symptoms model=tan"
        )
    return assess(_split(question.symptoms), checklist)


def _split(symptoms: Sequence[str]) -> list[str]:
    return [name.strip() for word in symptoms for name in word.split(",") if name.strip()]


def load_checklist(name: str = "default") -> Checklist:
    files = choices("checklist")
    if name not in files:
        raise UserError(f"There is no query.checklist={name}. Choose from: {listed(files)}.")
    return construct(Checklist, read_config(files[name]), str(files[name]))


def assess(symptoms: Sequence[str], checklist: Checklist) -> Result:
    """The checklist's answer. A warning, if there is one, is the first finding."""
    if not symptoms:
        offered = pd.DataFrame(checklist.symptoms.items(), columns=["symptom", "meaning"])
        hint = "Tick some: outbreaklab query query.symptoms=[fever,cough]"
        return Result(title="Symptom checklist", table=offered, findings=[hint])
    verdict = checklist.assess(symptoms)
    if verdict.group is None:
        outcome = "No match: no group has most of its symptoms ticked."
    elif verdict.matched:
        outcome = f"Symptom group {verdict.group}: {checklist.levels[verdict.group - 1].name}."
        if verdict.lacking:
            names = listed(checklist.symptoms[name].lower() for name in verdict.lacking)
            outcome += f" It is the closest group, though it also has: {names}."
    else:
        outcome = f"Symptom group {verdict.group} or above, because of a warning sign."
    return Result(
        title="Symptom checklist",
        metrics={"warning": int(bool(verdict.signs))}
        | ({"group": verdict.group} if verdict.group else {}),
        findings=[warning(verdict.signs), outcome] if verdict.signs else [outcome],
        notes=[NOT_A_DIAGNOSIS, _NO_ALL_CLEAR],
    )


def load_network(run: Path) -> Network:
    if "network/state.json" not in written(run):
        parts = [path.parent for path in sorted(run.glob("*/network"))]
        remedy = (
            f"Choose one of its parts: {listed(parts)}." if parts else "Make one with model=tan."
        )
        raise UserError(f"{run} is not the output folder of a Bayesian network's run. {remedy}")
    return storage.load(run / "network")


def ask(run: Path, given: Mapping[str, str], target: str | None, checklist: Checklist) -> Result:
    """An exact answer from a run's network. A warning, if there is one, is the first finding."""
    network = load_network(run)
    coding = read_json(run / codes) if (codes := f"network/{CODING}") in written(run) else {}
    given = _in_words(given, coding, network.nodes)
    named = (
        _sign_of(name, checklist) for name, value in given.items() if sign_answer(value) == YES
    )
    # A warning sign counts even where the network has no such node.
    signs = list(dict.fromkeys(sign for sign in named if sign in checklist.at_least))
    findings = [warning(signs)] if signs else []
    try:
        evidence = _evidence(network, given, checklist)
        column = network.nodes[network.node_named(target)] if target else network.target
        least = max(checklist.at_least[sign] for sign in signs) if signs and column == GROUP else 0
        groups = network.states[network.node_named(column)].names
        among = [group for group in groups if not group.isdecimal() or int(group) >= least]
        chances = network.query(column, evidence, among) if among else None
        has_cases = bool(among) and network.has_cases(
            evidence, among if column == network.target else ()
        )
    except UserError as error:
        raise UserError("\n".join([str(error), *findings])) from error
    facts = [f"{name}={value}" for name, value in evidence.items()]
    known = ", ".join([*facts, "a warning sign"] if least else facts)
    title = f"Probability of {column}, given {known or 'nothing'}"
    if least:
        findings.append(f"Because of that, groups below {least} are ruled out.")
    if not has_cases:
        title = f"Symptom group {least} or above" if least else title
        findings.append("The records hold no such case, so they give no probabilities for it.")
    elif summed := [
        n for n in network.nodes if n != column and plain(n) not in map(plain, evidence)
    ]:
        findings.append(f"Unknown, and summed out: {listed(summed, 12)}.")
    notes = [
        n for n in read_json(run / "run.json")["notes"] if "non-commercial" in n or "simulated" in n
    ]
    notes.append(recognised({node: sign_named(node) for node in network.nodes}))
    if chances is not None and column not in chances:
        chances = chances.rename(columns={"state": column})
    return Result(
        title=title,
        table=chances if has_cases else None,
        metrics={"warning": int(bool(signs))},
        findings=findings,
        notes=[NOT_A_DIAGNOSIS, *notes] if column == GROUP else notes,
    )


def _in_words(
    given: Mapping[str, str], coding: dict[str, Answers], nodes: Sequence[str]
) -> dict[str, str]:
    """What is known, with any of the records' codes as yes or no."""
    in_any_column = {code: answer for own in coding.values() for code, answer in own.items()}
    codes: dict[str, Answers] = {plain(node): coding.get(node, {}) for node in (*nodes, *coding)}
    said = {
        name: codes.get(plain(name), in_any_column).get(code_of(value), value)
        for name, value in given.items()
        if value.casefold() not in ("", "unknown", "?")
    }
    return {name: value for name, value in said.items() if value}


def _sign_of(name: str, checklist: Checklist) -> str:
    symptom = symptom_named(name, checklist.symptoms)
    return str(symptom) if symptom in checklist.at_least else sign_named(name) or ""


def _evidence(network: Network, given: Mapping[str, str], checklist: Checklist) -> dict[str, str]:
    """The nodes that were given, by their names or by another word for the same symptom. No others."""
    columns = set(map(plain, network.nodes))
    evidence = {name: value for name, value in given.items() if plain(name) in columns}
    for name, value in given.items():
        if plain(name) in columns:
            continue
        sign, nodes = _sign_of(name, checklist), _nodes_for(network, name, checklist)
        answer = sign_answer(value) if sign else value
        if not (nodes or sign):
            # The network words the fault.
            evidence[name] = value
        stated = {own: said for own, said in evidence.items() if plain(own) in map(plain, nodes)}
        if stated and answer and sign_answer(answer) not in map(sign_answer, stated.values()):
            raise UserError(f"{name}={value} contradicts {listed(map('='.join, stated.items()))}.")
        if len(nodes) > 1 and not stated:
            raise UserError(f"{name} could mean {' or '.join(nodes)}. Give one of those columns.")
        if nodes and answer and not stated:
            evidence[nodes[0]] = answer
    return evidence


def _nodes_for(network: Network, name: str, checklist: Checklist) -> list[str]:
    """The features that `name` could mean. Beside the symptom's own column, only its spellings."""
    symptom, sign = symptom_named(name, checklist.symptoms), _sign_of(name, checklist)
    features = [
        node
        for node, states in zip(network.nodes[:-1], network.states, strict=False)
        if not sign or states.number_of(YES) is not None
    ]
    spelled = [node for node in features if symptom and symptom_named(node, [symptom])]
    if symptom and plain(symptom) in map(plain, spelled):
        return spelled
    return [node for node in features if node in spelled or (sign and sign_named(node) == sign)]
