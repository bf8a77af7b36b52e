"""The model contracts, the folds, and the one loop that fits and scores."""

from outbreaklab.evaluation.contracts import Forecaster, Model, TableModel, TableView, Tags, View

__all__ = ["Forecaster", "Model", "TableModel", "TableView", "Tags", "View"]
