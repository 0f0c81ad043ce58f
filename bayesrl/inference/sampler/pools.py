"""Pools of candidate values for each subject, scored once and used for many groups.

A subject's pool is their current value and fresh draws from a proposal. Weighted by likelihood over
proposal density, it stands in for their likelihood, and summing over it integrates the subject out.
Because the current value is in the pool, it is exact to move the group under that sum and then pick
each subject from their pool: ensemble MCMC (Neal 2011, arXiv:1101.0387), or conditional importance
sampling (Andrieu, Doucet & Holenstein 2010, JRSS B 72, 269-342).
"""

import math
from typing import NamedTuple

import numpy as np

from bayesrl.engine import lanes
from bayesrl.engine.calls import BoundLoop, run
from bayesrl.engine.lanes import load, store
from bayesrl.engine.trial_loop import LANES
from bayesrl.inference.hierarchy.population import Normal, Population
from bayesrl.inference.sampler.surrogates import (
    FLAT,
    N_FITTED,
    OVERALL,
    Surrogates,
    condition,
    unstandardise,
)
from bayesrl.jit import compiled_helper

# The proposal is a mixture of Student distributions, one for each surrogate times the group. Their
# tails bound the weights, so that no chain sticks far out. An even number, to draw from uniform
# numbers.
_DEGREES = 8
# Shares of the proposal. The flat surrogate gives the group itself, which finds modes not seen so
# far.
_OVERALL_SHARE, _FLAT_SHARE = 0.06, 0.08
# Each fitted surrogate keeps this share, in case the mixture underrates it under the current group.
_LEAST_SHARE = 0.015
_WEIGHED_SHARE = 1 - _OVERALL_SHARE - _FLAT_SHARE - N_FITTED * _LEAST_SHARE
# The log weight of a point that is impossible or not a number. Finite, so that sums stay defined.
IMPOSSIBLE = -1e12
# For `rotate`. Two half turns in one pool would come back to the start.
HALF_TURN, THIRD_TURN, MIRROR = 1 / 2, 1 / 3, 0.0


class Pools(NamedTuple):
    """Some subjects' pools, each a run of blocks of 8 points."""

    subjects: np.ndarray  # [row]
    stratum: np.ndarray  # [row]
    first: np.ndarray  # [row + 1]: where each pool's blocks begin
    points: np.ndarray  # [block, effect, lane]
    # [block, field, lane]: the log-likelihood, and the ratio of each component's likelihood to it
    scores: np.ndarray
    log_weight: np.ndarray  # [block, lane]: log(likelihood / proposal density / the pool's size)
    chance: np.ndarray  # [block, lane]: of being picked, under the group last weighed for
    log_marginal: np.ndarray  # [row]: the estimate of the subject's likelihood, given that group
    # [row]: the chance that two independent picks coincide; 1 over the effective size of the pool
    collision: np.ndarray
    place: np.ndarray  # [row]: the current value's place among all points, or -1


def new_pools(population: Population, blocks: np.ndarray) -> Pools:
    """Allocate ``blocks[subject]`` blocks for each subject; those with none get no pool."""
    subjects = np.flatnonzero(blocks)
    first = np.concatenate([[0], np.cumsum(blocks[subjects])]).astype(np.int64)
    sizes = population.design.shape[1], 1 + len(population.weights)
    points, scores = (np.zeros((first[-1], size, LANES)) for size in sizes)
    weights = np.zeros((2, first[-1], LANES))
    by_row = (*np.zeros((2, len(subjects))), np.zeros(len(subjects), np.int64))
    return Pools(subjects, population.stratum[subjects], first, points, scores, *weights, *by_row)


@compiled_helper
def fill(
    loop: BoundLoop,
    surrogates: Surrogates,
    normal: Normal,
    pools: Pools,
    current: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Draw and score pools that suit ``normal``.

    Each begins with ``current[row]``, unless that has no rows.
    """
    n, n_effects, points = len(normal.factor), normal.mean.shape[1], pools.points
    precision, root = lanes.zeros((n, n, LANES)), lanes.zeros((n, n, LANES))
    mean, centre = lanes.zeros((n_effects, LANES)), lanes.zeros((n, LANES))
    shares, heights = lanes.zeros((1, LANES)), lanes.zeros((1, LANES))
    student = math.lgamma((_DEGREES + n) / 2) - math.lgamma(_DEGREES / 2)
    # Without the powers of 2π, which the group's density in `weigh` also leaves out.
    student = math.exp(student - n / 2 * math.log(_DEGREES / 2))
    for d in range(n):
        for k in range(n):
            store(precision, (d, k), normal.precision[d, k])
    for row in range(len(pools.subjects)):
        s, first, end = pools.subjects[row], pools.first[row], pools.first[row + 1]
        for d in range(n_effects):
            store(mean, d, normal.mean[pools.stratum[row], d])
        for d in range(n):
            store(centre, d, load(surrogates.shift, (s, d)))
            for k in range(n):
                store(root, (d, k), load(surrogates.precision[s], (d, k)))
        determinant, peak = condition(root, centre, precision, mean)
        store(shares, 0, load(surrogates.log_height, s) + peak - lanes.log(determinant))
        _share_out(shares)
        pools.place[row] = LANES * first if len(current) else -1
        store(heights, 0, load(shares, 0) * determinant * (student * LANES * (end - first)))
        for block in range(first, end):
            own = points[block]
            _draw(root, centre, shares, mean, own, rng)
            for d in range(n if block == first and len(current) else 0):
                own[d, 0] = current[row, d]
            run(loop, s, own, pools.scores[block], LANES)
            density = _density(root, centre, heights, mean, own)
            log_weight = load(pools.scores, (block, 0)) - lanes.log(density)
            store(pools.log_weight, block, lanes.maximum(log_weight, IMPOSSIBLE))


@compiled_helper
def _share_out(shares: np.ndarray) -> None:
    """Turn the fitted surrogates' log masses into the proposal's shares."""
    shares[0, OVERALL] = shares[0, FLAT] = -math.inf
    masses = lanes.exp_of_negative(load(shares, 0) - lanes.highest(load(shares, 0)))
    store(shares, 0, masses * (_WEIGHED_SHARE / lanes.total(masses)) + _LEAST_SHARE)
    shares[0, OVERALL], shares[0, FLAT] = _OVERALL_SHARE, _FLAT_SHARE


@compiled_helper
def _draw(
    root: np.ndarray,
    centre: np.ndarray,
    shares: np.ndarray,
    mean: np.ndarray,
    points: np.ndarray,
    rng: np.random.Generator,
) -> None:
    n = len(root)
    roots, centres = lanes.zeros((n, n, LANES)), lanes.zeros((n, LANES))
    products = lanes.zeros((1, LANES))
    for lane in range(LANES):
        left, surrogate, product = rng.random(), 0, 1.0
        for earlier in range(LANES - 1):
            left -= shares[0, earlier]
            surrogate += left >= 0
        for _ in range(_DEGREES // 2):
            product *= 1 - rng.random()
        products[0, lane] = product
        for d in range(n):
            points[d, lane], centres[d, lane] = rng.standard_normal(), centre[d, surrogate]
            for k in range(d + 1):
                roots[d, k, lane] = root[d, k, surrogate]
    # Minus twice the log of such a product is chi-squared.
    width = lanes.sqrt(-0.5 * _DEGREES / lanes.log(load(products, 0)))
    for d in range(n):
        store(centres, d, load(centres, d) + width * load(points, d))
    unstandardise(roots, centres)
    for d in range(len(mean)):
        store(points, d, load(mean, d) + load(centres, d) if d < n else load(mean, d))


@compiled_helper
def _density(
    root: np.ndarray, centre: np.ndarray, heights: np.ndarray, mean: np.ndarray, points: np.ndarray
) -> np.ndarray:
    n, density = len(root), lanes.spread(0.0)
    gaps = lanes.zeros((n, LANES))
    for d in range(n):
        store(gaps, d, load(points, d) - load(mean, d))
    for surrogate in range(LANES):
        squares = lanes.spread(0.0)
        for d in range(n):
            residual = lanes.spread(-centre[d, surrogate])
            for k in range(d, n):
                residual += root[k, d, surrogate] * load(gaps, k)
            squares += residual * residual
        base = 1.0 / (1.0 + squares * (1 / _DEGREES))
        term = lanes.sqrt(base) if n % 2 else lanes.spread(1.0)
        for _ in range((_DEGREES + n) // 2):
            term *= base
        density += heights[0, surrogate] * term
    return density


@compiled_helper
def weigh(pools: Pools, normal: Normal, correlated: bool) -> float:
    """Set the chances and log marginals under a group, and give the sum of the latter."""
    points, chance, whitener = pools.points, pools.chance, normal.whitener
    n, log_determinant, everyone = len(whitener), 0.0, 0.0
    for d in range(n):
        log_determinant += math.log(whitener[d, d])
    for row in range(len(pools.subjects)):
        mean, first, end = normal.mean[pools.stratum[row]], pools.first[row], pools.first[row + 1]
        top, total = lanes.spread(-math.inf), lanes.spread(0.0)
        for block in range(first, end):
            log_chance = load(pools.log_weight, block)
            for d in range(n):
                white = lanes.spread(0.0)
                for k in range(0 if correlated else d, d + 1):
                    white += whitener[d, k] * (load(points, (block, k)) - mean[k])
                log_chance += -0.5 * white * white
            store(chance, block, log_chance)
            top = lanes.maximum(log_chance, top)
        highest = lanes.highest(top)
        for block in range(first, end):
            store(chance, block, lanes.exp_of_negative(load(chance, block) - highest))
            total += load(chance, block)
        mass = lanes.total(total)
        for block in range(first, end):
            store(chance, block, load(chance, block) * (1 / mass))
        pools.log_marginal[row] = highest + math.log(mass) + log_determinant
        everyone += pools.log_marginal[row]
    return everyone


@compiled_helper
def pick(pools: Pools, turn: float, effects: np.ndarray, rng: np.random.Generator) -> None:
    """Move each ``effects[row]`` within its pool, by the chances that `weigh` left."""
    chance = pools.chance
    for row in range(len(pools.subjects)):
        first, end, squares = pools.first[row], pools.first[row + 1], lanes.spread(0.0)
        for block in range(first, end):
            squares += load(chance, block) * load(chance, block)
        pools.collision[row] = lanes.total(squares)
        place = pools.place[row] = rotate(chance, first, end, pools.place[row], turn, rng.random())
        for d in range(effects.shape[1]):
            effects[row, d] = pools.points[place // LANES, d, place % LANES]


@compiled_helper
def rotate(
    chance: np.ndarray, first: int, end: int, place: int, turn: float, uniform: float
) -> int:
    """Go part of a turn round the cumulative distribution in some blocks of ``chance``.

    Unlike a fresh draw, this stays put only at a very likely point (Suwa & Todo 2010, Physical
    Review Letters 105, 120603). The turn `MIRROR` goes to the opposite quantile instead. From the
    place -1, it is a fresh draw.
    """
    left = uniform
    if place >= 0:
        left = turn + uniform * chance[place // LANES, place % LANES]
        for earlier in range(LANES * first, place):
            left += chance[earlier // LANES, earlier % LANES]
        left = 1 - left if turn == MIRROR else left - int(left)
    block, lane = first, 0
    while block + 1 < end and left >= lanes.total(load(chance, block)):
        left -= lanes.total(load(chance, block))
        block += 1
    for earlier in range(LANES - 1):
        left -= chance[block, earlier]
        lane += left >= 0
    return LANES * block + lane
