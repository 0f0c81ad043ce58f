"""Linear algebra on a few numbers, in place, where a library call costs more than the work."""

import math

import numpy as np

from bayesrl.jit import compiled_inline


@compiled_inline
def cholesky(matrix: np.ndarray) -> None:
    """Replace a symmetric matrix's lower triangle by its Cholesky factor."""
    for d in range(len(matrix)):
        for k in range(d + 1):
            left = matrix[d, k]
            for j in range(k):
                left -= matrix[d, j] * matrix[k, j]
            matrix[d, k] = left / matrix[k, k] if k < d else math.sqrt(max(left, 1e-16))


@compiled_inline
def invert_lower(lower: np.ndarray, out: np.ndarray) -> None:
    """Invert a lower triangular matrix."""
    for row in range(len(lower)):
        out[row, row] = 1 / lower[row, row]
        for column in range(row):
            total = 0.0
            for k in range(column, row):
                total += lower[row, k] * out[k, column]
            out[row, column] = -total * out[row, row]


@compiled_inline
def distance(whitener: np.ndarray, x: np.ndarray, mean: np.ndarray) -> float:
    """Give the squared Mahalanobis distance over the whitener's leading entries of ``x``."""
    total = 0.0
    for row in range(len(whitener)):
        white = 0.0
        for column in range(row + 1):
            white += whitener[row, column] * (x[column] - mean[column])
        total += white * white
    return total


@compiled_inline
def copy(source: np.ndarray, target: np.ndarray) -> None:
    """Copy between contiguous arrays; slice assignment allocates, and is slow to compile."""
    for i in range(source.size):
        target.flat[i] = source.flat[i]
