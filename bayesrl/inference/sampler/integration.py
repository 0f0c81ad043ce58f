"""Each subject's likelihood given the group alone, by importance sampling at each group draw."""

import math

import numpy as np

from bayesrl.engine.kernel import Bound
from bayesrl.engine.trial_loop import LANES
from bayesrl.inference.population import Population, set_normal
from bayesrl.inference.sampler.frames import set_frame
from bayesrl.inference.sampler.state import Chain, Proposals
from bayesrl.inference.sampler.subject_steps import weigh_proposals
from bayesrl.inference.small_matrices import copy
from bayesrl.jit import compiled


@compiled
def log_weight_sums(
    kernel: Bound,
    population: Population,
    proposals: Proposals,
    chain: Chain,
    draws: tuple[np.ndarray, np.ndarray],
    plan: tuple[np.ndarray, np.ndarray],
    rng: np.random.Generator,
) -> np.ndarray:
    """Give [part, subject, draw], for the subjects of ``plan`` and their pairs of kernel calls.

    Parts 0 and 1 are the logs of two independent sums of ``7 * calls`` importance weights. Part 2
    is the log weight of the draw's own effects.
    """
    (group, effects), (subjects, calls) = draws, plan
    sums = np.full((3, len(subjects), len(group)), -np.inf)
    for draw in range(len(group)):
        set_normal(population, group[draw], chain.normal)
        copy(effects[draw], chain.effects)
        for row, s in enumerate(subjects):
            mean = chain.normal.mean[population.stratum[s]]
            set_frame(proposals.sites, s, chain.normal, mean, chain.frame)
            for call in range(2 * calls[s]):
                weigh_proposals(kernel, proposals, chain, s, mean, rng)
                highest = max(sums[call % 2, row, draw], -1e300)
                for lane in range(1, LANES):
                    highest = chain.density[lane] if chain.density[lane] > highest else highest
                total = math.exp(sums[call % 2, row, draw] - highest)
                for lane in range(1, LANES):
                    # NaN is impossible here, as it is for the sampler.
                    gap = chain.density[lane] - highest
                    total += math.exp(gap) if gap > -40 else 0.0
                sums[call % 2, row, draw] = highest + math.log(total)
            sums[2, row, draw] = chain.density[0]
    return sums
