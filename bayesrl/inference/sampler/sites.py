"""A Gaussian stand-in for each subject's likelihood."""

from typing import NamedTuple

import numpy as np

from bayesrl.engine.kernel import Kernel

_POINTS_A_DIMENSION = 40


class Sites(NamedTuple):
    """Each subject's log-likelihood as ``shift · u − u · precision · u / 2``."""

    precision: np.ndarray  # [subject, varying effect, varying effect]
    shift: np.ndarray  # [subject, varying effect]


def no_sites(n_subjects: int, n: int) -> Sites:
    """Give the sites of subjects without data."""
    return Sites(np.zeros((n_subjects, n, n)), np.zeros((n_subjects, n)))


def fit_sites(kernel: Kernel, effects: np.ndarray, n: int, cores: int | None) -> Sites:
    """Regress each subject's log-likelihood slope on their first ``n`` effects, over draws.

    Matching the draws' moments instead would see noise in a direction that the data do not inform,
    and would take a subject with two narrow modes for a vague one.
    """
    if not n:
        return no_sites(effects.shape[1], 0)
    picks = np.linspace(0, len(effects) - 1, min(len(effects), _POINTS_A_DIMENSION * n))
    points = effects[picks.astype(int)].swapaxes(0, 1)
    centre, spread = points[..., :n].mean(axis=1), points[..., :n].std(axis=1) + 1e-3
    # Wide differences, which also give a slope to a likelihood that moves in steps.
    widths = np.minimum(0.25 * spread, 0.1)
    slopes = np.empty((*points.shape[:2], n))
    for d in range(n):
        step = widths[:, None, [d]] * np.eye(points.shape[2])[d]
        values = np.array([kernel.totals(points + sign * step, cores) for sign in (1, -1)])
        above, below = np.where(np.isfinite(values).all(axis=0), values, 0)
        slopes[..., d] = (above - below) / (2 * widths[:, [d]])
    # In units of each effect's spread.
    slopes *= spread[:, None]
    x = (points[..., :n] - centre[:, None]) / spread[:, None]
    moments = x.swapaxes(1, 2) @ x + 0.1 * np.eye(n)
    curvature = -np.linalg.solve(moments, x.swapaxes(1, 2) @ slopes)
    # Each cross term is estimated twice. Trust the quieter slope: a flat one gives exactly zero.
    noise = slopes.var(axis=1) + 1e-12
    weighted = curvature * noise[:, :, None] / (noise[:, :, None] + noise[:, None])
    strength, axes = np.linalg.eigh(weighted + weighted.swapaxes(1, 2))
    precision = (axes * np.maximum(strength, 0)[:, None]) @ axes.swapaxes(1, 2)
    precision /= spread[:, :, None] * spread[:, None]
    return Sites(
        precision, slopes.mean(axis=1) / spread + np.einsum("sdk,sk->sd", precision, centre)
    )
