"""Fitting networks with Lightning, many at a time, and transfer from donors."""
