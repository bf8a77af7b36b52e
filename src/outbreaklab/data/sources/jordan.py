"""Jordan's daily COVID-19 figures from Our World in Data."""

from dataclasses import replace
from typing import Literal

import numpy as np

from outbreaklab.core import Panel
from outbreaklab.data.sources.base import PanelSource
from outbreaklab.data.sources.csv import CsvSource
from outbreaklab.data.sources.download import PublishedFile
from outbreaklab.options import options

_INTERPOLATED = np.datetime64("2021-05-27"), np.datetime64("2021-07-20")


@options
class Jordan(PanelSource):
    """`positive_rate` is the percentage of tests that are positive, as a seven-day mean."""

    name: str = "jordan"
    file: PublishedFile
    target: Literal["positive_rate", "new_cases", "new_deaths"] = "positive_rate"

    def parts(self) -> list[object]:
        return [self.file]

    def read(self) -> Panel:
        panel = replace(
            CsvSource(path=self.file.file(), target=(self.target,), absent="missing").read(),
            name="Jordan",
        )
        if self.target != "positive_rate":
            return panel
        masked = (panel.dates >= _INTERPOLATED[0]) & (panel.dates <= _INTERPOLATED[1])
        percent = panel.with_values(np.where(masked, np.nan, 100 * panel.values))
        return replace(percent, ceiling=100.0).noting(
            "Positivity is a seven-day mean, which makes short horizons look easy.",
            "{} to {} is left out: interpolated test counts made a false wave.".format(
                *_INTERPOLATED
            ),
        )
