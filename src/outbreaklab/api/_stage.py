"""The `stage` command, which dvc.yaml calls."""

import importlib

from outbreaklab.errors import UserError
from outbreaklab.runs.result import Result
from outbreaklab.sweeps import stages


def stage(*words: str) -> Result:
    """`resolve`, or one of `download`, `prepare` and `run` with an experiment's name."""
    match words:
        case ("resolve",):
            stages.resolve()
        case ("download", name):
            stages.download(name)
        case ("prepare", name):
            stages.prepare(name)
        case ("run", name):
            return stages.run(
                name,
                lambda job: importlib.import_module(
                    f"outbreaklab.api._{job.settings.command}"
                ).execute(job),
            )
        case _:
            raise UserError("Use: stage resolve, or stage download|prepare|run NAME.")
    return Result()
