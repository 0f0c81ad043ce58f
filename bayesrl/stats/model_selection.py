"""Random-effects model selection, in which subjects may differ in the model that they follow.

References
----------
Stephan, Penny, Daunizeau, Moran & Friston (2009). Bayesian model selection for group studies.
NeuroImage 46(4), 1004-1017.

Rigoux, Stephan, Friston & Daunizeau (2014). Bayesian model selection for group studies -
revisited. NeuroImage 84, 971-985.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from threadpoolctl import threadpool_limits

from bayesrl.errors import BayesrlError

_MAX_STEPS = 500
_NEGLIGIBLE = 1e-17


class GroupModelSelection(NamedTuple):
    """How common each model is in the population.

    Attributes
    ----------
    frequency : numpy.ndarray
        Each model's expected share of the population.
    exceedance : numpy.ndarray
        The probability that each model is the most common one.
    protected_exceedance : numpy.ndarray
        The same, allowing for the chance that all models are equally common.
    omnibus_risk : float
        That chance: the Bayesian omnibus risk.
    attribution : numpy.ndarray
        The probability that a subject follows a model, indexed ``[subject, model]``.
    concentration : numpy.ndarray
        The parameters of the Dirichlet posterior over the shares.
    """

    frequency: np.ndarray
    exceedance: np.ndarray
    protected_exceedance: np.ndarray
    omnibus_risk: float
    attribution: np.ndarray
    concentration: np.ndarray


def group_model_selection(log_evidence: ArrayLike) -> GroupModelSelection:
    """Estimate how common each model is, from each subject's evidence for each.

    This is the variational method of Stephan et al. (2009), with a uniform prior on the models'
    shares, and the protection of Rigoux et al. (2014). Nothing in it is random.

    Parameters
    ----------
    log_evidence
        Natural log of the evidence, indexed ``[subject, model]``; higher is better. Examples are
        a subject's leave-subject-out elpd, or -BIC / 2. Minus infinity rules a model out for
        that subject.

    Returns
    -------
    GroupModelSelection
        Frequencies, exceedance probabilities and attributions, in the order of the columns.
    """
    evidence = np.asarray(log_evidence, dtype=float)
    if evidence.ndim != 2 or evidence.shape[0] < 1 or evidence.shape[1] < 2:
        raise BayesrlError(
            "Log evidence must have a row for each subject and a column for each of two or more "
            f"models, not the shape {evidence.shape}."
        )
    best = evidence.max(axis=1, keepdims=True)
    if (unusable := np.flatnonzero(~np.isfinite(best))).size:
        raise BayesrlError(
            f"The log evidence of {unusable.size} subject(s), first in row {unusable[0] + 1}, is "
            "NaN, plus infinity, or minus infinity for every model. Refit or remove them."
        )
    likelihood = np.exp(evidence - best)

    # On a busy machine, threads make these small matrix products many times slower.
    with threadpool_limits(1, user_api="blas"):
        concentration = _fit_concentration(likelihood)
    log_evidence_if_equal = np.log(likelihood.mean(axis=1)).sum()
    risk = float(special.expit(log_evidence_if_equal - _free_energy(likelihood, concentration)))
    exceedance = _exceedance(concentration)
    return GroupModelSelection(
        frequency=concentration / concentration.sum(),
        exceedance=exceedance,
        protected_exceedance=(1 - risk) * exceedance + risk / concentration.size,
        omnibus_risk=risk,
        attribution=_attribute(likelihood, concentration),
        concentration=concentration,
    )


def _attribute(likelihood: np.ndarray, concentration: np.ndarray) -> np.ndarray:
    joint = likelihood * np.exp(special.digamma(concentration))
    return joint / joint.sum(axis=1, keepdims=True)


def _free_energy(likelihood: np.ndarray, concentration: np.ndarray) -> float:
    """Bound the log evidence from below: the expected fit less the divergence from the prior."""
    total = concentration.sum()
    log_share = special.digamma(concentration) - special.digamma(total)
    log_beta = special.gammaln(concentration).sum() - special.gammaln(total)
    divergence = (concentration - 1) @ log_share - log_beta - special.gammaln(concentration.size)
    return np.log(likelihood @ np.exp(log_share)).sum() - divergence


def _fit_concentration(likelihood: np.ndarray) -> np.ndarray:
    """Solve concentration = 1 + attributed subjects.

    Repeating that update takes many times as many steps as there are subjects when two models are
    alike, so each round adds Newton's step, shortened until it does no harm.
    """
    n_subjects, n_models = likelihood.shape
    total = n_subjects + n_models
    concentration = np.ones(n_models)
    for _ in range(_MAX_STEPS):
        concentration = 1 + _attribute(likelihood, concentration).sum(axis=0)
        attribution = _attribute(likelihood, concentration)
        # The diagonal takes its value at the solution, which keeps every step pointing uphill.
        coupling = np.diag(concentration - 1) - attribution.T @ attribution
        slope = np.eye(n_models) - coupling * special.polygamma(1, concentration)
        step = np.linalg.solve(slope, 1 + attribution.sum(axis=0) - concentration)
        if np.abs(step / concentration).max() < 1e-7:
            return concentration + step
        to_beat = _free_energy(likelihood, concentration) - 1e-12 * total
        for halvings in range(30):
            candidate = np.maximum(concentration + step / 2**halvings, 1)
            candidate *= total / candidate.sum()
            if _free_energy(likelihood, candidate) >= to_beat:
                concentration = candidate
                break
    raise RuntimeError("The model frequencies did not converge.")


def _exceedance(concentration: np.ndarray) -> np.ndarray:
    """Find the chance that each of the gamma variables behind a Dirichlet is the largest."""
    top = concentration.max()
    low, high = special.gammaincinv(top, _NEGLIGIBLE), special.gammainccinv(top, _NEGLIGIBLE)
    # The integrand is smooth and vanishes at both ends, so an even grid converges geometrically.
    log_x = np.linspace(math.log(low), math.log(high), 600)[:, None]
    x = np.exp(log_x)
    log_below = np.log(special.gammainc(concentration, x))
    log_density = concentration * log_x - x - special.gammaln(concentration)
    log_largest = log_density + log_below.sum(axis=1, keepdims=True) - log_below
    return special.softmax(special.logsumexp(log_largest, axis=0))
