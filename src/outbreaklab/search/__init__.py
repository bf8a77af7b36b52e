"""Hyperparameter studies, and comparisons of search methods."""
