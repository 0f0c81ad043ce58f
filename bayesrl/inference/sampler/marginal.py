"""Subjects' likelihoods given the group alone, by importance sampling from their pools."""

from typing import NamedTuple

import numpy as np

from bayesrl.engine.calls import BoundLoop
from bayesrl.engine.likelihood_loops import RoughTotalLoop
from bayesrl.inference.hierarchy import Hierarchy
from bayesrl.inference.hierarchy.population import (
    Normal,
    Population,
    empty_normal,
    log_priors,
    population_of,
    set_normal,
)
from bayesrl.inference.sampler.pools import HALF_TURN, Pools, fill, new_pools, pick, weigh
from bayesrl.inference.sampler.surrogates import Surrogates
from bayesrl.jit import compiled_in_place, thread_map

# The blocks of points in one thread's job: enough to outweigh starting it.
_JOB_BLOCKS = 20_000


class Integrated(NamedTuple):
    """Results at each draw of the group, for the subjects who were given blocks."""

    log_marginal: np.ndarray  # [draw, row]
    first_share: np.ndarray  # [draw, row]: the share of that estimate from the pool's first point
    collision: np.ndarray  # [draw, row]; see `Pools`
    effects: np.ndarray  # [draw, row, effect]: a pick from the pool


class Target:
    """A hierarchy's posterior, in the form that compiled code takes."""

    def __init__(self, hierarchy: Hierarchy, cores: int | None) -> None:
        self.hierarchy, self.cores = hierarchy, cores
        self.likelihood = hierarchy.likelihood()
        self.loop = self.likelihood.bind(RoughTotalLoop)
        self.population = population_of(hierarchy)
        self.n_subjects, self.n_varying = hierarchy.trials.n_subjects, hierarchy.n_varying

    def pools(self, blocks: np.ndarray) -> Pools:
        """Allocate ``blocks[subject]`` blocks of 8 points for each subject."""
        return new_pools(self.population, blocks)

    def integrate(
        self,
        surrogates: Surrogates,
        blocks: np.ndarray,
        group: np.ndarray,
        rng: np.random.Generator,
        effects: np.ndarray | None = None,
    ) -> Integrated:
        """Fill and weigh pools at each of ``group[draw, term]``.

        Without ``effects[draw, row, effect]`` the estimates are unbiased. With posterior draws for
        the pools to begin with, their reciprocals are, and the picks are posterior draws too.
        """
        size = max(1, _JOB_BLOCKS // int(blocks.sum()))
        parts = [slice(first, first + size) for first in range(0, len(group), size)]

        def job(item: tuple[slice, np.random.Generator]) -> Integrated:
            part, stream = item
            current = None if effects is None else effects[part]
            return self.integrate_in(self.pools(blocks), surrogates, group[part], stream, current)

        found = thread_map(job, zip(parts, rng.spawn(len(parts)), strict=True), self.cores)
        return Integrated(*map(np.concatenate, zip(*found, strict=True)))

    def integrate_in(
        self,
        pools: Pools,
        surrogates: Surrogates,
        group: np.ndarray,
        rng: np.random.Generator,
        effects: np.ndarray | None = None,
    ) -> Integrated:
        """Do as `integrate` on this thread, and leave the last draw's points in ``pools``."""
        return self._run(pools, surrogates, empty_normal(self.population), group, rng, effects)

    def integrate_under(
        self, pools: Pools, surrogates: Surrogates, normal: Normal, rng: np.random.Generator
    ) -> None:
        """Fill and weigh pools under a distribution that need not be any group's."""
        self._run(pools, surrogates, normal, np.empty((1, 0)), rng, None)

    def _run(
        self,
        pools: Pools,
        surrogates: Surrogates,
        normal: Normal,
        group: np.ndarray,
        rng: np.random.Generator,
        effects: np.ndarray | None,
    ) -> Integrated:
        shape = (len(group), len(pools.subjects), len(self.hierarchy.effects))
        current = np.empty((len(group), 0, shape[2])) if effects is None else effects
        draws = (np.array(group, order="C"), np.array(current, order="C"))
        out = Integrated(
            np.empty(shape[:2]), np.empty(shape[:2]), np.empty(shape[:2]), np.empty(shape)
        )
        _integrate(self.loop, self.population, surrogates, normal, pools, draws, out, rng)
        return out

    def log_density(self, group: np.ndarray, integrated: Integrated) -> np.ndarray:
        """Give the estimate of the group's log posterior at each draw, up to a constant."""
        return log_priors(self.population, group) + integrated.log_marginal.sum(axis=1)


@compiled_in_place
def _integrate(
    loop: BoundLoop,
    population: Population,
    surrogates: Surrogates,
    normal: Normal,
    pools: Pools,
    draws: tuple[np.ndarray, np.ndarray],
    out: Integrated,
    rng: np.random.Generator,
) -> None:
    """Integrate at each draw. A draw without terms leaves ``normal`` as it is, maybe correlated."""
    group, current = draws
    for draw in range(len(group)):
        if group.shape[1]:
            set_normal(population, group[draw], normal)
        fill(loop, surrogates, normal, pools, current[draw], rng)
        weigh(pools, normal, population.first_correlation != group.shape[1])
        pick(pools, HALF_TURN, out.effects[draw], rng)
        for row in range(len(pools.subjects)):
            out.log_marginal[draw, row] = pools.log_marginal[row]
            out.first_share[draw, row] = pools.chance[pools.first[row], 0]
            out.collision[draw, row] = pools.collision[row]
