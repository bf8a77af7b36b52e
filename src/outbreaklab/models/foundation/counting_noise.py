"""No forecast of a count is surer than its counting noise allows."""

import numpy as np
from scipy.special import ndtri

from outbreaklab.transforms.quantiles import KNOTS

_RECENT = 104


def with_counting_noise(knots: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """`knots`, of shape (series, steps, `KNOTS`), at least as wide as Poisson's about their median.

    Networks see few large counts that are so steady, and take them for smoothed ones. Where `counts`
    are indeed smoother than Poisson's, only the noise that they show is kept.
    """
    recent = np.maximum(counts[:, -_RECENT:], 0)
    # A second difference of independent values has six times their variance.
    ratios = np.diff(recent, 2) ** 2 / (6 * recent[:, 1:-1] + 1)
    dispersion = np.nansum(ratios, axis=1) / np.maximum(np.isfinite(ratios).sum(axis=1), 1)
    scores, median = ndtri(KNOTS), knots[..., [len(KNOTS) // 2]]
    noise = median + scores * np.sqrt(median * np.minimum(dispersion, 1)[:, None, None])
    return np.where(scores > 0, np.maximum(knots, noise), np.minimum(knots, noise.clip(0)))
