"""Quantities that follow from a forecast."""
