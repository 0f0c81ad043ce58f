"""Updates of the group vector with subjects held still, which need no likelihood."""

import math

import numpy as np

from bayesrl.inference.population import Population, log_prior, set_normal
from bayesrl.inference.sampler.state import REFLECT, SLICE, Chain, GroupScratch, Moves
from bayesrl.inference.small_matrices import copy, distance
from bayesrl.jit import compiled_helper, compiled_inline

_SLICE_WIDTH = 2.0
_SLICE_STEPS = 40


@compiled_helper
def centred_moves(
    population: Population, moves: Moves, chain: Chain, work: GroupScratch, rng: np.random.Generator
) -> None:
    """Take each move once with the subjects held still, as a reflection or a slice."""
    summarise_subjects(population, chain.effects, work)
    for move in range(len(moves.rate)):
        kind = rng.random()
        if kind < moves.rate[move, REFLECT]:
            _reflect(population, moves, move, chain, work, rng)
        elif kind < moves.rate[move, REFLECT] + moves.rate[move, SLICE]:
            _slice(population, moves, move, chain, work, rng)


@compiled_inline
def displace(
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


@compiled_helper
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


@compiled_inline
def centred_density(
    population: Population, moves: Moves, move: int, t: float, group: np.ndarray, work: GroupScratch
) -> float:
    """Give the log density of the group and the summarised subjects, ``t`` along a move."""
    density = displace(population, moves, move, t, group, work)
    normal, squares = work.normal, 0.0
    for stratum in range(len(work.size)):
        gap = distance(normal.whitener, work.centre[stratum], normal.mean[stratum])
        squares += work.size[stratum] * gap
    for d in range(len(work.scatter)):
        for k in range(d + 1):
            squares += (1 if k == d else 2) * normal.precision[d, k] * work.scatter[d, k]
    return density - 0.5 * squares


@compiled_helper
def _slice(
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


@compiled_helper
def _reflect(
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
    found = work.density
    # Two Newton steps on three points each, and then both sides of the mirror.
    for i in range(8):
        t = mode + 0.7 * (i % 3 - 1) if i < 6 else 2 * mode * (i - 6)
        found[i % 3] = centred_density(population, moves, move, t, group, work)
        if i % 3 == 2:
            mode += 0.35 * (found[2] - found[0]) / (2 * found[1] - found[0] - found[2])
    if found[1] > found[0] - rng.standard_exponential():
        copy(work.group, group)
        chain.move_tally[move, REFLECT, 0] += 4 * mode * mode
    chain.move_tally[move, REFLECT, 1] += 1
