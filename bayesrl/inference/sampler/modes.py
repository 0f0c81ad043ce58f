"""Keeping track of the modes of the group's posterior that matter.

Sets of draws are split and merged until each is one mode. A mode with too few draws to show its
share is weighed by Laplace's approximation (Tierney & Kadane 1986, JASA 81, 82-86), and dropped if
it is negligible. These shares only guide `jumps`, which gives each mode its exact one.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from bayesrl.inference.hierarchy import Draws, Hierarchy
from bayesrl.inference.sampler.jumps import Mode, nearest
from bayesrl.inference.sampler.marginal import Target
from bayesrl.inference.sampler.mixtures import fit_mixtures
from bayesrl.inference.sampler.surrogates import Surrogates
from bayesrl.stats.modes import FEWEST_DRAWS, split_modes

# Two sets of draws are different modes if some term's means differ by this many SDs of the
# difference between their draws. The two halves of one normal distribution come to 1.9.
_APART = 2.3
# A candidate is dropped this many nats below the best mode. After the search the surrogates are
# rough, and the margin grows by one for each so many subjects, whose estimates add up their errors.
_NEGLIGIBLE, _SUBJECTS_A_NAT = 8.0, 30
# Pools this large keep the noise of a weighing well inside that margin.
_WEIGHING_BLOCKS = 32
# Each surviving mode is tried at least this often.
_RAREST = 0.004
# A bent ridge is cut into at most this many straight pieces, by this many steps of a mixture's fit.
_PIECES, _PIECE_STEPS = 6, 40


def modes_of(hierarchy: Hierarchy, draws: Draws) -> list[Mode]:
    """Fit each separate mode among a posterior's draws."""
    group = hierarchy.unlogged(np.concatenate(draws.group))
    return [Mode.of(draws, rows) for rows in split_modes(group)]


def pieces_of(draws: Draws) -> list[Mode]:
    """Cut a posterior into nearly normal pieces, between which chains can jump as between modes."""
    group = np.concatenate(draws.group)
    weights = np.full((1, len(group)), 1 / len(group))
    fitted = fit_mixtures(group.T[None], weights, _PIECES, _PIECE_STEPS)
    components = zip(fitted.mean[0, :-1], fitted.covariance[0], fitted.weight[0], strict=False)
    pieces = [Mode(*component, draws) for component in components]
    labels = np.argmax([p.log_density(group) + np.log(p.share) for p in pieces], axis=0)
    parts = (np.flatnonzero(labels == label) for label in range(_PIECES))
    return [Mode.of(draws, rows) for rows in parts if len(rows) >= FEWEST_DRAWS]


def covering(draws: Draws, modes: Sequence[Mode]) -> Draws:
    """Give draws in which every mode has its part, for surrogates that must serve them all."""
    return Draws.joined([mode.examples for mode in modes]) if len(modes) > 1 else draws


def merged(hierarchy: Hierarchy, draws: Draws, parts: list[np.ndarray]) -> list[np.ndarray]:
    """Join sets of rows of the draws until each is a different mode."""
    group, parts = np.concatenate(draws.group), parts.copy()
    while len(parts) > 1:
        pairs = combinations(range(len(parts)), 2)
        gap, i, j = min((_gap(hierarchy, group[parts[i]], group[parts[j]]), i, j) for i, j in pairs)
        if gap > _APART:
            break
        parts[i] = np.concatenate([parts[i], parts.pop(j)])
    return parts


def _gap(hierarchy: Hierarchy, first: np.ndarray, second: np.ndarray) -> float:
    a, b = hierarchy.unlogged(first), hierarchy.unlogged(second)
    spread = np.sqrt(a.var(axis=0) + b.var(axis=0)) + np.finfo(float).eps
    return float((abs(a.mean(axis=0) - b.mean(axis=0)) / spread).max())


def _log_masses(
    target: Target, surrogates: Surrogates, modes: Sequence[Mode], rng: np.random.Generator
) -> np.ndarray:
    means, blocks = np.array([m.mean for m in modes]), np.full(target.n_subjects, _WEIGHING_BLOCKS)
    masses = target.log_density(means, target.integrate(surrogates, blocks, means, rng))
    masses += [mode.log_volume for mode in modes]
    return masses - masses.max()


def weighed(
    target: Target, surrogates: Surrogates, modes: list[Mode], rng: np.random.Generator
) -> list[Mode]:
    """Give the candidates that may matter, the best first."""
    masses = _log_masses(target, surrogates, modes, rng) if len(modes) > 1 else np.zeros(1)
    return [
        replace(modes[i], share=max(np.exp(masses[i]), _RAREST))
        for i in np.argsort(-masses)
        if masses[i] > -_NEGLIGIBLE - target.n_subjects / _SUBJECTS_A_NAT
    ]


def refitted(
    target: Target,
    surrogates: Surrogates,
    modes: Sequence[Mode],
    draws: Draws,
    rng: np.random.Generator,
) -> list[Mode]:
    """Fit modes to posterior draws, splitting and merging them; weigh those with too few draws."""
    hierarchy, group = target.hierarchy, np.concatenate(draws.group)
    labels, parts, rare = nearest(modes, group), [], []
    for label, mode in enumerate(modes):
        rows = np.flatnonzero(labels == label)
        if len(rows) < min(FEWEST_DRAWS, len(group) / len(modes)):
            rare.append(replace(mode, share=len(rows) / len(group)))
        else:
            parts += [rows[own] for own in split_modes(hierarchy.unlogged(group[rows]))]
    parts = merged(hierarchy, draws, parts)
    kept = [Mode.of(draws, rows) for rows in parts]
    rare = [
        mode
        for mode in rare
        if all(_gap(hierarchy, mode.examples.group[0], group[rows]) > _APART for rows in parts)
    ]
    if rare:
        masses = _log_masses(target, surrogates, kept + rare, rng)[len(kept) :]
        kept += [
            replace(mode, share=max(mode.share, np.exp(mass) / 2, _RAREST))
            for mode, mass in zip(rare, masses, strict=True)
            if mode.share or mass > -_NEGLIGIBLE
        ]
    return kept
