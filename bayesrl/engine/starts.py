"""Where options' starting states read the trials: each on the row of its own first offer."""

import numpy as np

from bayesrl.data.trials import Trials


def first_offers(trials: Trials) -> np.ndarray:
    """Give [episode, option]: the row of its first offer with a choice, or else the first row."""
    episode, options = np.cumsum(trials.new_episode) - 1, trials.offered_options
    row, position = np.nonzero((options >= 0) & (trials.choice >= 0)[:, None])
    starts = np.flatnonzero(trials.new_episode)
    first = np.full((len(starts), trials.n_options), len(trials))
    np.minimum.at(first, (episode[row], options[row, position]), row)
    return np.where(first < len(trials), first, starts[:, None])
