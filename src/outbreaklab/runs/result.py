"""What a command returns."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


@dataclass(kw_only=True)
class Result:
    """What a command returns.

    Args:
        out: The folder that was written.
        table: The main table, as the terminal shows it.
        tables: Every table in `out`, by file name without its suffix.
        metrics: The content of `metrics.json`.
        findings: Sentences that go with the main table.
        notes: What was skipped, repaired or assumed.
        location_names: What people call the locations that the tables know by their codes.
        run_id: The MLflow run, if one was logged.
        failed: Whether the command found faults, and so exits non-zero.
    """

    title: str = ""
    out: Path | None = None
    table: pd.DataFrame | None = None
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    findings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    location_names: dict[str, str] = field(default_factory=dict)
    run_id: str | None = None
    failed: bool = False
