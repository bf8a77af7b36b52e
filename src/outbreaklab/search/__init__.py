"""Hyperparameter studies, and the comparison of search methods. See docs/search.md."""
