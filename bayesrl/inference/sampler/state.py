"""What a chain holds, and what tuning gives it."""

from typing import NamedTuple

import numpy as np

from bayesrl.engine.trial_loop import LANES
from bayesrl.inference.mixtures import Mixtures
from bayesrl.inference.population import Normal, Population, empty_normal
from bayesrl.inference.sampler.frames import Frame, empty_frame
from bayesrl.inference.sampler.sites import Sites
from bayesrl.jit import compiled_inline

# The two kinds of subject step, and the three kinds of group move.
INDEPENDENT, LOCAL = 0, 1
SLICE, REFLECT, JOINT = 0, 1, 2


class Proposals(NamedTuple):
    """How each subject is updated. Tuning sets it; it is constant while draws are kept."""

    sites: Sites
    mixtures: Mixtures  # of residuals
    history: np.ndarray  # [subject, point, varying effect]: earlier residuals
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
    frame: Frame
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
        empty_frame(len(population.sigma)),
        np.zeros(len(population.sigma)),
    )


@compiled_inline
def repeats(rate: float, rng: np.random.Generator) -> int:
    """Round a rate at random, so that it is met on average."""
    return int(rate + rng.random())
