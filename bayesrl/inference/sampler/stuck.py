"""Extra work on the few subjects whose chains stick, so that it need not be spent on everyone.

A chain sticks where it comes upon a mode of a subject that their surrogates lack. Fitting the
surrogates again is adaptation a finite number of times, which keeps the posterior as the chains'
limit (Roberts & Rosenthal 2007, Journal of Applied Probability 44, 458-475).
"""

from dataclasses import replace

import numpy as np

from bayesrl.inference.hierarchy import Draws
from bayesrl.inference.sampler.chains import Tuning, Walker
from bayesrl.inference.sampler.marginal import Target
from bayesrl.inference.sampler.modes import covering
from bayesrl.inference.sampler.proposals import MENDING, fit_surrogates
from bayesrl.inference.sampler.tuning import pool_sizes

# The updates for which one point must hold a pool. Chance alone seldom gives so many in a row.
_STUCK = 16
# A subject who has stuck once is likely to again, so their pool grows by this factor.
_ENLARGING = 1.3
# Where there are several modes, this many of the latest draws join the modes' examples.
_LATEST = 100


def stuck_subjects(walkers: list[Walker]) -> np.ndarray:
    """Find the subjects who stuck in any chain's last window."""
    return np.flatnonzero(np.max([walker.chain.longest for walker in walkers], axis=0) > _STUCK)


def mended(
    target: Target, tuning: Tuning, draws: Draws, subjects: np.ndarray, rng: np.random.Generator
) -> Tuning:
    """Refit some subjects' surrogates to cover these draws, and enlarge their pools."""
    if not len(subjects):
        return tuning
    points = tuning.points_a_draw.copy()
    points[subjects] *= _ENLARGING
    if len(tuning.modes) > 1:
        draws = Draws.joined([draws.thinned(_LATEST), covering(draws, tuning.modes)])
    surrogates = fit_surrogates(target, draws, MENDING, rng, tuning.surrogates, subjects)
    return replace(tuning, surrogates=surrogates, points_a_draw=points)


def redrawn(
    target: Target, tuning: Tuning, draws: Draws, slow: np.ndarray, rng: np.random.Generator
) -> tuple[Draws, Tuning]:
    """Update some subjects once more at every kept draw, with mended surrogates.

    Given the group, a subject is independent of all else, so each update leaves the posterior as
    it is, but for the slight say that the draw itself has in the surrogates.
    """
    tuning = mended(target, tuning, draws, slow, rng)
    blocks = np.zeros(target.n_subjects, np.int64)
    blocks[slow] = pool_sizes(tuning.points_a_draw[slow])
    group, own = np.concatenate(draws.group), np.concatenate(draws.effects[:, :, slow])
    picked = target.integrate(tuning.surrogates, blocks, group, rng, own).effects
    effects = draws.effects.copy()
    effects[:, :, slow] = picked.reshape(*draws.group.shape[:2], *picked.shape[1:])
    return Draws(draws.group, effects), tuning
