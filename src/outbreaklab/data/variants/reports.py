"""Sequencing reports in ECDC's and ERVISS's layouts, and the lineages that they name."""

import re
from dataclasses import field
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import PositiveInt

from outbreaklab.data.reading import parse_dates, parse_numbers, read_sheet
from outbreaklab.data.sources.download import PublishedFile, local
from outbreaklab.errors import listed
from outbreaklab.options import Names, Share, options

WEEK = ["country", "date"]
UNMAPPED = "Unmapped"
_COLUMNS = {
    "country": ("country", "countryname", "location"),
    "date": ("year_week", "yearweek"),
    "source": ("source", "datasource"),
    "label": ("variant", "lineage"),
    "detections": ("number_detections_variant", "detections", "value"),
}
DOMINANT = 0.5
_FADED_WEEKS = 4


@options
class VariantReports:
    """Counts of sequenced samples by country, week and lineage.

    Args:
        lineages: For each variant, the Pango lineages whose descendants belong to it. The
            longest match wins.
        unknown: Labels of samples that were never typed, which count for no variant.
        prefer: The source to use in any week in which it has `min_sequences`.
        min_sequences: Weeks with fewer typed samples have no known shares.
        onset_share: A variant's onset is its second week in a row at or above this share.
    """

    reports: Path | PublishedFile
    lineages: dict[str, Names] = field(default_factory=dict)
    unknown: Names = ("UNK", "SGTF")
    prefer: str = "GISAID"
    min_sequences: PositiveInt = 30
    onset_share: Share = 0.05

    def rows(self) -> pd.DataFrame:
        """Every row of the file, with its `variant`; NaN for untyped samples."""
        path = local(self.reports)
        rows = _read(path, path.stat().st_mtime_ns)
        labels = rows["label"].unique()
        return rows.assign(variant=rows["label"].map({n: self._variant_of(n) for n in labels}))

    def _variant_of(self, label: str) -> str | None:
        if label.casefold() in map(str.casefold, self.unknown):
            return None
        matches = [
            (len(lineage), variant)
            for variant, lineages in self.lineages.items()
            for lineage in (variant, *lineages)
            if re.match(rf"{re.escape(lineage)}($|[.+\-* ])", label, re.IGNORECASE)
        ]
        return max(matches)[1] if matches else UNMAPPED

    def unmapped_notes(self) -> list[str]:
        rows = self.rows().query("variant == @UNMAPPED and detections > 0")
        counts = rows.groupby("label")["detections"].sum().sort_values(ascending=False)
        if not len(counts):
            return []
        labels = listed((f"{label} ({count:,.0f})" for label, count in counts.items()), len(counts))
        return [f"Lineages that data.lineages does not map, with their samples: {labels}."]

    def shares(self) -> pd.DataFrame:
        """A column for each variant, and a row for each country and week with enough samples."""
        rows = self.rows().dropna(subset="variant")
        sizes = rows.groupby([*WEEK, "source"], as_index=False)["detections"].sum()
        sizes = sizes[sizes["detections"] >= self.min_sequences]
        # The sources report many of the same samples, so one is chosen and they are never added.
        sizes = sizes.assign(preferred=sizes["source"].str.casefold() == self.prefer.casefold())
        chosen = sizes.sort_values(["preferred", "detections", "source"]).groupby(WEEK).tail(1)
        counts = rows.merge(chosen[[*WEEK, "source"]]).pivot_table(
            "detections", WEEK, "variant", "sum", fill_value=0
        )
        return counts.div(counts.sum(axis=1), axis=0)

    def spells(self, share: pd.Series) -> pd.DataFrame:
        """For each country that one variant's `share` took hold in, its `onset` and `end`.

        It ends with its fourth known week in a row under a fifth of the onset share, or under
        the onset share if it has been dominant.
        """
        spells = {}
        for country, own in share.groupby(level="country"):
            dates, values = (
                own.index.get_level_values("date").to_numpy("datetime64[D]"),
                own.to_numpy(),
            )
            high = values >= self.onset_share
            onsets = np.flatnonzero(high[1:] & high[:-1] & (np.diff(dates).astype(int) == 7)) + 1
            if len(onsets):
                floor = self.onset_share / np.where(np.maximum.accumulate(values) > DOMINANT, 1, 5)
                low = pd.Series(values < floor).rolling(_FADED_WEEKS).sum().to_numpy()
                ends = [n for n in np.flatnonzero(low == _FADED_WEEKS) if n > onsets[0]]
                spells[country] = {"onset": dates[onsets[0]], "end": dates[ends[0] if ends else -1]}
        return pd.DataFrame.from_dict(spells, "index", columns=["onset", "end"]).rename_axis(
            "country"
        )


@lru_cache(maxsize=2)
def _read(path: Path, modified: int) -> pd.DataFrame:
    """Cached, since a chain of variants asks once for each; `modified` keys the cache."""
    sheet = read_sheet(path, [name for names in _COLUMNS.values() for name in names])
    for column, wanted in (("indicator", "detections"), ("age", "total")):
        if header := sheet.find(column):
            sheet = sheet.take(np.asarray(sheet.labels(header) == wanted))
    headers = {role: sheet.find(*names) for role, names in _COLUMNS.items()}
    country, week, label, detections = (
        headers[role] or sheet.require(_COLUMNS[role][0])
        for role in ("country", "date", "label", "detections")
    )
    rows = pd.DataFrame(
        {
            "country": sheet.names(country).astype(str),
            "date": parse_dates(sheet, week, "iso_week"),
            "source": sheet.names(headers["source"]).astype(str) if headers["source"] else "",
            "label": sheet.labels(label).astype(str),
            "detections": parse_numbers(sheet, detections).values,
        }
    )
    if (twice := rows.duplicated([*WEEK, "source", "label"]).to_numpy()).any():
        raise sheet.fault(label, twice, "is given twice for one country, week and source.")
    return rows
