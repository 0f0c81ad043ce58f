"""An exact test that whole-number ranks are uniform.

The statistic is the least likely point of the ranks' empirical distribution function (Säilynoja,
Bürkner & Vehtari 2022, Statistics and Computing 32:32). Its null distribution is computed by a
recursion over the counts, so it holds for few ranks and for few possible values.
"""

import numpy as np
from scipy.special import bdtr, gammaln


def uniformity_p(ranks: np.ndarray, n_values: int) -> float:
    """Give the p-value for independent ranks being uniform on 0 to ``n_values - 1``."""
    tails = _tails(len(ranks), n_values)
    counts = np.bincount(ranks, minlength=n_values).cumsum()
    least = tails[np.arange(n_values), counts].min()
    # Mirror-image counts are equally extreme, up to rounding.
    return float(max(_chance_of_leaving(tails > least * (1 + 1e-9)), min(least, 1.0)))


def uniformity_band(n: int, n_values: int, level: float) -> tuple[np.ndarray, np.ndarray]:
    """Give the fewest and most of ``n`` ranks, at or below each value, that pass at a level."""
    tails = _tails(n, n_values)
    low, high = level / (2 * n_values), level
    for _ in range(16):
        middle = np.sqrt(low * high)
        low, high = (middle, high) if _chance_of_leaving(tails > middle) <= level else (low, middle)
    inside = tails > low
    return inside.argmax(axis=1), n - inside[:, ::-1].argmax(axis=1)


def _tails(n: int, n_values: int) -> np.ndarray:
    """Give [value, count]: the smaller tail probability of so many ranks at or below the value."""
    share, count = np.arange(1, n_values + 1)[:, None] / n_values, np.arange(n + 1)
    return np.minimum(bdtr(count, n, share), bdtr(n - count, n, 1 - share))


def _chance_of_leaving(allowed: np.ndarray) -> float:
    """Multinomial counts are independent Poisson counts, given their total."""
    n_values, n = len(allowed), allowed.shape[1] - 1
    count = np.arange(n + 1)

    def poisson(mean: float) -> np.ndarray:
        return np.exp(count * np.log(mean) - mean - gammaln(count + 1))

    step, paths = np.trim_zeros(poisson(n / n_values), "b"), (count == 0).astype(float)
    for row in allowed:
        paths = np.convolve(paths, step)[: n + 1] * row
    return float(np.clip(1 - paths[n] / poisson(n)[n], 0, 1))
