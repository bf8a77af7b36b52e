"""A replay beside the forecasts that teams submitted in real time."""

from outbreaklab.issuing.forecast_scores import ForecastScorer
from outbreaklab.options import options
from outbreaklab.runs.finished import Finished


@options
class BesideHub:
    """Uses the run's `score.models` and `score.reference`."""

    def __call__(self, finished: Finished) -> None:
        scorer = ForecastScorer(finished.job)
        scorer.scored |= {name: outcome.scored for name, outcome in finished.outcomes.items()}
        scorer.derived += finished.derived
        scorer.compare(scorer.reference(), finished.result, "hub")
        finished.result.notes.append(
            "A replay has hindsight that the teams lacked: its methods were chosen after these seasons."
        )
