"""Steps through proposals that were scored ahead of time, with the group moving in between.

These proposals are drawn for a typical group, not the current one, so they stay valid as it moves.
One kernel call a subject then serves 7 updates of the group instead of one. Where a group SD ranges
widely no group is typical, so some queues are for the current group, and that waits for them.
"""

import math

import numpy as np

from bayesrl.engine import lanes
from bayesrl.engine.kernel import Bound
from bayesrl.inference.population import Population, set_normal
from bayesrl.inference.sampler.frames import set_frame
from bayesrl.inference.sampler.state import Chain, Moves, Proposals, Queue
from bayesrl.inference.sampler.subject_steps import log_normal, weigh_proposals
from bayesrl.inference.small_matrices import distance
from bayesrl.jit import compiled_helper


@compiled_helper
def fill_queue(
    kernel: Bound,
    population: Population,
    tuned: tuple[Proposals, Moves],
    chain: Chain,
    queue: Queue,
    rng: np.random.Generator,
) -> None:
    """Score 7 proposals for each subject. Only the queue's own steps may then move subjects."""
    (proposals, moves), normal = tuned, chain.normal
    queue.following[0] = rng.random() < moves.following
    set_normal(population, chain.group if queue.following[0] else moves.centre, normal)
    for s, stratum in enumerate(population.stratum):
        mean = normal.mean[stratum]
        set_frame(proposals.sites, s, normal, mean, chain.frame)
        weigh_proposals(kernel, proposals, chain, s, mean, rng)
        prior = log_normal(normal.whitener, chain.inputs, mean)
        lanes.store(chain.density, 0, lanes.sub(lanes.load(chain.density, 0), prior))
        for lane in range(len(chain.density)):
            queue.weight[lane, s] = chain.density[lane]
            queue.log_likelihood[lane, s] = chain.outputs[lane]
            for d in range(len(chain.noise)):
                queue.points[lane, s, d] = chain.inputs[d, lane]
        queue.place[s] = 0


@compiled_helper
def queued_steps(
    population: Population, chain: Chain, queue: Queue, rng: np.random.Generator
) -> None:
    """Offer each subject their proposal for this turn, as an independence sampler does."""
    normal, turn = chain.normal, queue.turn[0]
    set_normal(population, chain.group, normal)
    accepted = 0
    for s, stratum in enumerate(population.stratum):
        mean, place = normal.mean[stratum], queue.place[s]
        here = queue.weight[place, s] - 0.5 * distance(normal.whitener, chain.effects[s], mean)
        there = queue.weight[turn, s] - 0.5 * distance(normal.whitener, queue.points[turn, s], mean)
        accept = (there > here - rng.standard_exponential()) | math.isnan(here)
        accepted += accept
        queue.place[s] = place = place + accept * (turn - place)
        chain.log_likelihood[s] = queue.log_likelihood[place, s]
        for d in range(len(chain.noise)):
            chain.effects[s, d] = queue.points[place, s, d]
    if not queue.following[0]:
        queue.tally[0] += accepted / len(queue.place)
        queue.tally[1] += 1
