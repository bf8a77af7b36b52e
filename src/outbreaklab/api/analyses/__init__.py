"""Analyses that any experiment can list. `runs.finished` describes what they are given."""
