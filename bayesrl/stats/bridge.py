"""Bridge sampling of the ratio of two posteriors' normalising constants."""

import numpy as np
from scipy.special import expit


def bridge(with_factor: np.ndarray, without_factor: np.ndarray) -> tuple[float, float]:
    """Estimate the log mean of a likelihood factor under the posterior that lacks it.

    This is the optimal bridge of Meng & Wong (1996), Statistica Sinica 6, 831-860.

    Parameters
    ----------
    with_factor, without_factor : ndarray
        The factor's log at draws from the posterior that includes it, and from the one without.

    Returns
    -------
    estimate, error : float
        The standard error is that of independent draws, and grows as the two sets part.
    """
    # SciPy's root finders are slow to import, and few comparisons come here.
    from scipy.optimize import brentq

    sizes = np.array([len(with_factor), len(without_factor)])
    pooled = np.concatenate([with_factor, without_factor]) + np.log(sizes[0] / sizes[1])
    finite = pooled[np.isfinite(pooled)]
    low, high = finite.min() - 50, finite.max() + 50
    # Each draw's chance of being from the first set, which the estimate makes add up to its size.
    estimate = brentq(lambda r: expit(pooled - r).sum() - sizes[0], low, high)
    chance = expit(pooled - estimate)
    overlap = max((chance * (1 - chance)).sum(), 1e-12)
    return estimate, float(np.sqrt(max(1 / overlap - (1 / sizes).sum(), 0)))
