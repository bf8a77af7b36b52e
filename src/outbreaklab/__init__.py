"""Epidemic forecasting experiments. The commands are functions in `outbreaklab.api`."""
