"""Evenly spread points in the unit cube."""

import numpy as np


def even_points(count: int, dimensions: int) -> np.ndarray:
    """Give [point, dimension] from the additive recurrence on the generalised golden ratio.

    Every leading part of the sequence is evenly spread too, and stays so under a shift modulo 1.
    """
    ratio = 2.0
    for _ in range(60):
        ratio = (1 + ratio) ** (1 / (dimensions + 1))
    steps = ratio ** -np.arange(1.0, dimensions + 1)
    return (0.5 + np.arange(1, count + 1)[:, None] * steps) % 1
