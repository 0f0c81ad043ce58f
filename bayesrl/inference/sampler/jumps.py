"""Jumps between modes of the group's posterior, with all subjects drawn afresh.

The proposal is a Student distribution about another mode (Tjelmeland & Hegstad 2001, Scandinavian
Journal of Statistics 28, 205-223). It is accepted by the ratio of two importance-sampling estimates
of the posterior, which is exact although they are noisy (Andrieu & Roberts 2009, Annals of
Statistics 37, 697-725). So each mode gets its true share of the draws.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from bayesrl.engine.trial_loop import LANES
from bayesrl.inference.hierarchy import Draws
from bayesrl.inference.sampler.marginal import Target
from bayesrl.inference.sampler.state import Chain
from bayesrl.inference.sampler.surrogates import Surrogates

# Log SDs have long tails towards zero.
_DEGREES = 5
# Keeps a covariance invertible where the draws never moved.
_LEAST_VARIANCE = 1e-8
# Correlations count for half with this many draws for each term.
_DRAWS_A_TERM = 10
_EXAMPLES = 64
# The variance of an estimate of the log posterior that pools are sized for, and their limit.
_NOISE, _MOST_BLOCKS = 0.8, 128


@dataclass(frozen=True, eq=False)
class Mode:
    """A Student approximation to one mode.

    Attributes
    ----------
    mean, covariance : ndarray
    share : float
        Roughly its share of the posterior.
    examples : Draws
        Some draws from it, which keep it in view while no chain is there.
    """

    mean: np.ndarray
    covariance: np.ndarray
    share: float
    examples: Draws

    @classmethod
    def of(cls, draws: Draws, rows: np.ndarray) -> Self:
        """Fit some of the draws, trusting their correlations only where there are many."""
        everything = np.concatenate(draws.group)
        group, n = everything[rows], everything.shape[1]
        covariance = np.atleast_2d(np.cov(group.T)) + _LEAST_VARIANCE * np.eye(n)
        covariance *= np.where(np.eye(n), 1, len(rows) / (len(rows) + _DRAWS_A_TERM * n))
        examples = draws.picked(rows[np.arange(_EXAMPLES) * len(rows) // _EXAMPLES])
        return cls(group.mean(axis=0), covariance, len(rows) / len(everything), examples)

    @cached_property
    def factor(self) -> np.ndarray:
        """The lower Cholesky factor of the covariance."""
        return np.linalg.cholesky(self.covariance)

    @cached_property
    def log_volume(self) -> float:
        """The log determinant of the factor."""
        return float(np.log(np.diag(self.factor)).sum())

    @cached_property
    def _whitener(self) -> np.ndarray:
        return np.linalg.inv(self.factor)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draw [draw, term]."""
        width = np.sqrt(_DEGREES / rng.chisquare(_DEGREES, (count, 1)))
        return self.mean + width * rng.standard_normal((count, len(self.mean))) @ self.factor.T

    def log_density(self, group: np.ndarray) -> np.ndarray:
        """Give the log density at ``group[..., term]``, less a constant that all modes share."""
        squares = (((group - self.mean) @ self._whitener.T) ** 2).sum(axis=-1)
        return -(_DEGREES + len(self.mean)) / 2 * np.log1p(squares / _DEGREES) - self.log_volume


def nearest(modes: Sequence[Mode], group: np.ndarray) -> np.ndarray:
    """Give the mode that each of ``group[..., term]`` belongs to."""
    return np.argmax([mode.log_density(group) for mode in modes], axis=0)


def precise_blocks(points_a_draw: np.ndarray, noise: float = _NOISE) -> np.ndarray:
    """Size the pools so that their estimate of the log posterior has about this variance."""
    excess = np.sqrt(np.maximum(points_a_draw - 1, 0))
    points = excess * excess.sum() / noise
    return np.clip(np.ceil(points / LANES), 1, _MOST_BLOCKS).astype(np.int64)


def jump(
    target: Target,
    surrogates: Surrogates,
    blocks: np.ndarray,
    modes: Sequence[Mode],
    chain: Chain,
    rng: np.random.Generator,
) -> None:
    """Try another mode, at a rate that goes with its share."""
    # Whatever happens, the chain's own pools may not be used again.
    chain.credit[0] = max(chain.credit[0], 1)
    here = int(nearest(modes, chain.group))
    there = (here + int(rng.integers(1, len(modes)))) % len(modes)
    if rng.random() * max(mode.share for mode in modes) > modes[there].share:
        return
    proposal, current = modes[there].draw(1, rng), chain.group[None]
    if nearest(modes, proposal[0]) != there:
        return
    pools = target.pools(blocks)
    old = target.integrate_in(pools, surrogates, current, rng, chain.effects[None])
    new = target.integrate_in(pools, surrogates, proposal, rng)
    log_ratio = target.log_density(proposal, new) - target.log_density(current, old)
    log_ratio += modes[here].log_density(current) - modes[there].log_density(proposal)
    if log_ratio[0] + np.log(modes[here].share / modes[there].share) > -rng.exponential():
        chain.group[:], chain.effects[:] = proposal[0], new.effects[0]
