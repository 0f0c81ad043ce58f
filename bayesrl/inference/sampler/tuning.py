"""Shaping the group's moves, and sharing out effort, by a window of draws."""

import numpy as np

from bayesrl.engine.trial_loop import LANES
from bayesrl.inference.hierarchy import Draws, Hierarchy
from bayesrl.inference.sampler.marginal import Target
from bayesrl.inference.sampler.state import Effort, Geometry, Tally
from bayesrl.inference.sampler.surrogates import Surrogate, Surrogates

# A weaker correlation between group terms is as likely to be a short window's noise.
_STRONG = 0.4
# Keeps a direction from vanishing where a window never moved along it.
_LEAST_SD = 1e-4
# Coefficients that no subject informs still need a finite tether.
_LEAST_INFORMATION = 1e-6
# Pools are sized for about this chance of collision, which is 5 effective points.
_COLLISION, _MOST_BLOCKS = 0.2, 40
# Pools do not make up for a smaller loss than this: more fillings are as good. A very large
# one comes from a window that was still on its way to the posterior.
_BEARABLE_LOSS, _MOST_LOSS = 1.6, 4.0
# The draws at which surrogates' efficiency is measured, and the blocks that measure it.
_PROBES, _PROBE_BLOCKS = 24, 4
# A move's *gain* is 1 minus its autocorrelation. Gains that add up to this over a draw leave about
# 1,200 of 4,000 draws effective, with which R-hat usually passes. If not, the chains go on.
_GAIN = 0.45
# The gains a filling that are considered.
_LEVELS = np.geomspace(0.01, 1, 40)
# The gain of a transport move that has not been tried.
_UNTRIED = 0.2
# The fewest fillings a draw. With one or two effects a subject, pools have no modes left to find
# and can serve two draws.
LEAST_PACE, _SIMPLE = 0.5, 2
# The most, until a round has shown that more are needed.
MOST_PACE = 2.5
# Transport moves keep residuals fixed, so more than one a filling gains little; but shared terms
# have no other move.
_MOST_TRANSPORTS, _MOST_SHARED = 1.0, 2.0
# The cost of a transport move, and of a filling apart from its blocks, in blocks a subject.
_TRANSPORT_COST, _FILLING_COST = 0.9, 0.2
# A small study gets more fillings than it needs, up to this many and a fraction of a second's work:
# this many trials a draw, with a likelihood call counted as some more.
_SPARE_PACE, _SPARE_TRIALS, _TRIALS_A_CALL = 3.0, 8000, 50
# Transport moves get this share of the effort in any case, as funnels can hide from a window.
_INSURANCE = 0.06


def directions(target: Target, deviations: np.ndarray) -> np.ndarray:
    """Give each term a step of one standard deviation, which takes correlated later terms along.

    ``deviations`` are unlogged draws less their mode's mean. Shared terms come first, so that no
    other direction moves them.
    """
    shared = _shared(target)
    left, shift, later = deviations, np.zeros((len(shared), len(shared))), np.ones_like(shared)
    for j in np.argsort(~shared, kind="stable"):
        spread = left.std(axis=0) + _LEAST_SD
        correlation = (left * left[:, [j]]).mean(axis=0) / (spread * spread[j])
        shift[j] = np.where(later & (abs(correlation) > _STRONG), correlation * spread, 0)
        shift[j, j], later[j] = spread[j], False
        left = left - np.outer(left[:, j] / spread[j], shift[j])
    return shift


def _shared(target: Target) -> np.ndarray:
    shared = target.hierarchy.design[:, target.n_varying :].any(axis=(0, 1))
    return np.pad(shared, (0, len(target.hierarchy.terms) - len(shared)))


def geometry_of(
    target: Target, group: np.ndarray, shift: np.ndarray, surrogate: Surrogate
) -> Geometry:
    """Describe the posterior by ``group[draw, term]`` and a direction for each term."""
    hierarchy, population, n = target.hierarchy, target.population, target.n_varying
    terms, n_subjects = hierarchy.terms, target.n_subjects
    shares = [p.name for p in hierarchy.model.shares]
    after = [(0, len(terms) - hierarchy.design.shape[2])]
    shared, unit = (
        _shared(target),
        np.where(hierarchy.is_log, hierarchy.unlogged(group).mean(axis=0), 1),
    )
    # A standard deviation of coefficients also moves together with them.
    scales = sorted({term.scaled_by for term in terms if term.scaled_by is not None})
    # A normal value gives a precision of 2 about its log SD, and a pair 1 about their correlation.
    governed = n_subjects * np.bincount(population.sigma, minlength=len(terms))
    governed += np.bincount(population.scaled_by + 1, minlength=len(terms) + 1)[1:]
    correlations = n_subjects * (np.arange(len(terms)) >= population.first_correlation)
    return Geometry(
        centre=group.mean(axis=0),
        variance=np.maximum(group.var(axis=0), (shift**2).sum(axis=0) / unit**2),
        shift=np.vstack([shift, np.diag(np.diag(shift))[scales]]),
        order=np.array([_order(hierarchy, j) for j in [*range(len(terms)), *scales]]),
        is_log=hierarchy.is_log,
        free=np.pad(1.0 - shared, (0, len(scales))),
        information=2 * governed + correlations + _LEAST_INFORMATION,
        leverage=np.pad((hierarchy.design[:, :n] ** 2).sum(axis=0), [(0, 0), *after]),
        shared=shared,
        sliced=np.array([t.kind == "coefficient" and t.parameter in shares for t in terms], bool),
        surrogate=surrogate,
    )


def _order(hierarchy: Hierarchy, term: int) -> np.ndarray:
    ranks = [2 if effect.sigma is None else effect.sigma == term for effect in hierarchy.effects]
    return np.argsort(ranks, kind="stable")


def lengths(geometry: Geometry) -> np.ndarray:
    """Give the length of each direction's unit."""
    return np.linalg.norm(geometry.shift, axis=1)


def inefficiency(
    target: Target, surrogates: Surrogates, draws: Draws, rng: np.random.Generator
) -> np.ndarray:
    """Give the points that make one effective draw of each subject, from pools at some draws."""
    probes, blocks = draws.thinned(_PROBES), np.full(target.n_subjects, _PROBE_BLOCKS)
    found = target.integrate(surrogates, blocks, probes.group[0], rng, probes.effects[0])
    collision = found.collision.mean(axis=0)
    return collision * (LANES * blocks - 1) / np.maximum(1 - collision, 1 / _MOST_BLOCKS)


def tether_loss(tally: Tally, points_a_draw: np.ndarray, blocks: np.ndarray) -> float:
    """Give the factor by which pools must grow, because they are drawn for a guess at the group."""
    seen = tally.collision[0] / tally.updates[0]
    expected = np.mean(points_a_draw / (points_a_draw + LANES * blocks - 1))
    return float(
        np.clip(seen / (1 - seen) * (1 - expected) / expected / _BEARABLE_LOSS, 1, _MOST_LOSS)
    )


def pool_sizes(points_a_draw: np.ndarray, collision: float = _COLLISION) -> np.ndarray:
    """Give the blocks that bring each subject's chance of collision to about this."""
    points = 1 + points_a_draw * (1 - collision) / collision
    return np.clip(np.round(points / LANES), 1, _MOST_BLOCKS).astype(np.int64)


def even_effort(geometry: Geometry, blocks: np.ndarray) -> Effort:
    """Spend about half as much on transport moves as on pools, until their gains are known."""
    rate = min(_MOST_TRANSPORTS, blocks.mean() / 2 / len(geometry.free))
    rates = np.where(geometry.free > 0, rate, _MOST_TRANSPORTS)
    rates[np.flatnonzero(geometry.sliced)] = 0
    return Effort(1.0, rates, _COLLISION, True)


def cheapest_effort(
    target: Target, tally: Tally, old: Geometry, new: Geometry, blocks: np.ndarray
) -> Effort:
    """Find the least work that gains enough in every direction, by a tally under ``old``."""
    collision = float(tally.collision[0] / tally.updates[0])
    halving = (lengths(old) / lengths(new)) ** 2 / 2
    # Subjects who stay pull the group back to where it was.
    pooled = tally.hamiltonian / tally.updates * halving * (1 - collision)
    carried = (tally.transported * halving + _UNTRIED) / (tally.transports + 1) * (1 - collision)
    # Transport moves bring the slower directions up to a level, and the pace makes up the rest.
    needed = np.maximum(_LEVELS[:, None] - pooled, 0) / carried
    rates = np.minimum(needed, np.where(new.free > 0, _MOST_TRANSPORTS, _MOST_SHARED))
    least = LEAST_PACE if target.n_varying <= _SIMPLE else 1
    paces = np.maximum(_GAIN / (pooled + rates * carried).min(axis=1), least)
    filling = blocks.mean() + _FILLING_COST + _TRANSPORT_COST * rates.sum(axis=1)
    best = (paces * filling).argmin()
    insurance = _INSURANCE * filling[best] / len(pooled)
    trials = len(target.hierarchy.trials) + _TRIALS_A_CALL * target.n_subjects
    spare = min(_SPARE_TRIALS / (trials * filling[best]), _SPARE_PACE)
    return Effort(
        float(max(min(paces[best], MOST_PACE), spare)), rates[best] + insurance, collision, True
    )
