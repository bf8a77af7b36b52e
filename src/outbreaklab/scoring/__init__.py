"""Pure functions from predictions and observations to scores. Formulas: docs/evaluation.md."""
