"""Panels of variants: their shares of sequenced samples, or the cases that those imply."""

from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt

from outbreaklab.core import WEEKLY, Panel
from outbreaklab.data.assembly import assemble
from outbreaklab.data.sources.base import PanelSource
from outbreaklab.data.sources.download import PublishedFile, local
from outbreaklab.data.variants.indicators import weekly_indicators
from outbreaklab.data.variants.reports import UNMAPPED, WEEK, VariantReports
from outbreaklab.errors import UserError, listed
from outbreaklab.options import Names, options

OWN_SIGNALS = ("share", "all_cases")


@options
class VariantSeries(PanelSource, VariantReports):
    """A series for each country and variant, which enters the panel on the day of its onset.

    Args:
        variant: The variants to keep; all that have an onset by default.
        lead_weeks: How many weeks before its onset a series then reaches back.
    """

    variant: Names = ()
    lead_weeks: NonNegativeInt = 4

    def parts(self) -> list[object]:
        return [self.reports]

    def newest(self) -> Self:
        return (
            self if isinstance(self.reports, Path) else replace(self, reports=self.reports.newest())
        )

    def _circulating(self) -> pd.DataFrame:
        shares, parts = self.shares(), []
        if unknown := [name for name in self.variant if name not in shares]:
            raise UserError(
                f"data.variant: no sample is {listed(unknown)}. There are {listed(shares, 20)}."
            )
        for variant in self.variant or shares.columns.drop(UNMAPPED, errors="ignore"):
            spells = self.spells(shares[variant])
            if len(spells):
                weeks = (
                    shares[variant].rename("share").reset_index().join(spells, "country", "inner")
                )
                first = weeks["onset"] - pd.Timedelta(weeks=self.lead_weeks)
                parts.append(
                    weeks[weeks["date"].between(first, weeks["end"])].assign(target=variant)
                )
        if not parts:
            raise UserError(
                f"{listed(self.variant) or 'No variant'} never held data.onset_share="
                f"{self.onset_share:g} of {self.min_sequences} samples for two weeks in any country."
            )
        weeks = pd.concat(parts, ignore_index=True)
        return weeks.assign(location=weeks["country"], as_of=weeks[["date", "onset"]].max(axis=1))

    def _panel(self, records: pd.DataFrame, signals: tuple[str, ...] = ()) -> Panel:
        name = " ".join([self.name, *self.variant])
        return assemble(name, records, signals=signals, calendar=WEEKLY).noting(
            *self.unmapped_notes(),
            "Sequencing delays and revisions were not replayed: each week has its final figures.",
        )


@options
class VariantShares(VariantSeries):
    """Each variant's percentage of the typed samples."""

    def read(self) -> Panel:
        weeks = self._circulating()
        return replace(self._panel(weeks.assign(value=100 * weeks["share"])), ceiling=100.0)


@options
class VariantCases(VariantSeries):
    """Each variant's share times the week's cases.

    Args:
        signals: `share`, `all_cases`, or columns of `indicators`.
    """

    indicators: Path | PublishedFile
    signals: Names = OWN_SIGNALS
    per_100k: bool = False

    def parts(self) -> list[object]:
        return [self.reports, self.indicators]

    def read(self) -> Panel:
        extra = tuple(name for name in self.signals if name not in OWN_SIGNALS)
        indicators, weeks = weekly_indicators(local(self.indicators), extra), self._circulating()
        notes = unjoined_notes(weeks["country"], indicators)
        weeks = weeks.join(indicators, WEEK, "inner")
        cases = weeks["new_cases"] * (1e5 / weeks["population"] if self.per_100k else 1)
        weeks = weeks.assign(value=cases * weeks["share"], all_cases=cases)
        return self._panel(weeks, self.signals).noting(*notes)


def unjoined_notes(countries: pd.Series, indicators: pd.DataFrame) -> list[str]:
    absent = np.setdiff1d(countries, indicators.index.unique("country"))
    if len(absent) == countries.nunique():
        raise UserError(
            f"No country of data.reports ({listed(absent)}) is in data.indicators. Spell them alike."
        )
    return [f"Left out, since data.indicators lacks them: {listed(absent)}."] if len(absent) else []
