"""Scores for predicting a new subject, whose own parameters are integrated out.

At each draw of the group, a subject's likelihood is estimated by importance sampling with the
sampler's own proposals. Leaving the subject out needs its reciprocal. Counting the draw's own
subject values as one of the points makes that reciprocal unbiased (Andrieu, Doucet & Holenstein
2010), so integration adds noise to PSIS-LOO but no bias. Two independent halves measure the noise.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

from bayesrl.engine.trial_loop import LANES
from bayesrl.inference.fitting import sample
from bayesrl.inference.hierarchy import Draws
from bayesrl.inference.population import population_of
from bayesrl.inference.results import Fit
from bayesrl.inference.sampler.integration import log_weight_sums
from bayesrl.inference.sampler.state import new_chain
from bayesrl.inference.sampler.tuning import Tuner
from bayesrl.inference.settings import Sampling
from bayesrl.jit import thread_map
from bayesrl.stats.bridge import bridge
from bayesrl.stats.diagnostics import diagnose
from bayesrl.stats.elpd import pointwise_elpd

# The variance of the log of each draw's estimate that points are added to reach, and their limit.
_NOISE, _MOST_CALLS = 0.15, 32
_PILOT_DRAWS, _BATCH = 100, 50
# A refit's draws a chain, and those of a second try if the first has more than this error.
_REFIT_DRAWS, _REFIT_ERROR = (400, 4000), 0.1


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
        return np.maximum(self.first, self.overall - 5), np.maximum(self.second, self.overall - 5)


class NewSubjects:
    """A fit's predictions of each of its subjects from the others.

    ``effort`` multiplies the draws and the points, to check the default against.
    """

    def __init__(self, fit: Fit, effort: int = 1) -> None:
        self.fit, hierarchy = fit, fit.hierarchy
        self.kernel, self.population = hierarchy.kernel(), population_of(hierarchy)
        self.rng = np.random.default_rng([fit.settings.seed, 1])
        # With few subjects each has more sway, so its weights vary more; and draws cost little.
        group, effects = fit.sampled(effort * (4000 if fit.trials.n_subjects < 100 else 2000))
        self.n_draws, self.calls = len(group), np.ones(fit.trials.n_subjects, np.int64)
        if hierarchy.n_varying:
            window = Draws(group[None], effects[None])
            tuner = Tuner(hierarchy, self.kernel, self.population, window, fit.settings.cores)
            self.proposals = tuner.reshape().proposals
            pilot = slice(None, None, max(1, len(group) // _PILOT_DRAWS))
            self.calls = effort * _enough_calls(self._estimate(group[pilot], effects[pilot]))
        self.estimates = self._estimate(group, effects)

    def reweighted(self) -> pd.DataFrame:
        """Give each subject's PSIS-LOO and WAIC, with the error that integration adds."""
        overall, (first, second) = self.estimates.overall, self.estimates.halves()
        # WAIC needs the likelihood itself, for which the fresh points alone are unbiased; and the
        # variance of its log, which the covariance of the two halves gives without their noise.
        lppd = np.logaddexp.reduce(self.estimates.fresh, axis=1) - np.log(self.n_draws)
        centred = [half - half.mean(axis=1, keepdims=True) for half in (first, second)]
        variance = np.maximum((centred[0] * centred[1]).sum(axis=1) / (self.n_draws - 1), 0)
        error = np.linalg.norm(softmax(-overall, axis=1) * (first - second) / 2, axis=1)
        scores = pointwise_elpd(overall)._replace(waic=lppd - variance, lppd=lppd)
        table = pd.DataFrame(scores._asdict(), self.fit.trials.subjects)
        return table.assign(integration_error=error)

    def refitted(self, subject: int) -> tuple[float, float]:
        """Score a subject by a short fit without them; give the score and its standard error.

        Someone unlike the others is best predicted in that fit's tails, so its draws are bridged
        to the full fit's.
        """
        trials, settings = self.fit.trials, self.fit.settings
        # As missed trials they keep their place in the design.
        choice = np.where(trials.subject_index == subject, -1, trials.choice).astype(np.int32)
        others = replace(self.fit.hierarchy, trials=replace(trials, choice=choice))
        for draws in _REFIT_DRAWS:
            short = Sampling(settings.seed + 1, max_rounds=1, draws=draws, cores=settings.cores)
            without = self._estimate(*sample(others, short).sampled(), only=subject).fresh[0]
            score, error = bridge(self.estimates.overall[subject], without)
            effective = diagnose(without.reshape(-1, draws, 1)).ess_bulk[0]
            error *= np.sqrt(max(len(without) / effective, 1))
            if error <= _REFIT_ERROR:
                break
        return score, error

    def _estimate(
        self, group: np.ndarray, effects: np.ndarray, only: int | None = None
    ) -> _Estimates:
        """Integrate at each draw, for all subjects or for one."""
        cores, population = self.fit.settings.cores, self.population
        subjects = np.arange(len(self.calls)) if only is None else np.array([only])
        if not self.fit.hierarchy.n_varying:
            # NaN is impossible here, as it is for the sampler.
            exact = np.fmax(
                [self.kernel.total(s, effects[:, s]) for s in subjects.tolist()], -np.inf
            )
            return _Estimates(exact, exact, exact)
        plan = (subjects, self.calls)

        def batch(job: tuple[np.ndarray, np.random.Generator]) -> np.ndarray:
            (rows, rng), chain = job, new_chain(population, group[0].copy(), 0)
            draws, kernel = (group[rows], effects[rows]), self.kernel.bind()
            return log_weight_sums(kernel, population, self.proposals, chain, draws, plan, rng)

        batches = np.array_split(np.arange(len(group)), -(-len(group) // _BATCH))
        jobs = zip(batches, self.rng.spawn(len(batches)), strict=True)
        first, second, own = np.concatenate(thread_map(batch, jobs, cores), axis=2)
        count = (LANES - 1) * self.calls[subjects, None]
        overall = np.logaddexp(np.logaddexp(first, second), own) - np.log(2 * count + 1)
        return _Estimates(first - np.log(count), second - np.log(count), overall)


def _enough_calls(pilot: _Estimates) -> np.ndarray:
    first, second = pilot.halves()
    noise = np.expm1(((first - second) ** 2).mean(axis=1) / 2) / 2
    # With few subjects the group ranges widely, and WAIC needs good estimates in its tails too.
    least = np.clip(160 // len(noise), 1, 8)
    return np.clip(np.ceil(noise / _NOISE), least, _MOST_CALLS).astype(np.int64)
