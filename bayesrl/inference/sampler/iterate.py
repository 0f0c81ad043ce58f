"""One chain's draws, from transport moves, fresh pools and Hamiltonian updates in turn."""

import numpy as np

from bayesrl.engine.calls import BoundLoop
from bayesrl.inference.hierarchy.population import Population
from bayesrl.inference.sampler.hamiltonian import hamiltonian_update
from bayesrl.inference.sampler.pools import HALF_TURN, THIRD_TURN, fill, pick
from bayesrl.inference.sampler.shares import update_shares
from bayesrl.inference.sampler.state import Chain, Effort, Geometry, Tally
from bayesrl.inference.sampler.surrogates import Surrogates
from bayesrl.inference.sampler.tether import tie
from bayesrl.inference.sampler.transport import transport_move
from bayesrl.jit import compiled_in_place

# Above this chance of collision, one point has most of its pool's weight.
_HELD = 0.6


@compiled_in_place
def iterate(
    loop: BoundLoop,
    population: Population,
    surrogates: Surrogates,
    geometry: Geometry,
    effort: Effort,
    chain: Chain,
    tally: Tally,
    draws: tuple[np.ndarray, np.ndarray],
    rng: np.random.Generator,
) -> None:
    """Fill ``draws``, of the group vector and of the effects."""
    (groups, effects), pools, adapting = draws, chain.pools, effort.adapting
    turn = HALF_TURN if effort.pace >= 1 else THIRD_TURN
    for draw in range(len(groups)):
        chain.credit[0] += effort.pace
        fillings = int(chain.credit[0])
        chain.credit[0] -= fillings
        for _ in range(max(fillings, 1)):
            if fillings:
                for i in range(len(effort.transport)):
                    # Rounded at random, so that the rate is met on average.
                    for _ in range(int(effort.transport[i] + rng.random())):
                        distance = transport_move(
                            loop, population, geometry, i, adapting, chain, rng
                        )
                        tally.transports[i] += 1
                        tally.transported[i] += distance * distance
                tie(population, geometry, effort.collision, chain, rng)
                fill(loop, surrogates, chain.normal, pools, chain.effects, rng)
            hamiltonian_update(population, geometry, adapting, chain, tally, rng)
            if len(population.weights):
                update_shares(population, geometry, chain, tally, rng)
            pick(pools, turn, chain.effects, rng)
            for s in range(len(pools.collision)):
                tally.collision[0] += pools.collision[s] / len(pools.collision)
                chain.held[s] = chain.held[s] + 1 if pools.collision[s] > _HELD else 0
                chain.longest[s] = max(chain.longest[s], chain.held[s])
        for j in range(groups.shape[1]):
            groups[draw, j] = chain.group[j]
        for s in range(effects.shape[1]):
            for d in range(effects.shape[2]):
                effects[draw, s, d] = chain.effects[s, d]
