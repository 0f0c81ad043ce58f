"""Fitting each subject's surrogates by adaptive importance sampling.

Points are drawn, weighted and resampled, and a mixture is fitted to them to draw the next ones
(Cappé, Douc, Guillin, Marin & Robert 2008, Statistics and Computing 18, 447-459). The target is the
subject's posterior under a *reference* group, which is wide enough to cover every plausible one.
Dividing the mixture by the reference leaves a stand-in for the likelihood.
"""

from typing import NamedTuple

import numpy as np

from bayesrl.engine.trial_loop import LANES
from bayesrl.inference.hierarchy import Draws
from bayesrl.inference.hierarchy.population import Normal, Population, normals
from bayesrl.inference.sampler.marginal import Target
from bayesrl.inference.sampler.mixtures import Mixtures, fit_mixtures
from bayesrl.inference.sampler.surrogates import N_FITTED, OVERALL, Surrogates, flat_surrogates
from bayesrl.jit import thread_map

# The reference takes each SD at this quantile of its draws, which covers all but minor modes.
_WIDE = 0.97
# It also covers this many posterior SDs of each mean, as means can have long tails along a ridge.
_WANDER = 2.5
_REFERENCE_DRAWS = 200
# A subject is hard if fewer of their points are effective.
_HARD = 0.25
# One in this many is resampled to be fitted, and chains' own draws join them with this weight.
_THINNING, _VISITED = 3, 0.15
# Weights are flattened by this power, again and again, until this share of points is effective.
_FLATTENING, _EFFECTIVE = 0.7, 0.12
# A subject is done after a round that needed no flattening, or after this many more.
_MOST_ROUNDS = 6
# Components are weighted by this power of their mass, so that chains can leave minor modes.
_EVENING = 0.7
# The points of one thread's job, which then stay in the processor's cache.
_JOB_POINTS = 2**15


class Care(NamedTuple):
    """How closely surrogates are fitted. A closer fit leaves fewer places where chains stick."""

    points: int  # drawn in a round, for each effect of a subject
    steps: int  # of expectation-maximisation
    rounds: int  # at least
    hard: "Care | None" = None  # what hard subjects get afterwards


ROUGH = Care(96, 4, 1)
CLOSE = Care(256, 8, 1, hard=Care(1024, 8, 1))
# For a subject whose chain has stuck, on a mode that is known from one point.
MENDING = Care(768, 8, 3)


def reference_normal(population: Population, group: np.ndarray) -> Normal:
    """Give a distribution of subjects that covers those at ``group[draw, term]``."""
    some, n = group[:: max(1, len(group) // _REFERENCE_DRAWS)], len(population.sigma)
    means, factors = normals(population, some)
    sigma = np.quantile(np.linalg.norm(factors, axis=2), _WIDE, axis=0)
    rows = factors / np.linalg.norm(factors, axis=2, keepdims=True)
    correlation = (rows @ rows.swapaxes(1, 2)).mean(axis=0)
    gaps = (means - means.mean(axis=0))[..., :n].reshape(-1, n)
    covariance = np.outer(sigma, sigma) * correlation + _WANDER**2 * gaps.T @ gaps / len(gaps)
    factor = np.linalg.cholesky(covariance)
    whitener = np.tril(np.linalg.inv(factor))
    return Normal(means.mean(axis=0), factor, np.ascontiguousarray(whitener), whitener.T @ whitener)


def fit_surrogates(
    target: Target,
    draws: Draws,
    care: Care,
    rng: np.random.Generator,
    start: Surrogates | None = None,
    subjects: np.ndarray | None = None,
) -> Surrogates:
    """Fit surrogates that suit the groups among some draws, for all subjects or for these.

    The draws' effects, where there are any, join the fitted points, so that the surrogates cover
    whatever the chains have found.
    """
    n, population = target.n_varying, target.population
    surrogates = Surrogates(*map(np.copy, start or flat_surrogates(target.n_subjects, n)))
    if not n:
        return surrogates
    reference = reference_normal(population, np.concatenate(draws.group))
    means, whitener = reference.mean[population.stratum, :n], reference.whitener
    visited = draws.effects.reshape(-1, *draws.effects.shape[2:])[..., :n]

    def improve(own: np.ndarray, care: Care, stream: np.random.Generator) -> np.ndarray:
        """Take one round for these subjects; give the share of points that was effective."""
        count = care.points * n
        pools = target.pools(np.bincount(own, minlength=target.n_subjects) * (count // LANES))
        target.integrate_under(pools, surrogates, reference, stream)
        # Half of each log weight picks the points and half weights them, which keeps small modes.
        roots = np.sqrt(_flatten(pools.chance.reshape(len(own), -1)))
        picks = _resample(roots, count // _THINNING, stream)
        weights = roots.ravel()[picks]
        some = stream.permutation(len(visited))[: int(_VISITED * count / _THINNING)]
        points = [pools.points[picks // LANES, :n, picks % LANES], visited[some, own[:, None]]]
        weights = np.hstack([weights, weights.mean(axis=1, keepdims=True).repeat(len(some), 1)])
        standard = whitener @ (np.hstack(points) - means[own, None]).swapaxes(1, 2)
        weights /= weights.sum(axis=1, keepdims=True)
        fitted = _divide(
            fit_mixtures(standard, weights, N_FITTED, care.steps), means[own], whitener
        )
        for array, new in zip(surrogates, fitted, strict=True):
            array[own, ..., : OVERALL + 1] = np.moveaxis(new, 1, -1)
        return 1 / (count * pools.collision)

    def adapt(job: tuple[np.ndarray, np.random.Generator]) -> None:
        own, stream = job
        # Draws from the reference itself are too coarse to count as a round.
        for _ in range(care.rounds + (start is None)):
            effective = improve(own, care, stream)
        for _ in range(_MOST_ROUNDS):
            if (poor := effective < _EFFECTIVE).any():
                effective[poor] = improve(own[poor], care, stream)
        if care.hard and (hard := effective < _HARD).any():
            improve(own[hard], care.hard, stream)

    count = care.points * n
    subjects = np.arange(target.n_subjects) if subjects is None else subjects
    jobs = np.array_split(subjects, min(-(-len(subjects) * count // _JOB_POINTS), len(subjects)))
    thread_map(adapt, zip(jobs, rng.spawn(len(jobs)), strict=True), target.cores)
    return surrogates


def surrogates_for(target: Target, draws: Draws, rng: np.random.Generator) -> Surrogates:
    """Fit surrogates from nothing but a posterior's draws."""
    return fit_surrogates(target, draws, CLOSE, rng, fit_surrogates(target, draws, ROUGH, rng))


def _flatten(weights: np.ndarray) -> np.ndarray:
    """Temper each row of weights that too few points dominate."""
    while (few := weights.mean(axis=1) ** 2 < _EFFECTIVE * (weights**2).mean(axis=1)).any():
        weights[few] **= _FLATTENING
    return weights


def _resample(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Pick from each row at even steps of its cumulative weight; give flat indices [row, pick]."""
    cumulative = np.cumsum(weights / weights.sum(axis=1, keepdims=True))
    steps = (np.arange(len(weights) * count) + rng.random()) / count
    return np.searchsorted(cumulative[:-1], steps).reshape(-1, count)


def _divide(mixtures: Mixtures, mean: np.ndarray, whitener: np.ndarray) -> Surrogates:
    """Divide mixtures in the reference's standard units by it; give [subject, surrogate, ...]."""
    variances, axes = np.linalg.eigh(mixtures.covariance)
    # A surrogate of negative precision would have no product with a wider group.
    variances = np.minimum(variances, 1)
    precision = (axes / variances[..., None, :]) @ axes.swapaxes(-1, -2)
    shift = np.matvec(precision, mixtures.mean)
    spread = np.vecdot(shift, mixtures.mean) + np.log(variances).sum(axis=-1)
    precision = whitener.T @ (precision - np.eye(len(whitener))) @ whitener
    shift, mean = shift @ whitener, mean[:, None]
    pull = np.matvec(precision, mean)
    log_height = _EVENING * np.log(mixtures.weight) - spread / 2 - np.vecdot(shift + pull / 2, mean)
    return Surrogates(precision, shift + pull, log_height)
