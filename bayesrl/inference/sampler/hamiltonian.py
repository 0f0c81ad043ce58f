"""Hamiltonian Monte Carlo on the group, with subjects integrated over their pools.

See Neal (2011), "MCMC using Hamiltonian dynamics". The gradient is that of normal densities at
points whose likelihoods are known, so it is cheap, and exists for models that have none themselves.
"""

import math

import numpy as np

from bayesrl.engine import lanes
from bayesrl.engine.lanes import load, store
from bayesrl.engine.trial_loop import LANES
from bayesrl.inference.hierarchy.population import Population, log_prior, set_normal
from bayesrl.inference.sampler.pools import weigh
from bayesrl.inference.sampler.state import Chain, Geometry, Tally
from bayesrl.inference.sampler.tether import CURVATURE, PRECISION, READING, UNIT
from bayesrl.jit import compiled_helper

# Paths are angles of a harmonic oscillation. A quarter turn gives an independent draw, given the
# pools. Going further offsets their pull towards the last draw (Adler 1981), up to this angle.
_PATH = 2.6
# Each step size is within this share of the tuned one, so that no path length resonates.
_JITTER = 0.2
# With smaller steps the path is cut short, as a poor tuning is not worth long paths.
_MOST_STEPS = 12
# The acceptance rate that the step size aims at, and the rate at which it adapts.
_ACCEPTANCE, _ADAPTATION = 0.85, 0.25


@compiled_helper
def hamiltonian_update(
    population: Population,
    geometry: Geometry,
    adapting: bool,
    chain: Chain,
    tally: Tally,
    rng: np.random.Generator,
) -> None:
    """Move the group along its free directions, and leave the pools weighed for the result."""
    group, n = chain.group, len(chain.group)
    shift = lanes.zeros((n, n))
    position, gradient, travelled = lanes.zeros((n,)), lanes.zeros((n,)), lanes.zeros((n,))
    momentum, steps = lanes.zeros((n,)), lanes.zeros((n,))
    n_steps = min(int(_PATH / chain.step[0]) + 1, _MOST_STEPS)
    step = min(chain.step[0], _PATH / n_steps) * (1 + _JITTER * (2 * rng.random() - 1))
    change = 0.0
    for i in range(n):
        curvature = 1.0
        for j in range(n):
            shift[i, j] = geometry.shift[i, j] * chain.tether[UNIT, j]
            curvature += shift[i, j] * shift[i, j] * chain.tether[CURVATURE, j]
        # The pools and the tether hold 1 − 1 / curvature of the variance, which this angle cancels.
        angle = min(math.acos(max(1 - curvature, -1.0)), _PATH)
        steps[i] = geometry.free[i] * step * angle / _PATH / math.sqrt(curvature)
        position[i], momentum[i] = group[i], rng.standard_normal()
        change += 0.5 * momentum[i] * momentum[i]
    for leap in range(n_steps + 1):
        density = log_density(population, chain, position, gradient)
        change += density if leap == n_steps else -density if leap == 0 else 0.0
        for i in range(n):
            force = 0.0
            for j in range(n):
                force += shift[i, j] * gradient[j]
            momentum[i] += (1.0 if 0 < leap < n_steps else 0.5) * steps[i] * force
            if leap == n_steps:
                change -= 0.5 * momentum[i] * momentum[i]
                continue
            travelled[i] += steps[i] * momentum[i]
            for j in range(n):
                position[j] += steps[i] * momentum[i] * shift[i, j]
        if not density > -math.inf:
            change = -math.inf
            break
    acceptance = math.exp(min(change, 0.0)) if change == change else 0.0
    if rng.random() < acceptance:
        for i in range(n):
            group[i] = position[i]
            tally.hamiltonian[i] += travelled[i] * travelled[i]
    else:
        log_density(population, chain, group, gradient)
    tally.updates[0] += 1
    if adapting:
        chain.step[0] = min(chain.step[0] * math.exp(_ADAPTATION * (acceptance - _ACCEPTANCE)), 1.0)


@compiled_helper
def log_density(
    population: Population, chain: Chain, group: np.ndarray, gradient: np.ndarray
) -> float:
    """Give the log density of a group, given the pools and the tether, and set its gradient."""
    normal, pull, design = chain.normal, chain.pull, population.design
    n, correlated = len(normal.factor), population.first_correlation < len(group)
    set_normal(population, group, normal)
    density = log_prior(population, group, gradient) + weigh(chain.pools, normal, correlated)
    for j in range(len(group)):
        gap = group[j] - chain.tether[READING, j]
        density -= 0.5 * chain.tether[PRECISION, j] * gap * gap
        gradient[j] -= chain.tether[PRECISION, j] * gap

    # The gradient of a log marginal is the mean gradient over the pool (Fisher's identity).
    scatter = lanes.zeros((n, n, LANES))
    _moments(chain, correlated, scatter)
    for stratum in range(len(design)):
        for d in range(n):
            slope = 0.0
            for k in range(d, n if correlated else d + 1):
                slope += normal.whitener[k, d] * pull[stratum, k]
            for j in range(design.shape[2]):
                gradient[j] += slope * design[stratum, d, j]
    # A row of the factor is its SD times a unit vector, which each partial correlation turns.
    for row in range(n):
        later, length = 0.0, 0.0
        for column in range(row, -1 if correlated else row - 1, -1):
            slope = -len(population.stratum) * normal.whitener[column, row]
            for k in range(row, n if correlated else row + 1):
                slope += normal.whitener[k, row] * lanes.total(load(scatter, (k, column)))
            entry = normal.factor[row, column]
            length += entry * entry
            if column < row:
                j = population.first_correlation + row * (row - 1) // 2 + column
                partial = math.tanh(group[j])
                gradient[j] += slope * math.sqrt(length) * (1 - partial * partial) - partial * later
            later += slope * entry
        gradient[population.sigma[row]] += later
    return density


@compiled_helper
def _moments(chain: Chain, correlated: bool, scatter: np.ndarray) -> None:
    """Sum subjects' expected whitened deviations into ``chain.pull``, and their products."""
    pools, whitener, pull, n = chain.pools, chain.normal.whitener, chain.pull, len(scatter)
    white, sums = lanes.zeros((n, LANES)), lanes.zeros((n, LANES))
    for stratum in range(len(pull)):
        for d in range(n):
            pull[stratum, d] = 0.0
    for row in range(len(pools.subjects)):
        stratum = pools.stratum[row]
        for block in range(pools.first[row], pools.first[row + 1]):
            for d in range(n):
                value, first = lanes.spread(0.0), 0 if correlated else d
                for k in range(first, d + 1):
                    gap = load(pools.points, (block, k)) - chain.normal.mean[stratum, k]
                    value += whitener[d, k] * gap
                store(white, d, value)
                value *= load(pools.chance, block)
                store(sums, d, load(sums, d) + value)
                for k in range(first, d + 1):
                    store(scatter, (d, k), load(scatter, (d, k)) + value * load(white, k))
        if row + 1 == len(pools.subjects) or pools.stratum[row + 1] != stratum:
            for d in range(n):
                pull[stratum, d] += lanes.total(load(sums, d))
                store(sums, d, 0.0)
