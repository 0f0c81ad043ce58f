"""Summaries of behaviour that are worked out alike for real and for simulated choices."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesrl.checks.choice_shares import phase_labels
from bayesrl.data.task_design import offered_options
from bayesrl.data.trials import Trials
from bayesrl.jit import compiled_in_place
from bayesrl.modeling.model import middle_reward

SHARE, CURVE, REWARD_CURVE = "choice share", "choice curve", "reward curve"
WIN_STAY, LOSE_SHIFT = "win-stay", "lose-shift"
KEYS = ["statistic", "phase", "offered", "option", "trial"]
# A typical episode is cut into this many blocks; the last of twice as many has no end.
BLOCKS = 10
# Shares are kept for this many combinations of phase and offered set: the commonest.
MAX_SETS = 50


class Play(NamedTuple):
    """One subject's choices and rewards, [trial, run]."""

    choice: np.ndarray
    reward: np.ndarray


class Behaviour:
    """The statistics that suit some trials, and which of them each row counts towards.

    Win-stay and lose-shift look back to the last choice from the same offered set in the episode.
    A win is a reward above the middle of the observed rewards.

    Attributes
    ----------
    cells : DataFrame
        A row a statistic, with the columns `KEYS`. A pair has a share for its first option only.
        ``trial`` is where in the episode a curve's block starts, and 0 for the other statistics.
    """

    def __init__(self, trials: Trials) -> None:
        self.trials, self.offered = trials, offered_options(trials)
        self.threshold = middle_reward(trials.reward)
        made, episode = trials.choice >= 0, np.cumsum(trials.new_episode) - 1
        rows = np.arange(len(trials))
        self.previous = np.full(len(trials), -1)
        earlier = pd.Series(rows[made]).groupby([episode[made], trials.menu[made]])
        self.previous[made] = earlier.shift(fill_value=-1)
        self.previous -= trials.bounds[trials.subject_index]

        size = int(np.ceil(np.median(np.bincount(episode)) / BLOCKS))
        block = np.minimum((rows - rows[trials.new_episode][episode]) // size, 2 * BLOCKS - 1)
        phase, phases = pd.factorize(phase_labels(trials))
        pairing, pairings = pd.factorize(phase * len(trials.menus) + trials.menu)
        commonest = np.argsort(-np.bincount(pairing), kind="stable")[:MAX_SETS]
        cells = [(WIN_STAY, "", "", "", 0), (LOSE_SHIFT, "", "", "", 0)]
        reward = len(cells) + block
        cells += [(REWARD_CURVE, "", "", "", b * size + 1) for b in range(2 * BLOCKS)]
        share = np.full((len(pairings), self.offered.shape[1]), -1, np.int32)
        for i in sorted(commonest, key=lambda i: _order(trials, pairings[i])):
            number, menu = divmod(pairings[i], len(trials.menus))
            labels = [trials.options[j] for j in trials.menus[menu]]
            for position, label in enumerate(labels if len(labels) > 2 else labels[:-1]):
                share[i, position], key = len(cells), (phases[number], "|".join(labels), label)
                cells += [(SHARE, *key, 0)]
                cells += [(CURVE, *key, b * size + 1) for b in range(2 * BLOCKS)]
        self.cells = pd.DataFrame(cells, columns=KEYS)
        # A share's curve follows it, block by block.
        self._share, self._block, self._reward = share[pairing], block, reward

    def measure(self, subject: int, play: Play, history: Play) -> tuple[np.ndarray, np.ndarray]:
        """Give the cells that a subject has, and [cell, run], which is NaN where undefined.

        ``history`` is what the choices followed: the play itself, or the person's own.
        """
        rows = self.trials.rows(subject)
        made = self.trials.choice[rows] >= 0
        share = np.where(made[:, None], self._share[rows], -1)
        curve = np.where(share < 0, -1, share + 1 + self._block[rows, None])
        wanted = np.concatenate([[-1, 0, 1], self._reward[rows], share.ravel(), curve.ravel()])
        cells, local = np.unique(wanted, return_inverse=True)
        reward, share, curve = np.split(local[3:], [len(made), len(made) + share.size])
        sums, counts = np.zeros((2, len(cells), play.choice.shape[1]))
        for index in (share, curve):
            _count_choices(play.choice, self.offered[rows], index.reshape(len(made), -1), sums)
            counts += np.bincount(index, minlength=len(cells))[:, None]
        _count_rewards(play.reward, reward, sums, counts)
        _count_stays(
            play.choice, history, self.previous[rows], self.threshold, sums[1:], counts[1:]
        )
        return cells[1:], sums[1:] / np.where(counts[1:] > 0, counts[1:], np.nan)


def _order(trials: Trials, pairing: int) -> tuple[int, tuple[int, ...]]:
    phase, menu = divmod(pairing, len(trials.menus))
    return phase, trials.menus[menu]


@compiled_in_place
def _count_choices(
    choice: np.ndarray, offered: np.ndarray, cell: np.ndarray, sums: np.ndarray
) -> None:
    for t in range(len(choice)):
        for position in range(cell.shape[1]):
            if cell[t, position]:
                total, option = sums[cell[t, position]], offered[t, position]
                for run in range(choice.shape[1]):
                    total[run] += choice[t, run] == option


@compiled_in_place
def _count_rewards(
    reward: np.ndarray, cell: np.ndarray, sums: np.ndarray, counts: np.ndarray
) -> None:
    for t in range(len(reward)):
        if not np.isnan(reward[t, 0]):
            total, count = sums[cell[t]], counts[cell[t]]
            for run in range(reward.shape[1]):
                total[run] += reward[t, run]
                count[run] += 1


@compiled_in_place
def _count_stays(
    choice: np.ndarray,
    history: Play,
    previous: np.ndarray,
    threshold: float,
    sums: np.ndarray,
    counts: np.ndarray,
) -> None:
    for t in range(len(choice)):
        if previous[t] >= 0 and not np.isnan(history.reward[previous[t], 0]):
            before, reward = history.choice[previous[t]], history.reward[previous[t]]
            for run in range(choice.shape[1]):
                won, stayed = reward[run] > threshold, choice[t, run] == before[run]
                sums[0, run] += won & stayed
                sums[1, run] += (not won) & (not stayed)
                counts[0, run] += won
                counts[1, run] += not won
