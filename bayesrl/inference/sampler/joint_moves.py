"""Updates of the group vector that carry the subjects along.

Centred moves stall where the data say little about a subject, and these where they say much, so
the two are interwoven (Yu & Meng 2011).
"""

import math

import numpy as np

from bayesrl.engine.kernel import Bound, run
from bayesrl.engine.trial_loop import LANES
from bayesrl.inference.population import Population, set_normal
from bayesrl.inference.sampler.centred_moves import displace
from bayesrl.inference.sampler.frames import Frame, set_frame, set_residual, unfold
from bayesrl.inference.sampler.sites import Sites
from bayesrl.inference.sampler.state import JOINT, Chain, GroupScratch, Moves, Proposals
from bayesrl.inference.small_matrices import copy, distance
from bayesrl.jit import compiled_helper, compiled_inline


@compiled_helper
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
        standing += chain.log_likelihood[s]
        set_residual(chain.frame, chain.effects[s], work.residuals[s])

    for place in range(LANES + 1):
        work.density[place] = displace(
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
            work.density[lane + (lane >= here)] += work.outputs[s, lane]

    place, variance = _choose(work.density, here, rng)
    t = (place - here) * spacing
    if place != here:
        displace(population, moves, move, t, chain.group, work)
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
    highest = -math.inf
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
