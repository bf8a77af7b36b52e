"""The US CDC's outpatient surveillance of influenza-like illness."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from outbreaklab.core import WEEKLY, Panel
from outbreaklab.core.calendar import DAY
from outbreaklab.data.assembly import assemble
from outbreaklab.data.reading import parse_dates, parse_numbers, read_sheet
from outbreaklab.data.sources.base import PanelSource
from outbreaklab.data.sources.download import GITHUB, Published, fetch
from outbreaklab.options import options

_FILES = {
    "ilinet.csv": "d8caa57e511b8d6ea9e5ebd75674db9f02d1c3ed3680abccda3368aa52d364a2",
    "ilinet_hhs.csv": "a754ea399571875ee6ed409c6f90570deb02cecc944a8bfa128a207dd069e0c9",
    "ilinet_state.csv": "c7420fe40aceaed125be0a8dacd2c93a37a02e0938b5dbd00b938150df79b244",
}
_COMMIT = "ab82656e4724f1c33b4cf8b133f49befc4dc8e63"
_PANDEMICS = (("2009-04-01", "2010-07-31"), ("2020-03-01", "2022-07-31"))
_TARGET = "ILI percent"
# FluView reports a week that ends on Saturday on the next Friday.
_DELAY = 6


@options
class Ilinet(PanelSource, Published):
    """The weekly percentage of visits for ILI: nation, HHS regions and states, 1997 to 2023.

    Args:
        pandemics: Whether to keep the 2009 and COVID-19 pandemics, when care-seeking was unusual.
        floor: The share of each series' lowest value of the past year to subtract. That floor is
            illness from other causes, so taking it off makes ILI resemble one pathogen.
    """

    folder = "ilinet"

    name: str = "ilinet"
    url: str = f"{GITHUB}/reichlab/flusion/{_COMMIT}/data-raw/influenza-ilinet"
    pandemics: bool = True
    floor: float = 0.0

    def download(self, folder: Path) -> None:
        for name, sha256 in _FILES.items():
            fetch(f"{self.url}/{name}", folder / name, sha256=sha256)

    def read(self) -> Panel:
        folder = self.locate()
        records = pd.concat([_records(folder / name) for name in _FILES])
        panel = assemble("ILINet", records, calendar=WEEKLY)
        values = panel.values.copy()
        if self.floor:
            lowest = pd.DataFrame(values.T).rolling(52, min_periods=1).min().to_numpy().T
            values -= self.floor * lowest
        for start, end in () if self.pandemics else _PANDEMICS:
            values[
                :, (panel.dates >= np.datetime64(start)) & (panel.dates <= np.datetime64(end))
            ] = np.nan
        return replace(panel.with_values(values), delay=_DELAY, ceiling=100.0)


def _records(path: Path) -> pd.DataFrame:
    columns = ["region", "week_start", "weighted_ili", "unweighted_ili", "total_patients"]
    sheet = read_sheet(path, columns, only_expected=True)
    weighted, unweighted, patients = (
        parse_numbers(sheet, sheet.require(name)).values for name in columns[2:]
    )
    percent = np.where(np.isfinite(weighted), weighted, unweighted)
    return pd.DataFrame(
        {
            "location": np.asarray(sheet.labels("region")),
            "target": _TARGET,
            "date": parse_dates(sheet, "week_start") + 6 * DAY,
            # Weeks without surveillance are published as 0% of no patients.
            "value": np.where(patients > 0, percent, np.nan),
        },
        index=sheet.cells.index,
    )
