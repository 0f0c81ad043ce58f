"""Coordinates in which a subject's posterior changes little as the group moves.

Each subject's likelihood is roughly a Gaussian *site*. Site times the group's distribution gives an
approximate conditional posterior, and the subject's *residual* is their position standardised by
it. With no data that is the non-centred form, with plenty the centred form, and in between a
partial one (Papaspiliopoulos, Roberts & Sköld 2007). A poor site costs speed, never correctness.
"""

from typing import NamedTuple

import numpy as np

from bayesrl.inference.population import Normal, Population, empty_normal, set_normal
from bayesrl.inference.sampler.sites import Sites
from bayesrl.inference.small_matrices import cholesky, invert_lower
from bayesrl.jit import compiled, compiled_inline, thread_map


class Frame(NamedTuple):
    """One subject's coordinates: ``u = anchor + inverseᵀ e`` and ``e = rootᵀ (u − anchor)``."""

    anchor: np.ndarray
    root: np.ndarray  # the lower Cholesky factor of the approximate posterior's precision
    inverse: np.ndarray  # its inverse
    scratch: np.ndarray


@compiled
def empty_frame(n: int) -> Frame:
    """Allocate a frame for `set_frame` to fill."""
    return Frame(np.zeros(n), np.zeros((n, n)), np.zeros((n, n)), np.zeros(n))


@compiled_inline
def set_frame(sites: Sites, s: int, normal: Normal, mean: np.ndarray, frame: Frame) -> float:
    """Fill in a subject's frame, given their prior mean; return the volume of a unit of ``e``."""
    n, volume = len(frame.anchor), 1.0
    for d in range(n):
        for k in range(d + 1):
            frame.root[d, k] = normal.precision[d, k] + sites.precision[s, d, k]
    cholesky(frame.root)
    invert_lower(frame.root, frame.inverse)
    for d in range(n):
        volume *= frame.inverse[d, d]
        pull = sites.shift[s, d]
        for k in range(n):
            pull -= sites.precision[s, d, k] * mean[k]
        frame.anchor[d] = pull
    for d in range(n):
        frame.scratch[d] = 0.0
        for k in range(d + 1):
            frame.scratch[d] += frame.inverse[d, k] * frame.anchor[k]
    for d in range(n):
        frame.anchor[d] = mean[d] + unfold(frame, frame.scratch, d)
    return volume


@compiled_inline
def unfold(frame: Frame, residual: np.ndarray, d: int) -> float:
    """Give entry ``d`` of the offset from the anchor that a residual stands for."""
    total = 0.0
    for k in range(d, len(frame.anchor)):
        total += frame.inverse[k, d] * residual[k]
    return total


@compiled_inline
def set_residual(frame: Frame, effects: np.ndarray, residual: np.ndarray) -> None:
    """Standardise a subject's effects."""
    for d in range(len(residual)):
        residual[d] = 0.0
        for k in range(d, len(residual)):
            residual[d] += frame.root[k, d] * (effects[k] - frame.anchor[k])


@compiled
def _fill_residuals(
    population: Population, sites: Sites, group: np.ndarray, effects: np.ndarray, out: np.ndarray
) -> None:
    normal, frame = empty_normal(population), empty_frame(out.shape[2])
    for draw in range(len(group)):
        set_normal(population, group[draw], normal)
        for s in range(len(population.stratum)):
            set_frame(sites, s, normal, normal.mean[population.stratum[s]], frame)
            set_residual(frame, effects[draw, s], out[draw, s])


def residuals(
    population: Population, sites: Sites, group: np.ndarray, effects: np.ndarray, cores: int | None
) -> np.ndarray:
    """Standardise contiguous draws, ``group[draw, term]`` and ``effects[draw, subject, :]``."""
    out = np.empty((len(group), *sites.shift.shape))
    parts = [slice(first, first + 200) for first in range(0, len(group), 200)]
    thread_map(
        lambda p: _fill_residuals(population, sites, group[p], effects[p], out[p]), parts, cores
    )
    return out
