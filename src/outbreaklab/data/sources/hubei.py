"""Hubei's daily COVID-19 figures of early 2020."""

from dataclasses import replace
from typing import Literal

import pandas as pd

from outbreaklab.core import DAILY, Panel
from outbreaklab.data.assembly import assemble
from outbreaklab.data.reading import parse_dates, parse_numbers, read_sheet
from outbreaklab.data.sources.base import PanelSource
from outbreaklab.data.sources.download import PublishedFile
from outbreaklab.errors import UserError, listed
from outbreaklab.options import Names, options

_COLUMNS = {
    "ten": {
        "total_cases": "Cases",
        "total_deaths": "Deaths",
        "total_discharges": "Recovered",
        "hospital_severe": "SevereModerate",
        "hospital_critical": "SevereHigh",
        "total_tracked": "CloseContact",
        "total_monitored": "UnderObservation",
    },
    "six": {
        "total_cases": "total confirmed",
        "total_deaths": "total deaths",
        "total_discharges": "total cured",
        "new_cases": "new confirmed",
        "new_deaths": "new deaths",
        "new_discharges": "new cured",
    },
}
# total_monitored counts people under observation on the day, so it can fall.
_RUNNING_TOTALS = ("total_cases", "total_deaths", "total_discharges", "total_tracked")


@options
class Hubei(PanelSource):
    """Cases, deaths, discharges and more, by day.

    Args:
        variables: `ten` for 59 days, or `six` for 102.
        cumulative: Whether running totals are forecast by adding up daily forecasts.
    """

    name: str = "hubei"
    files: dict[str, PublishedFile]
    variables: Literal["ten", "six"] = "ten"
    target: Names = ()
    cumulative: bool = True

    def parts(self) -> list[object]:
        return [self.files[self.variables]]

    def read(self) -> Panel:
        columns = _COLUMNS[self.variables]
        sheet = read_sheet(self.files[self.variables].file(), ["date", *columns.values()])
        table = pd.DataFrame(
            {
                name: parse_numbers(sheet, sheet.require(header)).values
                for name, header in columns.items()
            },
            index=pd.Index(parse_dates(sheet, sheet.require("date")), name="date"),
        )
        for kind in ("cases", "deaths", "discharges"):
            if f"new_{kind}" not in table:
                table[f"new_{kind}"] = table[f"total_{kind}"].diff()
        if unknown := set(self.target) - set(table):
            raise UserError(
                f"data.target: Hubei has no {listed(unknown)}. It has {listed(table, 10)}."
            )
        records = table[list(self.target or table)].melt(var_name="target", ignore_index=False)
        panel = assemble("Hubei", records.reset_index().assign(location="Hubei"), calendar=DAILY)
        return replace(panel, cumulative=_RUNNING_TOTALS if self.cumulative else ()).noting(
            "Hubei widened its case definition on 2020-02-12, which added 14,840 cases in a day."
        )
