"""Metropolis-Hastings steps for one subject, given the group. A kernel call scores 8 points."""

import math
from typing import Any

import numpy as np

from bayesrl.engine import lanes
from bayesrl.engine.kernel import Bound, run
from bayesrl.engine.trial_loop import LANES
from bayesrl.inference.population import Population, set_normal
from bayesrl.inference.sampler.frames import set_frame, unfold
from bayesrl.inference.sampler.state import INDEPENDENT, LOCAL, Chain, Proposals, repeats
from bayesrl.jit import compiled_helper, compiled_inline

# The shares of independent proposals drawn from the group's distribution, and from a wider copy of
# it. These find modes that tuning has not seen, and they bound the importance weights.
_GROUP, _WIDE, _WIDTH = 0.14, 0.12, 1.8
_FITTED = 1 - _GROUP - _WIDE
_LOCAL_STEPS = 12


@compiled_helper
def update_subjects(
    kernel: Bound,
    population: Population,
    proposals: Proposals,
    chain: Chain,
    rng: np.random.Generator,
) -> None:
    """Take each subject's own steps, with the group held still."""
    set_normal(population, chain.group, chain.normal)
    for s in range(len(chain.effects)):
        mean = chain.normal.mean[population.stratum[s]]
        for kind in range(2):
            count = repeats(proposals.rate[s, kind], rng)
            if count:
                set_frame(proposals.sites, s, chain.normal, mean, chain.frame)
            for _ in range(count):
                if kind == INDEPENDENT:
                    weigh_proposals(kernel, proposals, chain, s, mean, rng)
                    _independent_steps(chain, s, rng)
                else:
                    _local_steps(kernel, proposals, chain, s, mean, rng)
                chain.subject_tally[s, kind, 2] += 1


@compiled_inline
def _fill_lanes(chain: Chain, s: int) -> None:
    for d in range(len(chain.inputs)):
        lanes.store(chain.inputs, d, lanes.spread(chain.effects[s, d]))


@compiled_inline
def _finish_call(chain: Chain, s: int, kind: int, lane: int) -> None:
    """Move to a lane's point, unless the lane is -1, and tally the call and the jump."""
    chain.subject_tally[s, kind, 1] += 1
    if lane >= 0:
        chain.log_likelihood[s] = chain.outputs[lane]
        n = len(chain.noise)
        for d in range(n):
            step = 0.0
            for k in range(d, n):
                step += chain.frame.root[k, d] * (chain.inputs[k, lane] - chain.effects[s, k])
            chain.subject_tally[s, kind, 0] += step * step
            chain.effects[s, d] = chain.inputs[d, lane]


@compiled_inline
def log_normal(whitener: np.ndarray, points: np.ndarray, mean: np.ndarray) -> Any:
    """Give the exponent of a normal density at ``points[dimension, lane]``."""
    total = lanes.spread(0.0)
    for row in range(len(whitener)):
        white = lanes.spread(0.0)
        for column in range(row + 1):
            gap = lanes.sub(lanes.load(points, column), mean[column])
            white = lanes.add(white, lanes.mul(gap, whitener[row, column]))
        total = lanes.add(total, lanes.mul(white, white))
    return lanes.mul(total, -0.5)


@compiled_inline
def weigh_proposals(
    kernel: Bound,
    proposals: Proposals,
    chain: Chain,
    s: int,
    mean: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Put the log importance weights of the current point and 7 proposals in ``chain.density``."""
    _fill_lanes(chain, s)
    for lane in range(1, LANES):
        _propose(proposals, chain, s, mean, lane, rng)
    run(kernel, s, chain.inputs, chain.outputs, LANES)
    ratio = _log_proposal_over_prior(proposals, chain, s, mean)
    lanes.store(chain.density, 0, lanes.sub(lanes.load(chain.outputs, 0), ratio))


@compiled_inline
def _independent_steps(chain: Chain, s: int, rng: np.random.Generator) -> None:
    """Take 7 steps of an independence sampler through the points just weighed."""
    current = 0
    for lane in range(1, LANES):
        accept = chain.density[lane] > chain.density[current] - rng.standard_exponential()
        current = lane if accept or math.isnan(chain.density[current]) else current
    _finish_call(chain, s, INDEPENDENT, current)


@compiled_inline
def _propose(
    proposals: Proposals,
    chain: Chain,
    s: int,
    mean: np.ndarray,
    lane: int,
    rng: np.random.Generator,
) -> None:
    mixtures, noise = proposals.mixtures, chain.noise
    pick = rng.random()
    left, c = (pick - _GROUP - _WIDE) / _FITTED, -1
    for component in range(mixtures.weight.shape[1]):
        c += left >= 0
        left -= mixtures.weight[s, component]
    factor = chain.normal.factor if c < 0 else mixtures.factor[s, c]
    centre = mean if c < 0 else mixtures.mean[s, c]
    for d in range(len(noise)):
        noise[d] = rng.standard_normal() * (_WIDTH if pick < _WIDE else 1.0)
    for d in range(len(noise) - 1, -1, -1):
        step = 0.0
        for k in range(d + 1):
            step += factor[d, k] * noise[k]
        noise[d] = centre[d] + step
    for d in range(len(noise)):
        point = chain.frame.anchor[d] + unfold(chain.frame, noise, d)
        chain.inputs[d, lane] = noise[d] if c < 0 else point


@compiled_inline
def _log_proposal_over_prior(proposals: Proposals, chain: Chain, s: int, mean: np.ndarray) -> Any:
    mixtures, frame, odds = proposals.mixtures, chain.frame, _FITTED
    for d in range(len(frame.anchor)):
        residual = lanes.spread(0.0)
        for k in range(d, len(frame.anchor)):
            gap = lanes.sub(lanes.load(chain.inputs, k), frame.anchor[k])
            residual = lanes.add(residual, lanes.mul(gap, frame.root[k, d]))
        lanes.store(chain.residuals, d, residual)
        odds *= chain.normal.factor[d, d] * frame.root[d, d]
    prior = log_normal(chain.normal.whitener, chain.inputs, mean)
    offset = lanes.sub(math.log(odds), prior)
    # A running log-sum-exp, which starts with the two group components.
    highest = lanes.mul(prior, 1 / _WIDTH**2 - 1)
    total = lanes.mul(lanes.exp(lanes.sub(0.0, highest)), _GROUP)
    total = lanes.add(total, _WIDE / _WIDTH ** len(frame.anchor))
    for c in range(mixtures.weight.shape[1]):
        term = log_normal(mixtures.whitener[s, c], chain.residuals, mixtures.mean[s, c])
        term = lanes.add(term, lanes.add(offset, mixtures.log_height[s, c]))
        top = lanes.maximum(term, highest)
        total = lanes.mul(total, lanes.exp(lanes.sub(highest, top)))
        highest, total = top, lanes.add(total, lanes.exp(lanes.sub(term, top)))
    return lanes.add(highest, lanes.log(total))


@compiled_inline
def _local_steps(
    kernel: Bound,
    proposals: Proposals,
    chain: Chain,
    s: int,
    mean: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Take a fixed number of differential-evolution steps (ter Braak & Vrugt 2008).

    Each call scores the next 8 proposals as if all will be rejected; those after an accepted one
    are dropped unread. That is the plain Metropolis chain, prefetched (Brockwell 2006).
    """
    whitener, left = chain.normal.whitener, _LOCAL_STEPS
    while left > 0:
        _fill_lanes(chain, s)
        current = lanes.add(chain.log_likelihood[s], log_normal(whitener, chain.inputs, mean))
        for lane in range(min(left, LANES)):
            _perturb(proposals.history[s], chain, lane, rng)
        run(kernel, s, chain.inputs, chain.outputs, LANES)
        proposed = lanes.add(lanes.load(chain.outputs, 0), log_normal(whitener, chain.inputs, mean))
        lanes.store(chain.density, 0, lanes.sub(proposed, current))
        accepted = -1
        for lane in range(min(left, LANES)):
            left -= 1
            if chain.density[lane] > -rng.standard_exponential():
                accepted = lane
                break
        _finish_call(chain, s, LOCAL, accepted)


@compiled_inline
def _perturb(history: np.ndarray, chain: Chain, lane: int, rng: np.random.Generator) -> None:
    """Add a multiple of the difference between two earlier residuals."""
    n = len(chain.noise)
    a, b = int(rng.random() * len(history)), int(rng.random() * len(history))
    kind, size = rng.random(), 0.2 + 1.6 * rng.random() ** 2
    first, last = 0, n
    if kind < 0.1:
        size = 1.0  # a whole difference can land in another mode
    elif kind < 0.3:
        first = int(rng.random() * n)
        last = first + 1
    else:
        size *= 2.38 / math.sqrt(2 * n)
    for d in range(n):
        chain.noise[d] = size * (history[a, d] - history[b, d])
    for d in range(first, last):
        chain.inputs[d, lane] += unfold(chain.frame, chain.noise, d)
