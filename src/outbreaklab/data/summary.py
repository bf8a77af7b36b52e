"""What a dataset covers, and where it has gaps and revisions."""

import numpy as np
import pandas as pd

from outbreaklab.core.panel import Panel
from outbreaklab.core.table import Table


def describe_panel(panel: Panel) -> tuple[dict[str, str], pd.DataFrame]:
    """Headline facts, and each series' span, gaps and revisions."""
    seen = np.isfinite(panel.values)
    first, last = seen.argmax(axis=1), panel.last_time()
    series = panel.series[["location", "target"]].assign(
        first=panel.dates[first],
        last=panel.dates[last],
        values=seen.sum(axis=1),
        gaps=last - first + 1 - seen.sum(axis=1),
    )
    facts = {
        "span": f"{panel.dates[0]} to {panel.dates[-1]} ({panel.calendar.duration(len(panel.dates))})",
        "locations": f"{series['location'].nunique():,}",
        "targets": ", ".join(series["target"].unique()),
        "signals": ", ".join(panel.signals) or "none",
        "gaps": f"{series['gaps'].sum():,} missing values in {(series['gaps'] > 0).sum()} series",
        "revisions": "not recorded",
    }
    if panel.releases is not None:
        reports = panel.releases.take(
            (panel.releases.signal == 0) & np.isfinite(panel.releases.value)
        )
        firsts = reports.take(np.append(True, ~reports.repeats_cell()))
        final = panel.values[firsts.series, firsts.time]
        revised = np.isfinite(final) & (final != firsts.value)
        series["revised"] = np.bincount(firsts.series[revised], minlength=len(panel))
        days = np.unique(reports.day)
        facts["revisions"] = (
            f"{len(days)} vintages from {days[0]} to {days[-1]}; "
            f"{revised.mean():.0%} of values changed after their first report"
        )
    if panel.rounds is not None:
        rounds = panel.rounds
        facts["rounds"] = (
            f"{len(rounds.dates)} from {rounds.dates[0]} to {rounds.dates[-1]}; "
            f"horizons {', '.join(map(str, rounds.horizons))}"
        )
    return facts, series


def describe_table(table: Table) -> tuple[dict[str, str], pd.DataFrame]:
    """Headline facts, and each column's kind and gaps."""
    frame = table.frame
    columns = pd.DataFrame(
        {
            "column": frame.columns,
            "kind": ["number" if dtype.kind == "f" else "text" for dtype in frame.dtypes],
            "distinct": frame.nunique().to_numpy(),
            "missing": frame.isna().sum().to_numpy(),
        }
    )
    facts = {"rows": f"{table.weights.sum():,}", "target": table.target or "none"}
    return facts | {"features": str(len(table.features))}, columns
