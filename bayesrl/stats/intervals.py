"""The intervals that results give."""

import numpy as np
from scipy.special import stdtrit

INTERVAL = 0.95


def margin(error: float, n: int) -> float:
    """Give half the width of Student's interval, from the standard error over ``n`` units."""
    return stdtrit(n - 1, (1 + INTERVAL) / 2) * error


def interval(draws: np.ndarray, axis: int | tuple[int, ...] | None = None) -> np.ndarray:
    """Give the lower and the upper end of the equal-tailed interval, along the first axis."""
    return np.quantile(draws, [(1 - INTERVAL) / 2, (1 + INTERVAL) / 2], axis)
