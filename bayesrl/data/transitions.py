"""Which second state each first choice usually leads to, in a task with two of each."""

import numpy as np

from bayesrl.data.trials import Trials

# First choice i usually leads to state i, unless the transitions contradict that by this many SDs.
_CLEARLY = 3.0


def crossed(trials: Trials) -> np.ndarray:
    """Mark the rows of subjects for whom each first choice usually leads to the other's state."""
    votes = _straight(trials)
    sums, counts = (np.add.reduceat(x, trials.bounds[:-1]) for x in (votes, abs(votes)))
    own, everyone = sums / np.sqrt(counts.clip(1)), sums.sum() / np.sqrt(max(counts.sum(), 1))
    return (own < (_CLEARLY if everyone < -_CLEARLY else -_CLEARLY))[trials.subject_index]


def _straight(trials: Trials) -> np.ndarray:
    """Give 1 where first choice i led to state i, -1 where it led elsewhere, and otherwise 0."""
    following = np.append(trials.choice[1:], -1)
    made = (trials.stage == 1) & (np.append(trials.stage[1:], 1) == 2) & (following >= 0)
    same = trials.action_index[trials.choice] == trials.state_index[following]
    return np.where(made & (trials.choice >= 0), np.where(same, 1, -1), 0)
