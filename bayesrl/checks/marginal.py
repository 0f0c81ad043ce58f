"""Each subject's likelihood given the group alone, with their own parameters integrated out.

The integral is by importance sampling from a mixture fitted to the subject's posterior, plus the
group's own distribution, which bounds the weights. One set of points serves every group draw.
Independent replicates measure the error, and points are added until it is small.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from bayesrl.inference.mixtures import fit_mixtures
from bayesrl.inference.population import normals, population_of
from bayesrl.inference.results import Fit
from bayesrl.jit import thread_map
from bayesrl.stats.spacing import even_points

TARGET_ERROR = 0.015
_REPLICATES = 8
_FIRST_POINTS, _MOST_POINTS = 128, 32768
# Points a replicate that are carried to every group draw; more are thinned by their weight.
_KEPT = 64
_GROUP_DRAWS = 1000
_FROM_GROUP = 0.15


@dataclass(frozen=True)
class Marginals:
    """Integrated log-likelihoods.

    Attributes
    ----------
    log_likelihood : ndarray
        [subject, group draw].
    error : ndarray
        The standard error that integration adds to each subject's leave-one-out score.
    """

    log_likelihood: np.ndarray
    error: np.ndarray


def marginal_log_likelihood(fit: Fit, target_error: float = TARGET_ERROR) -> Marginals:
    """Integrate out every subject's parameters, at each of up to 1,000 draws of the group."""
    integrator = _Integrator(fit, target_error)
    found = thread_map(integrator.integrate, range(fit.trials.n_subjects), fit.settings.cores)
    return Marginals(np.array([values for values, _ in found]), np.array([e for _, e in found]))


def _log_sum_exp(x: np.ndarray, axis: int) -> np.ndarray:
    top = np.maximum(x.max(axis=axis, keepdims=True), -1e300)
    return np.log(np.maximum(np.exp(x - top).sum(axis=axis), 1e-300)) + top.squeeze(axis)


def _quadratic_terms(points: np.ndarray) -> np.ndarray:
    rows, columns = np.tril_indices(points.shape[1])
    return np.column_stack([np.ones(len(points)), points, points[:, rows] * points[:, columns]])


def _log_normal_coefficients(means: np.ndarray, whiteners: np.ndarray) -> np.ndarray:
    """Write normal log densities on `_quadratic_terms`, so that many are one matrix product."""
    precision = whiteners.swapaxes(1, 2) @ whiteners
    linear = np.einsum("nij,nj->ni", precision, means)
    constant = np.log(np.einsum("nii->ni", whiteners)).sum(axis=1) - (linear * means).sum(1) / 2
    rows, columns = np.tril_indices(means.shape[1])
    quadratic = -precision[:, rows, columns] * np.where(rows == columns, 0.5, 1)
    return np.column_stack([constant, linear, quadratic])


class _Integrator:
    def __init__(self, fit: Fit, target_error: float) -> None:
        hierarchy = fit.hierarchy
        self.kernel, self.n, self.target_error = (
            hierarchy.kernel(),
            hierarchy.n_varying,
            target_error,
        )
        self.seed = fit.settings.seed
        self.shared = len(hierarchy.effects) > self.n
        # A shared parameter changes the likelihood itself, which must then be run for each draw.
        group, _ = fit.sampled(_GROUP_DRAWS // (4 if self.shared and self.n else 1))
        population = population_of(hierarchy)
        self.stratum = population.stratum
        self.means, self.factors = normals(population, np.ascontiguousarray(group))
        self.whiteners = np.linalg.inv(self.factors)
        effects = fit.sampled(400 * max(1, self.n))[1][..., : self.n]
        self.mixtures = fit_mixtures(effects.swapaxes(0, 1), fit.settings.cores)

    def integrate(self, s: int) -> tuple[np.ndarray, float]:
        """Give a subject's integrated log-likelihood at each group draw, and its error."""
        if not self.n:
            return self.kernel.total(s, self.means[:, self.stratum[s]]), 0.0
        rng, count = np.random.default_rng([self.seed, s]), _FIRST_POINTS
        most = _MOST_POINTS // (32 if self.shared else 1)
        while True:
            replicates = self._replicates(s, count, rng)
            pooled = _log_sum_exp(replicates, 0) - np.log(_REPLICATES)
            # Leaving the subject out weights each draw by 1 / likelihood; so too its error.
            weight = np.exp(-pooled - _log_sum_exp(-pooled, 0))
            error = (np.exp(replicates - pooled) @ weight).std(ddof=1) / np.sqrt(_REPLICATES)
            if error <= self.target_error or count >= most:
                return pooled, float(error)
            count = min(count * int(np.clip(1.5 * (error / self.target_error) ** 2, 2, 16)), most)

    def _replicates(self, s: int, count: int, rng: np.random.Generator) -> np.ndarray:
        """Give [replicate, group draw] estimates from ``count`` points each."""
        means = self.means[:, self.stratum[s]]
        own, shared = means[:, : self.n], means[:, self.n :]
        # Working about the subject's centre keeps the quadratic terms small and exact.
        centre = self.mixtures.mean[s, -2]
        points, log_proposal = self._propose(s, own, count, rng)
        terms = _quadratic_terms(points - centre)
        priors = _log_normal_coefficients(own - centre, self.whiteners)
        if self.shared:
            log_weight = np.array([self._likelihood(s, points, row) for row in shared])
            log_weight += priors @ terms.T - log_proposal
            return _log_sum_exp(log_weight.reshape(-1, _REPLICATES, count), 2).T - np.log(count)

        log_weight = self._likelihood(s, points, shared[0]) - log_proposal - np.log(count)
        # A point's worth over a sample of group draws, each scaled to sum to 1 over the points.
        sample = priors[:: max(1, len(priors) // 16)] @ terms.T + log_weight
        worth = np.exp(sample - _log_sum_exp(sample, 1)[:, None]).sum(axis=0) + 1e-300
        worth, estimates = worth.reshape(_REPLICATES, count), []
        kept = min(count // 2, _KEPT * self.n * max(1, count // 2048))
        for replicate, share in enumerate(worth / worth.sum(axis=1, keepdims=True)):
            # Systematic resampling; dividing by the chance of being kept leaves it unbiased.
            ticks = (np.arange(kept) + rng.random()) / kept
            picks = np.minimum(np.searchsorted(np.cumsum(share), ticks), count - 1)
            rows = replicate * count + picks
            offset = log_weight[rows] - np.log(kept * share[picks])
            estimates.append(_log_sum_exp(terms[rows] @ priors.T + offset[:, None], 0))
        return np.array(estimates)

    def _likelihood(self, s: int, points: np.ndarray, shared: np.ndarray) -> np.ndarray:
        inputs = np.column_stack([points, np.broadcast_to(shared, (len(points), len(shared)))])
        return np.nan_to_num(self.kernel.total(s, inputs), nan=-1e100, neginf=-1e100)

    def _propose(
        self, s: int, own: np.ndarray, count: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw evenly spread points, replicate after replicate, and give their log density."""
        # Group draws from narrowest to widest, so that a spread near zero is covered as well.
        by_width = np.argsort(np.linalg.slogdet(self.factors)[1])
        draws = by_width[np.linspace(0, len(own) - 1, 8).astype(int)]
        mixtures = self.mixtures
        weight = np.append((1 - _FROM_GROUP) * mixtures.weight[s], [_FROM_GROUP / 8] * 8)
        mean = np.vstack([mixtures.mean[s], own[draws]])
        factor = np.vstack([mixtures.factor[s], self.factors[draws]])
        whitener = np.vstack([mixtures.whitener[s], self.whiteners[draws]])

        shifts = rng.random((_REPLICATES, 1, self.n + 1))
        noise = ndtri(np.clip((even_points(count, self.n) + shifts[..., 1:]) % 1, 1e-12, 1))
        ticks = (np.arange(count) + shifts[..., 0]) / count
        component = np.minimum(np.searchsorted(np.cumsum(weight), ticks.ravel()), len(weight) - 1)
        points = mean[component] + np.einsum(
            "nij,nj->ni", factor[component], noise.reshape(-1, self.n)
        )
        centre = mixtures.mean[s, -2]
        densities = (
            _log_normal_coefficients(mean - centre, whitener) @ _quadratic_terms(points - centre).T
        )
        return points, _log_sum_exp(densities + np.log(weight)[:, None], 0)
