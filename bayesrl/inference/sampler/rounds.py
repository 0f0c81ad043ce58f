"""Rounds of draws. Each lengthens the chains or redraws slow subjects, and builds on the last."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from bayesrl.inference.hierarchy import Draws, Hierarchy
from bayesrl.inference.results.convergence import MAX_R_HAT, MIN_ESS
from bayesrl.inference.sampler.chains import Advance, Tuning, Walker, run
from bayesrl.inference.sampler.marginal import Target
from bayesrl.inference.sampler.modes import pieces_of, refitted
from bayesrl.inference.sampler.proposals import CLOSE
from bayesrl.inference.sampler.search import Start, search
from bayesrl.inference.sampler.stuck import mended, redrawn, stuck_subjects
from bayesrl.inference.sampler.tuning import LEAST_PACE
from bayesrl.inference.sampler.warmup import retune, tune
from bayesrl.inference.settings import Sampling
from bayesrl.progress import OnProgress, quiet
from bayesrl.stats.diagnostics import diagnose

# A round lengthens the chains by a factor in this range, by how far the group fell short.
_GROWTH = (1.5, 2.0)
# Chains that fall short by more than this factor lie along a bent ridge, or in a mode that the
# search missed. They jump between its pieces, if that costs less than the missing length.
_FAR = 4.0
# Subjects are redrawn from this share of the limits on, since users read combinations of effects.
_SUBJECT_MARGIN = 0.8
# A round redraws them up to this often, as each time may bring another of their modes to light.
_REDRAWS = 3
# If more than this share of subjects is slow, they follow the group, and redrawing would not help.
_FEW = 0.2
# Draws between looks for stuck subjects. A stay of half as many still lets R-hat pass.
_STAGE = 100


def rounds(hierarchy: Hierarchy, settings: Sampling, report: OnProgress) -> Iterator[Draws]:
    """Tune, then give ever better draws until the caller is content or the cap is reached."""
    target, rng = Target(hierarchy, settings.cores), np.random.default_rng(settings.seed)
    walkers, tuning = tune(target, search(target, rng, report), settings.chains, rng, report)
    first, *later = settings.lengths
    draws, tuning = sample(walkers, tuning, first, rng, partial(report, "sampling"))
    yield draws
    # The fillings that each chain's kept draws span.
    work, only_redrawing, in_pieces = tuning.effort.pace * first, False, False
    everyone, few = np.arange(target.n_subjects), _FEW * target.n_subjects + 1
    for number, length in enumerate(later, start=2):
        advance = partial(report, f"sampling, round {number}")
        shortfall = _shortfall(draws.group, target.cores).max()
        slow = _slow_subjects(target, draws, everyone)
        enough = shortfall < 1 and length == draws.group.shape[1]
        # Where redrawing a few subjects may do, that is tried once before the chains go on.
        only_redrawing = enough and 0 < len(slow) <= few and not only_redrawing
        if not only_redrawing:
            pace = max(work * (np.clip(shortfall, *_GROWTH) - 1) / length, LEAST_PACE)
            # Chains so far apart were still on their way, so their draws count as tuning. Where
            # they have been is not forgotten: from now on they jump between its pieces.
            if shortfall > max(_FAR, tuning.jump_cost * length / work):
                in_pieces, work = True, 0
            if in_pieces:
                modes = pieces_of(draws)
            else:
                modes = refitted(target, tuning.surrogates, tuning.modes, draws, rng)
            tuning = retune(walkers, draws, modes, CLOSE, rng)
            tuning = replace(tuning, effort=tuning.effort._replace(pace=float(pace)))
            more, tuning = sample(walkers, tuning, length, rng, advance)
            # Old and new draws are thinned so that each kept one stands for as much work.
            old = min(round(length * work / (work + pace * length)), draws.group.shape[1])
            draws = Draws.joined([_every(draws, old), _every(more, length - old)])
            work += pace * length
            slow = _slow_subjects(target, draws, everyone)
        for _ in range(_REDRAWS):
            if 0 < len(slow) <= few:
                advance(0, 0)
                draws, tuning = redrawn(target, tuning, draws, slow, rng)
                slow = _slow_subjects(target, draws, slow)
        yield draws


def short_run(
    target: Target, length: int, rng: np.random.Generator, start: Start | None = None
) -> tuple[Draws, Tuning]:
    """Give one unchecked round of draws, for an estimate that measures its own error."""
    start = start or search(target, rng, quiet)
    walkers, tuning = tune(target, start, Sampling.chains, rng, quiet)
    return sample(walkers, tuning, length, rng, partial(quiet, ""))


def sample(
    walkers: list[Walker], tuning: Tuning, length: int, rng: np.random.Generator, advance: Advance
) -> tuple[Draws, Tuning]:
    """Give draws to keep, and the tuning as it ends: only stuck subjects' part of it changes."""
    tuning, stages = replace(tuning, effort=tuning.effort._replace(adapting=False)), list[Draws]()
    for done in range(0, length, _STAGE):
        if stages:
            tuning = mended(walkers[0].target, tuning, stages[-1], stuck_subjects(walkers), rng)
        size = min(_STAGE, length - done)
        within = partial(_offset, advance, done, length)
        stages.append(run(walkers, [tuning] * len(walkers), size, within))
    return Draws.joined(stages), tuning


def _offset(advance: Advance, before: int, length: int, done: int, _: int) -> None:
    advance(before + done, length)


def _every(draws: Draws, count: int) -> Draws:
    kept = np.arange(count) * draws.group.shape[1] // max(count, 1)
    return Draws(draws.group[:, kept], draws.effects[:, kept])


def _shortfall(draws: np.ndarray, cores: int | None) -> np.ndarray:
    """Give the factor by which each quantity's chains are too short, as R-hat − 1 goes with 1/n."""
    found = diagnose(draws.reshape(*draws.shape[:2], -1), cores)
    ess = np.minimum(found.ess_bulk, found.ess_tail)
    shortfall = np.maximum((found.r_hat - 1) / (MAX_R_HAT - 1), MIN_ESS / ess)
    return np.nan_to_num(shortfall, nan=_GROWTH[1]).reshape(draws.shape[2:])


def _slow_subjects(target: Target, draws: Draws, among: np.ndarray) -> np.ndarray:
    shortfall = _shortfall(draws.effects[:, :, among, : target.n_varying], target.cores)
    return among[(shortfall > _SUBJECT_MARGIN).any(axis=1)]
