"""Moves of the group that carry the subjects along.

Pools hold the group back where the data say little about single subjects, as with an SD near zero.
Here each subject keeps their *residual*: their position standardised by an approximation of their
posterior given the group. With no data that is the non-centred form, with plenty the centred form,
and in between a partial one (Papaspiliopoulos, Roberts & Sköld 2007, Statistical Science 22,
59-73). Parameters that all subjects share move in this way alone.
"""

import math

import numpy as np

from bayesrl.engine import lanes
from bayesrl.engine.calls import BoundLoop, run
from bayesrl.engine.lanes import load, store
from bayesrl.engine.trial_loop import LANES
from bayesrl.inference.hierarchy.population import Population, log_prior, set_normal
from bayesrl.inference.sampler.pools import HALF_TURN, MIRROR, rotate
from bayesrl.inference.sampler.state import Chain, Geometry
from bayesrl.inference.sampler.surrogates import Surrogate, condition, unstandardise
from bayesrl.jit import compiled_helper

# The spacing varies by this share, so that a chain is not held to one grid.
_JITTER = 0.4
# Tuning spaces the points one conditional SD apart, but no more than this many posterior SDs.
_WIDEST = 3.0
# With a smaller spacing the residuals hold the group back, and it goes as far as it can, to the
# mirror image. With a larger one that would leave its distance from the centre unchanged.
_NARROW = 0.6
# An impossible point's chance comes out below this.
_IMPOSSIBLE = 1e-300
# The squared distance to a point, in spacings, that this comes to; the rate at which the spacing
# adapts; and a ratio that limits how fast it can shrink.
_SQUARE, _ADAPTATION, _LEAST_RATIO = 1.5, 0.25, 0.05


@compiled_helper
def transport_move(
    loop: BoundLoop,
    population: Population,
    geometry: Geometry,
    direction: int,
    adapting: bool,
    chain: Chain,
    rng: np.random.Generator,
) -> float:
    """Choose among 8 evenly spaced points along a direction; give the distance moved.

    The current point has a random place among them. The pools' memory is overwritten.
    """
    group, normal, n = chain.group, chain.normal, len(population.sigma)
    spacing = chain.spacing[direction] * (1 + _JITTER * (2 * rng.random() - 1))
    here, order = int(LANES * rng.random()), geometry.order[direction]
    point, unused = lanes.zeros((len(group),)), lanes.zeros((len(group),))
    groups, precision = lanes.zeros((len(group), LANES)), lanes.zeros((n, n, LANES))
    density = lanes.zeros((1, LANES))
    for lane in range(LANES):
        log_jacobian = _displace(
            population, geometry, direction, (lane - here) * spacing, group, point
        )
        for j in range(len(group)):
            groups[j, lane] = point[j]
        normaliser = len(population.stratum) * set_normal(population, point, normal)
        density[0, lane] = log_prior(population, point, unused) + log_jacobian - normaliser
        for d in range(n):
            for k in range(d + 1):
                precision[d, k, lane] = normal.precision[order[d], order[k]]
    carried = _carry(loop, population, geometry.surrogate, order, groups, precision, here, chain)
    store(density, 0, lanes.maximum(load(density, 0) + carried, -math.inf))
    if not lanes.highest(load(density, 0)) > -math.inf:
        return 0.0

    weights = lanes.exp_of_negative(load(density, 0) - lanes.highest(load(density, 0)))
    store(density, 0, weights / lanes.total(weights))
    turn = MIRROR if chain.spacing[direction] < _NARROW else HALF_TURN
    there = rotate(density, np.int64(0), np.int64(1), here, turn, rng.random())
    # Rounding can carry the mirror image of a hopeless point on to an impossible one.
    there = there if density[0, there] > _IMPOSSIBLE else here
    for j in range(len(group)):
        group[j] = groups[j, there]
    for s in range(len(chain.effects)):
        for d in range(chain.effects.shape[1]):
            chain.effects[s, d] = chain.pools.points[s, d, there]
    if adapting:
        # Twice the variance in equilibrium, and more on the way there, when steps should be long.
        square = 0.0
        for lane in range(LANES):
            square += density[0, lane] * (lane - here) * (lane - here)
        change = math.exp(_ADAPTATION * math.log(max(square / _SQUARE, _LEAST_RATIO)))
        chain.spacing[direction] = min(chain.spacing[direction] * change, _WIDEST)
    return (there - here) * spacing


@compiled_helper
def _displace(
    population: Population,
    geometry: Geometry,
    direction: int,
    distance: float,
    group: np.ndarray,
    point: np.ndarray,
) -> float:
    """Set a point along a direction, and give the log Jacobian; an SD below zero has none."""
    log_jacobian = 0.0
    for j in range(len(group) - 1, -1, -1):
        step, scale = distance * geometry.shift[direction, j], population.scaled_by[j]
        point[j] = group[j] + step
        if geometry.is_log[j]:
            ratio = 1 + step * math.exp(-group[j])
            point[j] = group[j] + math.log(ratio) if ratio > 0 else group[j]
            log_jacobian -= point[j] - group[j] if ratio > 0 else math.inf
        elif direction >= len(group) and scale >= 0:
            point[j] = group[j] * math.exp(point[scale] - group[scale])
            log_jacobian += point[scale] - group[scale]
    return log_jacobian


@compiled_helper
def _carry(
    loop: BoundLoop,
    population: Population,
    surrogate: Surrogate,
    order: np.ndarray,
    groups: np.ndarray,
    precision: np.ndarray,
    here: int,
    chain: Chain,
) -> np.ndarray:
    """Place the subjects under each lane's group; give their log density, with the Jacobian."""
    design, n, density = population.design, len(precision), lanes.spread(0.0)
    root, centre = lanes.zeros((n, n, LANES)), lanes.zeros((n, LANES))
    mean, likelihood = lanes.zeros((design.shape[1], LANES)), chain.pools.scores[0]
    for s in range(len(population.stratum)):
        points, stratum = chain.pools.points[s], population.stratum[s]
        for d in range(len(mean)):
            value = lanes.spread(0.0)
            for j in range(design.shape[2]):
                value += design[stratum, order[d], j] * load(groups, j)
            store(mean, d, value)
            store(points, order[d], value)
        for d in range(n):
            shift = lanes.spread(surrogate.shift[s, order[d]])
            for shared in range(n, len(mean)):
                shift -= surrogate.precision[s, order[d], shared] * load(mean, shared)
            store(centre, d, shift)
            for k in range(n):
                store(root, (d, k), surrogate.precision[s, order[d], order[k]])
        density -= lanes.log(condition(root, centre, precision, mean)[0])
        for d in range(n):
            residual = -centre[d, here]
            for k in range(d, n):
                residual += root[k, d, here] * (chain.effects[s, order[k]] - mean[k, here])
            store(centre, d, load(centre, d) + residual)
        unstandardise(root, centre)
        for d in range(n):
            store(points, order[d], load(mean, d) + load(centre, d))
            pull = 0.5 * load(precision, (d, d)) * load(centre, d)
            for k in range(d):
                pull += load(precision, (d, k)) * load(centre, k)
            density -= pull * load(centre, d)
        run(loop, s, points, likelihood, LANES)
        density += load(likelihood, 0)
    return density
