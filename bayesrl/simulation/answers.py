"""Recognising tasks in which each state has one right answer, which always pays."""

import numpy as np
import pandas as pd

from bayesrl.data.trials import Trials

# Chance rewards would have contradicted themselves in this many repeated choices.
_FEWEST_REPEATS = 100


def outcomes_by_answer(trials: Trials) -> np.ndarray | None:
    """Give what each offered option pays, as [row, position], or None if the task is not such.

    Where a person never found the answer, it is taken to be the first action that they left out.
    """
    shown = ~np.isnan(trials.reward)
    amounts = np.unique(trials.reward[shown])
    if len(trials.states) == 1 or len(amounts) != 2:
        return None
    episode, offered = np.cumsum(trials.new_episode) - 1, trials.offered_options
    key = episode * trials.n_options + trials.choice
    won, lost = (np.unique(key[trials.reward == amount]) for amount in amounts[::-1])
    problem = won // trials.n_options * len(trials.states)
    problem += trials.option_state[won % trials.n_options]
    repeats = shown.sum() - len(won) - len(lost)
    if repeats < _FEWEST_REPEATS or np.isin(won, lost).any() or not pd.Index(problem).is_unique:
        return None
    places = episode[:, None] * trials.n_options + offered
    right, wrong = np.isin(places, won) & (offered >= 0), np.isin(places, lost) | (offered < 0)
    unsolved = ~np.isin(episode * len(trials.states) + trials.state, problem)
    right |= unsolved[:, None] & ~wrong & ((~wrong).cumsum(axis=1) == 1)
    return amounts[right.astype(int)]
