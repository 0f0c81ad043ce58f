"""Sharing out work among subjects and group moves, by how the last window mixed."""

import numpy as np

from bayesrl.inference.sampler.state import (
    JOINT,
    REFLECT,
    SLICE,
    SWEEP,
    Chain,
    Moves,
    Queue,
    Tuning,
)
from bayesrl.inference.sampler.tuning import Tuner
from bayesrl.stats.diagnostics import diagnose

MAX_THIN = 200
# Kernel calls for a subject's own steps: the fewest a sweep, and the most a draw.
_LEAST_CALLS, _MOST_CALLS = 0.05, 1500
# The autocorrelation between kept draws that tuning aims at. It is low because R-hat has to pass
# for every one of hundreds of subjects.
_SUBJECT_TARGET, _GROUP_TARGET = 0.2, 0.55
_SETTLED = 2.5
# What a joint move costs, in passes of the kernel over all subjects.
_JOINT_COST = 2.0


def rebalance(
    tuner: Tuner, last: Tuning, chains: list[Chain], queues: list[Queue], boost: float
) -> Tuning:
    """Refit the proposals, and put effort where the window mixed slowly.

    ``boost`` is the least factor by which effort grows, after a round that did not converge.
    """
    correlation = _autocorrelation(tuner.window.group, tuner.cores)
    group_need = _need(correlation, _GROUP_TARGET).max()
    thin = float(np.clip(last.thin * max(group_need, boost), tuner.least_thin, MAX_THIN))
    tally = np.sum([chain.subject_tally for chain in chains], axis=0)
    rate, calls = _subject_rates(tuner, last, tally, thin, boost)

    moves, n_terms = tuner.moves(), len(correlation)
    jumps, counts = np.moveaxis(np.sum([c.move_tally for c in chains], axis=0), -1, 0)
    # A move's gain is 1 minus its autocorrelation, as its length is one standard deviation. Two
    # imagined moves of modest gain stand in for a kind that was hardly tried.
    gain = (jumps / 2 + 2 * 0.2) / (counts + 2)
    free = _share_centred(moves.rate, gain) * _lasting_moves(moves, queues)
    # Where a term was slow, believe what was seen: mean jumps hide time stuck in a funnel.
    seen = -np.log(correlation) / last.thin - (last.moves.rate * gain)[:n_terms, JOINT]
    free[:n_terms] = np.minimum(free[:n_terms], np.where(correlation > 0.6, seen, 1))
    moves.rate[:, JOINT] = 0.005 + _joint_rates(np.maximum(free, 0), gain[:, JOINT], calls)
    # A short window may not have reached a funnel's neck, where only joint moves get out.
    kin = [len(tuner.hierarchy.terms_of(t.parameter, t.kind)) for t in tuner.hierarchy.terms]
    moves.rate[:n_terms, JOINT] += 0.6 * tuner.funnels / kin
    return Tuning(tuner.proposals(rate), moves, thin, settled=group_need < _SETTLED)


def _subject_rates(
    tuner: Tuner, last: Tuning, tally: np.ndarray, thin: float, boost: float
) -> tuple[np.ndarray, float]:
    """Give own steps a sweep by subject and kind, and a sweep's mean kernel calls."""
    if not tuner.hierarchy.n_varying:
        return last.proposals.rate, 0.0
    jumps, calls, steps = np.moveaxis(tally + 1e-9, -1, 0)
    cost = calls / steps
    correlation = _autocorrelation(tuner.residuals, tuner.cores).max(axis=1)
    noise = 1.5 / np.sqrt(tuner.residuals[..., 0, 0].size)
    need = _need(correlation, _SUBJECT_TARGET + noise, tuner.skip)
    # The queue takes one call a sweep.
    spent = last.thin * (1 + (last.proposals.rate * cost).sum(axis=1))
    budget = np.minimum(spent * np.maximum(need, boost), _MOST_CALLS)
    budget = np.maximum(budget / thin - 1, _LEAST_CALLS)
    merit = (jumps / calls) ** 2
    # Both kinds always keep a part: each gets a chain out of places that trap the other.
    share = np.clip(merit / merit.sum(axis=1, keepdims=True), 0.15, 0.85)
    return budget[:, None] * share / cost, 1 + float(budget.mean())


def _lasting_moves(moves: Moves, queues: list[Queue]) -> float:
    """Count a sweep's centred moves, less the part that lagging subjects pull back."""
    moved, turns = np.sum([queue.tally for queue in queues], axis=0)
    count = min(moved / max(turns, 1) * SWEEP, 1 + (SWEEP - 1) * moves.centring)
    return 0.7 * (1 + max(count - 1, 0) * (1 - moves.following) ** 2)


def _share_centred(rate: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """Divide each centred move between slices and reflections; give its mean gain."""
    centred = rate[:, SLICE] + rate[:, REFLECT]
    # Reflect where that goes farther, but not into negative autocorrelation, which slows the tails.
    extra = gain[:, REFLECT] - gain[:, SLICE]
    wanted = np.where(extra > 0, (0.9 - gain[:, SLICE]) / np.maximum(extra, 1e-9), 0)
    rate[:, REFLECT] = np.clip(wanted, 0.05, 0.9) * (rate[:, REFLECT] > 0)
    rate[:, SLICE] = centred - rate[:, REFLECT]
    return (rate * gain)[:, [SLICE, REFLECT]].sum(axis=1)


def _joint_rates(free: np.ndarray, gain: np.ndarray, subject_calls: float) -> np.ndarray:
    """Find the rates that move the slowest direction farthest for the work done."""
    levels = np.geomspace(1e-3, 1, 60)[:, None]
    # The floor keeps one move whose spacing is not yet tuned from taking all the effort.
    rates = np.clip((levels - free) / np.clip(gain, 0.05, 1), 0, None)
    speed = levels[:, 0] / (subject_calls + 0.1 + _JOINT_COST * rates.sum(axis=1))
    # Past nine tenths of the best speed, more joint moves only risk trusting a noisy gain.
    return np.minimum(rates[(speed >= 0.9 * speed.max()).argmax()], 4 + subject_calls)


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
