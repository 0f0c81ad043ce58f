"""Pointwise predictive accuracy by Pareto-smoothed importance sampling and by WAIC.

References
----------
Vehtari, Gelman & Gabry (2017). Practical Bayesian model evaluation using leave-one-out
cross-validation and WAIC. Statistics and Computing 27, 1413-1432.

Vehtari, Simpson, Gelman, Yao & Gabry (2024). Pareto smoothed importance sampling. Journal of
Machine Learning Research 25(72), 1-58.

Zhang & Stephens (2009). A new and efficient estimation method for the generalized Pareto
distribution. Technometrics 51(3), 316-325.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp

from bayesrl.errors import BayesrlError
from bayesrl.jit import compiled

_CHUNK_VALUES = 2**17
# The logarithm of the largest and smallest numbers that are safe to add up and divide by.
_LOG_RANGE = 600.0
# Ratios this close together differ by little more than rounding, which has no tail to fit.
_FLAT = 1e-10
_MIN_TAIL = 6
_MIN_EFFECTIVE_DRAWS = 30


class PointwiseElpd(NamedTuple):
    """Log predictive densities and their diagnostic, each with one entry an observation."""

    loo: np.ndarray
    waic: np.ndarray
    lppd: np.ndarray
    pareto_k: np.ndarray


def good_k(n_draws: int) -> float:
    """Give the largest Pareto k at which this many draws make a reliable estimate."""
    return min(1 - 1 / math.log10(n_draws), 0.7) if n_draws > 1 else -math.inf


def pointwise_elpd(log_lik: ArrayLike) -> PointwiseElpd:
    """Estimate each observation's expected log predictive density.

    Parameters
    ----------
    log_lik
        Log-likelihoods, indexed ``[observation, draw]``. The draws count as independent.

    Returns
    -------
    PointwiseElpd
        PSIS-LOO, WAIC (on the same log scale), the within-sample density and Pareto k. An
        observation that is constant over draws is exact, with k = 0. One that is impossible
        under some draw has ``loo`` and ``waic`` of minus infinity and an infinite k. See
        `smooth_log_weights` for tied tails.
    """
    values = np.ascontiguousarray(log_lik, dtype=float)
    if values.ndim != 2 or values.shape[1] < 2:
        raise BayesrlError(
            "Log-likelihoods must be indexed [observation, draw], with at least two draws, "
            f"not {values.shape}."
        )
    result = np.empty((4, len(values)))
    step = max(1, _CHUNK_VALUES // values.shape[1])
    for start in range(0, len(values), step):
        result[:, start : start + step] = _chunk_elpd(values[start : start + step])
    return PointwiseElpd(*result)


def smooth_log_weights(log_ratios: ArrayLike) -> tuple[np.ndarray, float]:
    """Turn log importance ratios into Pareto-smoothed log weights.

    Parameters
    ----------
    log_ratios
        Log of target over proposal density, up to a constant, one entry a draw.

    Returns
    -------
    log_weights : numpy.ndarray
        In the order given; their exponentials sum to one.
    pareto_k : float
        The tail's shape, to compare with `good_k`. A tail too tied, flat or short to fit is left
        as it is. Then k is 0 if no draw outweighs an even share among the tail's draws (or among
        30, if that is more), and infinite otherwise.
    """
    log_weights = np.array(log_ratios, dtype=float)
    if log_weights.ndim != 1 or log_weights.size < 2 or not np.isfinite(log_weights.max()):
        raise BayesrlError(
            "Log importance ratios must be a list of two or more numbers, at least one of them "
            "finite and none NaN or plus infinity."
        )
    log_weights -= log_weights.max()
    order = np.argsort(log_weights)[-_tail_length(log_weights.size) - 1 :]
    ratios = np.exp(log_weights)
    tail = ratios[order]
    pareto_k = _smooth_tail(tail, ratios.sum(), ratios.size)
    changed = tail != ratios[order]
    log_weights[order[changed]] = np.log(tail[changed])
    return log_weights - logsumexp(log_weights), pareto_k


def _tail_length(n_draws: int) -> int:
    return int(3 * math.sqrt(n_draws)) if n_draws > 225 else n_draws // 5


def _chunk_elpd(log_lik: np.ndarray) -> PointwiseElpd:
    """Work on few enough observations to stay in the processor's cache."""
    n_draws = log_lik.shape[1]
    lowest, highest = log_lik.min(axis=1), log_lik.max(axis=1)
    if not (highest < np.inf).all():
        raise BayesrlError("A log-likelihood is NaN or plus infinity. Check the model's values.")
    impossible = lowest == -np.inf
    with np.errstate(all="ignore"):
        ratios = lowest[:, None] - log_lik
        total, squares = np.einsum("od->o", ratios), np.einsum("od,od->o", ratios, ratios)
        variance = (squares - total**2 / n_draws) / (n_draws - 1)
        np.exp(ratios, out=ratios)
        wide = impossible | (highest - lowest > _LOG_RANGE)
    ratios[impossible] = 1.0

    cut = n_draws - _tail_length(n_draws) - 1
    ratios.partition(cut, axis=1)
    ratios[:, cut:].sort(axis=1)
    loo, lppd, pareto_k = found = np.empty((3, len(ratios)))
    _leave_out(ratios, ratios[:, cut:].copy(), found)
    loo += lowest
    lppd += lowest
    if wide.any():  # the likelihoods cannot be had back from ratios that underflowed
        lppd[wide] = logsumexp(log_lik[wide], axis=1) - math.log(n_draws)
    variance[np.isnan(variance)] = pareto_k[impossible] = np.inf
    return PointwiseElpd(loo, lppd - variance, lppd, pareto_k)


@partial(compiled, fastmath={"reassoc"})
def _sums(ratios: np.ndarray) -> tuple[float, float]:
    """Add up the ratios and their reciprocals, which are the likelihoods."""
    total = reciprocals = 0.0
    for draw in range(ratios.size):
        total += ratios[draw]
        reciprocals += 1 / ratios[draw]
    return total, reciprocals


@compiled
def _leave_out(ratios: np.ndarray, tails: np.ndarray, found: np.ndarray) -> None:
    """Find LOO and lppd, less the lowest log-likelihood, and k; ``tails`` copies the rows' ends."""
    n_rows, n_draws = ratios.shape
    cut = n_draws - tails.shape[1]
    for row in range(n_rows):
        total, likelihood = _sums(ratios[row])
        tail, raw = tails[row], ratios[row, cut:]
        found[2, row] = _smooth_tail(tail, total, n_draws)
        # Weight times likelihood is 1 for every draw that smoothing left alone.
        weighted = float(n_draws)
        for draw in range(tail.size):
            if tail[draw] != raw[draw]:
                weighted += tail[draw] / raw[draw] - 1
        weight = _sums(ratios[row, :cut])[0] + _sums(tail)[0]
        found[0, row], found[1, row] = math.log(weighted / weight), math.log(likelihood / n_draws)


@compiled
def _smooth_tail(tail: np.ndarray, total: float, n_draws: int) -> float:
    """Replace the largest ratios by a fitted Pareto distribution's quantiles; return its k.

    ``tail`` rises from the cutoff to 1, and ``total`` is the sum of all ratios.
    """
    cutoff, size = tail[0], tail.size - 1
    # Here and below, loops compile several times faster than array expressions do.
    excess = np.empty(size)
    for rank in range(size):
        excess[rank] = tail[rank + 1] - cutoff
    k = scale = np.nan
    if size >= _MIN_TAIL and math.exp(-_LOG_RANGE) < cutoff < 1 - _FLAT:
        k, scale = _fit_pareto(excess)
    if not scale > 0:
        enough = min(n_draws, max(size, _MIN_EFFECTIVE_DRAWS))
        return 0.0 if total >= enough * (1 - 2 * _FLAT) else np.inf

    k = (size * k + 10 * 0.5) / (size + 10)  # a weak prior, worth ten draws at k = 0.5
    for rank in range(size):
        exponential = -math.log((size - rank - 0.5) / size)
        quantile = math.expm1(k * exponential) / k if k != 0 else exponential
        tail[rank + 1] = min(cutoff + scale * quantile, 1.0)
    return k


@compiled
def _fit_pareto(excess: np.ndarray) -> tuple[float, float]:
    """Estimate shape and scale from sorted values, or give NaN if the lowest quarter is tied."""
    size = excess.size
    quartile = excess[int(size / 4 - 0.5)]
    if quartile <= excess[0]:
        return np.nan, np.nan
    n_grid = 30 + int(math.sqrt(size))
    rates = np.empty(n_grid)  # candidates for shape / scale
    for point in range(n_grid):
        rates[point] = (math.sqrt(n_grid / (point + 0.5)) - 1) / (3 * quartile) - 1 / excess[-1]

    profile, best = _profile_shapes(excess, rates), -np.inf
    for point in range(n_grid):
        shape = profile[point]
        scale = shape / rates[point] if shape * rates[point] > 0 else _sums(excess)[0] / size
        profile[point] = -size * (math.log(scale) + shape)
        best = max(best, profile[point])
    weighted = total = 0.0
    for point in range(n_grid):
        weight = math.exp(profile[point] - best)
        weighted += weight * rates[point]
        total += weight
    rates[0] = weighted / total
    shape = _profile_shapes(excess, rates[:1])[0]
    return shape, shape / rates[0]


@compiled
def _profile_shapes(excess: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """Average log(1 + rate * excess) for falling rates, with one logarithm a run of factors."""
    widest = max(math.log1p(rates[0] * excess[-1]), -math.log1p(rates[-1] * excess[-1]), 1.0)
    run = max(1, int(_LOG_RANGE / widest))
    shapes, products = np.empty(rates.size), np.empty(rates.size)
    for point in range(rates.size):
        shapes[point], products[point] = 0.0, 1.0
    for start in range(0, excess.size, run):
        for value in excess[start : start + run]:
            for point in range(rates.size):
                products[point] *= 1 + rates[point] * value
        for point in range(rates.size):
            shapes[point] += math.log(products[point]) / excess.size
            products[point] = 1.0
    return shapes
