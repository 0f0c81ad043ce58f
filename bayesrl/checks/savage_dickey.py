"""Bayes factors for effects, as the ratio of prior to posterior density at zero.

Where zero is among the draws, they give the density there. Far in the tail they cannot, and any
curve fitted to them is off by orders of magnitude. The log density is then integrated along a line
from the posterior mean to zero, from its slope in short runs that a narrow prior holds at points
on the way (umbrella integration; Kästner & Thiel 2005).
"""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
from scipy.linalg import null_space, orth
from scipy.special import logsumexp, softmax

from bayesrl.inference.hierarchy import Hierarchy
from bayesrl.inference.population import log_priors, population_of
from bayesrl.inference.results import Fit
from bayesrl.inference.sampler.chains import Chains
from bayesrl.inference.settings import Sampling
from bayesrl.modeling.priors import Prior

# In posterior standard deviations: where the tail begins, and the width of a run's narrow prior.
_TAIL, _HOLD = 3.0, 0.6
# A run that lands this many of those widths from its target has found another mode.
_ASTRAY = 5.0
_MOST_STOPS, _TRIES = 6, 4
# A run's draws a chain. From `_FAR` on half will do: the log Bayes factor outgrows its noise.
_DRAWS, _FAR = 1000, 8.0
_known: WeakKeyDictionary[Fit, dict[bytes, float]] = WeakKeyDictionary()


def log_bf10(fit: Fit, rows: np.ndarray) -> float:
    """Give the log Bayes factor against ``rows[row, coefficient] @ coefficients`` being zero.

    Partially pooled coefficients must be tested all together, which tests that their standard
    deviation is zero.
    """
    basis = orth(rows.T)
    # The same hypothesis can be written in many ways.
    known, key = _known.setdefault(fit, {}), (np.round(basis @ basis.T, 9) + 0.0).tobytes()
    if key not in known:
        hierarchy, group, offset = fit.hierarchy, fit.sampled()[0], 0.0
        used = np.flatnonzero(rows.any(axis=0))
        scales = sorted({k for j in used if (k := hierarchy.terms[j].scaled_by) is not None})
        if scales:
            hierarchy, offset = _fix_scales(hierarchy, group, scales)
            group = _run(hierarchy, fit.settings, _DRAWS)
        known[key] = offset + _against_zero(hierarchy, group, rows, fit.settings)
    return known[key]


def log_density(draws: np.ndarray, point: np.ndarray) -> float:
    """Estimate a log density from ``draws[draw, dimension]``, by a normal fitted near the point.

    This local likelihood estimate (Hjort & Jones 1996) has no smoothing bias for a normal.
    """
    n, d = draws.shape
    factor = np.linalg.cholesky(np.atleast_2d(np.cov(draws.T)))
    x = np.linalg.solve(factor, (draws - point).T).T
    for bandwidth in 0.4 * 1.25 ** np.arange(20):
        log_kernel = -0.5 * ((x / bandwidth) ** 2).sum(axis=1)
        weights = softmax(log_kernel)
        if 1 / (weights**2).sum() > min(300 * d, 0.8 * n):
            break
    mean, covariance = weights @ x, np.atleast_2d(np.cov(x.T, aweights=weights))
    local = mean @ np.linalg.solve(covariance, mean) + np.linalg.slogdet(2 * np.pi * covariance)[1]
    return float(logsumexp(log_kernel) - np.log(n) - local / 2 - np.log(np.diag(factor)).sum())


def _fix_scales(
    hierarchy: Hierarchy, group: np.ndarray, scales: list[int]
) -> tuple[Hierarchy, float]:
    """Fix coefficients' standard deviations at typical values; give the log evidence given up.

    A spread of zero is at the edge of its range, where no density can be read from draws. A typical
    value is not, and with the spread fixed there the coefficients have a plain normal prior.
    """
    typical = np.median(group, axis=0)
    terms = tuple(
        replace(t, prior=Prior("Normal", 0, np.exp(typical[t.scaled_by])), scaled_by=None)
        if t.scaled_by in scales
        else t
        for t in hierarchy.terms
    )
    fixed = replace(hierarchy, terms=terms)
    population, offset = population_of(fixed), -log_density(group[:, scales], typical[scales])
    steps, spacing = np.linspace(-20, 20, 4001, retstep=True)
    for j in scales:
        line = typical + np.outer(steps, np.arange(len(typical)) == j)
        densities = log_priors(population, line)
        offset += densities[len(steps) // 2] - logsumexp(densities) - np.log(spacing)
    return fixed, float(offset)


def _against_zero(
    hierarchy: Hierarchy, group: np.ndarray, rows: np.ndarray, settings: Sampling
) -> float:
    used = np.flatnonzero(rows.any(axis=0))
    widths = np.array([hierarchy.terms[j].prior.args[1] for j in used])
    # Axes on which what is tested is standard normal a priori, and uncorrelated a posteriori.
    basis, standard = orth((rows[:, used] * widths).T), group[:, used] / widths
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov((standard @ basis).T)))
    basis = basis @ axes
    draws = standard @ basis
    mean, log_prior_at_zero = draws.mean(axis=0), -len(variances) * np.log(2 * np.pi) / 2
    if np.sqrt((mean**2 / variances).sum()) < _TAIL:
        return log_prior_at_zero - log_density(draws, 0 * mean)

    design = hierarchy.design.copy()
    design[..., used] = design[..., used] * widths @ np.hstack([basis, null_space(basis.T)])
    rise = _climb(replace(hierarchy, design=design), used, mean, variances, settings)
    return float(log_prior_at_zero - mean @ mean / 2 - log_density(draws, mean) - rise)


def _climb(
    rotated: Hierarchy,
    used: np.ndarray,
    mean: np.ndarray,
    variances: np.ndarray,
    settings: Sampling,
) -> float:
    """Give the change in log likelihood from the mean to zero, all else being integrated out."""
    distance, hold = np.sqrt((mean**2 / variances).sum()), _HOLD**2 * variances
    stops, length = _effort(distance, rotated.trials.n_subjects)
    nodes, weights = np.polynomial.legendre.leggauss(stops)
    # The likelihood's slope and curvature at the last place seen, which aim the next run.
    place, slope, curvature = mean, mean, np.diag(1 - 1 / variances)
    precision = np.diag(1 / hold) - curvature
    # A run sees the likelihood blurred over its own width, which matters as curvature changes.
    blur = np.trace(np.linalg.solve(precision, curvature)) / 2
    rise, tested = 0.0, used[: len(mean)]
    for stop, (node, weight) in enumerate(zip(nodes, weights, strict=True)):
        target, seeded = mean * (1 - node) / 2, replace(settings, seed=settings.seed + stop + 1)
        for _ in range(_TRIES):
            centre = target - hold * (slope + curvature @ (target - place))
            draws = _run(_held(rotated, used, centre, hold), seeded, length)[:, tested]
            if ((draws - target) ** 2 / hold).mean() > _ASTRAY**2:
                hold = hold / 4
                continue
            place, precision = draws.mean(axis=0), np.linalg.inv(np.atleast_2d(np.cov(draws.T)))
            # The slope of a log posterior averages zero, so the likelihood's cancels the prior's.
            slope, curvature = (place - centre) / hold, np.diag(1 / hold) - precision
            if (target - place) @ precision @ (target - place) < len(mean):
                break
        rise -= weight / 2 * (slope + curvature @ (target - place)) @ mean
    return rise + blur - np.trace(np.linalg.solve(precision, curvature)) / 2


def _effort(distance: float, n_subjects: int) -> tuple[int, int]:
    """Give the stops on the way to zero, and the draws a chain at each."""
    if n_subjects >= max(100, 2 * distance**2):
        # The way is short beside the spread of so many subjects, so the likelihood is near normal.
        return 3, _DRAWS // 2
    return min(int(distance / 2) + 3, _MOST_STOPS), _DRAWS if distance < _FAR else _DRAWS // 2


def _held(rotated: Hierarchy, used: np.ndarray, centre: np.ndarray, hold: np.ndarray) -> Hierarchy:
    """Give the tested axes narrow priors, of variance ``hold``, and the others their own."""
    priors = [Prior("Normal", *pair) for pair in zip(centre, np.sqrt(hold), strict=True)]
    priors += [Prior("Normal", 0, 1)] * (len(used) - len(priors))
    terms = list(rotated.terms)
    for j, prior in zip(used, priors, strict=True):
        terms[j] = replace(terms[j], prior=prior)
    return replace(rotated, terms=tuple(terms))


def _run(hierarchy: Hierarchy, settings: Sampling, draws: int) -> np.ndarray:
    """Give [draw, term] from one round of two chains."""
    short = replace(settings, sampler="default", chains=2, draws=draws, max_rounds=1)
    group = next(Chains(hierarchy, short, lambda *_: None).rounds()).group
    return group.reshape(-1, group.shape[-1])
