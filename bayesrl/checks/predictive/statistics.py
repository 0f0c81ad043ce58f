"""Summaries of behaviour that are worked out alike for real and for simulated choices."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from bayesrl.data.midpoints import offer_midpoints
from bayesrl.data.trials import Trials

SHARE, CURVE, REWARD_CURVE = "choice share", "choice curve", "reward curve"
WIN_STAY, LOSE_SHIFT = "win-stay", "lose-shift"
KEYS = ["statistic", "phase", "offered", "option", "trial"]
# A typical episode is cut into this many blocks; the last of twice as many has no end.
BLOCKS = 10
# Shares are kept for this many combinations of phase and offered set: the commonest.
MAX_SETS = 50


class Play(NamedTuple):
    """Some subjects' choices and rewards, [trial, run]."""

    choice: np.ndarray
    reward: np.ndarray


class Behaviour:
    """The statistics that suit some trials, and which of them each row counts towards.

    Win-stay and lose-shift look back to the last choice from the same offered set in the episode.
    A win is a reward above the middle of that set's observed rewards.

    Parameters
    ----------
    trials : Trials
    own : iterable of str
        The names of more statistics, which every subject has and `measure` leaves as NaN.

    Attributes
    ----------
    cells : DataFrame
        A row a statistic, with the columns `KEYS`. A pair has a share for its first option only.
        ``trial`` is where in the episode a curve's block starts, and 0 for the other statistics.
    subject, cell : ndarray
        The *entries*: each subject with each cell that they have, in order.
    bounds : ndarray
        Subject ``s`` has entries ``bounds[s]:bounds[s + 1]``.
    """

    def __init__(self, trials: Trials, own: Iterable[str] = ()) -> None:
        self.trials, self.offered = trials, trials.offered_options
        self.threshold = offer_midpoints(trials)
        made, episode = trials.choice >= 0, np.cumsum(trials.new_episode) - 1
        rows = np.arange(len(trials))
        self.previous = np.full(len(trials), -1)
        earlier = pd.Series(rows[made]).groupby([episode[made], trials.offered_set[made]])
        self.previous[made] = earlier.shift(fill_value=-1)
        self.previous[np.isnan(trials.reward[self.previous]) | ~trials.scored] = -1

        size = int(np.ceil(np.median(np.bincount(episode)) / BLOCKS))
        block = np.minimum((rows - rows[trials.new_episode][episode]) // size, 2 * BLOCKS - 1)
        phase, phases = pd.factorize(trials.phases)
        pairing, pairings = pd.factorize(phase * len(trials.offered_sets) + trials.offered_set)
        commonest = np.argsort(-np.bincount(pairing), kind="stable")[:MAX_SETS]
        cells = [(WIN_STAY, "", "", "", 0), (LOSE_SHIFT, "", "", "", 0)]
        reward = len(cells) + block
        cells += [(REWARD_CURVE, "", "", "", b * size + 1) for b in range(2 * BLOCKS)]
        share = np.full((len(pairings), self.offered.shape[1]), -1, np.int32)
        for i in sorted(commonest, key=lambda i: _order(trials, pairings[i])):
            number, offer = divmod(pairings[i], len(trials.offered_sets))
            labels = [trials.options[j] for j in trials.offered_sets[offer]]
            for position, label in enumerate(labels if len(labels) > 2 else labels[:-1]):
                share[i, position], key = len(cells), (phases[number], "|".join(labels), label)
                cells += [(SHARE, *key, 0)]
                cells += [(CURVE, *key, b * size + 1) for b in range(2 * BLOCKS)]
        n_common = len(cells)
        self.cells = pd.DataFrame(cells + [(name, "", "", "", 0) for name in own], columns=KEYS)

        # A share's curve follows it, block by block.
        share = np.where(trials.scored[:, None], share[pairing], -1)
        self._row, place = np.nonzero(share >= 0)
        self._option, share = self.offered[self._row, place], share[self._row, place]
        self._shown = np.flatnonzero(~np.isnan(trials.summarised_reward))
        first = trials.subject_index * len(self.cells)
        everyones = [0, 1, *range(n_common, len(self.cells))]
        keys = [
            first[self._row] + share,
            first[self._row] + share + 1 + block[self._row],
            (first + reward)[self._shown],
            np.add.outer(first[trials.bounds[:-1]], everyones).ravel(),
        ]
        entries, index = np.unique(np.concatenate(keys), return_inverse=True)
        ends = np.cumsum([len(part) for part in keys[:-1]])
        self._share, self._curve, self._reward, _ = np.split(index, ends)
        self.subject, self.cell = np.divmod(entries, len(self.cells))
        self.bounds = np.searchsorted(self.subject, np.arange(trials.n_subjects + 1))

    def measure(self, subjects: range, play: Play, history: Play) -> np.ndarray:
        """Give [entry, run] for some subjects, with NaN where a statistic is undefined.

        ``history`` is what the choices followed: the play itself, or the people's own single run.
        """
        start, stop = self.trials.bounds[[subjects.start, subjects.stop]]
        first, end = self.bounds[[subjects.start, subjects.stop]]
        values = np.full((end - first, play.choice.shape[1]), np.nan)

        def average(entry: np.ndarray, terms: np.ndarray) -> None:
            found, index, counts = np.unique(entry, return_inverse=True, return_counts=True)
            values[found - first] = group_sums(index, terms, len(found)) / counts[:, None]

        part = slice(*np.searchsorted(self._row, [start, stop]))
        chosen = _ones(play.choice[self._row[part] - start] == self._option[part, None])
        average(self._share[part], chosen)
        average(self._curve[part], chosen)
        part = slice(*np.searchsorted(self._shown, [start, stop]))
        average(self._reward[part], play.reward[self._shown[part] - start])

        rows = np.flatnonzero(self.previous[start:stop] >= 0)
        before, who = self.previous[start + rows] - start, self.trials.subject_index[start + rows]
        won = (history.reward > self.threshold[start:stop, None])[before]
        stayed = play.choice[rows] == history.choice[before]
        # Each subject's first entries are win-stay and lose-shift.
        for cell, (after, did) in enumerate([(won, stayed), (~won, ~stayed)]):
            counts, sums = (
                group_sums(who - subjects.start, _ones(x), len(subjects))
                for x in (after, after & did)
            )
            values[self.bounds[subjects] + cell - first] = ratio(sums, counts)
        return values


def group_sums(group: np.ndarray, values: np.ndarray, n_groups: int) -> np.ndarray:
    """Add up the rows of ``values`` that are in each group."""
    members = (np.ones(len(group), values.dtype), group, np.arange(len(group) + 1))
    sums = sparse.csc_array(members, shape=(n_groups, len(group))) @ values
    return sums.astype(float, copy=False)


def ratio(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Divide, giving NaN where nothing was counted."""
    return sums / np.where(counts > 0, counts, np.nan)


def _ones(passed: np.ndarray) -> np.ndarray:
    # Single precision counts exactly to 16 million, and is the fastest to add.
    return passed.astype(np.float32)


def _order(trials: Trials, pairing: int) -> tuple[int, tuple[int, ...]]:
    phase, offer = divmod(pairing, len(trials.offered_sets))
    return phase, trials.offered_sets[offer]
