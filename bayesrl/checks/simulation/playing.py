"""Replacing the choices and rewards of some trials by a model's own."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayesrl.data.trials import Trials
from bayesrl.engine.simulation import Player


def play_once(player: Player, points: np.ndarray, rng: np.random.Generator) -> Trials:
    """Play each subject's trials at their own row of ``points``."""
    trials = player.kernel.trials
    noise = player.noise(rng, slice(None), 1)
    played = [
        player.play(s, point[None], noise.rows(trials.rows(s))) for s, point in enumerate(points)
    ]
    choice, reward = (np.concatenate(part)[:, 0] for part in zip(*played, strict=True))
    columns = {"choice": pd.Categorical.from_codes(choice, trials.options), "reward": reward}
    outcomes = None
    if trials.outcomes is not None:
        outcomes = trials.outcomes.copy()
        row, position = np.nonzero(player.offered >= 0)
        outcomes[row, player.offered[row, position]] = noise.outcomes[row, position, 0]
        outcomes[~np.asarray(player.shown)] = np.nan
        outcomes[np.arange(len(trials)), choice] = reward
        columns |= {
            f"reward_{x}": column for x, column in zip(trials.options, outcomes.T, strict=True)
        }
    table = trials.table.assign(**columns)
    return replace(
        trials, table=table, choice=choice.astype(np.int32), reward=reward, outcomes=outcomes
    )
