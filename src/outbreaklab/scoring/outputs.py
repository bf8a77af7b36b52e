"""Scores of probabilities by category and of samples, as scoringutils and scoringRules define them."""

import numpy as np


def ranked_probability_score(observed: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """`observed` indexes the ordered categories of `chances`, which has shape (tasks, categories)."""
    reached = np.arange(chances.shape[1]) >= observed[:, None]
    return ((chances.cumsum(axis=1) - reached) ** 2).sum(axis=1)


def crps(observed: np.ndarray, samples: np.ndarray) -> np.ndarray:
    """`samples` has shape (tasks, samples)."""
    count = samples.shape[1]
    half_spread = np.sort(samples) @ (2 * np.arange(count) + 1 - count) / count**2
    return np.abs(samples - observed[:, None]).mean(axis=1) - half_spread


def energy_score(observed: np.ndarray, paths: np.ndarray) -> float:
    """Of one series: `observed` has shape (dates,), and `paths` (dates, paths)."""
    from scipy.spatial.distance import pdist

    distance = np.linalg.norm(paths - observed[:, None], axis=0).mean()
    return float(distance - pdist(paths.T).sum() / paths.shape[1] ** 2)
