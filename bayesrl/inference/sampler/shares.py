"""Moves of a mixture's shares, with subjects summed over their pools and their components.

Pools keep each component's likelihood, so these moves need no new one. They are slice sampling with
stepping out (Neal 2003, Annals of Statistics 31, 705-767), which needs no tuning.
"""

import math

import numpy as np

from bayesrl.engine import lanes
from bayesrl.engine.lanes import load, store
from bayesrl.inference.hierarchy.population import Population, log_prior
from bayesrl.inference.sampler.pools import IMPOSSIBLE, Pools
from bayesrl.inference.sampler.state import Chain, Geometry, Tally
from bayesrl.jit import compiled_helper

# A slice is sought in steps of this many posterior SDs, and no more than this many of them.
_WIDTH, _MOST_STEPS = 2.5, 12
# Shrinking ends at once in exact arithmetic; this many tries guard against a density that is NaN.
_MOST_TRIES = 60
_LEAST = 1e-300


@compiled_helper
def update_shares(
    population: Population, geometry: Geometry, chain: Chain, tally: Tally, rng: np.random.Generator
) -> None:
    """Move the weights' coefficients, and leave the pools weighed for the result."""
    pools, group, masses = chain.pools, chain.group, chain.masses
    for row in range(len(masses)):
        for k in range(masses.shape[1]):
            mass = lanes.spread(0.0)
            for block in range(pools.first[row], pools.first[row + 1]):
                ratio = lanes.maximum(load(pools.scores, (block, 1 + k)), 0.0)
                store(pools.scores, (block, 1 + k), ratio)
                mass += ratio * load(pools.chance, block)
            masses[row, k] = lanes.total(mass)
    step = lanes.zeros((len(group),))
    for i in range(len(group)):
        if geometry.sliced[i]:
            for j in range(len(group)):
                step[j] = geometry.shift[i, j] * geometry.sliced[j]
            distance = _slice(population, chain, step, rng)
            tally.hamiltonian[i] += distance * distance
            for j in range(len(group)):
                group[j] += distance * step[j]
    _log_density(population, chain, step, 0.0)
    _reweigh(population, pools, chain)


@compiled_helper
def _slice(
    population: Population, chain: Chain, step: np.ndarray, rng: np.random.Generator
) -> float:
    level = _log_density(population, chain, step, 0.0) + math.log(1 - rng.random())
    ends, first = lanes.zeros((2,)), int(_MOST_STEPS * rng.random())
    ends[0] = -_WIDTH * rng.random()
    ends[1] = ends[0] + _WIDTH
    for side in range(2):
        for _ in range(_MOST_STEPS - 1 - first if side else first):
            if not _log_density(population, chain, step, ends[side]) > level:
                break
            ends[side] += _WIDTH if side else -_WIDTH
    for _ in range(_MOST_TRIES):
        distance = ends[0] + (ends[1] - ends[0]) * rng.random()
        if _log_density(population, chain, step, distance) >= level:
            return distance
        ends[int(distance > 0)] = distance
    return 0.0


@compiled_helper
def _log_density(population: Population, chain: Chain, step: np.ndarray, distance: float) -> float:
    """Give the log density at some distance, and leave each stratum's shares in the chain."""
    design, shares, masses = population.design, chain.shares, chain.masses
    point, unused = lanes.zeros((len(step),)), lanes.zeros((len(step),))
    for j in range(len(step)):
        point[j] = chain.group[j] + distance * step[j]
    for stratum in range(len(shares)):
        whole = 0.0
        for k in range(shares.shape[1]):
            log_weight = 0.0
            for j in range(design.shape[2]):
                log_weight += design[stratum, population.weights[k], j] * point[j]
            chain.normal.mean[stratum, population.weights[k]] = log_weight
            shares[stratum, k] = math.exp(log_weight)
            whole += shares[stratum, k]
        for k in range(shares.shape[1]):
            shares[stratum, k] /= whole
    density = log_prior(population, point, unused)
    for s in range(len(masses)):
        mass = 0.0
        for k in range(shares.shape[1]):
            mass += shares[population.stratum[s], k] * masses[s, k]
        density += math.log(mass)
    return density


@compiled_helper
def _reweigh(population: Population, pools: Pools, chain: Chain) -> None:
    for row in range(len(chain.masses)):
        stratum, mass = population.stratum[row], _LEAST
        shares = chain.shares[stratum]
        for k in range(len(shares)):
            mass += shares[k] * chain.masses[row, k]
        for block in range(pools.first[row], pools.first[row + 1]):
            gain = lanes.spread(_LEAST)
            for k in range(len(shares)):
                gain += shares[k] * load(pools.scores, (block, 1 + k))
            for k in range(len(shares)):
                store(pools.scores, (block, 1 + k), load(pools.scores, (block, 1 + k)) / gain)
                weight = population.weights[k]
                store(pools.points, (block, weight), chain.normal.mean[stratum, weight])
            store(pools.chance, block, load(pools.chance, block) * gain / mass)
            log_weight = load(pools.log_weight, block) + lanes.log(gain)
            store(pools.log_weight, block, lanes.maximum(log_weight, IMPOSSIBLE))
