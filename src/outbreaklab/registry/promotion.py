"""Moving the alias `champion` to a version that has beaten its holder on the same folds."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import numpy as np
from pydantic import NonNegativeFloat

from outbreaklab.config import Config
from outbreaklab.config.compose import model_configs
from outbreaklab.core.build import REFERENCE
from outbreaklab.errors import UserError
from outbreaklab.jobs.job import BASELINE, Job
from outbreaklab.options import options
from outbreaklab.runs.experiment import run_one
from outbreaklab.runs.finished import Finished
from outbreaklab.runs.recording import tracked
from outbreaklab.runs.result import Result
from outbreaklab.runs.scorecard import rounded
from outbreaklab.scoring.classes import calibration, calibration_error
from outbreaklab.scoring.paired import verdict
from outbreaklab.scoring.quantile import COVERAGES
from outbreaklab.tracking import registry
from outbreaklab.tracking.store import Tracking

if TYPE_CHECKING:
    from mlflow.entities.model_registry import ModelVersion

CHAMPION = "champion"
_REPLACED = "promotion.replaced"


@options
class Promotion:
    """The options that only `promote` has: docs/registry.md.

    Attributes:
        tolerance: How much larger the challenger's calibration error may be, since chance moves it.
        undo: The name of a model whose last promotion is taken back.
    """

    tolerance: NonNegativeFloat = 0.03
    undo: str | None = None


def promote(config: Config, tolerance: float) -> Result:
    job = Job(config)
    address = config["model"].get(REFERENCE, {}).get("address", "")
    if not address.startswith(registry.SCHEME):
        raise UserError("promote needs a registered model, as in model=models:/NAME@challenger.")
    if not job.tracking.enabled or job.settings.register or job.settings.parts:
        raise UserError("promote takes neither tracking=none, register= nor parts.")
    version = registry.version_of(job.tracking, address)
    holder = registry.aliases(job.tracking, version.name).get(CHAMPION)
    if holder == str(version.version):
        return Result(findings=[f"{address} is the champion already."])
    incumbent = f"{version.name}@{CHAMPION}" if holder else BASELINE
    if holder:
        entry = {incumbent: {"model": f"{registry.SCHEME}{version.name}/{holder}"}}
        rivals = config["rivals"] | model_configs(entry, "rivals", config["tracking"])
        job = Job(config | {"rivals": rivals})
    job.analyses.append(gate := _Gate(incumbent, tolerance))
    result = tracked(job, run_one(job, job.out("promote")))
    _record(job.tracking, version, holder, gate.reason, result)
    return result


@dataclass
class _Gate:
    """An analysis that decides, so that the decision is part of the run's record."""

    incumbent: str
    tolerance: float
    reason: str = ""

    def __call__(self, run: Finished) -> None:
        challenger, headline, result = run.job.model_name, run.job.problem.headline, run.result
        pairs = result.tables["paired"].set_index(["against", "score"])
        paired = pairs.loc[self.incumbent, headline]
        reasons, passes = (
            [verdict(challenger, self.incumbent, headline, paired)],
            paired["ratio_high"] < 1,
        )
        errors = _calibration_errors(run)
        if np.isfinite(ours := errors.get(challenger, np.nan)):
            theirs = errors[self.incumbent]
            excess = ours - theirs > self.tolerance
            passes &= not excess
            reasons.append(
                f"Its calibration error is {ours:.3f} against {theirs:.3f}"
                + (f", which is more than tolerance={self.tolerance} worse." if excess else ".")
            )
            result.metrics |= rounded(
                {"calibration_error": ours, "champion_calibration_error": theirs}
            )
        elif headline == "wis":
            passes = False
            reasons.append(
                "Its calibration cannot be judged at those levels: leave out quantiles=."
            )
        self.reason = " ".join(["Promoted:" if passes else "Not promoted:", *reasons])
        result.failed = not passes
        result.findings.append(self.reason)
        result.metrics |= rounded({"promoted": int(passes), "champion_ratio": paired["ratio"]})


def _calibration_errors(run: Finished) -> dict[str, float]:
    """The mean gap between stated and observed chances. Point predictions state none."""
    if "confidence" in run.scored:
        return dict(calibration_error(calibration(run.scored)))
    board = run.result.tables["leaderboard"].set_index("model_id")
    stated = {f"coverage_{percent}": percent / 100 for percent in COVERAGES}
    gaps = board.reindex(columns=list(stated)) - list(stated.values())
    return dict(gaps.abs().mean(axis=1))


def _record(
    tracking: Tracking, version: ModelVersion, holder: str | None, reason: str, result: Result
) -> None:
    tags = {"promotion.verdict": reason, "promotion.run": result.run_id or ""}
    if not result.failed:
        registry.move_alias(tracking, version.name, CHAMPION, holder, str(version.version))
        tags[_REPLACED] = holder or "none"
        result.findings.append(
            f"{version.name}@{CHAMPION} is now version {version.version}. "
            f"`outbreaklab promote undo={version.name}` takes that back."
        )
    registry.tag(tracking, version, tags)


def undo(tracking: Tracking, name: str) -> Result:
    version = registry.version_of(tracking, f"{registry.SCHEME}{name}@{CHAMPION}")
    if (replaced := version.tags.get(_REPLACED)) is None:
        raise UserError(
            f"{registry.address_of(version)} did not become the champion through `promote`, so "
            "there is nothing to undo."
        )
    holder = replaced if replaced.isdigit() else None
    registry.move_alias(tracking, name, CHAMPION, str(version.version), holder)
    now = datetime.now(UTC).isoformat(timespec="seconds")
    registry.tag(tracking, version, {"promotion.undone": now})
    outcome = f"is version {holder} again" if holder else "is no longer set"
    return Result(findings=[f"{name}@{CHAMPION} {outcome}."])
