"""Scoring models over many test beds."""
