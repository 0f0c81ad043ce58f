"""Replicates of one subject's choices: free, or one step ahead of their real history."""

import numpy as np
import pandas as pd

from bayesrl.checks.predictive.statistics import Play
from bayesrl.data.task_design import offered_options
from bayesrl.data.trials import Trials
from bayesrl.engine.kernel import Kernel
from bayesrl.engine.simulation import Player
from bayesrl.engine.simulation_rewards import RewardSource
from bayesrl.jit import compiled_in_place

CALIBRATION_BINS = 10


def observed_play(trials: Trials, subject: int, runs: int = 1) -> Play:
    """Give what a subject really chose and got, repeated for each run."""
    rows = trials.rows(subject)
    choice = trials.choice[rows, None].astype(np.int16)
    return Play(choice.repeat(runs, axis=1), trials.reward[rows, None].repeat(runs, axis=1))


class FreePlay:
    """The model makes its own choices on the person's offers, and learns from its own rewards."""

    def __init__(self, kernel: Kernel, rewards: RewardSource) -> None:
        self.player = Player(kernel, rewards)

    def replicate(
        self, subject: int, points: np.ndarray, rng: np.random.Generator
    ) -> tuple[Play, Play]:
        """Give a play at each point, and the history that its choices followed."""
        noise = self.player.noise(rng, self.player.kernel.trials.rows(subject), len(points))
        play = Play(*self.player.play(subject, points, noise))
        return play, play


class OneStep:
    """The model makes each choice after the person's real history. Its choices earn nothing."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel, self.offered = kernel, offered_options(kernel.trials)
        self.probability = np.zeros(self.offered.shape)
        kernel.bind("latents")

    def replicate(
        self, subject: int, points: np.ndarray, rng: np.random.Generator
    ) -> tuple[Play, Play]:
        """Give a play at each point, and the history that its choices followed."""
        trials = self.kernel.trials
        rows, real = trials.rows(subject), observed_play(trials, subject, len(points))
        latents = self.kernel.latents(subject, points)
        left = rng.random((len(latents), len(points)))
        choice = np.full(left.shape, -1, np.int16)
        _choose(
            latents[:, trials.n_options :], self.offered[rows], left, choice, self.probability[rows]
        )
        choice[real.choice[:, 0] < 0] = -1
        return Play(choice, np.full(left.shape, np.nan)), real

    def calibration(self) -> pd.DataFrame:
        """Bin the mean probabilities of all subjects' replicates, and count what was chosen."""
        choice, offered = self.kernel.trials.choice[:, None], self.offered
        size = self.kernel.trials.n_offered[:, None]
        # A pair's second option would only mirror its first.
        counted = (choice >= 0) & (np.arange(offered.shape[1]) < np.where(size > 2, size, size - 1))
        p = self.probability[counted].clip(0, 1)
        rows = pd.DataFrame({"p": p, "chosen": (offered == choice)[counted], "var": p * (1 - p)})
        bins = rows.groupby(np.minimum(p * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int))
        mean, n = bins.mean(), bins.size()
        margin = 1.96 * np.sqrt(mean["var"] / n)
        ends = {"lower": (mean["p"] - margin).clip(0), "upper": (mean["p"] + margin).clip(upper=1)}
        table = pd.DataFrame({"predicted": mean["p"], "observed": mean["chosen"], **ends, "n": n})
        return table.reset_index(drop=True)


@compiled_in_place
def _choose(
    shares: np.ndarray, offered: np.ndarray, left: np.ndarray, choice: np.ndarray, mean: np.ndarray
) -> None:
    """Draw from ``shares[trial, option, run]`` with uniform numbers ``left``, and average it."""
    for t in range(len(offered)):
        for position in range(offered.shape[1]):
            option, total = offered[t, position], 0.0
            for run in range(left.shape[1] if option >= 0 else 0):
                choice[t, run] = option if left[t, run] >= 0 else choice[t, run]
                left[t, run] -= shares[t, option, run]
                total += shares[t, option, run]
            mean[t, position] = total / left.shape[1]
