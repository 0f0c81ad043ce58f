"""One chain's iterations, from subject steps and group moves."""

import math

import numpy as np

from bayesrl.engine.kernel import Bound
from bayesrl.inference.population import Population
from bayesrl.inference.sampler.centred_moves import centred_moves
from bayesrl.inference.sampler.joint_moves import joint_move
from bayesrl.inference.sampler.queue import fill_queue, queued_steps
from bayesrl.inference.sampler.state import (
    JOINT,
    SWEEP,
    Chain,
    GroupScratch,
    Moves,
    Proposals,
    Queue,
    repeats,
)
from bayesrl.inference.sampler.subject_steps import update_subjects
from bayesrl.inference.small_matrices import copy
from bayesrl.jit import compiled


@compiled
def iterate(
    kernel: Bound,
    population: Population,
    tuned: tuple[Proposals, Moves],
    schedule: tuple[float, bool],
    state: tuple[Chain, Queue, GroupScratch],
    draws: tuple[np.ndarray, np.ndarray],
    rng: np.random.Generator,
) -> None:
    """Fill ``draws``, of the group vector and the effects.

    ``schedule`` gives the sweeps a draw, and whether the joint moves' spacing may adapt.
    """
    (proposals, moves), (thin, adapting), (chain, queue, work) = tuned, schedule, state
    turn, varying = queue.turn, len(population.sigma) > 0
    for draw in range(len(draws[0])):
        for _ in range(repeats(thin * SWEEP, rng)):
            turn[0] = turn[0] % SWEEP + 1
            for move in range(len(moves.rate) if turn[0] == 1 else 0):
                for _ in range(repeats(moves.rate[move, JOINT], rng)):
                    variance = joint_move(kernel, population, tuned, move, chain, work, rng)
                    if adapting and variance == variance:
                        # Aim at points about one standard deviation apart.
                        change = 0.25 * math.log(max(variance, 0.05))
                        chain.spacing[move] = min(chain.spacing[move] * math.exp(change), 3.0)
            if turn[0] == 1 and varying:
                update_subjects(kernel, population, proposals, chain, rng)
                fill_queue(kernel, population, tuned, chain, queue, rng)
            if varying:
                queued_steps(population, chain, queue, rng)
            if turn[0] == SWEEP or (not queue.following[0] and rng.random() < moves.centring):
                centred_moves(population, moves, chain, work, rng)
        copy(chain.group, draws[0][draw])
        copy(chain.effects, draws[1][draw])
