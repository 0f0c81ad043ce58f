"""Default (JZS) Bayesian t-tests.

Rouder, Speckman, Sun, Morey & Iverson (2009). Bayesian t tests for accepting and rejecting the
null hypothesis. Psychonomic Bulletin & Review 16(2), 225-237.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from bayesrl.errors import BayesrlError
from bayesrl.stats.evidence import Alternative, TTestBayesFactor
from bayesrl.stats.quadrature import Quadrature, panel_edges, restrict
from bayesrl.stats.samples import as_count, as_pairs, as_sample, standardise

DEFAULT_SCALE = math.sqrt(2) / 2

# A trapezoid rule, stretched by sinh to reach the long left tail that few degrees of freedom give.
_STEPS = np.linspace(-4.2, 3.0, 91)
_OFFSETS, _SPACINGS = np.sinh(_STEPS), np.cosh(_STEPS)


def ttest_bf(
    values: ArrayLike,
    other: ArrayLike | None = None,
    *,
    mu: float = 0.0,
    paired: bool = False,
    alternative: Alternative = "two-sided",
    scale: float = DEFAULT_SCALE,
) -> TTestBayesFactor:
    """Test a mean, or a difference of means, with the JZS Bayes factor (Rouder et al., 2009).

    Parameters
    ----------
    values
        One number a subject.
    other
        A second group, taken to have the same variance; or, if ``paired``, a second measure of
        the same subjects in the same order.
    mu
        The mean, or the mean of ``values`` less that of ``other``, under the null hypothesis.
    paired
        Test the differences between ``values`` and ``other``.
    alternative
        ``"two-sided"``, or whether the mean is ``"greater"`` or ``"less"`` than ``mu``.
    scale
        Scale of the Cauchy prior on the standardised effect.

    Returns
    -------
    TTestBayesFactor
        ``log_bf10``, ``bf10``, the t statistic and the posterior effect size.
    """
    if not math.isfinite(mu):
        raise BayesrlError(f"`mu` must be a finite number, not {mu}.")
    if other is None:
        if paired:
            raise BayesrlError("A paired test needs the second measure: pass it as `other`.")
        given = groups = [as_sample(values, "values", 2)]
    elif paired:
        given = list(as_pairs(values, other, ("values", "other"), 2))
        groups = [given[0] - given[1]]
    else:
        given = groups = [as_sample(values, "values", 2), as_sample(other, "other", 2)]

    deviations = np.concatenate([group - group.mean() for group in groups])
    what = "the differences" if paired else "`values`" if other is None else "either group"
    _, length = standardise(deviations, np.abs(np.concatenate(given)).max(), what)
    mean = float(groups[0].mean() - sum(group.mean() for group in groups[1:]))
    sizes = [group.size for group in groups]
    effective_n, df = _design(sizes)
    t = (mean - mu) / length * math.sqrt(df * effective_n)
    return replace(ttest_bf_from_t(t, *sizes, alternative=alternative, scale=scale), mean=mean)


def ttest_bf_from_t(
    t: float,
    n: int,
    n_other: int | None = None,
    *,
    alternative: Alternative = "two-sided",
    scale: float = DEFAULT_SCALE,
) -> TTestBayesFactor:
    """Compute the JZS Bayes factor from a reported t statistic.

    Parameters
    ----------
    t
        The t statistic.
    n
        The number of values or pairs, or the size of the first group.
    n_other
        The size of the second group, in a two-sample test.
    alternative, scale
        As in `ttest_bf`.

    Returns
    -------
    TTestBayesFactor
        As from `ttest_bf`, with a ``mean`` of NaN.
    """
    if not abs(t) <= 1e300:
        raise BayesrlError(f"`t` must be a finite number, at most 1e300 in size, not {t}.")
    if not 0 < scale < math.inf:
        raise BayesrlError(f"`scale` must be a positive number, such as 0.707, not {scale}.")
    sizes = [as_count(n, "n", 2)]
    if n_other is not None:
        sizes.append(as_count(n_other, "n_other", 2))
    effective_n, df = _design(sizes)
    root_n = math.sqrt(effective_n)

    def log_joint(effect: np.ndarray) -> np.ndarray:
        log_prior = math.log(scale / math.pi) - 2 * np.log(np.hypot(scale, effect))
        return log_prior + _log_likelihood_ratio(effect * root_n, t, df)

    width = math.hypot(1, t / math.sqrt(2 * df)) / root_n
    edges = panel_edges(t / root_n, width, min(scale, 1 / (root_n * math.sqrt(df))))
    edges, prior_mass = restrict(edges, alternative)
    posterior = Quadrature(log_joint, edges)
    return TTestBayesFactor(
        log_bf10=posterior.log_integral - math.log(prior_mass),
        alternative=alternative,
        t=float(t),
        n=sum(sizes),
        df=df,
        mean=math.nan,
        effect_size=posterior.quantile(0.5),
        effect_size_low=posterior.quantile(0.025),
        effect_size_high=posterior.quantile(0.975),
    )


def _design(sizes: list[int]) -> tuple[float, int]:
    """Give the effective sample size and the degrees of freedom of one or two groups."""
    return 1 / sum(1 / size for size in sizes), sum(sizes) - len(sizes)


def _log_likelihood_ratio(noncentrality: np.ndarray, t: float, df: int) -> np.ndarray:
    """Compute the log of the noncentral over the central t density, with no cancellation."""
    norm = math.hypot(t, math.sqrt(df))
    moments = _log_moment(noncentrality * (t / norm), df) - _log_moment(np.zeros(1), df)
    with np.errstate(over="ignore"):
        return moments - df / 2 * (noncentrality / norm) ** 2


def _log_moment(shift: np.ndarray, df: int) -> np.ndarray:
    """Integrate u^df exp(-(u - shift)^2 / 2) over u > 0; return the log, up to a constant.

    The rule is laid out in log u around the integrand's mode, where u (u - shift) = df + 1.
    """
    power = df + 1
    log_mode = np.arcsinh(shift / (2 * math.sqrt(power)))  # in units of sqrt(power)
    mode = math.sqrt(power) * np.exp(log_mode)
    width = 1 / np.hypot(math.sqrt(power), mode)
    offsets = width[..., None] * _OFFSETS
    growth = np.expm1(offsets)
    around = np.exp(power * (offsets - growth) - (mode[..., None] * growth) ** 2 / 2)
    with np.errstate(over="ignore"):
        at_mode = power * (log_mode - np.expm1(-2 * log_mode) / 2)
    return at_mode + np.log(width * (around * _SPACINGS).sum(axis=-1))
