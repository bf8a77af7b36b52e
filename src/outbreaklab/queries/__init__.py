"""Answers from tables: a network's probabilities, the checklist, and rankings."""
