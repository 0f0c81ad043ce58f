"""The one kind of posterior interval that results give."""

import numpy as np

INTERVAL = 0.95


def interval(draws: np.ndarray, axis: int | tuple[int, ...] | None = None) -> np.ndarray:
    """Give the lower and the upper end of the equal-tailed interval, along the first axis."""
    return np.quantile(draws, [(1 - INTERVAL) / 2, (1 + INTERVAL) / 2], axis)
