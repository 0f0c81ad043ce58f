"""Metropolis-Hastings steps for one subject, given the group. A kernel call scores 8 proposals."""

import math

import numpy as np

from bayesrl.engine.kernel import Bound, run
from bayesrl.engine.trial_loop import LANES
from bayesrl.inference.population import Population, copy, distance
from bayesrl.inference.sampler.state import INDEPENDENT, LOCAL, Chain, Proposals, frame, repeats
from bayesrl.jit import compiled_in_place, compiled_inline

# The share of independent proposals drawn from the group's distribution. These find modes that
# tuning has not seen, and they bound the importance weights.
FROM_GROUP = 0.12
_LOCAL_STEPS = 12


@compiled_in_place
def update_subjects(
    kernel: Bound,
    population: Population,
    proposals: Proposals,
    chain: Chain,
    rng: np.random.Generator,
) -> None:
    """Take each subject's steps. ``chain.normal`` must be that of the current group vector."""
    for s in range(len(chain.effects)):
        stratum = population.stratum[s]
        mean = chain.normal.mean[stratum]
        for d in range(len(chain.scale)):
            chain.anchor[d], chain.scale[d] = frame(
                proposals.pooling[s, d],
                mean[d],
                proposals.typical_mean[stratum, d],
                chain.normal.log_sigma[d],
            )
        for kind in (INDEPENDENT, LOCAL):
            for _ in range(repeats(proposals.rate[s, kind], rng)):
                for lane in range(LANES + 1):
                    copy(chain.effects[s], chain.points[lane])
                if kind == INDEPENDENT:
                    calls = _independent_steps(kernel, proposals, chain, s, mean, rng)
                else:
                    calls = _local_steps(kernel, proposals, chain, s, mean, rng)
                _tally(proposals, chain, s, kind, calls)


@compiled_inline
def _score(kernel: Bound, chain: Chain, s: int) -> None:
    for d in range(len(chain.inputs)):
        for lane in range(LANES):
            chain.inputs[d, lane] = chain.points[lane, d]
    run(kernel, s, chain.inputs, chain.outputs, LANES)


@compiled_inline
def _accept(chain: Chain, s: int, lane: int) -> None:
    copy(chain.points[lane], chain.effects[s])
    chain.log_likelihood[s] = chain.outputs[lane]


@compiled_inline
def _tally(proposals: Proposals, chain: Chain, s: int, kind: int, calls: int) -> None:
    """Record how far the subject went from its start, which the last row of points still holds."""
    jump = 0.0
    for d in range(len(chain.scale)):
        step = chain.effects[s, d] - chain.points[LANES, d]
        jump += (step / (chain.scale[d] * proposals.spread[s, d])) ** 2
    chain.subject_tally[s, kind, 0] += jump
    chain.subject_tally[s, kind, 1] += calls
    chain.subject_tally[s, kind, 2] += 1


@compiled_inline
def _independent_steps(
    kernel: Bound,
    proposals: Proposals,
    chain: Chain,
    s: int,
    mean: np.ndarray,
    rng: np.random.Generator,
) -> int:
    """Take 8 steps of an independence sampler, whose proposals can all be scored beforehand."""
    for lane in range(LANES):
        _propose(proposals, chain, s, mean, chain.points[lane], rng)
    _score(kernel, chain, s)
    volume = 1.0
    for d in range(len(chain.scale)):
        volume *= chain.normal.factor[d, d] / chain.scale[d]
    offset = math.log(volume * (1 - FROM_GROUP) / FROM_GROUP)
    current = -math.inf
    for step in range(LANES + 1):
        lane = step - 1 if step else LANES
        weight = chain.outputs[lane] if step else chain.log_likelihood[s]
        weight -= _log_proposal_over_prior(proposals, chain, s, mean, chain.points[lane], offset)
        if step == 0:
            current = weight
        elif weight > current - rng.standard_exponential():
            current = weight
            _accept(chain, s, lane)
    return 1


@compiled_inline
def _propose(
    proposals: Proposals,
    chain: Chain,
    s: int,
    mean: np.ndarray,
    point: np.ndarray,
    rng: np.random.Generator,
) -> None:
    mixtures, noise = proposals.mixtures, chain.noise
    left = (rng.random() - FROM_GROUP) / (1 - FROM_GROUP)
    c = -1
    while left >= 0 and c < mixtures.weight.shape[1] - 1:
        c += 1
        left -= mixtures.weight[s, c]
    factor = chain.normal.factor if c < 0 else mixtures.factor[s, c]
    for d in range(len(noise)):
        noise[d] = rng.standard_normal()
        step = 0.0
        for k in range(d + 1):
            step += factor[d, k] * noise[k]
        if c < 0:
            point[d] = mean[d] + step
        else:
            point[d] = chain.anchor[d] + chain.scale[d] * (mixtures.mean[s, c, d] + step)


@compiled_inline
def _log_proposal_over_prior(
    proposals: Proposals, chain: Chain, s: int, mean: np.ndarray, point: np.ndarray, offset: float
) -> float:
    mixtures, residual = proposals.mixtures, chain.noise
    for d in range(len(residual)):
        residual[d] = (point[d] - chain.anchor[d]) / chain.scale[d]
    offset += 0.5 * distance(chain.normal.whitener, point, mean)
    # A running log-sum-exp, which starts with the group component's own term.
    highest, total = 0.0, 1.0
    for c in range(mixtures.weight.shape[1]):
        term = offset + mixtures.log_height[s, c]
        term -= 0.5 * distance(mixtures.whitener[s, c], residual, mixtures.mean[s, c])
        ratio = math.exp(-min(abs(term - highest), 50.0))
        total = total * ratio + 1 if term > highest else total + ratio
        highest = max(highest, term)
    return highest + math.log(total)


@compiled_inline
def _local_steps(
    kernel: Bound,
    proposals: Proposals,
    chain: Chain,
    s: int,
    mean: np.ndarray,
    rng: np.random.Generator,
) -> int:
    """Take a fixed number of differential-evolution steps (ter Braak & Vrugt 2008).

    Each call scores the next 8 proposals as if all will be rejected; those after an accepted one
    are dropped unread. That is the plain Metropolis chain, prefetched (Brockwell 2006).
    """
    whitener, left, calls = chain.normal.whitener, _LOCAL_STEPS, 0
    while left > 0:
        for lane in range(LANES):
            copy(chain.effects[s], chain.points[lane])
            _perturb(proposals.history[s], chain.scale, chain.points[lane], rng)
        _score(kernel, chain, s)
        calls += 1
        current = chain.log_likelihood[s] - 0.5 * distance(whitener, chain.effects[s], mean)
        for lane in range(min(left, LANES)):
            left -= 1
            density = chain.outputs[lane] - 0.5 * distance(whitener, chain.points[lane], mean)
            if density > current - rng.standard_exponential():
                _accept(chain, s, lane)
                break
    return calls


@compiled_inline
def _perturb(
    history: np.ndarray, scale: np.ndarray, point: np.ndarray, rng: np.random.Generator
) -> None:
    """Add a multiple of the difference between two earlier residuals."""
    n = len(scale)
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
    for d in range(first, last):
        point[d] += size * scale[d] * (history[a, d] - history[b, d])
