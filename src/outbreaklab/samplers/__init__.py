"""Swarm optimisers as Optuna samplers."""
