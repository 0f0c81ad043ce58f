"""Summaries of response times: their quantiles by kind of choice, and their course."""

import numpy as np
import pandas as pd

from bayesrl.data.trials import Trials

TIME_CURVE = "median time curve"
QUANTILES = (0.1, 0.3, 0.5, 0.7, 0.9)
# A choice is better if no option on offer pays more on average, and another pays less.
KINDS = ("all", "better", "worse")
# A subject with fewer times of a kind has no quantiles of it.
_FEWEST = 5


def quantile_name(quantile: float, kind: str) -> str:
    """Name a statistic."""
    return f"the {quantile:.0%} quantile of time for {kind} choices"


def mean_outcomes(trials: Trials) -> np.ndarray | None:
    """Give [row, position in the offer]: the episode's mean shown outcome, if others' are shown."""
    if trials.outcomes is None:
        return None
    means = pd.DataFrame(trials.outcomes).groupby(np.cumsum(trials.new_episode)).transform("mean")
    offered = trials.offered_options
    return np.where(offered >= 0, np.take_along_axis(means.to_numpy(), offered, axis=1), -np.inf)


class TimeStatistics:
    """Each subject's quantiles of time, and their median time in each block.

    Parameters
    ----------
    trials : Trials
    counted, unequal : ndarray
        The rows whose time counts, and those that have a better and a worse option.
    best : ndarray
        [row, action's index]: whether it pays most.
    block : ndarray
        Each row's block of its episode.
    """

    def __init__(
        self,
        trials: Trials,
        counted: np.ndarray,
        best: np.ndarray,
        unequal: np.ndarray,
        block: np.ndarray,
    ) -> None:
        self.trials, self.counted, self.best, self.unequal = trials, counted, best, unequal
        self.block, self.n_blocks = block, block.max() + 1
        kinds = KINDS if unequal.any() else KINDS[:1]
        self.quantiles = [quantile_name(q, kind) for kind in kinds for q in QUANTILES]

    def measure(self, subject: int, choice: np.ndarray, time: np.ndarray) -> np.ndarray:
        """Give [statistic, run] for one subject's [trial, run]: quantiles, and then the curve."""
        rows = self.trials.rows(subject)
        counted, found = self.counted[rows], []
        found.append(_quantiles(time[counted], QUANTILES))
        if self.unequal.any():
            own = counted & self.unequal[rows]
            action = self.trials.action_index[choice[own]]
            better = np.take_along_axis(self.best[rows][own], action, axis=1)
            found += [
                _quantiles(np.where(x, time[own], np.nan), QUANTILES) for x in (better, ~better)
            ]
        blocks = (counted & (self.block[rows] == b) for b in range(self.n_blocks))
        return np.vstack(found + [_quantiles(time[own], (0.5,), 1) for own in blocks])


def _quantiles(times: np.ndarray, shares: tuple[float, ...], fewest: int = _FEWEST) -> np.ndarray:
    """Give [share, run] of ``times[trial, run]``; NumPy's nanquantile goes one run at a time."""
    if not len(times):
        return np.full((len(shares), times.shape[1]), np.nan)
    ordered, count = np.sort(times, axis=0), (~np.isnan(times)).sum(axis=0)
    place = np.outer(shares, np.maximum(count - 1, 0))
    low, high = (np.take_along_axis(ordered, f(place).astype(int), 0) for f in (np.floor, np.ceil))
    return np.where(count >= fewest, low + place % 1 * (high - low), np.nan)
