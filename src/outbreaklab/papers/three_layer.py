"""What the SHSOA paper reports of its predictor: six errors and the prediction time."""

import time

from outbreaklab.options import options
from outbreaklab.runs.finished import Finished

_ERRORS = ["mean_error", "mae", "mse", "rmse", "mape", "rae"]
_TIMINGS = 3


@options
class PaperMetrics:
    """`paper_metrics.csv`: each model's errors, and the time that it takes to predict one fold."""

    def __call__(self, run: Finished) -> None:
        problem, board = run.job.problem, run.result.tables["leaderboard"]
        table = board[["model_id", *_ERRORS, "relative_mae"]].sort_values("mae", kind="stable")

        def milliseconds(name: str) -> float:
            started = time.perf_counter()
            problem.predict(run.outcomes[name].models[-1], len(problem.folds) - 1)
            return round(1000 * (time.perf_counter() - started), 1)

        times = [min(milliseconds(name) for _ in range(_TIMINGS)) for name in table["model_id"]]
        run.result.table = run.result.tables["paper_metrics"] = table.assign(predict_ms=times)
