"""Updates of the group vector: with subjects held still, and with subjects carried along.

The first kind needs no likelihood but stalls where the data say little about a subject. The second
is the reverse, so the two are interwoven (Yu & Meng 2011).
"""

import math
from typing import NamedTuple

import numpy as np

from bayesrl.engine.kernel import Bound, run
from bayesrl.engine.trial_loop import LANES
from bayesrl.inference.population import (
    Normal,
    Population,
    copy,
    distance,
    empty_normal,
    log_prior,
    set_normal,
)
from bayesrl.inference.sampler.frames import Frame, set_frame, set_residual, unfold
from bayesrl.inference.sampler.sites import Sites
from bayesrl.inference.sampler.state import JOINT, REFLECT, SLICE, Chain, Moves, Proposals
from bayesrl.jit import compiled, compiled_in_place, compiled_inline

_SLICE_WIDTH = 2.0
_SLICE_STEPS = 40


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


@compiled
def group_scratch(population: Population) -> GroupScratch:
    """Allocate the working space."""
    n_strata, n_effects, _ = population.design.shape
    n_subjects, n = len(population.stratum), len(population.sigma)
    count = np.zeros(n_strata)
    for stratum in population.stratum:
        count[stratum] += 1
    return GroupScratch(
        np.zeros(len(population.family)),
        empty_normal(population),
        count,
        np.zeros((n_strata, n)),
        np.zeros((n, n)),
        np.zeros((n_subjects, n)),
        np.zeros((n_subjects, n_effects, LANES)),
        np.zeros((n_subjects, LANES)),
        np.zeros(n_effects),
        np.zeros(LANES + 1),
    )


@compiled_inline
def _displace(
    population: Population, moves: Moves, move: int, t: float, group: np.ndarray, work: GroupScratch
) -> float:
    """Go ``t`` along a move. Give the prior, the Jacobian and the subjects' normalising term."""
    log_jacobian = 0.0
    for j in range(len(group)):
        work.group[j] = group[j] + t * moves.shift[move, j]
        if moves.stretch[move, j] != 0:
            work.group[j] *= math.exp(t * moves.stretch[move, j])
            log_jacobian += t * moves.stretch[move, j]
    log_determinant = set_normal(population, work.group, work.normal)
    normaliser = len(population.stratum) * log_determinant
    return log_prior(population, work.group) + log_jacobian - normaliser


@compiled_in_place
def summarise_subjects(population: Population, effects: np.ndarray, work: GroupScratch) -> None:
    """Take the statistics that centred moves need, so that those do not loop over subjects."""
    centre, n = work.centre, len(work.scatter)
    centre.fill(0.0)
    work.scatter.fill(0.0)
    for s, stratum in enumerate(population.stratum):
        for d in range(n):
            centre[stratum, d] += effects[s, d] / work.size[stratum]
    for s, stratum in enumerate(population.stratum):
        for d in range(n):
            for k in range(n):
                gap = effects[s, k] - centre[stratum, k]
                work.scatter[d, k] += (effects[s, d] - centre[stratum, d]) * gap


@compiled_in_place
def centred_density(
    population: Population, moves: Moves, move: int, t: float, group: np.ndarray, work: GroupScratch
) -> float:
    """Give the log density of the group and the summarised subjects, ``t`` along a move."""
    density = _displace(population, moves, move, t, group, work)
    normal, squares = work.normal, 0.0
    for stratum in range(len(work.size)):
        gap = distance(normal.whitener, work.centre[stratum], normal.mean[stratum])
        squares += work.size[stratum] * gap
    for d in range(len(work.scatter)):
        for k in range(d + 1):
            squares += (1 if k == d else 2) * normal.precision[d, k] * work.scatter[d, k]
    return density - 0.5 * squares


@compiled_in_place
def slice_move(
    population: Population,
    moves: Moves,
    move: int,
    chain: Chain,
    work: GroupScratch,
    rng: np.random.Generator,
) -> None:
    """Slice sample along a move (Neal 2003), with the subjects as summarised."""
    group = chain.group
    level = centred_density(population, moves, move, 0.0, group, work) - rng.standard_exponential()
    if not math.isfinite(level):
        return
    low = -_SLICE_WIDTH * rng.random()
    high = low + _SLICE_WIDTH
    down = int(_SLICE_STEPS * rng.random())
    for _ in range(down):
        if not centred_density(population, moves, move, low, group, work) > level:
            break
        low -= _SLICE_WIDTH
    for _ in range(_SLICE_STEPS - 1 - down):
        if not centred_density(population, moves, move, high, group, work) > level:
            break
        high += _SLICE_WIDTH
    t = low + (high - low) * rng.random()
    while not centred_density(population, moves, move, t, group, work) >= level:
        low, high = (t, high) if t < 0 else (low, t)
        t = low + (high - low) * rng.random()
    copy(work.group, group)
    chain.move_tally[move, SLICE, 0] += t * t
    chain.move_tally[move, SLICE, 1] += 1


@compiled_in_place
def reflect_move(
    population: Population,
    moves: Moves,
    move: int,
    chain: Chain,
    work: GroupScratch,
    rng: np.random.Generator,
) -> None:
    """Propose the mirror image about the conditional mode, along a move without stretch.

    This over-relaxation (Adler 1981) goes twice as far as a fresh draw, for no likelihood. The mode
    is sought from a fixed point of the line, so it is the same from either side of the mirror.
    """
    group, along, length = chain.group, 0.0, 0.0
    for j in range(len(group)):
        along += (moves.centre[j] - group[j]) * moves.shift[move, j]
        length += moves.shift[move, j] ** 2
    mode = along / length
    for _ in range(2):
        low = centred_density(population, moves, move, mode - 0.7, group, work)
        middle = centred_density(population, moves, move, mode, group, work)
        high = centred_density(population, moves, move, mode + 0.7, group, work)
        mode += 0.35 * (high - low) / (2 * middle - low - high)
    level = centred_density(population, moves, move, 0.0, group, work) - rng.standard_exponential()
    if centred_density(population, moves, move, 2 * mode, group, work) > level:
        copy(work.group, group)
        chain.move_tally[move, REFLECT, 0] += 4 * mode * mode
    chain.move_tally[move, REFLECT, 1] += 1


@compiled_in_place
def joint_move(
    kernel: Bound,
    population: Population,
    tuned: tuple[Proposals, Moves],
    move: int,
    chain: Chain,
    work: GroupScratch,
    rng: np.random.Generator,
) -> float:
    """Move the group with every subject's residual fixed, by a Gibbs choice among 9 points.

    The points are evenly spaced along the move, and the current one has a random place among them.
    Returns the variance of the choice in units of the spacing, which tunes the spacing.
    """
    proposals, moves = tuned
    spacing = chain.spacing[move] * (0.6 + 0.8 * rng.random())
    here = int((LANES + 1) * rng.random())
    set_normal(population, chain.group, chain.normal)
    standing = 0.0
    for s, stratum in enumerate(population.stratum):
        mean = chain.normal.mean[stratum]
        standing += math.log(set_frame(proposals.sites, s, chain.normal, mean, chain.frame))
        standing -= 0.5 * distance(chain.normal.whitener, chain.effects[s], mean)
        set_residual(chain.frame, chain.effects[s], work.residuals[s])

    for place in range(LANES + 1):
        work.density[place] = _displace(
            population, moves, move, (place - here) * spacing, chain.group, work
        )
        if place == here:
            work.density[place] += standing
        else:
            lane = place - (place > here)
            work.density[place] += _carry(population, proposals.sites, lane, chain.frame, work)
    for s in range(len(chain.effects)):
        run(kernel, s, work.inputs[s], work.outputs[s], LANES)
        for lane in range(LANES):
            work.density[lane + (lane >= here)] += work.outputs[s, lane] - chain.log_likelihood[s]

    place, variance = _choose(work.density, here, rng)
    t = (place - here) * spacing
    if place != here:
        _displace(population, moves, move, t, chain.group, work)
        copy(work.group, chain.group)
        lane = place - (place > here)
        for s in range(len(chain.effects)):
            chain.log_likelihood[s] = work.outputs[s, lane]
            for d in range(len(work.point)):
                chain.effects[s, d] = work.inputs[s, d, lane]
    chain.move_tally[move, JOINT, 0] += t * t
    chain.move_tally[move, JOINT, 1] += 1
    return variance


@compiled_inline
def _carry(
    population: Population, sites: Sites, lane: int, frame: Frame, work: GroupScratch
) -> float:
    """Place the subjects under ``work.normal``; give their log density and the Jacobian."""
    normal, total = work.normal, 0.0
    for s, stratum in enumerate(population.stratum):
        mean = normal.mean[stratum]
        total += math.log(set_frame(sites, s, normal, mean, frame))
        for d in range(len(mean)):
            varies = d < len(frame.anchor)
            point = frame.anchor[d] + unfold(frame, work.residuals[s], d) if varies else mean[d]
            work.inputs[s, d, lane] = work.point[d] = point
        total -= 0.5 * distance(normal.whitener, work.point, mean)
    return total


@compiled_inline
def _choose(density: np.ndarray, here: int, rng: np.random.Generator) -> tuple[int, float]:
    """Pick a place in proportion to exp(density); NaN counts as impossible."""
    highest = density[here]
    for value in density:
        highest = value if value > highest else highest
    chosen, total, first, second = here, 0.0, 0.0, 0.0
    for place in range(len(density)):
        weight = math.exp(density[place] - highest)
        if weight > 0:
            total += weight
            first += weight * place
            second += weight * place * place
            chosen = place if rng.random() * total < weight else chosen
    return chosen, second / total - (first / total) ** 2
