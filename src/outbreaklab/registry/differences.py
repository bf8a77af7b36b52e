"""What differs between two results: in config, data, code and scores."""

import re
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from outbreaklab.config import Config
from outbreaklab.config.references import found
from outbreaklab.errors import UserError
from outbreaklab.files import read_json
from outbreaklab.report.leaderboard import scored_on
from outbreaklab.runs.result import Result
from outbreaklab.runs.scorecard import SHOWN, task_score
from outbreaklab.scoring.paired import paired_difference, verdict

_SCORED = "scores.parquet"
_INCIDENTAL = re.compile(r"(out|plots|register|tracking|executor)\b")
_DATA_TAGS = re.compile(r"data_hash|dvc_hash|donor_hash\..+")
_SCORES = dict.fromkeys(name for names in SHOWN.values() for name in names)
_DIGEST = re.compile(r"[0-9a-f]{32,}")


@dataclass(frozen=True)
class _Side:
    """`scored` has the tasks of the result's own model, if it scored any."""

    record: dict[str, Any]
    metrics: dict[str, Any]
    scored: pd.DataFrame | None

    @classmethod
    def of(cls, reference: str, tracking: Config) -> Self:
        with found(reference, tracking, "metrics.json", _SCORED) as place:
            if not (record := place.record()):
                raise UserError(f"{reference} is no finished result: there is no run.json with it.")
            metrics, scores = place.folder / "metrics.json", place.folder / _SCORED
            own = [("model_id", "==", record["tags"]["model"])]
            return cls(
                record,
                read_json(metrics) if metrics.is_file() else {},
                pd.read_parquet(scores, filters=own) if scores.is_file() else None,
            )

    def sections(self) -> dict[str, dict[str, Any]]:
        record, tags = self.record, self.record["tags"]
        scores = {name: self.metrics[name] for name in ("tasks", *_SCORES) if name in self.metrics}
        return {
            "config": {k: v for k, v in record["parameters"].items() if not _INCIDENTAL.match(k)},
            "data": {key: value for key, value in tags.items() if _DATA_TAGS.fullmatch(key)},
            "code": {key: tags[key] for key in ("git_commit", "git_dirty") if key in tags}
            | record.get("code", {})
            | record["versions"],
            "scores": scores or self.metrics,
        }


def diff(first: str, second: str, tracking: Config) -> Result:
    sides = _Side.of(first, tracking), _Side.of(second, tracking)
    ours, theirs = (side.sections() for side in sides)
    rows = [
        (section, key, ours[section].get(key), theirs[section].get(key))
        for section in ours
        for key in ours[section] | theirs[section]
        if ours[section].get(key) != theirs[section].get(key)
    ]
    table = pd.DataFrame(rows, columns=["section", "key", "first", "second"], dtype=object)
    same = [name for name in ours if name not in set(table["section"]) and ours[name]]
    return Result(
        title=f"first: {first}\nsecond: {second}",
        table=table.map(_shown) if rows else None,
        tables={"diff": table},
        findings=[*([f"No difference in: {', '.join(same)}."] if same else []), *_verdict(*sides)],
    )


def _shown(value: Any) -> str:
    text = "-" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
    return text[:12] if _DIGEST.fullmatch(text) else text


def _verdict(first: _Side, second: _Side) -> list[str]:
    if first.scored is None or second.scored is None:
        return []
    if scored_on(first.record) != scored_on(second.record):
        return ["They were scored on other data or folds, so their scores cannot be compared."]
    headline, overlap = first.record["headline"], int(first.record["tags"].get("overlap", 1))
    both = pd.concat(
        [first.scored.assign(model_id="first"), second.scored.assign(model_id="second")]
    )
    paired = paired_difference(both, "second", "first", task_score(headline), overlap)
    return [verdict("On the same tasks, the second", "the first", headline, paired)]
