"""How often people chose each option of a pair, and whether that differs from simple accounts."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesrl.data.read import TrialSource, read_trials
from bayesrl.data.trials import Trials
from bayesrl.errors import BayesrlError
from bayesrl.simulation.task import Task
from bayesrl.simulation.task_library import TaskLike, get_task
from bayesrl.simulation.task_trials import phase_of_rows
from bayesrl.stats.ttest import ttest_bf

CHANCE, RATIO = "chance", "reward ratio"
RESULTS = ["t", "log_bf10", "bf10", "effect_size", "effect_size_low", "effect_size_high"]
_NEGATIVE = "rewards can be negative"


def choice_shares(trials: TrialSource) -> pd.DataFrame:
    """Give each person's share of choices of the first option, on each pair that was offered.

    Parameters
    ----------
    trials : Trials, DataFrame or path

    Returns
    -------
    DataFrame
        A row a phase, pair and subject: ``phase``, ``first`` and ``second`` (in the order first
        spelt), ``subject``, ``n_choices`` and ``share``. Missed and forced trials do not count.
    """
    trials = read_trials(trials)
    pairs = np.array([offer if len(offer) == 2 else (-1, -1) for offer in trials.offered_sets])
    phase, phases = pd.factorize(trials.phases)
    keys = {"phase": phase, "offer": trials.offered_set, "subject": trials.subject_index}
    rows = pd.DataFrame(keys | {"chose": trials.choice == pairs[trials.offered_set, 0]})
    rows = rows[(pairs[trials.offered_set, 0] >= 0) & trials.scored]
    table = rows.groupby(list(keys))["chose"].agg(n_choices="size", share="mean").reset_index()
    first, second = pairs[table.pop("offer")].T
    table.insert(1, "first", pd.Index(trials.options)[first])
    table.insert(2, "second", pd.Index(trials.options)[second])
    table = table.iloc[np.lexsort([second, first, table["phase"]])].reset_index(drop=True)
    return table.assign(phase=phases[table["phase"]], subject=trials.subjects[table["subject"]])


def choice_share_tests(trials: TrialSource, task: TaskLike | None = None) -> pd.DataFrame:
    """Test people's shares on each offered pair against chance and against the reward ratio.

    The reward ratio, p1 / (p1 + p2), is the share expected of someone who matches choices to the
    options' average rewards. It is not defined where a reward can be negative. The two pairs of a
    phase that has just two are also tested against each other. The tests are two-sided JZS t-tests
    (Rouder et al. 2009).

    Parameters
    ----------
    trials : Trials, DataFrame or path
    task : Task, optional
        Its expected rewards give the ratio. By default the phase's mean shown rewards do.

    Returns
    -------
    DataFrame
        A row a test: ``phase``, ``first``, ``second``; ``against`` ("chance", "reward ratio" or
        the other pair) and its ``value``; ``n`` people, their ``mean`` share or difference; the
        results of `ttest_bf`; and a ``note`` saying why, where there is no test.
        ``attrs["rewards"]`` says where the ratios came from.
    """
    trials = read_trials(trials)
    stated = None if task is None else get_task(task)
    rows: list[dict[str, Any]] = []
    for phase, shares in choice_shares(trials).groupby("phase", sort=False):
        rows += _tests(phase, shares, _expected_rewards(trials, stated, phase))
    columns = ["phase", "first", "second", "against", "value", "n", "mean", *RESULTS, "note"]
    table = pd.DataFrame(rows, columns=columns)
    table.attrs["rewards"] = "the task's expected rewards" if stated else "the mean shown rewards"
    return table


def _expected_rewards(trials: Trials, task: Task | None, phase: str) -> Mapping[str, float] | str:
    """Give each option's expected reward during a phase, or why there is no ratio."""
    if (trials.summarised_reward < 0).any():
        return _NEGATIVE
    here = (trials.phases == phase).to_numpy()
    if task is None:
        # Payoffs may change between phases; one without feedback falls back on all the trials.
        rewards = pd.Series(trials.summarised_reward)
        means = rewards[here].groupby(trials.choice[here]).mean().dropna()
        means = means.combine_first(rewards.groupby(trials.choice).mean().dropna())
        return {trials.options[i]: mean for i, mean in means.items()}
    played = np.unique(phase_of_rows(task, trials)[here])
    payoffs, *others = (task.payoffs(task.phases[i]) for i in played)
    if any(other != payoffs for other in others) or any(p.wanders for p in payoffs.values()):
        return "the payoffs change"
    if any(p.expected < 0 or (p.outcomes[0] < 0).any() for p in payoffs.values()):
        return _NEGATIVE
    return {label: payoff.expected for label, payoff in payoffs.items()}


def _tests(
    phase: str, shares: pd.DataFrame, rewards: Mapping[str, float] | str
) -> Iterator[dict[str, Any]]:
    by_pair = shares.set_index("subject").groupby(["first", "second"], sort=False)["share"]
    for (first, second), share in by_pair:
        pair = {"phase": phase, "first": first, "second": second}
        yield pair | {"against": CHANCE, "value": 0.5} | ttest_row(share, mu=0.5)
        if isinstance(rewards, str):
            result = _untested(share, rewards)
        elif (total := rewards.get(first, math.nan) + rewards.get(second, math.nan)) > 0:
            ratio = rewards[first] / total
            result = {"value": ratio} | ttest_row(share, mu=ratio)
        else:
            result = _untested(share, "the options' rewards are unknown, or both 0")
        yield pair | {"against": RATIO} | result
    if by_pair.ngroups == 2:
        ((first, second), one), (other, two) = by_pair
        pair = {"phase": phase, "first": first, "second": second, "against": " over ".join(other)}
        yield pair | {"value": 0.0} | ttest_row((one - two).dropna())


def _untested(values: pd.Series, why: str) -> dict[str, Any]:
    return {"n": len(values), "mean": values.mean(), "note": why}


def ttest_row(values: pd.Series, other: pd.Series | None = None, mu: float = 0) -> dict[str, Any]:
    """Give a t-test's results as a row of a table, with a note if it cannot be made."""
    try:
        result = ttest_bf(values.to_numpy(), None if other is None else other.to_numpy(), mu=mu)
    except BayesrlError:
        few = min(len(values), len(values if other is None else other)) < 2
        return _untested(values, "fewer than two people" if few else "the same for everyone")
    results = {name: getattr(result, name) for name in RESULTS}
    return {"n": len(values), "mean": values.mean(), **results}


def pair_name(phase: str, first: str, second: str) -> str:
    """Name a pair, and its phase if it has one."""
    return (f"{phase}: " if phase else "") + f"{first} over {second}"
