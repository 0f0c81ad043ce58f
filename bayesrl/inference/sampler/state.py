"""What a chain holds, and what tuning gives it.

Proposals work on a subject's *residual* ``e``, where for each effect

    u = w · mean + (1 − w) · typical mean + sigma^w · e.

The weight ``w`` is the share of the subject's posterior that the group decides. At 0 this is the
centred form and at 1 the non-centred form (Papaspiliopoulos, Roberts & Sköld 2007), so the
posterior of ``e`` changes little as the group moves, whether the data say much or nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesrl.engine.trial_loop import LANES
from bayesrl.inference.mixtures import Mixtures
from bayesrl.inference.population import Normal, Population, empty_normal
from bayesrl.jit import compiled_inline

# The two kinds of subject step, and the three kinds of group move.
INDEPENDENT, LOCAL = 0, 1
SLICE, REFLECT, JOINT = 0, 1, 2


class Proposals(NamedTuple):
    """How each subject is updated. Tuning sets it; it is constant while draws are kept."""

    pooling: np.ndarray  # [subject, varying effect]: w
    typical_mean: np.ndarray  # [stratum, effect]
    mixtures: Mixtures
    history: np.ndarray  # [subject, point, varying effect]: earlier residuals
    spread: np.ndarray  # [subject, varying effect]: their standard deviation
    rate: np.ndarray  # [subject, kind]: steps an iteration


class Moves(NamedTuple):
    """Curves through the group vector: ``(g + t · shift) · exp(t · stretch)``."""

    shift: np.ndarray  # [move, term]
    stretch: np.ndarray  # [move, term]
    centre: np.ndarray  # [term]: a typical group vector
    rate: np.ndarray  # [move, kind]: moves an iteration


class Chain(NamedTuple):
    """One chain's position, its tallies for tuning, and its scratch space."""

    group: np.ndarray  # [term]
    effects: np.ndarray  # [subject, effect]
    log_likelihood: np.ndarray  # [subject]
    spacing: np.ndarray  # [move]: between the points of a joint move
    subject_tally: np.ndarray  # [subject, kind]: squared jumps, kernel calls, steps
    move_tally: np.ndarray  # [move, kind]: squared jumps, moves
    normal: Normal
    inputs: np.ndarray  # [effect, lane]
    outputs: np.ndarray  # [lane]
    density: np.ndarray  # [lane]
    residuals: np.ndarray  # [varying effect, lane]
    anchor: np.ndarray  # [varying effect]
    scale: np.ndarray  # [varying effect]
    noise: np.ndarray  # [varying effect]


def new_chain(population: Population, group: np.ndarray, n_moves: int) -> Chain:
    """Allocate a chain at a group vector. Its subjects are not yet placed."""
    n_subjects, n_effects = len(population.stratum), population.design.shape[1]
    return Chain(
        group,
        np.zeros((n_subjects, n_effects)),
        np.full(n_subjects, -np.inf),
        np.full(n_moves, 0.3),
        np.zeros((n_subjects, 2, 3)),
        np.zeros((n_moves, 3, 2)),
        empty_normal(population),
        np.zeros((n_effects, LANES)),
        np.zeros(LANES),
        np.zeros(LANES),
        np.zeros((len(population.sigma), LANES)),
        *(np.zeros(len(population.sigma)) for _ in range(3)),
    )


@compiled_inline
def frame(pooling: float, mean: float, typical: float, log_sigma: float) -> tuple[float, float]:
    """Give the anchor and scale in ``u = anchor + scale · e``."""
    return typical + pooling * (mean - typical), math.exp(pooling * log_sigma)


@compiled_inline
def repeats(rate: float, rng: np.random.Generator) -> int:
    """Round a rate at random, so that it is met on average."""
    return int(rate + rng.random())
