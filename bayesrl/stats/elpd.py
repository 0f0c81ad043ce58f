"""Pointwise predictive accuracy by Pareto-smoothed importance sampling and by WAIC.

This serves tens of thousands of trials, for which ArviZ would take longer than the fit.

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
from scipy.special import logsumexp, softmax

from bayesrl.errors import BayesrlError
from bayesrl.jit import compiled_in_place

# Work goes in pieces that stay in the processor's cache: of all draws, and then of their tails.
_CHUNK_VALUES, _CHUNK_TAILS = 2**17, 256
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
        under some draw has ``loo`` and ``waic`` of minus infinity and an infinite k. A tail too
        tied, flat or short to fit is left as it is. Then k is 0 if no draw outweighs an even share
        among the tail's draws (or among 30, if that is more), and infinite otherwise.
    """
    values = np.ascontiguousarray(log_lik, dtype=float)
    if values.ndim != 2 or values.shape[1] < 2:
        raise BayesrlError(
            "Log-likelihoods must be indexed [observation, draw], with at least two draws, "
            f"not {values.shape}."
        )
    result = np.empty((4, len(values)))
    for start in range(0, len(values), _CHUNK_TAILS):
        result[:, start : start + _CHUNK_TAILS] = _leave_out(values[start : start + _CHUNK_TAILS])
    return PointwiseElpd(*result)


def partial_elpd(log_lik: np.ndarray, log_part: np.ndarray) -> tuple[np.ndarray, ...]:
    """Score a part of each observation, such as a choice without its time, with the whole left out.

    Both arguments are [observation, draw]. The importance weights are truncated (Ionides 2008,
    Journal of Computational and Graphical Statistics 17, 295-311).

    Returns
    -------
    loo, waic, lppd, error : ndarray
        The last is the standard error that the draws leave in the first.
    """
    n_draws = log_lik.shape[1]
    weights = np.minimum(softmax(-log_lik, axis=1), n_draws**-0.5)
    weights /= weights.sum(axis=1, keepdims=True)
    loo, lppd = (logsumexp(log_part, 1, b) for b in (weights, 1 / n_draws))
    whole, part = (x - x.mean(axis=1, keepdims=True) for x in (log_lik, log_part))
    error = np.linalg.norm(weights * np.expm1(log_part - loo[:, None]), axis=1)
    return loo, lppd - np.vecdot(whole, part) / (n_draws - 1), lppd, error


def _tail_length(n_draws: int) -> int:
    return int(3 * math.sqrt(n_draws)) if n_draws > 225 else n_draws // 5


@np.errstate(all="ignore")
def _leave_out(log_lik: np.ndarray) -> PointwiseElpd:
    n_draws = log_lik.shape[1]
    step = max(1, _CHUNK_VALUES // n_draws)
    parts = [_reduce(log_lik[start : start + step]) for start in range(0, len(log_lik), step)]
    lowest, highest, variance, likelihood, rest, raw = map(np.concatenate, zip(*parts, strict=True))
    if not (highest < np.inf).all():
        raise BayesrlError("A log-likelihood is NaN or plus infinity. Check the model's values.")
    raw.sort()
    tails, pareto_k = _smooth_tails(raw, rest + raw.sum(axis=1), n_draws)
    # Weight times likelihood is 1 for every draw that smoothing left alone.
    weighted = n_draws - raw.shape[1] + np.where(tails == raw, 1.0, tails / raw).sum(axis=1)
    loo = lowest + np.log(weighted / (rest + tails.sum(axis=1)))
    lppd = lowest + np.log(likelihood)
    # The likelihoods cannot be had back from ratios that underflowed.
    if (wide := ~(highest - lowest <= _LOG_RANGE)).any():
        lppd[wide] = logsumexp(log_lik[wide], axis=1) - math.log(n_draws)
    variance[np.isnan(variance)] = pareto_k[lowest == -np.inf] = np.inf
    return PointwiseElpd(loo, lppd - variance, lppd, pareto_k)


def _reduce(log_lik: np.ndarray) -> tuple[np.ndarray, ...]:
    """Give all that is needed of each row's draws.

    These are the lowest and highest log-likelihood and its variance; the mean likelihood over the
    lowest; and, of the importance ratios, the sum of those below the tail, and the tail itself.
    """
    n_draws = log_lik.shape[1]
    lowest, highest = log_lik.min(axis=1), log_lik.max(axis=1)
    ratios = lowest[:, None] - log_lik
    total, squares = np.einsum("od->o", ratios), np.einsum("od,od->o", ratios, ratios)
    variance = (squares - total**2 / n_draws) / (n_draws - 1)
    np.exp(ratios, out=ratios)
    ratios[lowest == -np.inf] = 1.0
    cut = n_draws - _tail_length(n_draws) - 1
    ratios.partition(cut, axis=1)
    likelihood, rest = np.empty(len(ratios)), ratios[:, :cut].sum(axis=1)
    _mean_reciprocals(ratios, likelihood)
    return lowest, highest, variance, likelihood, rest, ratios[:, cut:].copy()


@partial(compiled_in_place, fastmath={"reassoc"})
def _mean_reciprocals(ratios: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(ratios)):
        total = 0.0
        for draw in range(ratios.shape[1]):
            total += 1 / ratios[row, draw]
        out[row] = total / ratios.shape[1]


@np.errstate(all="ignore")
def _smooth_tails(
    raw: np.ndarray, totals: np.ndarray, n_draws: int
) -> tuple[np.ndarray, np.ndarray]:
    """Replace the largest ratios by a fitted Pareto distribution's quantiles, and give its k.

    Each row rises from its cutoff to 1, and ``totals`` are the sums of all its ratios.
    """
    tails, cutoff, size = raw.copy(), raw[:, 0], raw.shape[1] - 1
    enough = min(n_draws, max(size, _MIN_EFFECTIVE_DRAWS))
    pareto_k = np.where(np.full(len(raw), totals) >= enough * (1 - 2 * _FLAT), 0.0, np.inf)
    if size < _MIN_TAIL:
        return tails, pareto_k
    excess = raw[:, 1:] - raw[:, :1]
    quartile = excess[:, int(size / 4 - 0.5)]
    varied = (math.exp(-_LOG_RANGE) < cutoff) & (cutoff < 1 - _FLAT) & (quartile > excess[:, 0])
    k, scale = _fit_pareto(excess[varied], quartile[varied, None])
    fitted = np.flatnonzero(varied)[scale > 0]
    k, scale = k[scale > 0, None], scale[scale > 0, None]

    k = (size * k + 10 * 0.5) / (size + 10)  # a weak prior, worth ten draws at k = 0.5
    exponential = -np.log((size - np.arange(size) - 0.5) / size)
    quantiles = np.where(k == 0, exponential, np.expm1(k * exponential) / k)
    tails[fitted, 1:] = np.minimum(raw[fitted, :1] + scale * quantiles, 1.0)
    pareto_k[fitted] = k[:, 0]
    return tails, pareto_k


def _fit_pareto(excess: np.ndarray, quartile: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Estimate shape and scale from each row of sorted values, given its lower quartile."""
    size = excess.shape[1]
    n_grid = 30 + int(math.sqrt(size))
    # Candidates for shape / scale.
    rates = (np.sqrt(n_grid / (np.arange(n_grid) + 0.5)) - 1) / (3 * quartile) - 1 / excess[:, -1:]
    shapes = _profile_shapes(excess, rates)
    scales = np.where(shapes * rates > 0, shapes / rates, excess.mean(axis=1, keepdims=True))
    weights = softmax(-size * (np.log(scales) + shapes), axis=1)
    rate = (weights * rates).sum(axis=1, keepdims=True)
    shape = _profile_shapes(excess, rate)
    return shape[:, 0], (shape / rate)[:, 0]


def _profile_shapes(excess: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """Average log(1 + rate * excess) for falling rates, with one logarithm a run of factors."""
    widest = np.abs(np.log1p(rates[:, [0, -1]] * excess[:, -1:]))
    run = max(1, int(_LOG_RANGE / np.fmax.reduce(widest, axis=None, initial=1.0)))
    shapes = np.zeros_like(rates)
    for start in range(0, excess.shape[1], run):
        products = np.ones_like(rates)
        _multiply(np.ascontiguousarray(excess[:, start : start + run]), rates, products)
        shapes += np.log(products)
    return shapes / excess.shape[1]


@compiled_in_place
def _multiply(excess: np.ndarray, rates: np.ndarray, products: np.ndarray) -> None:
    for row in range(len(excess)):
        for rank in range(excess.shape[1]):
            value = excess[row, rank]
            for point in range(rates.shape[1]):
                products[row, point] *= 1 + rates[row, point] * value
