"""Explanations, rankings and other readings of models and data."""
