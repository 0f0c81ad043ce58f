"""Choosing proposals, and how much work each subject and group move gets, from earlier draws."""

from dataclasses import dataclass

import numpy as np

from bayesrl.engine.kernel import Kernel
from bayesrl.inference.hierarchy import Draws, Hierarchy
from bayesrl.inference.mixtures import fit_mixtures
from bayesrl.inference.population import Population
from bayesrl.inference.sampler.frames import residuals
from bayesrl.inference.sampler.sites import fit_sites, no_sites
from bayesrl.inference.sampler.state import JOINT, REFLECT, SLICE, Chain, Moves, Proposals
from bayesrl.stats.diagnostics import diagnose

MAX_THIN = 200
MAX_SUBJECT_CALLS = 1500
_HISTORY = 400
# A weaker correlation between group terms is as likely to be a short window's noise.
_STRONG = 0.5
# The autocorrelation between kept draws that tuning aims at. It is low because R-hat has to pass
# for every one of hundreds of subjects.
_SUBJECT_TARGET, _GROUP_TARGET = 0.2, 0.55
_SETTLED = 2.5
# What a joint move costs, in passes of the kernel over all subjects.
_JOINT_COST = 2.0


@dataclass(frozen=True)
class Tuning:
    """Everything that tuning decides.

    Attributes
    ----------
    proposals : Proposals
    moves : Moves
    thin : float
        Iterations a draw.
    settled : bool
        Whether the window behind it mixed well enough to judge by.
    """

    proposals: Proposals
    moves: Moves
    thin: float
    settled: bool = False


def first_tuning(hierarchy: Hierarchy, rng: np.random.Generator) -> Tuning:
    """Propose broadly and leave the group where it is, so that subjects find their modes first."""
    n_subjects, n = hierarchy.trials.n_subjects, hierarchy.n_varying
    points = rng.normal(0, 1.3, (1, _HISTORY, n))
    one = fit_mixtures(points, 1)
    proposals = Proposals(
        sites=no_sites(n_subjects, n),
        mixtures=type(one)(*(np.repeat(part, n_subjects, axis=0) for part in one)),
        history=np.repeat(points, n_subjects, axis=0),
        rate=np.tile([1.5, 0.15 * n], (n_subjects, 1)) * (n > 0),
    )
    shift, stretch = _curves(hierarchy, 0.3 * np.eye(len(hierarchy.terms)))
    return Tuning(
        proposals,
        Moves(shift, stretch, np.zeros(shift.shape[1]), np.zeros((len(shift), 3))),
        thin=1.0,
    )


class Tuner:
    """Tunes from one window of draws, pooled over chains."""

    def __init__(
        self,
        hierarchy: Hierarchy,
        kernel: Kernel,
        population: Population,
        window: Draws,
        cores: int | None,
    ) -> None:
        self.hierarchy, self.window, self.cores = hierarchy, window, cores
        # A long window is thinned, so that tuning's cost does not grow with it.
        self.skip = max(1, window.group[..., 0].size // 1000)
        group, effects = (x[:, :: self.skip] for x in (window.group, window.effects))
        flat = [np.array(x.reshape(-1, *x.shape[2:]), order="C") for x in (group, effects)]
        self.sites = fit_sites(kernel, flat[1], hierarchy.n_varying, cores)
        found = residuals(population, self.sites, flat[0], flat[1], cores)
        self.residuals = found.reshape(*group.shape[:2], *found.shape[1:])

    def reshape(self) -> Tuning:
        """Refit the proposals, and give everything the same modest effort."""
        n = self.hierarchy.n_varying
        rate = np.tile([1.0, 0.1 * n], (len(self.sites.shift), 1)) * (n > 0)
        moves = self._moves()
        moves.rate[:, JOINT] = np.where(moves.rate[:, SLICE] > 0, 0.2, 1.0)
        return Tuning(self._proposals(rate), moves, thin=max(1.0, n / 2))

    def rebalance(self, last: Tuning, chains: list[Chain], boost: float) -> Tuning:
        """Refit the proposals, and put effort where the window mixed slowly.

        ``boost`` is the least factor by which effort grows, after a round that did not converge.
        """
        correlation = _autocorrelation(self.window.group, self.cores)
        group_need = _need(correlation, _GROUP_TARGET).max()
        thin = float(np.clip(last.thin * max(group_need, boost), 1, MAX_THIN))
        tally = np.sum([chain.subject_tally for chain in chains], axis=0)
        rate, calls = self._subject_rates(last, tally, thin, boost)
        moves = self._moves()
        jumps, counts = np.moveaxis(np.sum([c.move_tally for c in chains], axis=0), -1, 0)
        # A move's gain is 1 minus its autocorrelation, as its length is one standard deviation.
        gain = jumps / np.maximum(counts, 1) / 2
        free = _share_centred(moves.rate, gain)
        # Where a term was slow, believe what was seen: mean jumps hide time stuck in a funnel.
        seen = -np.log(correlation) / last.thin
        seen -= (last.moves.rate * gain)[: len(seen), JOINT]
        free[: len(seen)] = np.minimum(free[: len(seen)], np.where(correlation > 0.6, seen, 1))
        moves.rate[:, JOINT] = _joint_rates(np.maximum(free, 0), gain[:, JOINT], calls)
        return Tuning(self._proposals(rate), moves, thin, settled=group_need < _SETTLED)

    def _proposals(self, rate: np.ndarray) -> Proposals:
        n_subjects, n = self.sites.shift.shape
        points = self.residuals.reshape(np.prod(self.residuals.shape[:2]), n_subjects, n)
        picks = np.linspace(0, len(points) - 1, min(len(points), _HISTORY * max(1, n // 2)))
        history = np.ascontiguousarray(points[picks.astype(int)].swapaxes(0, 1))
        mixtures = fit_mixtures(history, self.cores)
        return Proposals(self.sites, mixtures, history, rate)

    def _moves(self) -> Moves:
        hierarchy = self.hierarchy
        draws = self.window.group.reshape(-1, len(hierarchy.terms))
        pinned = _pinned(hierarchy)
        shift, stretch = _curves(hierarchy, _directions(draws, pinned))
        free = ~((shift != 0) | (stretch != 0))[:, pinned].any(axis=1)
        reflect = 0.5 * (free & ~stretch.any(axis=1))
        rate = np.column_stack([free - reflect, reflect, np.zeros(len(free))])
        return Moves(shift, stretch, draws.mean(axis=0), rate)

    def _subject_rates(
        self, last: Tuning, tally: np.ndarray, thin: float, boost: float
    ) -> tuple[np.ndarray, float]:
        """Give steps an iteration by subject and kind, and the mean kernel calls that they cost."""
        if not self.hierarchy.n_varying:
            return last.proposals.rate, 0.0
        jumps, calls, steps = np.moveaxis(tally + 1e-9, -1, 0)
        cost = calls / steps
        correlation = _autocorrelation(self.residuals, self.cores).max(axis=1)
        need = _need(correlation, _SUBJECT_TARGET, self.skip)
        spent = last.thin * (last.proposals.rate * cost).sum(axis=1)
        budget = np.minimum(spent * np.maximum(need, boost), MAX_SUBJECT_CALLS)
        budget = np.maximum(budget / thin, 1.0)
        merit = (jumps / calls) ** 2
        # Both kinds always keep a part: each gets a chain out of places that trap the other.
        share = np.clip(merit / merit.sum(axis=1, keepdims=True), 0.15, 0.85)
        return budget[:, None] * share / cost, float(budget.mean())


def _share_centred(rate: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """Divide each centred move between slices and reflections; give its gain an iteration."""
    centred = rate[:, SLICE] + rate[:, REFLECT]
    # Reflect where that goes farther, but not into negative autocorrelation, which slows the tails.
    extra = gain[:, REFLECT] - gain[:, SLICE]
    wanted = np.where(extra > 0, (0.9 - gain[:, SLICE]) / np.maximum(extra, 1e-9), 0)
    rate[:, REFLECT] = np.clip(wanted, 0.05, 0.9) * (rate[:, REFLECT] > 0)
    rate[:, SLICE] = centred - rate[:, REFLECT]
    # Subjects that lag behind the group pull part of a centred move back.
    return 0.7 * (rate * gain)[:, [SLICE, REFLECT]].sum(axis=1)


def _joint_rates(free: np.ndarray, gain: np.ndarray, subject_calls: float) -> np.ndarray:
    """Find the rates that move the slowest direction farthest for the work done."""
    levels = np.geomspace(1e-3, 1, 60)[:, None]
    # The floor keeps one move whose spacing is not yet tuned from taking all the effort.
    rates = np.clip((levels - free) / np.clip(gain, 0.05, 1), 0.02, None)
    speed = levels[:, 0] / (subject_calls + 0.1 + _JOINT_COST * rates.sum(axis=1))
    # Past nine tenths of the best speed, more joint moves only risk trusting a noisy gain.
    return np.minimum(rates[(speed >= 0.9 * speed.max()).argmax()], 4 + subject_calls)


def _pinned(hierarchy: Hierarchy) -> np.ndarray:
    """Mark the coefficients of effects that subjects do not vary in; no centred move can act."""
    pinned = hierarchy.design[:, hierarchy.n_varying :].any(axis=(0, 1))
    return np.pad(pinned, (0, len(hierarchy.terms) - len(pinned)))


def _directions(draws: np.ndarray, pinned: np.ndarray) -> np.ndarray:
    """Give each term a step of one standard deviation, which takes correlated later terms along."""
    left, shift = draws - draws.mean(axis=0), np.zeros((len(pinned), len(pinned)))
    for j in np.argsort(~pinned, kind="stable"):
        spread = left.std(axis=0) + 1e-4
        correlation = (left * left[:, [j]]).mean(axis=0) / (spread * spread[j])
        shift[j] = np.where(abs(correlation) > _STRONG, correlation * spread, 0)
        shift[j, j] = spread[j]
        left = left - np.outer(left[:, j] / spread[j], shift[j])
    return shift


def _curves(hierarchy: Hierarchy, shift: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Lay out the group moves' shifts and stretches."""
    terms = hierarchy.terms
    # A standard deviation of coefficients also moves together with them.
    scales = sorted({term.scaled_by for term in terms if term.scaled_by is not None})
    together = [[shift[j, j] * (term.scaled_by == j) for term in terms] for j in scales]
    return np.vstack([shift, shift[scales]]), np.vstack([np.zeros_like(shift), *together])


def _autocorrelation(draws: np.ndarray, cores: int | None) -> np.ndarray:
    """Give each quantity the lag-1 autocorrelation that would explain its effective sample size."""
    n_chains, n_draws, *shape = draws.shape
    found = diagnose(draws.reshape(n_chains, n_draws, -1), cores)
    time = n_chains * n_draws / np.fmin(found.ess_bulk, 1.5 * found.ess_tail)
    return np.clip(np.nan_to_num((time - 1) / (time + 1), nan=1.0), 1e-3, 0.999).reshape(shape)


def _need(correlation: np.ndarray, target: float, skip: int = 1) -> np.ndarray:
    """Estimate the factor of effort that brings an autocorrelation to the target."""
    # Between thinned draws, independence says little about the draws in between.
    need = np.log(target) / np.log(correlation) * np.where(correlation > target, skip, 1)
    # Short windows overstate the worst need, so effort grows in steps.
    return np.clip(need, 0.45, 3.0)
