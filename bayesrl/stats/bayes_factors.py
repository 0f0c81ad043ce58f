"""Bayes factors for means, counts and correlations, and from BIC, all worked in log space."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import hyp2f1, log_expit, logit

from bayesrl.errors import BayesrlError
from bayesrl.stats.evidence import (
    Alternative,
    BayesFactor,
    BinomialBayesFactor,
    CorrelationBayesFactor,
    TTestBayesFactor,
    format_bf,
)
from bayesrl.stats.quadrature import Quadrature, panel_edges, restrict
from bayesrl.stats.samples import ROUNDING, as_count, as_pairs, standardise
from bayesrl.stats.ttest import ttest_bf, ttest_bf_from_t

__all__ = [
    "BayesFactor",
    "BinomialBayesFactor",
    "CorrelationBayesFactor",
    "TTestBayesFactor",
    "bic_bf",
    "binomial_bf",
    "correlation_bf",
    "format_bf",
    "ttest_bf",
    "ttest_bf_from_t",
]


def binomial_bf(
    successes: int, n: int, p: float = 0.5, alternative: Alternative = "two-sided"
) -> BinomialBayesFactor:
    """Test a rate against ``p``, with a uniform prior on the rate under the alternative.

    Parameters
    ----------
    successes, n
        How many cases succeeded, out of how many.
    p
        The rate under the null hypothesis.
    alternative
        ``"two-sided"``, or whether the rate is ``"greater"`` or ``"less"`` than ``p``.

    Returns
    -------
    BinomialBayesFactor
        ``log_bf10`` and ``bf10``.
    """
    successes, n = as_count(successes, "successes", 0), as_count(n, "n", 1)
    if successes > n:
        raise BayesrlError(f"`successes` ({successes}) cannot be more than `n` ({n}).")
    if not 0 < p < 1:
        raise BayesrlError(f"`p` must lie between 0 and 1, both excluded, not {p}.")
    log_null = successes * math.log(p) + (n - successes) * math.log1p(-p)
    wins, losses = successes + 1, n - successes + 1

    # Integrated over log odds, since the incomplete beta function underflows in a far tail.
    def log_joint(log_odds_ratio: np.ndarray) -> np.ndarray:
        log_odds = logit(p) + log_odds_ratio
        return wins * log_expit(log_odds) + losses * log_expit(-log_odds)

    peak = math.log(wins / losses) - logit(p)
    edges = panel_edges(peak, math.sqrt(1 / wins + 1 / losses), 1 / n)
    edges, prior_mass = restrict(edges, alternative, prior_below=p)
    log_bf10 = Quadrature(log_joint, edges).log_integral - math.log(prior_mass) - log_null
    return BinomialBayesFactor(log_bf10, alternative, successes, n, float(p))


def correlation_bf(
    x: ArrayLike, y: ArrayLike, alternative: Alternative = "two-sided"
) -> CorrelationBayesFactor:
    """Test Pearson's correlation against zero, with a uniform prior on it under the alternative.

    Parameters
    ----------
    x, y
        Two measures of the same subjects, in the same order.
    alternative
        ``"two-sided"``, or whether the correlation is ``"greater"`` or ``"less"`` than zero.

    Returns
    -------
    CorrelationBayesFactor
        ``log_bf10``, ``bf10`` and the sample correlation ``r``.

    References
    ----------
    Ly, Verhagen & Wagenmakers (2016). Harold Jeffreys's default Bayes factor hypothesis tests:
    explanation, extension, and application in psychology. Journal of Mathematical Psychology 72,
    19-32.
    """
    xs, ys = as_pairs(x, y, ("x", "y"), 3)
    xs, _ = standardise(xs - xs.mean(), np.abs(xs).max(), "`x`")
    ys, _ = standardise(ys - ys.mean(), np.abs(ys).max(), "`y`")
    # Their ratio gives Fisher's z accurately even where r rounds to 1.
    together, apart = np.linalg.norm(xs + ys), np.linalg.norm(xs - ys)
    if min(together, apart) ** 2 <= ROUNDING:
        raise BayesrlError(
            "`x` and `y` lie on a straight line, so there is no scatter to test against. "
            "Check that one was not computed from the other."
        )
    observed, n = math.log(together / apart), xs.size
    r = math.tanh(observed)

    # The exact density of r given rho = tanh(z), over that at rho = 0, times the prior on z.
    def log_joint(z: np.ndarray) -> np.ndarray:
        fit = (n - 1.5) * (_log_cosh(observed) - _log_cosh(z - observed))
        series = _hypergeometric(n, (1 + r * np.tanh(z)) / 2) / _hypergeometric(n, np.array(0.5))
        return fit + np.log(series / 2) - 2.5 * _log_cosh(z)

    edges, prior_mass = restrict(panel_edges(observed, n**-0.5, 1 / n), alternative)
    log_bf10 = Quadrature(log_joint, edges).log_integral - math.log(prior_mass)
    return CorrelationBayesFactor(log_bf10, alternative, r, n)


def bic_bf(bic_null: float, bic_alternative: float) -> BayesFactor:
    """Approximate a Bayes factor by exp((BIC of the null - BIC of the alternative) / 2).

    Parameters
    ----------
    bic_null, bic_alternative
        The two models' BIC on the same data; lower is better.

    Returns
    -------
    BayesFactor
        ``log_bf10`` and ``bf10``.

    References
    ----------
    Wagenmakers (2007). A practical solution to the pervasive problems of p values. Psychonomic
    Bulletin & Review 14(5), 779-804.
    """
    if not (math.isfinite(bic_null) and math.isfinite(bic_alternative)):
        raise BayesrlError(f"Both BICs must be finite, not {bic_null} and {bic_alternative}.")
    return BayesFactor(float(bic_null - bic_alternative) / 2)


def _log_cosh(z: np.ndarray | float) -> np.ndarray:
    return np.logaddexp(z, -z) - math.log(2)


def _hypergeometric(n: int, x: np.ndarray) -> np.ndarray:
    """Evaluate 2F1(1/2, 1/2; n - 1/2; x) for x from 0 to 1."""
    if n <= 20:
        return hyp2f1(0.5, 0.5, n - 0.5, x)
    # SciPy overflows near x = 1 for large n, where 60 terms of the series give every digit.
    k = np.arange(60)
    coefficients = np.cumprod((k + 0.5) ** 2 / ((k + n - 0.5) * (k + 1)))
    return 1 + x * np.polynomial.polynomial.polyval(x, coefficients)
