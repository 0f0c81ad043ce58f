"""Choosing the group that pools are drawn for.

Pools must not be drawn for the current group, or the group could not move while it uses them. Where
the posterior is narrow, its centre will do. Where it is wide, as when an SD may be near zero, the
pools have to follow the chain. One auxiliary variable gives both (Besag & Green 1993, JRSS B 55,
25-37): a noisy reading of the group. Pools are drawn for the best guess given that reading, and the
reading's density tethers the group until the next filling.
"""

import math

import numpy as np

from bayesrl.engine import lanes
from bayesrl.inference.hierarchy.population import Population, set_normal
from bayesrl.inference.sampler.state import Chain, Geometry
from bayesrl.jit import compiled_helper

READING, PRECISION, CURVATURE, UNIT = range(4)
# The noise of a reading, in SDs of the subjects' distribution. Pools lose little at this distance.
_NOISE = 0.33
# The tether has at most this share of the information in the subjects, or few would move slowly.
_MOST_INFORMATION = 1 / 3
# The guess stays within this many SDs of noise of the reading, in case tuning saw too little.
_LEASH = 2.0


@compiled_helper
def tie(
    population: Population,
    geometry: Geometry,
    collision: float,
    chain: Chain,
    rng: np.random.Generator,
) -> None:
    """Take a reading, and leave the distribution to draw pools for in ``chain.normal``.

    ``chain.tether`` gets the reading, its precision, the rough curvature that it and the pools add
    to the log posterior, and what a unit of ``geometry.shift`` comes to. Scales are read first, as
    they set the noise of the means.
    """
    group, tether, n_subjects = chain.group, chain.tether, len(population.stratum)
    guess = lanes.zeros((len(group),))
    share = min(1 / (n_subjects * _NOISE * _NOISE), _MOST_INFORMATION)
    # Strong correlations leave subjects less room: by this factor in variance, at the most.
    squeeze = 1.0
    for j in range(len(group) - 1, -1, -1):
        if population.first_correlation <= j + 1 < len(group):
            squeeze = max(squeeze, (1 + math.cosh(2 * guess[j + 1])) / 2)
        if j + 1 == population.first_correlation:
            # With only correlations read so far, this gives each effect's own such factor.
            set_normal(population, guess, chain.normal)
        if geometry.shared[j]:
            guess[j], tether[UNIT, j] = group[j], 1.0
            continue
        information = geometry.information[j] * (
            squeeze if j >= population.first_correlation else 1
        )
        for d in range(len(population.sigma) if j < population.first_correlation else 0):
            own, sigma = chain.normal.precision[d, d], population.sigma[d]
            information += geometry.leverage[d, j] * own * math.exp(-2 * guess[sigma])
            information += n_subjects * (own - 1) if sigma == j else 0.0
        precision = share * information
        noise = 1 / math.sqrt(precision)
        reading = group[j] + noise * rng.standard_normal()
        shrinkage = (geometry.centre[j] - reading) / (1 + precision * geometry.variance[j])
        guess[j] = reading + min(max(shrinkage, -_LEASH * noise), _LEASH * noise)
        curvature = precision + collision * information
        if population.scaled_by[j] >= 0:
            curvature += math.exp(-2 * guess[population.scaled_by[j]])
        tether[READING, j], tether[PRECISION, j], tether[CURVATURE, j] = (
            reading,
            precision,
            curvature,
        )
        tether[UNIT, j] = math.exp(-guess[j]) if geometry.is_log[j] else 1.0
    set_normal(population, guess, chain.normal)
