"""Bayes factors for effects, as the ratio of prior to posterior density at zero.

Where zero is among the draws, they give the density there. Far in the tail they cannot, and any
curve fitted to them is off by orders of magnitude. The model is then fitted with the effect held at
zero, and the same Bayes factor is the ratio of the two marginal likelihoods.
"""

import warnings
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
from scipy.linalg import orth
from scipy.special import logsumexp, softmax

from bayesrl.errors import BayesrlWarning
from bayesrl.inference.hierarchy import Hierarchy
from bayesrl.inference.results.fit import Fit
from bayesrl.inference.sampler.evidence import log_evidence
from bayesrl.inference.sampler.marginal import Target
from bayesrl.inference.sampler.proposals import surrogates_for
from bayesrl.inference.sampler.rounds import short_run
from bayesrl.progress import substep

# The posterior standard deviations from its mean at which the tail begins.
_TAIL = 3.0
# Draws a chain of the model without the effect.
_DRAWS = 200
# A log Bayes factor is called rough if its standard error is above this and this share of it.
_ROUGH, _ROUGH_SHARE = 0.5, 0.1
# Bandwidths in SDs. The narrowest is used that takes in this many draws a dimension, or this share.
_BANDWIDTHS, _NEARBY, _NEARBY_SHARE = 0.4 * 1.25 ** np.arange(20), 300, 0.8
_known: WeakKeyDictionary[Fit, dict[bytes, float]] = WeakKeyDictionary()
_evidence: WeakKeyDictionary[Fit, tuple[float, float]] = WeakKeyDictionary()


def log_bf10(fit: Fit, rows: np.ndarray) -> float:
    """Give the log Bayes factor against ``rows[row, coefficient] @ coefficients`` being zero.

    Partially pooled coefficients must be tested all together, which tests that their standard
    deviation is zero.
    """
    basis = orth(rows.T)
    # The same hypothesis can be written in many ways.
    known, key = _known.setdefault(fit, {}), (np.round(basis @ basis.T, 9) + 0.0).tobytes()
    if key not in known:
        known[key] = _against_zero(fit, rows)
    return known[key]


def log_density(draws: np.ndarray, point: np.ndarray) -> float:
    """Estimate a log density from ``draws[draw, dimension]``, by a normal fitted near the point.

    This local likelihood estimate (Hjort & Jones 1996) has no smoothing bias for a normal.
    """
    n, d = draws.shape
    factor = np.linalg.cholesky(np.atleast_2d(np.cov(draws.T)))
    x = np.linalg.solve(factor, (draws - point).T).T
    for bandwidth in _BANDWIDTHS:
        log_kernel = -0.5 * ((x / bandwidth) ** 2).sum(axis=1)
        weights = softmax(log_kernel)
        if 1 / (weights**2).sum() > min(_NEARBY * d, _NEARBY_SHARE * n):
            break
    mean, covariance = weights @ x, np.atleast_2d(np.cov(x.T, aweights=weights))
    local = mean @ np.linalg.solve(covariance, mean) + np.linalg.slogdet(2 * np.pi * covariance)[1]
    return float(logsumexp(log_kernel) - np.log(n) - local / 2 - np.log(np.diag(factor)).sum())


def _against_zero(fit: Fit, rows: np.ndarray) -> float:
    hierarchy, used = fit.hierarchy, np.flatnonzero(rows.any(axis=0))
    widths = np.array([hierarchy.terms[j].prior.args[1] for j in used])
    # Axes on which what is tested is standard normal a priori.
    basis = orth((rows[:, used] * widths).T)
    draws = fit.sampled()[0][:, used] / widths @ basis
    mean = draws.mean(axis=0)
    distance = np.sqrt(mean @ np.linalg.solve(np.atleast_2d(np.cov(draws.T)), mean))
    # A spread of zero is at the edge of its range, where no density can be read from draws.
    if distance < _TAIL and all(hierarchy.terms[j].scaled_by is None for j in used):
        return -len(mean) * np.log(2 * np.pi) / 2 - log_density(draws, 0 * mean)

    with substep("fitting without an effect"):
        if fit not in _evidence:
            target, rng = Target(hierarchy, fit.settings.cores), _stream(fit)
            _evidence[fit] = log_evidence(
                target, surrogates_for(target, fit.draws, rng), fit.draws, rng
            )
        kept = widths[:, None] * (np.eye(len(used)) - basis @ basis.T) / widths
        target, rng = Target(_projected(hierarchy, used, kept), fit.settings.cores), _stream(fit)
        without, tuning = short_run(target, _DRAWS, rng)
        (full, first), (null, second) = (
            _evidence[fit],
            log_evidence(target, tuning.surrogates, without, rng),
        )
    if (error := np.hypot(first, second)) > max(_ROUGH, _ROUGH_SHARE * abs(full - null)):
        warnings.warn(
            f"{fit.model.name}: the log Bayes factor {full - null:.1f} is rough, with a standard "
            f"error of {error:.1f}.",
            BayesrlWarning,
            stacklevel=4,
        )
    return full - null


def _stream(fit: Fit) -> np.random.Generator:
    return np.random.default_rng([fit.settings.seed, 2])


def _projected(hierarchy: Hierarchy, used: np.ndarray, kept: np.ndarray) -> Hierarchy:
    """Hide part of some coefficients from the subjects. It keeps its prior, and so drops out."""
    design = hierarchy.design.copy()
    design[..., used] = np.round(design[..., used] @ kept, 12)
    # Hidden coefficients need no scale, whose funnel would only slow the chains.
    terms = [replace(t, scaled_by=None) if j in used else t for j, t in enumerate(hierarchy.terms)]
    return replace(hierarchy, design=design, terms=tuple(terms))
