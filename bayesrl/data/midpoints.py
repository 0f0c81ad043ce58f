"""The middle of what each offered set pays: the bar for a win, and a place for values to start."""

import numpy as np
import pandas as pd

from bayesrl.data.trials import Trials
from bayesrl.stats.rewards import middle_reward, ordinary

# An offered set with fewer rewards than this takes the middle of all the rewards.
_FEWEST_REWARDS = 10
# With up to this many distinct rewards, an episode that shows just two has stakes of its own.
_MOST_AMOUNTS = 8
# A set has stakes of its own if the middle of all rewards is this share of its range beyond it.
_APART = 0.25


def offer_midpoints(trials: Trials, outcomes: np.ndarray | None = None) -> np.ndarray:
    """Give each row the middle of the rewards of its offered set.

    ``outcomes[row, any]`` are what is measured; by default, those that a choice follows.
    """
    outcomes = trials.followed_outcomes if outcomes is None else outcomes
    row, column = np.nonzero(~np.isnan(outcomes))
    rewards = pd.Series(outcomes[row, column])
    by_offer = np.full(len(trials.offered_sets), middle_reward(rewards.to_numpy()))
    discrete = np.zeros(len(trials.offered_sets), bool)
    for offer, own in rewards.groupby(trials.offered_set[row]):
        amounts = own.nunique()
        discrete[offer] = amounts <= _MOST_AMOUNTS
        if amounts == 2 or (amounts > 2 and len(own) >= _FEWEST_REWARDS):
            by_offer[offer] = middle_reward(own.to_numpy())
    # The same labels may stand for gains in one episode and for losses in the next.
    context = np.cumsum(trials.new_episode) * len(trials.offered_sets) + trials.offered_set
    seen = rewards.groupby(context[row]).agg(["min", "max", "nunique"]).reindex(context)
    has_own_stakes = discrete[trials.offered_set] & (seen["nunique"] == 2).to_numpy()
    return np.where(has_own_stakes, (seen["min"] + seen["max"]) / 2, by_offer[trials.offered_set])


def has_separate_stakes(trials: Trials, outcomes: np.ndarray) -> bool:
    """Tell whether the middle of ``outcomes[row, any]`` is no fair start for some offered set."""
    row, column = np.nonzero(~np.isnan(outcomes))
    rewards = pd.Series(outcomes[row, column])
    middle = middle_reward(rewards.to_numpy())
    for _, own in rewards.groupby(trials.offered_set[row]) if len(trials.offered_sets) > 1 else ():
        if len(own) >= _FEWEST_REWARDS:
            low, high = ordinary(own.to_numpy())[[0, -1]]
            if low < high and max(low - middle, middle - high) > _APART * (high - low):
                return True
    return False
