"""Scores for predicting a new subject, whose own parameters are integrated out.

At each draw of the group, a subject's likelihood is estimated by importance sampling with the
sampler's own proposals. Leaving the subject out needs its reciprocal. Counting the draw's own
subject values as one of the points makes that reciprocal unbiased (Andrieu, Doucet & Holenstein
2010), so integration adds noise to PSIS-LOO but no bias. Two independent halves measure the noise.
"""

import numpy as np
import pandas as pd
from scipy.special import softmax

from bayesrl.engine.trial_loop import LANES
from bayesrl.inference.hierarchy import Draws
from bayesrl.inference.population import population_of
from bayesrl.inference.results import Fit
from bayesrl.inference.sampler.integration import log_weight_sums
from bayesrl.inference.sampler.state import new_chain
from bayesrl.inference.sampler.tuning import Tuner
from bayesrl.jit import thread_map
from bayesrl.stats.elpd import pointwise_elpd

# The variance of the log of each draw's estimate that points are added to reach, and their limit.
_NOISE, _MOST_CALLS = 0.15, 32
_PILOT_DRAWS, _BATCH = 100, 50


def subject_scores(fit: Fit, effort: int = 1) -> tuple[pd.DataFrame, int]:
    """Give the columns of `elpd` for each subject, and the number of draws behind them.

    ``effort`` multiplies the draws and the points, to check the default against.
    """
    hierarchy, subjects = fit.hierarchy, fit.trials.subjects
    # With few subjects each has more sway, so its weights vary more; and draws cost little.
    group, effects = fit.sampled(effort * (4000 if len(subjects) < 100 else 2000))
    if not hierarchy.n_varying:
        kernel = hierarchy.kernel()
        exact = [kernel.total(s, effects[:, s]) for s in range(len(subjects))]
        table = pd.DataFrame(pointwise_elpd(exact)._asdict(), subjects)
        return table.assign(integration_error=0.0), len(group)

    first, second, own, count = _integrate(fit, group, effects, effort)
    fresh = np.logaddexp(first, second)
    estimate = np.logaddexp(fresh, own) - np.log(2 * count + 1)
    scores = pointwise_elpd(estimate)
    # WAIC needs the likelihood itself, for which the fresh points alone are unbiased; and the
    # variance of its log, which the covariance of the two halves gives without their noise.
    lppd = np.logaddexp.reduce(fresh, axis=1) - np.log(2 * count[:, 0] * len(group))
    first, second = _floor(first, second, own)
    centred = [half - half.mean(axis=1, keepdims=True) for half in (first, second)]
    variance = np.maximum((centred[0] * centred[1]).sum(axis=1) / (len(group) - 1), 0)
    error = np.linalg.norm(softmax(-estimate, axis=1) * (first - second) / 2, axis=1)
    table = pd.DataFrame(scores._replace(waic=lppd - variance, lppd=lppd)._asdict(), subjects)
    return table.assign(integration_error=error), len(group)


def _floor(first: np.ndarray, second: np.ndarray, own: np.ndarray) -> tuple[np.ndarray, ...]:
    """Keep a half whose points all missed from swamping a variance."""
    floor = np.maximum(np.maximum(first, second), own) - 5
    return np.maximum(first, floor), np.maximum(second, floor)


def _integrate(
    fit: Fit, group: np.ndarray, effects: np.ndarray, effort: int
) -> tuple[np.ndarray, ...]:
    """Give the three parts of `log_weight_sums`, and each subject's points a half."""
    hierarchy, cores = fit.hierarchy, fit.settings.cores
    kernel, population = hierarchy.kernel(), population_of(hierarchy)
    window = Draws(group[None], effects[None])
    proposals = Tuner(hierarchy, kernel, population, window, cores).reshape().proposals
    rng = np.random.default_rng([fit.settings.seed, 1])

    def run(rows: np.ndarray, calls: np.ndarray) -> np.ndarray:
        def batch(job: tuple[np.ndarray, np.random.Generator]) -> np.ndarray:
            chain, draws = (
                new_chain(population, group[0].copy(), 0),
                (group[job[0]], effects[job[0]]),
            )
            return log_weight_sums(
                kernel.bind(), population, proposals, chain, draws, calls, job[1]
            )

        batches = np.array_split(rows, -(-len(rows) // _BATCH))
        jobs = zip(batches, rng.spawn(len(batches)), strict=True)
        return np.concatenate(thread_map(batch, jobs, cores), axis=2)

    rows, calls = np.arange(len(group)), np.ones(fit.trials.n_subjects, np.int64)
    first, second = _floor(*run(rows[:: max(1, len(rows) // _PILOT_DRAWS)], calls))
    noise = np.expm1(((first - second) ** 2).mean(axis=1) / 2) / 2
    # With few subjects the group ranges widely, and WAIC needs good estimates in its tails too.
    least = np.clip(160 // len(calls), 1, 8)
    calls = effort * np.clip(np.ceil(noise / _NOISE), least, _MOST_CALLS).astype(np.int64)
    return (*run(rows, calls), (LANES - 1) * calls[:, None])
