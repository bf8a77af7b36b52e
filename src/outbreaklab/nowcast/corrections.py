"""The steps that can come between a report and a model."""

from enum import Flag, auto


class Corrections(Flag):
    """A run offers some of these, and a model gets those of them that it asks for."""

    NONE = 0
    LATE_REPORTS = auto()
    """Values that are far from complete, or that look so."""
    REVISIONS = auto()
    """The smaller changes that such values have lately had."""
    OUTLIERS = auto()
    """A newest value that is far from the earlier ones, and a daily series' only backlog."""
    REPAIRS = auto()
    """The batches, silences and backlogs all through a daily series, as `Panel.repaired`."""
    COVARIATES = auto()
    """The effects of covariates known in advance, which are put back into the forecast."""
    ALL = LATE_REPORTS | REVISIONS | OUTLIERS | REPAIRS | COVARIATES
