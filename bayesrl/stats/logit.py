"""A hierarchical multinomial logistic regression, scored on people whom it was not fitted to.

People's coefficients are normal. Their mean and covariance are found by expectation-maximisation,
with a normal curve for each person's likelihood (Huys et al. 2011, PLoS Computational Biology 7,
e1002028). The likelihood is log-concave, so that curve is close, and importance sampling corrects
it.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

_FOLDS, _ROUNDS, _STEPS, _DRAWS = 10, 4, 40, 100
# For predictors of SD 1: the group's prior SD, and the people that its priors are worth.
_PRIOR_SD, _PRIOR_PEOPLE = 0.3, 2
_NEWTON_STEPS, _CONVERGED = 30, 1e-3


class Choices(NamedTuple):
    """One person's choices.

    Attributes
    ----------
    gaps : ndarray
        [position, choice, predictor]: each option's predictors, less the chosen one's.
    closed : ndarray
        [position, choice]: 0, or -inf beyond the offer.
    """

    gaps: np.ndarray
    closed: np.ndarray

    def log_likelihood(self, coefficients: np.ndarray) -> np.ndarray:
        """Give it at each of ``coefficients[predictor, point]``."""
        logits = self.gaps @ coefficients + self.closed[..., None]
        top = logits.max(axis=0)
        return -(top + np.log(np.exp(logits - top).sum(axis=0))).sum(axis=0)

    def curve(self, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the precision and shift of the normal curve that touches the likelihood here."""
        logits = self.gaps @ coefficients + self.closed
        shares = np.exp(logits - logits.max(axis=0))[..., None]
        weighted = self.gaps * (shares / shares.sum(axis=0))
        means = weighted.sum(axis=0)
        precision = np.tensordot(weighted, self.gaps, ([0, 1], [0, 1])) - means.T @ means
        return precision, precision @ coefficients - means.sum(axis=0)


class _Group(NamedTuple):
    mean: np.ndarray
    precision: np.ndarray

    def log_height(self, person: Choices, points: np.ndarray) -> np.ndarray:
        gaps = points - self.mean[:, None]
        return person.log_likelihood(points) - (gaps * (self.precision @ gaps)).sum(axis=0) / 2

    def mode(self, person: Choices, start: np.ndarray) -> np.ndarray:
        """Climb by Newton's method, trying shorter steps too."""
        sizes = np.array([0, 1, 0.5, 0.1, 0.01])
        for _ in range(_NEWTON_STEPS):
            precision, shift = person.curve(start)
            aim = np.linalg.solve(precision + self.precision, shift + self.precision @ self.mean)
            points = start[:, None] + np.outer(aim - start, sizes)
            heights = self.log_height(person, points)
            start = points[:, heights.argmax()]
            if heights.max() - heights[0] < _CONVERGED:
                break
        return start

    def log_marginal(self, person: Choices, start: np.ndarray, rng: np.random.Generator) -> float:
        mode = self.mode(person, start)
        root = np.linalg.cholesky(person.curve(mode)[0] + self.precision)
        white = rng.standard_normal((len(mode), _DRAWS))
        heights = self.log_height(person, mode[:, None] + np.linalg.solve(root.T, white))
        volume = np.linalg.slogdet(self.precision)[1] / 2 - np.log(np.diag(root)).sum()
        return logsumexp(heights + (white**2).sum(axis=0) / 2) - np.log(_DRAWS) + volume


def _fit_group(precisions: np.ndarray, shifts: np.ndarray) -> _Group:
    n, prior = len(shifts) + _PRIOR_PEOPLE, _PRIOR_SD**2 * np.eye(shifts.shape[1])
    group = _Group(np.zeros(shifts.shape[1]), np.linalg.inv(prior))
    for _ in range(_STEPS):
        covariances = np.linalg.inv(precisions + group.precision)
        own = np.matvec(covariances, shifts + group.precision @ group.mean)
        gaps = own - (mean := own.mean(axis=0))
        scatter = gaps.T @ gaps + covariances.sum(axis=0) + _PRIOR_PEOPLE * prior
        group = _Group(mean, np.linalg.inv(scatter / n))
    return group


def held_out_scores(people: list[Choices], rng: np.random.Generator) -> np.ndarray:
    """Give the log probability of each person's choices, under a group fitted to nine tenths."""
    size = people[0].gaps.shape[2]
    group = _Group(np.zeros(size), np.eye(size) / _PRIOR_SD**2)
    modes = [group.mean] * len(people)
    for _ in range(_ROUNDS):
        modes = list(map(group.mode, people, modes))
        precisions, shifts = map(np.array, zip(*map(Choices.curve, people, modes), strict=True))
        group = _fit_group(precisions, shifts)
    scores, folds = np.empty(len(people)), np.arange(len(people)) % _FOLDS
    for fold in np.unique(folds):
        group = _fit_group(precisions[folds != fold], shifts[folds != fold])
        for s in np.flatnonzero(folds == fold):
            scores[s] = group.log_marginal(people[s], modes[s], rng)
    return scores
