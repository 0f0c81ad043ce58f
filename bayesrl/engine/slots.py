"""Slots for options' states, so that a trial's cost follows the options in play, not all of them.

An option is in play from its first offer in an episode to its last. Before that it has the state
that all unmet options share, and afterwards nothing reads its state.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesrl.data.trials import Trials

# The slot that stands for every option not yet offered.
UNMET = 0
# Up to this many options, updating them all costs less than keeping track of those in play.
_FEW_OPTIONS = 8
# Keeping track pays if it at least halves the slots that a trial updates.
_LARGEST_SHARE = 0.5


class Slots(NamedTuple):
    """Where the options' states are on each trial.

    Attributes
    ----------
    offered, arriving : ndarray
        [row, position in the offer]: each option's slot, padded with -1; and the same for just
        those that come into play, which start from a copy of `UNMET`.
    choice : ndarray
        The chosen option's slot, or -1.
    used : ndarray
        How many slots the episode has used so far, with `UNMET`.
    """

    offered: np.ndarray
    arriving: np.ndarray
    choice: np.ndarray
    used: np.ndarray


def share_slots(trials: Trials) -> Slots | None:
    """Pass each slot on when its option leaves play, or give None where that would not pay."""
    if trials.n_options <= _FEW_OPTIONS or trials.n_offered.mean() >= _most_slots(trials):
        return None
    options, episode = trials.offered_options, np.cumsum(trials.new_episode) - 1
    row, position = np.nonzero(options >= 0)
    # A stay is one option's time in play in one episode. They are numbered as they begin.
    stay = pd.factorize(episode[row] * trials.n_options + options[row, position])[0]
    begins = np.diff(np.maximum.accumulate(stay), prepend=-1) > 0
    first, last = row[begins], np.zeros(begins.sum(), int)
    np.maximum.at(last, stay, row)

    begun, ended = (np.cumsum(np.bincount(x, minlength=len(trials) + 1)) for x in (first, last + 1))
    starts = np.flatnonzero(trials.new_episode)
    width, earlier = np.maximum.reduceat(begun - ended, starts), ended[starts]
    used = 1 + np.minimum(begun[:-1] - earlier[episode], width[episode])
    if used.mean() >= _most_slots(trials):
        return None

    offered, arriving = np.full((2, *options.shape), -1, np.int32)
    offered[row, position] = (
        1 + _pass_on(last, width[episode[first]], earlier[episode[first]])[stay]
    )
    arriving[row[begins], position[begins]] = offered[row[begins], position[begins]]
    chosen = np.where(options == trials.choice[:, None], offered, -1).max(axis=1)
    return Slots(offered, arriving, chosen, used)


def _most_slots(trials: Trials) -> float:
    return _LARGEST_SHARE * trials.n_options


def _pass_on(last: np.ndarray, width: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """Give each stay a slot, from its last row, its episode's slots and the stays before those.

    An episode's first stays open its slots. Each later one follows the next stay to have ended.
    """
    stays = np.arange(len(last))
    opener = np.where(stays - earlier < width, stays, np.argsort(last)[stays - width])
    # Each pass doubles how far back the line of a slot's holders is followed.
    while ((further := opener[opener]) != opener).any():
        opener = further
    return opener - earlier
