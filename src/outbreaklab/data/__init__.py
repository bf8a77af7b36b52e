"""Datasets, and the sources that read and validate them."""

from outbreaklab.data.panel import Panel
from outbreaklab.data.table import Table

Dataset = Panel | Table

__all__ = ["Dataset", "Panel", "Table"]
