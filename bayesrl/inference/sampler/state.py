"""What a chain holds, and what tuning gives it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesrl.engine.trial_loop import LANES
from bayesrl.inference.population import Normal, Population, empty_normal
from bayesrl.inference.sampler.frames import Frame, empty_frame
from bayesrl.inference.sampler.mixtures import Mixtures
from bayesrl.inference.sampler.sites import Sites
from bayesrl.jit import compiled_inline

# The two kinds of subject step, and the three kinds of group move.
INDEPENDENT, LOCAL = 0, 1
SLICE, REFLECT, JOINT = 0, 1, 2
# A sweep is as many iterations as one filling of the queue lasts.
SWEEP = LANES - 1


class Proposals(NamedTuple):
    """How each subject is updated. Tuning sets it; it is constant while draws are kept."""

    sites: Sites
    mixtures: Mixtures  # of residuals
    history: np.ndarray  # [subject, point, varying effect]: earlier residuals
    rate: np.ndarray  # [subject, kind]: steps a sweep


class Moves(NamedTuple):
    """Curves through the group vector: ``(g + t · shift) · exp(t · stretch)``."""

    shift: np.ndarray  # [move, term]
    stretch: np.ndarray  # [move, term]
    centre: np.ndarray  # [term]: a typical group vector
    rate: np.ndarray  # [move, kind]: joint moves a sweep, and the others' shares
    following: float  # the chance that a sweep's queue is for the current group, which then waits
    centring: float  # the chance that any other sweep has centred moves after a turn


@dataclass(frozen=True)
class Tuning:
    """Everything that tuning decides.

    Attributes
    ----------
    proposals : Proposals
    moves : Moves
    thin : float
        Sweeps a draw.
    settled : bool
        Whether the window behind it mixed well enough to judge by.
    """

    proposals: Proposals
    moves: Moves
    thin: float
    settled: bool = False


class Queue(NamedTuple):
    """Each subject's position at the start of a sweep, and then their proposals for it."""

    points: np.ndarray  # [turn, subject, varying effect]
    log_likelihood: np.ndarray  # [turn, subject]
    weight: np.ndarray  # [turn, subject]: log(likelihood / proposal density)
    place: np.ndarray  # [subject]: the turn whose point they are at
    turn: np.ndarray  # [1]: the last one taken
    following: np.ndarray  # [1]: whether it was filled for the current group
    tally: np.ndarray  # [2]: the share of subjects who moved, and turns


class GroupScratch(NamedTuple):
    """Working space for group updates."""

    group: np.ndarray  # [term]
    normal: Normal
    size: np.ndarray  # [stratum]
    centre: np.ndarray  # [stratum, varying effect]: the subjects' mean
    scatter: np.ndarray  # about those means
    residuals: np.ndarray  # [subject, varying effect]
    inputs: np.ndarray  # [subject, effect, lane]
    outputs: np.ndarray  # [subject, lane]
    point: np.ndarray  # [effect]
    density: np.ndarray  # [lane + 1]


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
    n_subjects, n = len(population.stratum), len(population.sigma)
    n_effects = population.design.shape[1]
    return Chain(
        group=group,
        effects=np.zeros((n_subjects, n_effects)),
        log_likelihood=np.full(n_subjects, -np.inf),
        spacing=np.full(n_moves, 0.3),
        subject_tally=np.zeros((n_subjects, 2, 3)),
        move_tally=np.zeros((n_moves, 3, 2)),
        normal=empty_normal(population),
        inputs=np.zeros((n_effects, LANES)),
        outputs=np.zeros(LANES),
        density=np.zeros(LANES),
        residuals=np.zeros((n, LANES)),
        frame=empty_frame(n),
        noise=np.zeros(n),
    )


def new_queue(population: Population) -> Queue:
    """Allocate a queue whose turns are all taken."""
    n_subjects, n = len(population.stratum), len(population.sigma)
    return Queue(
        points=np.zeros((LANES, n_subjects, n)),
        log_likelihood=np.zeros((LANES, n_subjects)),
        weight=np.zeros((LANES, n_subjects)),
        place=np.zeros(n_subjects, np.int64),
        turn=np.array([SWEEP]),
        following=np.array([False]),
        tally=np.zeros(2),
    )


def new_scratch(population: Population) -> GroupScratch:
    """Allocate a chain's working space for group updates."""
    n_strata, n_effects, _ = population.design.shape
    n_subjects, n = len(population.stratum), len(population.sigma)
    return GroupScratch(
        group=np.zeros(len(population.family)),
        normal=empty_normal(population),
        size=np.bincount(population.stratum).astype(float),
        centre=np.zeros((n_strata, n)),
        scatter=np.zeros((n, n)),
        residuals=np.zeros((n_subjects, n)),
        inputs=np.zeros((n_subjects, n_effects, LANES)),
        outputs=np.zeros((n_subjects, LANES)),
        point=np.zeros(n_effects),
        density=np.zeros(LANES + 1),
    )


@compiled_inline
def repeats(rate: float, rng: np.random.Generator) -> int:
    """Round a rate at random, so that it is met on average."""
    return int(rate + rng.random())
