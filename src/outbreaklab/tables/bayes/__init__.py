"""Bayesian networks over the columns of a table. A guide is in docs/symptom-networks.md."""
