"""The `report` command."""

from pathlib import Path

import pandas as pd

from outbreaklab.config.overrides import Override
from outbreaklab.errors import UserError, listed
from outbreaklab.folders import publishing, require_replaceable
from outbreaklab.report.folders import Folder
from outbreaklab.report.leaderboard import comparable, rank
from outbreaklab.report.page import render
from outbreaklab.runs.result import Result
from outbreaklab.tracking.runs import finished_runs

_USUAL_PLACES = (Path("experiments"), Path("outputs"))


def report(*words: str) -> Result:
    """Write `out/report.html` from the finished runs under each `from`."""
    sources, out = [], Path("report")
    for override in map(Override.parse, words):
        if override.key == "from":
            sources.append(Path(override.text).expanduser())
        elif override.key == "out":
            out = Path(override.text).expanduser()
        else:
            raise UserError(
                f"report has no option {override.key}. It takes from=FOLDER and out=FOLDER."
            )
    require_replaceable(out, "report", ["report.html"])
    runs = runs_under(sources)
    if not runs:
        raise UserError(
            f"There is no finished run in {listed(sources or _USUAL_PLACES)}. "
            "Make one with `outbreaklab run`, fetch them with `dvc pull`, or set from=FOLDER."
        )
    contests = [rank(group) for group in comparable([f for run in runs for f in run.family()])]
    with publishing(out, "report") as folder:
        (folder / "report.html").write_text(render(runs, contests), encoding="utf-8")
    verdicts = [(listed((run.name for run in c.runs), 2), c.verdict) for c in contests]
    return Result(
        title=f"Runs: {len(runs)}. Leaderboards: {len(contests)}.",
        out=out,
        table=pd.DataFrame(verdicts, columns=["runs", "result"]) if contests else None,
        findings=[f"Open {out / 'report.html'} in a browser."],
        notes=[
            f"{source} holds no finished run." for source in sources if not finished_runs(source)
        ],
    )


def runs_under(sources: list[Path]) -> list[Folder]:
    """The finished runs under `sources`, or else in the workspace's usual places."""
    found = {
        run.resolve(): run for source in sources or _USUAL_PLACES for run in finished_runs(source)
    }
    return [Folder(path) for path in found.values()]
