"""Summaries of behaviour that are worked out alike for real and for simulated choices."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from bayesrl.checks.predictive.times import TIME_CURVE, TimeStatistics
from bayesrl.data.midpoints import offer_midpoints
from bayesrl.data.transitions import crossed
from bayesrl.data.trials import Trials

SHARE, CURVE, REWARD_CURVE = "choice share", "choice curve", "reward curve"
WIN_STAY, LOSE_SHIFT = "win-stay", "lose-shift"
ACCURACY, ACCURACY_CURVE = "accuracy", "accuracy curve"
STAYS = tuple(
    f"stay after {outcome}, {transition} transition"
    for outcome in ("a win", "no win")
    for transition in ("common", "rare")
)
KEYS = ["statistic", "phase", "offered", "option", "trial"]
# A typical episode is cut into this many blocks; the last of twice as many has no end.
BLOCKS = 10
# Shares are kept for this many combinations of phase and offered set: the commonest.
MAX_SETS = 50


class Play(NamedTuple):
    """Some subjects' choices, rewards and response times in seconds, [trial, run]."""

    choice: np.ndarray
    reward: np.ndarray
    time: np.ndarray


class Behaviour:
    """The statistics that suit some trials, and which of them each row counts towards.

    Win-stay and lose-shift look back to the last choice from the same offered set in the episode.
    A win is a reward above the middle of that set's observed rewards. Of a trial with stages, the
    first choice and the last reward count, because a replicate meets other states between them.

    Parameters
    ----------
    trials : Trials
    own : collection of str
        The names of more statistics, which every subject has and `measure` leaves as NaN.
    expected : ndarray, optional
        [row, position in the offer]: mean rewards. With them, a task with states has an accuracy.
    counted : ndarray, optional
        The rows that count; by default all.
    timed : ndarray, optional
        The rows that can have a response time, where those are modelled.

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

    def __init__(
        self,
        trials: Trials,
        own: Collection[str] = (),
        expected: np.ndarray | None = None,
        counted: np.ndarray | None = None,
        timed: np.ndarray | None = None,
    ) -> None:
        self.trials, self.offered = trials, trials.offered_options
        self.threshold, opening = offer_midpoints(trials), trials.stage == 1
        counted = np.ones(len(trials), bool) if counted is None else counted
        made, scored = (trials.choice >= 0) & opening, trials.scored & opening & counted
        rows, episode = np.arange(len(trials)), np.cumsum(trials.new_episode) - 1
        trial = np.cumsum(opening) - 1
        self.last = np.flatnonzero(trials.ends_trial)[trial]
        self.previous = np.full(len(trials), -1)
        earlier = pd.Series(rows[made]).groupby([episode[made], trials.offered_set[made]])
        self.previous[made] = earlier.shift(fill_value=-1)
        self.previous[np.isnan(trials.reward[self.last[self.previous]]) | ~scored] = -1
        two_by_two = [stage for stage, _ in trials.states] == [1, 2, 2] and (
            trials.n_offered[opening].max() == 2
        )
        self.crossed = crossed(trials) if two_by_two else None

        size = int(np.ceil(np.median(np.bincount(episode, opening)) / BLOCKS))
        block = np.minimum((trial - trial[trials.new_episode][episode]) // size, 2 * BLOCKS - 1)
        phase, phases = pd.factorize(trials.phases)
        pairing, pairings = pd.factorize(phase * len(trials.offered_sets) + trials.offered_set)
        commonest = np.argsort(-np.bincount(pairing), kind="stable")[:MAX_SETS]
        rates = (WIN_STAY, LOSE_SHIFT, *(STAYS if two_by_two else ()))
        cells = [(name, "", "", "", 0) for name in rates]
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
        has_states = len(trials.states) > 1
        needed = has_states or timed is not None
        self._best, unequal = _best_options(trials, expected if needed else None)
        judged = scored & unequal & has_states
        met = pd.Series(rows).groupby([episode, trials.offered_set]).cumcount().to_numpy()
        accuracy, step = len(cells), int(np.ceil((np.quantile(met, 0.95) + 1) / (2 * BLOCKS)))
        cells += [(ACCURACY, "", "", "", 0)]
        cells += [(ACCURACY_CURVE, "", "", "", b * step + 1) for b in range(2 * BLOCKS)]
        self._judged = np.flatnonzero(judged)
        n_common, self._n_own, self._times = len(cells), len(own), None
        if timed is not None:
            self._times = TimeStatistics(trials, timed & counted, self._best, unequal, block)
            cells += [(name, "", "", "", 0) for name in self._times.quantiles]
            cells += [(TIME_CURVE, "", "", "", b * size + 1) for b in range(block.max() + 1)]
        self.cells = pd.DataFrame(cells + [(name, "", "", "", 0) for name in own], columns=KEYS)

        # A share's curve follows it, block by block.
        share = np.where(scored[:, None], share[pairing], -1)
        self._row, place = np.nonzero(share >= 0)
        self._option, share = self.offered[self._row, place], share[self._row, place]
        self._shown = np.flatnonzero(~np.isnan(trials.summarised_reward) & counted)
        first = trials.subject_index * len(self.cells)
        everyones = [*range(len(rates)), *range(n_common, len(self.cells))]
        keys = [
            first[self._row] + share,
            first[self._row] + share + 1 + block[self._row],
            (first + reward)[self._shown],
            (first + accuracy)[judged],
            (first + accuracy + 1 + np.minimum(met // step, 2 * BLOCKS - 1))[judged],
            np.add.outer(first[trials.bounds[:-1]], everyones).ravel(),
        ]
        entries, index = np.unique(np.concatenate(keys), return_inverse=True)
        ends = np.cumsum([len(part) for part in keys[:-1]])
        self._share, self._curve, self._reward, *self._accuracy, _ = np.split(index, ends)
        self.subject, self.cell = np.divmod(entries, len(self.cells))
        self.bounds = np.searchsorted(self.subject, np.arange(trials.n_subjects + 1))

    def entries(self, subjects: range) -> slice:
        """Give the entries of some subjects."""
        return slice(*self.bounds[[subjects.start, subjects.stop]])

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
        part = slice(*np.searchsorted(self._judged, [start, stop]))
        rows = self._judged[part]
        right = self._best[rows[:, None], self.trials.action_index[play.choice[rows - start]]]
        for entries in self._accuracy:
            average(entries[part], _ones(right))

        rows = np.flatnonzero(self.previous[start:stop] >= 0)
        before, who = self.previous[start + rows] - start, self.trials.subject_index[start + rows]
        last = self.last[start + before] - start
        won = (history.reward > self.threshold[start:stop, None])[last]
        stayed = play.choice[rows] == history.choice[before]
        rates = [(won, stayed), (~won, ~stayed)]
        if self.crossed is not None:
            action, state = self.trials.action_index, self.trials.state_index
            straight = action[history.choice[before]] == state[history.choice[last]]
            common = straight != self.crossed[start + before, None]
            rates += [(a & b, stayed) for a in (won, ~won) for b in (common, ~common)]
        # These are each subject's first entries.
        for cell, (after, did) in enumerate(rates):
            counts, sums = (
                group_sums(who - subjects.start, _ones(x), len(subjects))
                for x in (after, after & did)
            )
            values[self.bounds[subjects] + cell - first] = ratio(sums, counts)
        for s in subjects if self._times else ():
            assert self._times is not None
            # These come last but for a user's statistics.
            own, last = slice(*self.trials.bounds[s : s + 2] - start), self.bounds[s + 1] - first
            found = self._times.measure(s, play.choice[own], play.time[own])
            values[last - self._n_own - len(found) : last - self._n_own] = found
        return values


def _best_options(trials: Trials, expected: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Mark [row, action's index] where it pays most, and the rows where another pays less."""
    if expected is None:
        return np.zeros((0, 1), bool), np.zeros(len(trials), bool)
    offered = trials.offered_options
    top = (expected == expected.max(axis=1, keepdims=True)) & (offered >= 0)
    best, (row, place) = np.zeros((len(trials), trials.action_index.max() + 1), bool), top.nonzero()
    best[row, trials.action_index[offered[row, place]]] = True
    return best, top.any(axis=1) & (top.sum(axis=1) < trials.n_offered)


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
