"""The simulated epidemic, split by variant."""

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from outbreaklab.core import WEEKLY, Panel
from outbreaklab.core.calendar import DAY
from outbreaklab.data.assembly import assemble
from outbreaklab.data.sources.simulated import Simulated
from outbreaklab.data.sources.variants import OWN_SIGNALS
from outbreaklab.errors import UserError
from outbreaklab.options import options

_ONSET_SHARE = 0.05
_LEAD_WEEKS = 4


@options
class SimulatedVariants(Simulated):
    """Weekly cases of one variant, counted from 1. Each series is published from its onset."""

    variant: PositiveInt = 1

    def read(self) -> Panel:
        if self.variant > self.variants or self.worlds > 1 or self.frequency != "weekly":
            raise UserError(
                "Simulated variants are weekly, of one world, and numbered up to data.variants."
            )
        dates, population, counts = self.counts()
        own, total = counts[..., self.variant - 1], counts.sum(axis=2)
        share = own / np.maximum(total, 1)
        high = (share >= _ONSET_SHARE) & (own >= 5)
        held = high[:, 1:] & high[:, :-1]
        onset = dates[held.argmax(axis=1) + 1, None]
        keep = held.any(axis=1, keepdims=True) & (dates >= onset - 7 * _LEAD_WEEKS * DAY)
        row, time = np.nonzero(keep)
        records = pd.DataFrame(
            {
                "location": np.array(self.region_names())[row],
                "target": f"variant {self.variant}",
                "date": dates[time],
                "as_of": np.maximum(dates, onset)[keep],
                "value": own[keep],
                "population": population[row],
                "share": share[keep],
                "all_cases": total[keep],
            }
        )
        panel = assemble(
            f"simulated variant {self.variant}", records, signals=OWN_SIGNALS, calendar=WEEKLY
        )
        return panel.noting("The data is simulated: it describes no real outbreak.")
