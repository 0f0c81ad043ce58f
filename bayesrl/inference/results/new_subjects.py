"""Scores for predicting a new subject, whose own parameters are integrated out.

At each draw of the group, a subject's likelihood is estimated by importance sampling with the
sampler's own proposals. Leaving the subject out needs its reciprocal. Counting the draw's own
subject values as one of the points makes that reciprocal unbiased (Andrieu, Doucet & Holenstein
2010), so integration adds noise to PSIS-LOO but no bias. Two independent halves measure the noise.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logsumexp, softmax

from bayesrl.engine.trial_loop import LANES
from bayesrl.inference.hierarchy import Draws
from bayesrl.inference.sampler.marginal import Target
from bayesrl.inference.sampler.modes import modes_of
from bayesrl.inference.sampler.proposals import ROUGH, fit_surrogates, surrogates_for
from bayesrl.inference.sampler.rounds import short_run
from bayesrl.inference.sampler.search import Start
from bayesrl.inference.sampler.surrogates import Surrogates
from bayesrl.inference.sampler.tuning import inefficiency
from bayesrl.stats.bridge import bridge
from bayesrl.stats.diagnostics import diagnose
from bayesrl.stats.elpd import partial_elpd
from bayesrl.stats.psis import smooth_log_weights, untied

if TYPE_CHECKING:
    from bayesrl.inference.results.fit import Fit

# The variance of the log of each draw's estimate that pools are sized for, and their limit.
_NOISE, _MOST_BLOCKS = 0.1, 32
# With few subjects each has more influence, and the group ranges widely. So draws, and the least
# blocks of a pool, go inversely with the number of subjects, within limits.
_SUBJECT_DRAWS, _DRAWS = 130_000, (1000, 4000)
_SUBJECT_BLOCKS, _LEAST_BLOCKS = 100, (1, 8)
# A refit's draws a chain, and those of a second try if the first has more than this error.
_REFIT_DRAWS, _REFIT_ERROR = (200, 2000), 0.1
# One of this many subjects leaves the group much as it is. Their refit starts from the fit and has
# no second try, which would take longer than the fit for a trifling gain.
_MANY = 40
# A half whose points all missed counts as this many nats low, or it would swamp a variance.
_MISSED = 5
# Choices alone are scored at one draw in this many, as their probability may take an integral.
_CHOICE_THINNING = 8


class _Estimates(NamedTuple):
    """Log-likelihoods given the group, [subject, draw]."""

    first: np.ndarray  # from half the fresh points
    second: np.ndarray  # from the other half
    overall: np.ndarray  # from both, and the draw's own subject values

    @property
    def fresh(self) -> np.ndarray:
        return np.logaddexp(self.first, self.second) - np.log(2)

    def halves(self) -> tuple[np.ndarray, np.ndarray]:
        """Keep a half whose points all missed from swamping a variance."""
        floor = self.overall - _MISSED
        return np.maximum(self.first, floor), np.maximum(self.second, floor)


def scored_draws(fit: "Fit", effort: int = 1) -> np.ndarray:
    """Pick the draws of each chain at which subjects are integrated."""
    chains, length = fit.draws.group.shape[:2]
    wanted = effort * int(np.clip(_SUBJECT_DRAWS // fit.trials.n_subjects, *_DRAWS))
    count = min(length, -(-wanted // chains))
    return np.arange(count) * length // count


def _blocks(
    target: Target, surrogates: Surrogates, draws: Draws, rng: np.random.Generator
) -> np.ndarray:
    """Size each subject's pool, for an estimate from two of them."""
    points = (inefficiency(target, surrogates, draws, rng) - 1) / _NOISE
    few = np.clip(_SUBJECT_BLOCKS // target.n_subjects, *_LEAST_BLOCKS) if target.n_varying else 1
    return np.ceil(points / (2 * LANES)).clip(few, _MOST_BLOCKS).astype(int)


class NewSubjects:
    """A fit's predictions of each of its subjects from the others.

    ``effort`` multiplies the draws and the points, to check the default against.
    """

    def __init__(self, fit: "Fit", effort: int = 1) -> None:
        self.fit, self.target = fit, Target(fit.hierarchy, fit.settings.cores)
        self.rng = np.random.default_rng([fit.settings.seed, 1])
        group, effects = fit.sampled(len(fit.draws.group) * len(scored_draws(fit, effort)))
        draws = self.draws = Draws(group[None], effects[None])
        self.n_draws, self.surrogates = len(group), surrogates_for(self.target, draws, self.rng)
        self.blocks = effort * _blocks(self.target, self.surrogates, draws, self.rng)
        self.estimates = self._estimate(self.blocks, group, effects)

    @property
    def log_likelihood(self) -> np.ndarray:
        """Each subject's, given the group: [subject, draw]."""
        return untied(self.estimates.overall)

    def reweighted(self) -> pd.DataFrame:
        """Give each subject's PSIS-LOO and WAIC, with the error that integration adds."""
        overall, (first, second) = self.log_likelihood, self.estimates.halves()
        # WAIC needs the likelihood itself, for which the fresh points alone are unbiased; and the
        # variance of its log, which the covariance of the two halves gives without their noise.
        lppd = np.logaddexp.reduce(self.estimates.fresh, axis=1) - np.log(self.n_draws)
        centred = [half - half.mean(axis=1, keepdims=True) for half in (first, second)]
        variance = np.maximum((centred[0] * centred[1]).sum(axis=1) / (self.n_draws - 1), 0)
        error = np.linalg.norm(softmax(-overall, axis=1) * (first - second) / 2, axis=1)
        log_weights, k = smooth_log_weights(-overall)
        scores = {"loo": logsumexp(log_weights + overall, axis=1), "waic": lppd - variance}
        table = pd.DataFrame(scores, self.fit.trials.subjects)
        return table.assign(lppd=lppd, pareto_k=k, integration_error=error)

    def choices_alone(self) -> tuple[np.ndarray, ...]:
        """Give `partial_elpd` of each subject's choices, given the others' choices and times."""
        target = Target(self.fit.hierarchy.choices_alone(), self.fit.settings.cores)
        rng, some = (
            np.random.default_rng([self.fit.settings.seed, 3]),
            slice(None, None, _CHOICE_THINNING),
        )
        surrogates = fit_surrogates(target, self.draws, ROUGH, rng)
        blocks = 2 * _blocks(target, surrogates, self.draws, rng)
        found = target.integrate(surrogates, blocks, self.draws.group[0, some], rng)
        return partial_elpd(self.log_likelihood[:, some], found.log_marginal.T)

    def refitted(self, subject: int) -> tuple[float, float]:
        """Score a subject by a short fit without them; give the score and its standard error.

        Someone unlike the others is best predicted in that fit's tails, so its draws are bridged
        to the full fit's.
        """
        trials, settings = self.fit.trials, self.fit.settings
        unscored = trials.scoring_only(trials.subject_index != subject)
        others = replace(self.fit.hierarchy, trials=unscored)
        # The bridge is exact for equally noisy estimates at both of its ends.
        blocks = 2 * self.blocks * (np.arange(trials.n_subjects) == subject)
        start = self._start_without(subject) if trials.n_subjects >= _MANY else None
        for length in _REFIT_DRAWS[:1] if start else _REFIT_DRAWS:
            draws = short_run(Target(others, settings.cores), length, self.rng, start)[0]
            group = np.concatenate(draws.group)
            without = self.target.integrate(self.surrogates, blocks, group, self.rng).log_marginal[
                :, 0
            ]
            score, error = bridge(self.estimates.overall[subject], without)
            effective = diagnose(without.reshape(-1, length, 1)).ess_bulk[0]
            error *= np.sqrt(max(len(without) / effective, 1))
            if error <= _REFIT_ERROR:
                break
        return score, error

    def _start_without(self, subject: int) -> Start:
        surrogates = Surrogates(*map(np.copy, self.surrogates))
        for array in surrogates:
            array[subject] = 0
        return Start(surrogates, modes_of(self.fit.hierarchy, self.fit.draws), fitted=True)

    def _estimate(self, blocks: np.ndarray, group: np.ndarray, effects: np.ndarray) -> _Estimates:
        """Integrate twice at each draw: in pools that begin with its effects, and in fresh ones."""
        begun = self.target.integrate(self.surrogates, blocks, group, self.rng, effects)
        second = self.target.integrate(self.surrogates, blocks, group, self.rng).log_marginal
        others = np.maximum(1 - begun.first_share, np.finfo(float).eps) / (1 - 1 / (LANES * blocks))
        overall = np.logaddexp(begun.log_marginal, second) - np.log(2)
        return _Estimates((begun.log_marginal + np.log(others)).T, second.T, overall.T)
