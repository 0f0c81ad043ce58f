"""Where simulated rewards come from: a task, recorded outcomes, or the rewards that people saw."""

from typing import Protocol

import numpy as np
import pandas as pd

from bayesrl.data.task import Payoff, Task
from bayesrl.data.task_design import offered_options, phase_of_rows
from bayesrl.data.trials import Trials, changes
from bayesrl.errors import DataError
from bayesrl.jit import compiled_in_place

# Rewards count as dependent when a correlation is both beyond chance and large enough to matter.
_MIN_CORRELATION = 0.05
# Missing a drift gives a wrong check, and a false alarm only a weaker one, so its bar is lower.
_Z_DIFFERS, _Z_DRIFTS = 3.5, 2.33
_RECENT = 3


class NoRewardSourceError(DataError):
    """Nothing says what another choice would have paid."""


class RewardSource(Protocol):
    """Says what each offered option would pay.

    Attributes
    ----------
    kind : {"task", "recorded", "resampled"}
    description : str
        Ends the sentence "Rewards came from ...".
    """

    kind: str
    description: str

    def draw(self, rng: np.random.Generator, rows: slice, runs: int) -> np.ndarray:
        """Give [row, position in the offer, run] for the rows of whole subjects."""


def reward_source(trials: Trials, task: Task | None) -> RewardSource:
    """Take the task's rewards, or else recorded outcomes, or else resample the observed ones."""
    if task is not None:
        return TaskRewards(task, trials)
    if trials.outcomes is not None:
        offered = offered_options(trials)
        recorded = np.take_along_axis(trials.outcomes, offered, axis=1)
        if not (np.isnan(recorded) & (offered >= 0))[~np.isnan(trials.reward)].any():
            return RecordedRewards(np.nan_to_num(recorded))
    return ResampledRewards(trials)


class TaskRewards:
    """Fresh draws from a task's payoffs."""

    kind = "task"

    def __init__(self, task: Task, trials: Trials) -> None:
        self.description = f"the stated task ({task.name})"
        phase = phase_of_rows(task, trials)
        found: dict[tuple[str, Payoff], int] = {}
        index = np.full((len(task.phases), trials.n_options + 1), -1, np.int32)
        for row, payoffs in zip(index, map(task.payoffs, task.phases), strict=True):
            row[:-1] = [found.setdefault((x, payoffs[x]), len(found)) for x in trials.options]
        self.payoffs = [payoff for _, payoff in found]
        self.index, self.new_episode = (
            index[phase[:, None], offered_options(trials)],
            trials.new_episode,
        )

    def draw(self, rng: np.random.Generator, rows: slice, runs: int) -> np.ndarray:
        """Give [row, position in the offer, run]."""
        index = self.index[rows]
        rewards = np.zeros((*index.shape, runs))
        for i, payoff in enumerate(self.payoffs):
            row, position = np.nonzero(index == i)
            centre: float | np.ndarray = payoff.expected
            if payoff.wanders:
                walk = rng.standard_normal((len(index), runs))
                _walk(walk, self.new_episode[rows], payoff.spread, payoff.drift, 1 - payoff.pull)
                centre = centre + walk[row]
            rewards[row, position] = _pay(rng, payoff, centre, (len(row), runs))
        return rewards


def _pay(
    rng: np.random.Generator, payoff: Payoff, centre: float | np.ndarray, shape: tuple[int, int]
) -> np.ndarray:
    if payoff.mean is not None:
        return centre + payoff.sd * rng.standard_normal(shape)
    if payoff.values:
        values, chances = payoff.outcomes
        return rng.choice(values, shape, p=chances)
    return rng.random(shape) < (1 - abs(1 - centre % 2) if payoff.wanders else centre)


@compiled_in_place
def _walk(steps: np.ndarray, restart: np.ndarray, spread: float, drift: float, keep: float) -> None:
    """Turn standard normal steps [trial, run] into random walks around 0."""
    for t in range(len(steps)):
        for run in range(steps.shape[1]):
            step = steps[t, run]
            steps[t, run] = spread * step if restart[t] else keep * steps[t - 1, run] + drift * step


class RecordedRewards:
    """The outcomes that the data hold for every offered option."""

    kind = "recorded"
    description = "the outcomes recorded for every offered option"

    def __init__(self, outcomes: np.ndarray) -> None:
        self.outcomes = outcomes

    def draw(self, rng: np.random.Generator, rows: slice, runs: int) -> np.ndarray:
        """Give [row, position in the offer, run]."""
        return np.repeat(self.outcomes[rows, :, None], runs, axis=2)


class ResampledRewards:
    """Draws from each option's observed rewards, which is sound only if they do not drift.

    Everyone's rewards are pooled, unless an option pays differently from one subject or episode
    to the next. Then each has its own pool, and the common one serves for an option never tried.
    """

    kind = "resampled"

    def __init__(self, trials: Trials) -> None:
        n, offered = trials.n_options, offered_options(trials).astype(np.int64)
        episode = np.cumsum(trials.new_episode, dtype=np.int64)
        shown = ~np.isnan(trials.reward)
        option, reward = trials.choice[shown].astype(np.int64), trials.reward[shown]
        if untried := sorted({*offered[shown].ravel().tolist()} - {*option.tolist(), -1}):
            raise NoRewardSourceError(
                f"No reward from option {trials.options[untried[0]]} was seen and no task is "
                "stated, so nothing says what it pays. State the task."
            )
        own = episode[shown] * n + option
        differs, drifts = _dependence(reward, option, own)
        if drifts:
            raise NoRewardSourceError(
                "The options' rewards change over time and no task is stated, so nothing says "
                "what another choice would have paid. State the task."
            )
        within = " within each subject and episode" if differs else ""
        self.description = f"resampling each option's observed rewards{within}"
        keys = np.concatenate([option, own, [-1]])
        order = np.argsort(keys, kind="stable")
        keys, self.pool = keys[order], np.concatenate([reward, reward, [0.0]])[order]
        wanted = episode[:, None] * n + offered
        wanted = np.where(differs & (offered >= 0) & np.isin(wanted, own), wanted, offered)
        wanted[~shown] = -1
        self.first = np.searchsorted(keys, wanted)
        self.count = np.searchsorted(keys, wanted, side="right") - self.first

    def draw(self, rng: np.random.Generator, rows: slice, runs: int) -> np.ndarray:
        """Give [row, position in the offer, run]."""
        first, count = self.first[rows, :, None], self.count[rows, :, None]
        return self.pool[first + (rng.random((*first.shape[:2], runs)) * count).astype(np.int64)]


def _dependence(reward: np.ndarray, option: np.ndarray, own: np.ndarray) -> tuple[bool, bool]:
    """Test whether an option's rewards differ between episodes, and whether they drift in one.

    Each test asks if earlier rewards predict the next, so people's choosing by them is no bias.
    """
    if not len(reward):
        return False, False
    order = np.argsort(own, kind="stable")
    rewards, option, own = pd.Series(reward[order]), option[order], own[order]
    surprise = (rewards - rewards.groupby(option).transform("mean")).to_numpy()
    rows, total = np.arange(len(own)), np.cumsum(surprise) - surprise
    count = rows - np.maximum.accumulate(np.where(changes(own), rows, 0))
    before, recent = (
        (total - total[rows - n]) / n.clip(1) for n in (count, count.clip(max=_RECENT))
    )
    # Under drift the last few rewards say more than the mean of all before.
    news = np.where(count > _RECENT, recent - before, 0)
    drifts = all(_predicts(news, y, _Z_DRIFTS) for y in (surprise - before, surprise))
    return _predicts(before * np.sqrt(count), surprise, _Z_DIFFERS), drifts


def _predicts(x: np.ndarray, y: np.ndarray, z: float) -> bool:
    total = x @ y
    beyond_chance = total > z * np.linalg.norm(x * y)
    return bool(beyond_chance and total > _MIN_CORRELATION * np.linalg.norm(x) * np.linalg.norm(y))
