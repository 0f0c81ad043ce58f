"""Gaussian mixtures fitted to each subject's draws, to propose from."""

import math
from typing import NamedTuple

import numpy as np

from bayesrl.inference.small_matrices import cholesky, distance, invert_lower
from bayesrl.jit import compiled, compiled_helper, thread_map

_FITTED = 4
_EM_STEPS = 6
# One more component covers what the draws missed: their own covariance, widened.
_WIDENED, _WIDENING = 0.12, 1.8
_INFLATION = 1.1


class Mixtures(NamedTuple):
    """A Gaussian mixture for each subject; every array starts [subject, component]."""

    weight: np.ndarray
    mean: np.ndarray
    factor: np.ndarray  # the lower Cholesky factor of the covariance
    whitener: np.ndarray  # its inverse
    log_height: np.ndarray  # log(weight / determinant of the factor)


def fit_mixtures(points: np.ndarray, cores: int | None = None) -> Mixtures:
    """Fit a mixture with heavier tails than ``points[subject, point, dimension]``."""
    n_subjects, _, n = points.shape
    shapes = ((), (n,), (n, n), (n, n), ())
    mixtures = Mixtures(*(np.zeros((n_subjects, _FITTED + 1, *shape)) for shape in shapes))
    points = np.ascontiguousarray(points)
    if n:
        batches = np.array_split(np.arange(n_subjects), -(-n_subjects // 16))
        thread_map(lambda subjects: _fit(points, subjects, mixtures), batches, cores)
    return mixtures


@compiled
def _fit(points: np.ndarray, subjects: np.ndarray, mixtures: Mixtures) -> None:
    _, count, n = points.shape
    share, everyone = np.empty((_FITTED, count)), np.ones(count)
    overall, covariance = np.zeros((n, n)), np.zeros((n, n))
    for s in subjects:
        x, mean = points[s], mixtures.mean[s]
        _moments(x, everyone, mean[_FITTED], overall)
        for d in range(n):
            overall[d, d] = overall[d, d] * (1 + 1e-6) + 1e-12
        _set(mixtures, s, _FITTED, _WIDENED, overall, _WIDENING)
        _seed(x, mixtures.whitener[s, _FITTED], mean[_FITTED], share)
        for step in range(_EM_STEPS + 1):
            for c in range(_FITTED):
                size = _moments(x, share[c], mean[c], covariance)
                # A few imagined points with the overall spread keep a small component sound.
                pull = (n + 2) / (size + n + 2)
                for d in range(n):
                    for k in range(n):
                        covariance[d, k] += pull * (0.5 * overall[d, k] - covariance[d, k])
                # A little weight for each favours rare regions, where chains would stick.
                weight = (1 - _WIDENED) * (0.85 * size / count + 0.15 / _FITTED)
                _set(mixtures, s, c, weight, covariance, _INFLATION if step == _EM_STEPS else 1.0)
            if step < _EM_STEPS:
                _assign(x, mixtures, s, share)


@compiled_helper
def _moments(x: np.ndarray, share: np.ndarray, mean: np.ndarray, covariance: np.ndarray) -> float:
    size = 0.0
    for i in range(len(x)):
        size += share[i]
    for d in range(len(mean)):
        total = 0.0
        for i in range(len(x)):
            total += share[i] * x[i, d]
        mean[d] = total / size
        for k in range(d + 1):
            total = 0.0
            for i in range(len(x)):
                total += share[i] * (x[i, d] - mean[d]) * (x[i, k] - mean[k])
            covariance[d, k] = covariance[k, d] = total / size
    return size


@compiled_helper
def _set(
    mixtures: Mixtures, s: int, c: int, weight: float, covariance: np.ndarray, width: float
) -> None:
    factor = mixtures.factor[s, c]
    mixtures.weight[s, c], mixtures.log_height[s, c] = weight, math.log(weight)
    for d in range(len(factor)):
        for k in range(d + 1):
            factor[d, k] = covariance[d, k] * width**2
    cholesky(factor)
    for d in range(len(factor)):
        mixtures.log_height[s, c] -= math.log(factor[d, d])
    invert_lower(factor, mixtures.whitener[s, c])


@compiled
def _seed(x: np.ndarray, whitener: np.ndarray, mean: np.ndarray, share: np.ndarray) -> None:
    """Split the points among centres, each as far as can be from the earlier ones."""
    nearest, owner = np.full(len(x), np.inf), np.zeros(len(x), np.int64)
    centre = mean
    for c in range(_FITTED):
        farthest = 0
        for i in range(len(x)):
            gap = distance(whitener, x[i], centre)
            if gap < nearest[i]:
                nearest[i], owner[i] = gap, c
            farthest = i if nearest[i] > nearest[farthest] else farthest
        centre = x[farthest]
    for c in range(_FITTED):
        for i in range(len(x)):
            share[c, i] = 1 - (_FITTED - 1) * 1e-9 if owner[i] == c else 1e-9


@compiled_helper
def _assign(x: np.ndarray, mixtures: Mixtures, s: int, share: np.ndarray) -> None:
    for i in range(len(x)):
        total = 0.0
        for c in range(_FITTED):
            gap = distance(mixtures.whitener[s, c], x[i], mixtures.mean[s, c])
            share[c, i] = math.exp(max(mixtures.log_height[s, c] - 0.5 * gap, -200.0))
            total += share[c, i]
        for c in range(_FITTED):
            share[c, i] /= total
