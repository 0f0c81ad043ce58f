"""The search for the modes of the group's posterior, by short chains from many starts.

People who are unlike the rest can often be explained in more than one way. Guessers may be
inconsistent or may not learn, and each account needs a wide SD in another parameter. So besides
*explorers* from over-dispersed starts (Gelman & Rubin 1992, Statistical Science 7, 457-472), a
*scout* sets out for each parameter, with its SD held narrow at first and the others wide.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from bayesrl.inference.hierarchy import Draws, Hierarchy
from bayesrl.inference.sampler.chains import Tuning, Walker, run
from bayesrl.inference.sampler.information import information_surrogates
from bayesrl.inference.sampler.jumps import Mode
from bayesrl.inference.sampler.marginal import Target
from bayesrl.inference.sampler.modes import merged, weighed
from bayesrl.inference.sampler.proposals import ROUGH, fit_surrogates
from bayesrl.inference.sampler.surrogates import Surrogates
from bayesrl.inference.sampler.tuning import even_effort, geometry_of, pool_sizes
from bayesrl.progress import OnProgress

# Where chains start, as far as the priors allow: coefficients, and standard deviations.
_STARTS = {"coefficient": (-1.0, 1.0), "scale": (0.7, 2.0)}
_PRIOR_BULK, _PRIOR_DRAWS = (0.02, 0.98), 200
# A wider bulk says nothing about where to start. The prior's support, this far inside its ends and
# no farther out than this, stands for it.
_VAGUE, _MARGIN, _FARTHEST = 10.0, 1e-3, 1e6
# The standard deviations at which a scout is held.
_NARROW, _WIDE = 0.15, 1.5
# Explorers from scattered starts, and the starts that the first surrogates must cover.
_EXPLORERS, _COVERED = 4, 32
# The search's stages, in draws: explorers alone, scouts held, everyone, and everyone on new
# surrogates.
_ALONE, _HELD, _LOOSE, _SETTLING = 10, 8, 12, 24
# While searching, each term is taken to have this posterior SD, or a quarter of its prior's bulk.
_SPREAD = 0.25
# Until it is measured, each effect of a subject is taken to add this many points to a draw.
_POINTS_AN_EFFECT = 0.5


class Start(NamedTuple):
    """What tuning begins with."""

    surrogates: Surrogates
    modes: Sequence[Mode]
    fitted: bool = False  # whether the surrogates already suit the posterior, and are to be kept


def search(target: Target, rng: np.random.Generator, report: OnProgress) -> Start:
    """Send out explorers and scouts, and keep those who found a mode that may matter."""
    hierarchy = target.hierarchy
    ranges = _prior_ranges(hierarchy, rng)
    spread = np.minimum(np.ptp(ranges, axis=0) / 4, _SPREAD)
    starts = _scattered_starts(hierarchy, ranges, _COVERED, rng)
    no_effects = np.empty((1, 0, target.n_subjects, len(hierarchy.effects)))
    report("finding modes", 0, 1)
    surrogates = fit_surrogates(target, Draws(starts[None], no_effects), ROUGH, rng)
    starts, blocks = starts[:_EXPLORERS], np.ones(target.n_subjects, np.int64)
    effects = target.integrate(surrogates, blocks, starts, rng).effects
    walkers = [Walker(target, *x) for x in zip(starts, effects, rng.spawn(_EXPLORERS), strict=True)]
    points = np.full(target.n_subjects, 1.0 + _POINTS_AN_EFFECT * target.n_varying)

    def explore(walkers: list[Walker], length: int, held: bool = False) -> Draws:
        tunings, surrogate = (
            [],
            information_surrogates(target, np.array([w.effects for w in walkers])),
        )
        for walker in walkers:
            unit = np.where(hierarchy.is_log, hierarchy.unlogged(walker.group), 1)
            geometry = geometry_of(target, walker.group[None], np.diag(spread * unit), surrogate)
            effort = even_effort(geometry, pool_sizes(points))
            if held:
                moving = np.arange(len(geometry.free)) < hierarchy.design.shape[2]
                geometry = geometry._replace(free=geometry.free * moving)
                effort = effort._replace(transport=effort.transport * moving)
            tunings.append(Tuning(surrogates, points, geometry, effort))
        return run(walkers, tunings, length, partial(report, "finding modes"))

    explore(walkers, _ALONE)
    held = _scout_starts(hierarchy, ranges, walkers[0].group)
    if scouts := [Walker(target, start, walkers[0].effects, *rng.spawn(1)) for start in held]:
        explore(scouts, _HELD, held=True)
    walkers += scouts
    surrogates = fit_surrogates(
        target, explore(walkers, _LOOSE).after(_LOOSE // 2), ROUGH, rng, surrogates
    )
    window = explore(walkers, _SETTLING).after(_SETTLING // 4)

    rows = np.arange(window.group[..., 0].size).reshape(len(walkers), -1)
    candidates = [Mode.of(window, own) for own in merged(hierarchy, window, list(rows))]
    return Start(surrogates, weighed(target, surrogates, candidates, rng))


def _prior_ranges(hierarchy: Hierarchy, rng: np.random.Generator) -> np.ndarray:
    """Give the bulk of each term's prior, [lowest or highest, term], as the sampler holds it."""
    ranges = np.tile([[-1.0], [1.0]], len(hierarchy.terms))
    for j, term in enumerate(hierarchy.terms):
        if term.kind != "correlation":
            with np.errstate(all="ignore"):
                bulk = np.quantile(term.prior.draw(rng, _PRIOR_DRAWS), _PRIOR_BULK)
            if not np.ptp(bulk) < _VAGUE:
                low, high = np.clip(term.prior.support, -_FARTHEST, _FARTHEST)
                bulk = np.array([low + _MARGIN, high - _MARGIN])
            ranges[:, j] = np.log(np.maximum(bulk, 1e-8)) if term.kind == "scale" else bulk
    return ranges


def _scattered_starts(
    hierarchy: Hierarchy, ranges: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Give over-dispersed groups, [start, term]."""
    starts = np.zeros((count, len(hierarchy.terms)))
    for j, term in enumerate(hierarchy.terms):
        if term.kind != "correlation":
            low, high = np.log(_STARTS["scale"]) if term.kind == "scale" else _STARTS[term.kind]
            width = min(high - low, np.ptp(ranges[:, j]))
            low = np.clip(low, ranges[0, j], ranges[1, j] - width)
            starts[:, j] = rng.uniform(low, low + width, count)
    return starts


def _scout_starts(hierarchy: Hierarchy, ranges: np.ndarray, group: np.ndarray) -> list[np.ndarray]:
    """Give a copy of a group for each varying parameter, with that one's SD narrow."""
    varying = hierarchy.effects[: hierarchy.n_varying]
    sigmas = {e.parameter: e.sigma for e in reversed(varying)}.values()
    starts = []
    for narrow in sigmas if len(sigmas) > 1 else ():
        start = group.copy()
        for j in sigmas:
            start[j] = np.clip(np.log(_NARROW if j == narrow else _WIDE), *ranges[:, j])
        starts.append(start)
    return starts
