"""One chain's iterations, from subject steps and group moves."""

import math

import numpy as np

from bayesrl.engine.kernel import Bound
from bayesrl.inference.population import Population, copy, set_normal
from bayesrl.inference.sampler.group_steps import (
    group_scratch,
    joint_move,
    reflect_move,
    slice_move,
    summarise_subjects,
)
from bayesrl.inference.sampler.state import JOINT, REFLECT, SLICE, Chain, Moves, Proposals, repeats
from bayesrl.inference.sampler.subject_steps import update_subjects
from bayesrl.jit import compiled


@compiled
def iterate(
    kernel: Bound,
    population: Population,
    tuned: tuple[Proposals, Moves],
    schedule: tuple[float, bool],
    chain: Chain,
    draws: tuple[np.ndarray, np.ndarray],
    rng: np.random.Generator,
) -> None:
    """Fill ``draws``, of the group vector and the effects.

    ``schedule`` gives the iterations a draw, and whether the joint moves' spacing may adapt.
    """
    (proposals, moves), (thin, adapting) = tuned, schedule
    work = group_scratch(population)
    for draw in range(len(draws[0])):
        for _ in range(repeats(thin, rng)):
            set_normal(population, chain.group, chain.normal)
            update_subjects(kernel, population, proposals, chain, rng)
            summarise_subjects(population, chain.effects, work)
            for move in range(len(moves.rate)):
                kind = rng.random()
                if kind < moves.rate[move, REFLECT]:
                    reflect_move(population, moves, move, chain, work, rng)
                elif kind < moves.rate[move, REFLECT] + moves.rate[move, SLICE]:
                    slice_move(population, moves, move, chain, work, rng)
            for move in range(len(moves.rate)):
                for _ in range(repeats(moves.rate[move, JOINT], rng)):
                    variance = joint_move(kernel, population, tuned, move, chain, work, rng)
                    if adapting and variance == variance:
                        # Aim at points about one standard deviation apart.
                        change = 0.25 * math.log(max(variance, 0.05))
                        chain.spacing[move] = min(chain.spacing[move] * math.exp(change), 3.0)
        copy(chain.group, draws[0][draw])
        copy(chain.effects, draws[1][draw])
