"""Pareto-smoothed importance sampling, by ArviZ."""

import numpy as np

# Far below any error that matters, and far above the rounding of a log-likelihood.
_NUDGE = 1e-10


def untied(log_lik: np.ndarray, axis: int = -1) -> np.ndarray:
    """Part equal draws of a log-likelihood, since ArviZ refuses a tail that is all one value."""
    moved = np.moveaxis(log_lik, axis, -1)
    return np.moveaxis(moved - _NUDGE * np.random.default_rng(0).random(moved.shape[-1]), -1, axis)


def smooth_log_weights(log_ratios: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give log weights that sum to one over the last axis, and each row's Pareto k."""
    from arviz_stats.base import array_stats

    with np.errstate(all="ignore"):
        return array_stats.psislw(-log_ratios, r_eff=1, axis=-1)
