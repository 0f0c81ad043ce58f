"""Where simulated rewards come from: a task, recorded outcomes, or the rewards that people saw."""

from itertools import product

import numpy as np

from bayesrl.data.trials import Trials
from bayesrl.errors import DataError
from bayesrl.jit import compiled_in_place
from bayesrl.simulation import reward_patterns as patterns
from bayesrl.simulation.answers import outcomes_by_answer
from bayesrl.simulation.contingencies import Automaton, automaton_of
from bayesrl.simulation.task import Payoff, Task
from bayesrl.simulation.task_trials import phase_of_rows
from bayesrl.stats.dependence import codes_of

# Some real trials, and the row of them behind each row of a copy.
type CopiedFrom = tuple[Trials, np.ndarray]

_RUNS_FOR_A_MEAN = 4
_EACH_EPISODE = "subject and episode"


class NoRewardSourceError(DataError):
    """Nothing says what another choice would have paid."""


class RewardSource:
    """Says what each offered option would pay.

    Attributes
    ----------
    kind : {"task", "recorded", "resampled"}
    description : str
        Ends the sentence "Rewards came from ...".
    offered : ndarray
        [row, place], padded with -1. A *place* is a position in the offer or, with an automaton,
        each position of each context in turn.
    expected : ndarray or None
        The mean reward at each place, where that is steady and well known.
    automaton : Automaton or None
    """

    kind: str
    description: str
    offered: np.ndarray
    expected: np.ndarray | None = None
    automaton: Automaton | None = None

    def draw(self, rng: np.random.Generator, rows: slice, runs: int) -> np.ndarray:
        """Give [row, place, run] for the rows of whole subjects."""
        raise NotImplementedError

    def draw_with_gains(self, rng: np.random.Generator, rows: slice, runs: int) -> np.ndarray:
        """Give the same rewards, and then the gains that are part of them."""
        rewards = self.draw(rng, rows, runs)
        return np.stack([rewards, rewards.clip(0)])


def reward_source(
    trials: Trials, task: Task | None, origin: CopiedFrom | None = None
) -> RewardSource:
    """Take the task's rewards, or else recorded outcomes, or else resample the observed ones.

    Trials that are copies are judged by their ``origin``, since copies are no further evidence.
    """
    if task is not None:
        return TaskRewards(task, trials)
    if trials.stage.max() > 1:
        raise _unknown("These trials have stages")
    if trials.outcomes is not None:
        offered = trials.offered_options
        recorded = np.take_along_axis(trials.outcomes, offered, axis=1)
        if not (np.isnan(recorded) & (offered >= 0))[~np.isnan(trials.reward)].any():
            return RecordedRewards(offered, np.nan_to_num(recorded))
    if origin is None and (outcomes := outcomes_by_answer(trials)) is not None:
        return RightAnswers(trials.offered_options, outcomes)
    return ResampledRewards(trials.offered_options, *(origin or (trials, np.arange(len(trials)))))


class TaskRewards(RewardSource):
    """Fresh draws from a task's payoffs."""

    kind = "task"

    def __init__(self, task: Task, trials: Trials) -> None:
        self.description = f"the stated task ({task.name})"
        phase, self.automaton = phase_of_rows(task, trials), automaton_of(task, trials.pairs)
        contexts = range(self.automaton.n_contexts if self.automaton else 1)
        found: dict[tuple[str, Payoff], int] = {}
        index = np.full((len(contexts), len(task.phases), trials.n_options + 1), -1, np.int32)
        for context, (i, payoffs) in product(contexts, enumerate(map(task.payoffs, task.phases))):
            paying = [_in_context(task, payoffs, label, context) for label in trials.options]
            index[context, i, :-1] = [found.setdefault(x, len(found)) for x in paying]
        offers = [_offers_in_context(task, trials, context) for context in contexts]
        self.payoffs, self.offered = [payoff for _, payoff in found], np.hstack(offers)
        self.index = np.hstack(
            [own[phase[:, None], x] for own, x in zip(index, offers, strict=True)]
        )
        self.first_stage, self.new_episode = trials.stage == 1, trials.new_episode
        if not (self.automaton or any(payoff.wanders for payoff in self.payoffs)):
            self.expected = np.array([*(x.expected for x in self.payoffs), -np.inf])[self.index]

    def draw(self, rng: np.random.Generator, rows: slice, runs: int) -> np.ndarray:
        """Give [row, place, run]."""
        index, first = self.index[rows], self.first_stage[rows]
        rewards, trial = np.zeros((*index.shape, runs)), np.cumsum(first) - 1
        for i, payoff in enumerate(self.payoffs):
            row, position = np.nonzero(index == i)
            centre: float | np.ndarray = payoff.expected
            if payoff.wanders:
                walk, restart = (
                    rng.standard_normal((first.sum(), runs)),
                    self.new_episode[rows][first],
                )
                _walk(walk, restart, payoff.spread, payoff.drift, 1 - payoff.pull)
                centre = centre + walk[trial[row]]
            rewards[row, position] = _pay(rng, payoff, centre, (len(row), runs))
        return rewards


def _in_context(
    task: Task, payoffs: dict[str, Payoff], label: str, context: int
) -> tuple[str, Payoff]:
    """Give an option's payoff in a context, with the label of the option whose payoff it is."""
    if task.reverse_after and context:
        label = next(other for other in payoffs if other != label)
    return label, payoffs[label].raised(context * task.history.gain) if task.history else payoffs[
        label
    ]


def _offers_in_context(task: Task, trials: Trials, context: int) -> np.ndarray:
    """Give the trials' offers, with each second stage in the state of this number."""
    offered = trials.offered_options
    if task.transitions:
        second = np.array([pair.stage == 2 for pair in trials.pairs]) & (
            trials.state_index == context
        )
        if set(trials.n_offered[trials.stage == 2]) != {second.sum()}:
            raise DataError("To be simulated, every second stage must offer as many options.")
        offered[trials.stage == 2, : second.sum()] = np.flatnonzero(second)
    return offered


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


class RecordedRewards(RewardSource):
    """The outcomes that the data hold for every offered option."""

    kind = "recorded"
    description = "the outcomes recorded for every offered option"

    def __init__(self, offered: np.ndarray, outcomes: np.ndarray) -> None:
        self.offered, self.outcomes = offered, outcomes

    def draw(self, rng: np.random.Generator, rows: slice, runs: int) -> np.ndarray:
        """Give [row, position in the offer, run]."""
        return np.repeat(self.outcomes[rows, :, None], runs, axis=2)


class RightAnswers(RecordedRewards):
    """The outcomes of a task in which one action of each state always pays."""

    description = "each state's one right answer, as each person's own rewards showed it"

    def __init__(self, offered: np.ndarray, outcomes: np.ndarray) -> None:
        super().__init__(offered, outcomes)
        self.expected = np.where(offered >= 0, outcomes, -np.inf)


class ResampledRewards(RewardSource):
    """Draws from each option's observed rewards, which is sound only if they do not drift.

    Everyone's rewards are pooled, unless an option pays differently by condition, or from one
    subject or episode to the next. Then each has its own pool, and the next wider one serves for an
    option that was never tried there.
    """

    kind = "resampled"

    def __init__(self, offered: np.ndarray, trials: Trials, rows: np.ndarray) -> None:
        """Take the offers to pay, and the row of the real ``trials`` behind each."""
        self.offered, n = offered, trials.n_options
        shown = ~np.isnan(trials.summarised_reward)
        paid = (offered >= 0) & ~np.isnan(trials.reward[rows, None])
        option, reward = trials.choice[shown].astype(np.int64), trials.reward[shown]
        if untried := sorted({*offered[paid].tolist()} - {*option.tolist()}):
            raise _unknown(f"No reward from option {trials.options[untried[0]]} was seen")
        groups, within = _groups_that_pay_alike(trials, shown) if shown.any() else ([], [])
        self.description = "resampling each option's observed rewards"
        self.description += f" within each {', '.join(within)}" if within else ""
        keys, wanted = [np.array([-1])], np.full(offered.shape, -1)
        for depth, group in enumerate(groups):
            first = (depth * len(trials) + group) * n
            keys.append(first[shown] + option)
            asked = first[rows, None] + offered
            wanted = np.where(paid & np.isin(asked, keys[-1]), asked, wanted)
        order = np.argsort(np.concatenate(keys), kind="stable")
        ordered, gain = (
            np.concatenate(keys)[order],
            reward.clip(0) if trials.gain is None else trials.gain[shown],
        )
        self.pool = np.pad(np.tile([reward, gain], len(groups)), [(0, 0), (1, 0)])[:, order]
        self.first = np.searchsorted(ordered, wanted)
        self.count = np.searchsorted(ordered, wanted, side="right") - self.first
        if _EACH_EPISODE not in within:
            sums = np.append(0, self.pool[0].cumsum())
            means = (sums[self.first + self.count] - sums[self.first]) / self.count
            self.expected = np.where(paid, means, -np.inf)

    def draw(self, rng: np.random.Generator, rows: slice, runs: int) -> np.ndarray:
        """Give [row, position in the offer, run]."""
        return self.pool[0, self._pick(rng, rows, runs)]

    def draw_with_gains(self, rng: np.random.Generator, rows: slice, runs: int) -> np.ndarray:
        """Give the same rewards, and then the gains that came with them."""
        return self.pool[:, self._pick(rng, rows, runs)]

    def _pick(self, rng: np.random.Generator, rows: slice, runs: int) -> np.ndarray:
        first, count = self.first[rows, :, None], self.count[rows, :, None]
        return first + (rng.random((*first.shape[:2], runs)) * count).astype(np.int64)


def _groups_that_pay_alike(trials: Trials, shown: np.ndarray) -> tuple[list[np.ndarray], list[str]]:
    """Group the rows ever more narrowly, and name what by; or refuse, if no groups will do."""
    option, reward = trials.choice[shown], trials.reward[shown]
    columns = list(patterns.conditions(trials))
    condition, names = np.zeros(len(trials), np.int64), list[str]()
    for name, levels, planned in columns:
        pool = codes_of(condition[shown], option)
        if planned and patterns.splits_pools(reward, pool, levels[shown]):
            condition, names = codes_of(condition, levels), [*names, name]
    own = codes_of(condition, np.cumsum(trials.new_episode))
    common, apart = (codes_of(group[shown], option) for group in (condition, own))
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
    return [*groups, own], [*(names if splits_episodes else []), _EACH_EPISODE]


def _unknown(finding: str) -> NoRewardSourceError:
    return NoRewardSourceError(
        f"{finding} and no task is stated, so nothing says what another choice would have paid. "
        "State the task."
    )


def has_shared_schedule(trials: Trials, source: RewardSource) -> bool:
    """Tell whether people met the same runs of luck, which a source draws afresh for each."""
    if source.automaton:
        return False
    position = (trials.offered_options == trials.choice[:, None]).argmax(axis=1)
    drawn = source.draw(np.random.default_rng(0), slice(None), _RUNS_FOR_A_MEAN)
    return patterns.shares_schedule(trials, drawn[np.arange(len(trials)), position].mean(axis=1))
