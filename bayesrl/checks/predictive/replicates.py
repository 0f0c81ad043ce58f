"""Replicates of one subject's choices: free, or one step ahead of their real history."""

import numpy as np
import pandas as pd

from bayesrl.checks.predictive.statistics import Play
from bayesrl.engine.mixed import AnyLikelihood
from bayesrl.simulation.player import player_of
from bayesrl.simulation.rewards import RewardSource

CALIBRATION_BINS = 10


class FreePlay:
    """The model makes its own choices on the person's offers, and learns from its own rewards."""

    def __init__(self, likelihood: AnyLikelihood, rewards: RewardSource) -> None:
        self.player = player_of(likelihood, rewards)

    def replicate(self, subject: int, points: np.ndarray, rng: np.random.Generator) -> Play:
        """Give a play at each point."""
        noise = self.player.noise(rng, self.player.likelihood.trials.rows(subject), len(points))
        return Play(*self.player.play(subject, points, noise)[:3])


class OneStep:
    """The model makes each choice after the person's real history. Its choices earn nothing."""

    def __init__(self, likelihood: AnyLikelihood) -> None:
        self.likelihood, self.offered = likelihood, likelihood.trials.offered_options
        self.probability = np.zeros(self.offered.shape)

    def replicate(self, subject: int, points: np.ndarray, rng: np.random.Generator) -> Play:
        """Give a play at each point."""
        choice, shares = self.likelihood.drawn_choices(subject, points, rng)
        rows = self.likelihood.trials.rows(subject)
        self.probability[rows, : len(shares)] = shares.mean(axis=2).T
        blank = time = np.broadcast_to(np.nan, choice.shape)
        if self.likelihood.model.timed:
            time = self.likelihood.drawn_times(subject, points, choice, shares, rng)
        return Play(choice, blank, time)

    def calibration(self) -> pd.DataFrame:
        """Bin the mean probabilities of all subjects' replicates, and count what was chosen."""
        choice, offered = self.likelihood.trials.choice[:, None], self.offered
        size = self.likelihood.trials.n_offered[:, None]
        # A pair's second option would only mirror its first.
        counted = self.likelihood.trials.scored[:, None] & (
            np.arange(offered.shape[1]) < np.where(size > 2, size, size - 1)
        )
        p = self.probability[counted].clip(0, 1)
        rows = pd.DataFrame({"p": p, "chosen": (offered == choice)[counted], "var": p * (1 - p)})
        bins = rows.groupby(np.minimum(p * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int))
        mean, n = bins.mean(), bins.size()
        margin = 1.96 * np.sqrt(mean["var"] / n)
        ends = {"lower": (mean["p"] - margin).clip(0), "upper": (mean["p"] + margin).clip(upper=1)}
        table = pd.DataFrame({"predicted": mean["p"], "observed": mean["chosen"], **ends, "n": n})
        return table.reset_index(drop=True)
