"""One row for each country and variant, with the indicators of that variant's time."""

import datetime as dt
from pathlib import Path

import pandas as pd

from outbreaklab.core import Table
from outbreaklab.data.sources.base import Source
from outbreaklab.data.sources.download import PublishedFile, local
from outbreaklab.data.sources.variants import unjoined_notes
from outbreaklab.data.variants.indicators import AVERAGED, HIGHEST, SUMMED, weekly_indicators
from outbreaklab.data.variants.reports import DOMINANT, WEEK, VariantReports
from outbreaklab.errors import UserError, listed
from outbreaklab.options import Names, options

_ROW = ["variant", "country"]
_TARGET = "new_cases"
_FEWEST_COUNTRIES = 10


@options
class VariantTable(Source, VariantReports):
    """Countries' indicators during each variant.

    Args:
        order: The variants, earliest first.
        variant: Keep only this one, as a table to predict `new_cases` from.
        as_published: Build it as Salehi Amiri et al. did: a week counts once for every report row
            that names the variant, even with no detections. Otherwise only the weeks in which the
            variant was dominant count, as weekly means per 100,000 people.
    """

    indicators: Path | PublishedFile
    order: Names
    variant: str | None = None
    as_published: bool = False
    end: dt.date | None = None

    def parts(self) -> list[object]:
        return [self.reports, self.indicators]

    def load(self) -> Table:
        indicators = weekly_indicators(local(self.indicators))
        weeks = self.rows()[[*WEEK, "variant"]] if self.as_published else self._dominant_weeks()
        notes = [*self.unmapped_notes(), *unjoined_notes(weeks["country"], indicators)]
        keep = weeks["variant"].isin(self.order) & (
            weeks["date"] <= pd.Timestamp(self.end or "2200")
        )
        weeks = weeks[keep].join(indicators, WEEK, "inner")
        frame = _published(weeks) if self.as_published else _per_person(weeks)
        sizes = frame.groupby("variant").size()
        fewest = min(_FEWEST_COUNTRIES, weeks["country"].nunique() / 3)
        kept = [name for name in self.order if sizes.get(name, 0) >= max(fewest, 1)]
        if skipped := [name for name in self.order if name not in kept]:
            notes.append(f"Skipped, since they were dominant in few countries: {listed(skipped)}.")
        if not kept or (self.variant and self.variant not in kept):
            raise UserError(
                f"data.variant must be one that circulated widely: {listed(kept) or 'none did'}."
            )
        frame = frame.loc[[self.variant] if self.variant else kept].reset_index()
        return Table(
            name=" ".join(filter(None, (self.name, self.variant))),
            frame=frame.drop(columns="variant") if self.variant else frame,
            features=tuple(frame.columns.drop([*_ROW, _TARGET])),
            target=_TARGET,
            group=None if self.variant else "variant",
            id="country",
            individuals=False,
            notes=tuple(notes),
        )

    def _dominant_weeks(self) -> pd.DataFrame:
        shares = self.shares().stack()
        return shares[shares > DOMINANT].index.to_frame(index=False)


def _aggregated(weeks: pd.DataFrame, flows: str) -> pd.DataFrame:
    rules = (
        dict.fromkeys(SUMMED, flows)
        | dict.fromkeys(HIGHEST, "max")
        | dict.fromkeys(AVERAGED, "mean")
    )
    return weeks.groupby(_ROW).agg({name: rule for name, rule in rules.items() if name in weeks})


def _published(weeks: pd.DataFrame) -> pd.DataFrame:
    frame = _aggregated(weeks, "sum")
    frame = frame.where(frame != 0)
    return frame.fillna(frame.median())


def _per_person(weeks: pd.DataFrame) -> pd.DataFrame:
    frame = _aggregated(weeks, "mean").dropna(subset=_TARGET)
    counts = frame.columns.intersection([*SUMMED, *HIGHEST])
    frame[counts] = frame[counts].div(frame.pop("population"), axis=0) * 1e5
    return frame
