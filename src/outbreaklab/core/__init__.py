"""The objects that every other package passes around, and how they are saved."""

from outbreaklab.core.calendar import DAILY, MONTHLY, WEEKLY, Calendar
from outbreaklab.core.forecast import Forecast
from outbreaklab.core.panel import Panel
from outbreaklab.core.table import Table

Dataset = Panel | Table

__all__ = ["DAILY", "MONTHLY", "WEEKLY", "Calendar", "Dataset", "Forecast", "Panel", "Table"]
