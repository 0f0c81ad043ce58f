"""Telling separate modes apart in draws."""

import numpy as np

# A mode with a smaller share of the draws is not told apart: it may be one stay in a long tail.
_LEAST_SHARE = 0.04
# Nor is one with too few draws to have a shape.
FEWEST_DRAWS = 30
# A valley parts two modes where its density is below this share of the lower peak's.
_DEPTH = 0.3
# Silverman's rule, with its constant widened for draws that are not independent.
_BANDWIDTH = 1.0
# The histogram's bins, and the bandwidths beyond which the smoothing kernel is dropped.
_BINS, _KERNEL_REACH = 256, 4
# Modes that no single quantity separates may still lie apart along a principal axis.
_AXES = 2


def split_modes(draws: np.ndarray) -> list[np.ndarray]:
    """Part ``draws[draw, quantity]`` at the valleys of their marginal densities.

    Parameters
    ----------
    draws : ndarray

    Returns
    -------
    list of ndarray
        Each mode's rows, the largest mode first.
    """
    found, pending = [], [np.arange(len(draws))]
    while pending:
        rows = pending.pop()
        below = _deepest_cut(draws[rows], max(_LEAST_SHARE * len(draws), FEWEST_DRAWS))
        if below is None:
            found.append(rows)
        else:
            pending += [rows[below], rows[~below]]
    return sorted(found, key=len, reverse=True)


def _deepest_cut(draws: np.ndarray, fewest: float) -> np.ndarray | None:
    """Mark the draws on one side of the deepest valley, if any is deep enough."""
    draws = draws[:, np.ptp(draws, axis=0) > 0]
    if not draws.size:
        return None
    standard = (draws - draws.mean(axis=0)) / draws.std(axis=0)
    principal = standard @ np.linalg.eigh(standard.T @ standard)[1][:, -_AXES:]
    best, below = _DEPTH, None
    for values in np.hstack([standard, principal]).T:
        if values.std() < 1e-6:
            continue
        counts, edges = np.histogram(values, _BINS)
        width = _BANDWIDTH * values.std() * len(values) ** -0.2 / (edges[1] - edges[0])
        reach = int(_KERNEL_REACH * width) + 1
        bell = np.exp(-0.5 * (np.arange(-reach, reach + 1) / width) ** 2)
        density = np.convolve(counts, bell)[reach:-reach]
        peaks = np.minimum(
            np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1]
        )
        smaller = np.minimum(np.cumsum(counts), len(values) - np.cumsum(counts))
        depth = np.where(smaller >= fewest, density / peaks, 1)
        if depth.min() < best:
            best, below = depth.min(), values < edges[depth.argmin() + 1]
    return below
