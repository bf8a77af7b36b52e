"""Daily COVID-19 counts by country from Johns Hopkins CSSE."""

from pathlib import Path
from typing import Literal

import pandas as pd

from outbreaklab.core import DAILY, Panel
from outbreaklab.data.assembly import assemble
from outbreaklab.data.reading import parse_dates, parse_numbers, read_sheet
from outbreaklab.data.reading.wide import date_headers, to_long
from outbreaklab.data.running_totals import as_running_totals, differenced
from outbreaklab.data.sources.base import PanelSource
from outbreaklab.data.sources.download import PublishedFile, local
from outbreaklab.errors import UserError
from outbreaklab.options import options

_COUNTRY, _PROVINCE = "Country/Region", "Province/State"


@options
class Jhu(PanelSource):
    """Daily cases or deaths by country.

    Args:
        difference: Give each day's new count, and not the running total that is published.
    """

    name: str = "jhu"
    file: Path | PublishedFile
    series: Literal["confirmed", "deaths"] = "confirmed"
    difference: bool = True

    def parts(self) -> list[object]:
        return [self.file]

    def read(self) -> Panel:
        wide = read_sheet(local(self.file), [_COUNTRY, _PROVINCE])
        country = pd.Series(wide.labels(wide.require(_COUNTRY)))
        # A country's own row leaves out its overseas territories. Without one, provinces add up.
        whole = pd.Series(wide.labels(wide.require(_PROVINCE)) == "")
        wide = wide.take((whole | ~whole.groupby(country).transform("any")).to_numpy())
        if (dated := date_headers(wide)) is None:
            raise UserError(f"{wide.name} has no columns of dates. Use data=csv for a long table.")
        sheet = to_long(wide, dated, "date", "value")
        records = pd.DataFrame(
            {
                "location": sheet.labels(sheet.require(_COUNTRY)),
                "date": parse_dates(sheet, "date"),
                "value": parse_numbers(sheet, "value").values,
            }
        )
        totals = records.groupby(["location", "date"], as_index=False).sum(skipna=False)
        panel = assemble("Johns Hopkins", totals.assign(target=self.series), calendar=DAILY)
        return differenced(panel) if self.difference else as_running_totals(panel)
