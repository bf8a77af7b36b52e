"""Made-up symptom records, for trying the networks without a download."""

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt, PositiveInt
from scipy.special import expit

from outbreaklab.data.reading import Sheet
from outbreaklab.data.reading.answers import NO, YES
from outbreaklab.data.sources.records import Mapper, RecordSource, Tally
from outbreaklab.options import options

# Each symptom's log odds: a base, and what infection or an earlier symptom adds to it.
_LOG_ODDS: dict[str, tuple[float, dict[str, float]]] = {
    "cough": (-1.8, {"infected": 1.6}),
    "fever": (-2.4, {"infected": 2.2}),
    "sob": (-3.4, {"infected": 0.8, "cough": 1.6}),
    "diarrhea": (-2.8, {"fever": 1.2}),
    "fatigue": (-2.0, {"infected": 0.8, "fever": 1.2}),
    "headache": (-2.0, {"fatigue": 1.8}),
    "loss_of_smell": (-3.8, {"infected": 3.0}),
    "loss_of_taste": (-4.0, {"loss_of_smell": 4.6}),
    "runny_nose": (-2.2, {"cough": 1.5}),
    "muscle_sore": (-2.6, {"fatigue": 1.6, "headache": 1.2}),
    "sore_throat": (-2.2, {"runny_nose": 1.9}),
}
_INFECTED_SHARE = 0.3


def simulate_records(count: int, seed: int = 0) -> pd.DataFrame:
    """Symptoms as yes or no, a grade of breathlessness, a temperature and a test result."""
    rng = np.random.default_rng(seed)
    has = {"infected": rng.random(count) < _INFECTED_SHARE}
    for symptom, (base, effects) in _LOG_ODDS.items():
        odds = base + sum(effect * has[cause] for cause, effect in effects.items())
        has[symptom] = rng.random(count) < expit(odds)
    infected = has.pop("infected")
    return pd.DataFrame({name: np.where(present, YES, NO) for name, present in has.items()}).assign(
        sob_severity=np.where(has["sob"], rng.choice(["", "mild", "severe"], count), ""),
        temperature=rng.normal(36.8 + 1.2 * has["fever"] + 0.3 * infected, 0.4).round(1),
        test_result=np.where(infected, "positive", "negative"),
    )


@options
class SimulatedSymptoms(RecordSource):
    name: str = "simulated_symptoms"
    records: PositiveInt = 3000
    seed: NonNegativeInt = 0

    def __post_init__(self) -> None:
        self.features = self.features or tuple(_LOG_ODDS)

    def read(self, mapper: Mapper) -> Tally:
        note = "These records are simulated. They say nothing about any real illness."
        sheet = Sheet("simulated symptoms", simulate_records(self.records, self.seed), notes=[note])
        return Tally(sheet, np.ones(self.records, int))
