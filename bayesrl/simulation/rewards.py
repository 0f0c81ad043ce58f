"""Where simulated rewards come from: a task, recorded outcomes, or the rewards that people saw."""

from typing import Protocol

import numpy as np

from bayesrl.data.trials import Trials
from bayesrl.errors import DataError
from bayesrl.jit import compiled_in_place
from bayesrl.simulation import reward_patterns as patterns
from bayesrl.simulation.task import Payoff, Task
from bayesrl.simulation.task_trials import phase_of_rows

# Some real trials, and the row of them behind each row of a copy.
type CopiedFrom = tuple[Trials, np.ndarray]

_RUNS_FOR_A_MEAN = 4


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


def reward_source(
    trials: Trials, task: Task | None, origin: CopiedFrom | None = None
) -> RewardSource:
    """Take the task's rewards, or else recorded outcomes, or else resample the observed ones.

    Trials that are copies are judged by their ``origin``, since copies are no further evidence.
    """
    if task is not None:
        return TaskRewards(task, trials)
    if trials.outcomes is not None:
        offered = trials.offered_options
        recorded = np.take_along_axis(trials.outcomes, offered, axis=1)
        if not (np.isnan(recorded) & (offered >= 0))[~np.isnan(trials.reward)].any():
            return RecordedRewards(np.nan_to_num(recorded))
    return ResampledRewards(trials) if origin is None else ResampledRewards(*origin)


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
            index[phase[:, None], trials.offered_options],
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

    Everyone's rewards are pooled, unless an option pays differently by condition, or from one
    subject or episode to the next. Then each has its own pool, and the next wider one serves for an
    option that was never tried there.
    """

    kind = "resampled"

    def __init__(self, trials: Trials, rows: np.ndarray | slice = slice(None)) -> None:
        n, offered = trials.n_options, trials.offered_options.astype(np.int64)
        paid, shown = ~np.isnan(trials.reward), ~np.isnan(trials.summarised_reward)
        option, reward = trials.choice[shown].astype(np.int64), trials.reward[shown]
        if untried := sorted({*offered[paid].ravel().tolist()} - {*option.tolist(), -1}):
            raise _unknown(f"No reward from option {trials.options[untried[0]]} was seen")
        groups, within = _groups_that_pay_alike(trials, shown) if shown.any() else ([], [])
        self.description = "resampling each option's observed rewards"
        self.description += f" within each {', '.join(within)}" if within else ""
        keys, wanted = [np.array([-1])], np.full(offered.shape, -1)
        for depth, group in enumerate(groups):
            first = (depth * len(trials) + group) * n
            keys.append(first[shown] + option)
            asked = first[:, None] + offered
            wanted = np.where(
                (offered >= 0) & paid[:, None] & np.isin(asked, keys[-1]), asked, wanted
            )
        wanted = wanted[rows, : trials.n_offered[rows].max()]
        order = np.argsort(np.concatenate(keys), kind="stable")
        ordered = np.concatenate(keys)[order]
        self.pool = np.append(0.0, np.tile(reward, len(groups)))[order]
        self.first = np.searchsorted(ordered, wanted)
        self.count = np.searchsorted(ordered, wanted, side="right") - self.first

    def draw(self, rng: np.random.Generator, rows: slice, runs: int) -> np.ndarray:
        """Give [row, position in the offer, run]."""
        first, count = self.first[rows, :, None], self.count[rows, :, None]
        return self.pool[first + (rng.random((*first.shape[:2], runs)) * count).astype(np.int64)]


def _groups_that_pay_alike(trials: Trials, shown: np.ndarray) -> tuple[list[np.ndarray], list[str]]:
    """Group the rows ever more narrowly, and name what by; or refuse, if no groups will do."""
    option, reward = trials.choice[shown], trials.reward[shown]
    columns = list(patterns.conditions(trials))
    condition, names = np.zeros(len(trials), np.int64), list[str]()
    for name, levels, planned in columns:
        pool = patterns.codes_of(condition[shown], option)
        if planned and patterns.splits_pools(reward, pool, levels[shown]):
            condition, names = patterns.codes_of(condition, levels), [*names, name]
    own = patterns.codes_of(condition, np.cumsum(trials.new_episode))
    common, apart = (patterns.codes_of(group[shown], option) for group in (condition, own))
    differs, drifts = patterns.differs_and_drifts(reward, common, apart)
    pool = apart if differs else common
    if drifts:
        raise _unknown("The options' rewards change over time")
    if patterns.follows_choices(trials, shown, pool):
        raise _unknown("The options' rewards depend on earlier choices")
    large = patterns.in_large_pool(pool)
    for name, levels, planned in columns:
        evidence = reward[large], pool[large], levels[shown][large]
        if (
            not planned
            and patterns.splits_pools(*evidence)
            and not patterns.records_reward(*evidence)
        ):
            raise _unknown(f"The options' rewards depend on the column {name}")
    groups = [np.zeros_like(condition), condition]
    if not differs:
        return groups, names
    splits_episodes = own.max() + 1 > trials.new_episode.sum()
    return [*groups, own], [*(names if splits_episodes else []), "subject and episode"]


def _unknown(finding: str) -> NoRewardSourceError:
    return NoRewardSourceError(
        f"{finding} and no task is stated, so nothing says what another choice would have paid. "
        "State the task."
    )


def has_shared_schedule(trials: Trials, source: RewardSource) -> bool:
    """Tell whether people met the same runs of luck, which a source draws afresh for each."""
    position = (trials.offered_options == trials.choice[:, None]).argmax(axis=1)
    drawn = source.draw(np.random.default_rng(0), slice(None), _RUNS_FOR_A_MEAN)
    return patterns.shares_schedule(trials, drawn[np.arange(len(trials)), position].mean(axis=1))
