"""Weekly COVID-19 cases by country from Our World in Data."""

from pathlib import Path

from outbreaklab.core import WEEKLY, Panel
from outbreaklab.data.assembly import assemble
from outbreaklab.data.sources.base import PanelSource
from outbreaklab.data.sources.download import PublishedFile, local
from outbreaklab.data.variants.indicators import weekly_indicators
from outbreaklab.options import Names, options


@options
class Owid(PanelSource):
    name: str = "owid"
    indicators: Path | PublishedFile
    signals: Names = ()

    def parts(self) -> list[object]:
        return [self.indicators]

    def read(self) -> Panel:
        weeks = weekly_indicators(local(self.indicators), self.signals).reset_index()
        records = weeks.rename(columns={"country": "location"}).assign(
            target="cases", value=weeks["new_cases"]
        )
        return assemble("OWID", records, signals=self.signals, calendar=WEEKLY)
