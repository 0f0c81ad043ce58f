"""Tasks in which earlier choices decide what comes next, each as a small automaton.

Its *context* says which set of offers and outcomes holds on a trial. All sets are drawn beforehand,
so that the compiled loop has only to look up the next state.
"""

from typing import NamedTuple

import numpy as np

from bayesrl.data.states import Pair
from bayesrl.simulation.task import Task

# A random transition is one of this many equally likely branches.
_BRANCHES = 1000


class Automaton(NamedTuple):
    """Each episode starts in state 0.

    Attributes
    ----------
    context : ndarray
        [state].
    following : ndarray
        [state, chosen option, branch]: the next state.
    """

    context: np.ndarray
    following: np.ndarray

    @property
    def n_contexts(self) -> int:
        """The number of contexts."""
        return int(self.context.max()) + 1

    def packed(self) -> np.ndarray:
        """Give the count of branches, and then each state's context and next states."""
        rows = np.column_stack([self.context, self.following.reshape(len(self.context), -1)])
        return np.append(self.following.shape[2], rows).astype(float)


def automaton_of(task: Task, pairs: tuple[Pair, ...]) -> Automaton | None:
    """Give a task's automaton over these options, or None if choices change nothing."""
    actions = np.array([pair.action for pair in pairs])
    if task.transitions:
        return _stages(task, pairs)
    if task.reverse_after:
        best = task.expected_rewards().idxmax()
        swapped, run = np.divmod(np.arange(2 * task.reverse_after)[:, None], task.reverse_after)
        right = (actions == best) != swapped
        # One past the last run of a context is the first of the other.
        following = (swapped * task.reverse_after + right * (run + 1)) % len(run)
        return Automaton(swapped[:, 0], following[..., None])
    if task.history:
        recent = np.arange(2**task.history.window)
        following = (2 * recent[:, None] + (actions == task.history.option)) % len(recent)
        return Automaton(np.bitwise_count(recent).astype(int), following[..., None])
    return None


def _stages(task: Task, pairs: tuple[Pair, ...]) -> Automaton:
    """Let the state be the second stage's, which only a first choice changes."""
    states = list(dict.fromkeys(pair.state for pair in pairs if pair.stage == 2))
    following = np.zeros((len(states), len(pairs), _BRANCHES), int)
    for option, pair in enumerate(pairs):
        if pair.stage == 1:
            chances = np.array([task.transitions[pair.action].get(state, 0) for state in states])
            shares = (np.arange(_BRANCHES) + 0.5) / _BRANCHES * chances.sum()
            following[:, option] = np.searchsorted(chances.cumsum(), shares)
    return Automaton(np.arange(len(states)), following)
