"""The statistics of tasks with states and stages, against plain loops over simulated trials."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayesrl
from bayesrl.checks.predictive.statistics import STAYS
from bayesrl.simulation.rewards import reward_source


@pytest.fixture(scope="module")
def planners():
    truth = {"alpha": [0.6] * 12, "beta1": 8, "beta2": 5, "stickiness": 0.2}
    return bayesrl.simulate("two_step", "two_step_model_based", truth, seed=1)


@pytest.fixture(scope="module")
def set_sizes():
    rng, rows = np.random.default_rng(1), []
    for subject in range(6):
        for episode, size in enumerate([2, 4, 2, 4]):
            answers = rng.integers(3, size=size)
            for state in rng.permutation(np.repeat(range(size), 8)):
                choice = answers[state] if rng.random() < 0.6 else rng.integers(3)
                rows.append((subject, episode, size, state, choice, answers[state]))
    table = pd.DataFrame(rows, columns=["subject", "episode", "set_size", "state", "choice", "key"])
    return bayesrl.read_trials(table.assign(reward=(table["choice"] == table["key"]) * 1))


@pytest.mark.parametrize("method", ["free", "one_step"])
def test_staying_is_counted_by_reward_and_transition(planners, method):
    own = []
    for _, table in planners.to_frame().groupby("subject"):
        first, second = table.iloc[::2], table.iloc[1::2]
        actions, states = sorted(set(first["choice"])), sorted(set(second["state"]))
        choice = [actions.index(x) for x in first["choice"]]
        state, reward = [states.index(x) for x in second["state"]], list(second["reward"])
        stays = [[] for _ in STAYS]
        for t in range(len(choice) - 1):
            stays[2 * (reward[t] == 0) + (choice[t] != state[t])].append(choice[t + 1] == choice[t])
        own.append([np.mean(x) for x in stays])
    check = bayesrl.prior_predictive_check(
        planners, "two_step_model_based", task="two_step", method=method, seed=1
    )
    rows = check.overall.set_index("statistic").loc[list(STAYS)]
    np.testing.assert_allclose(rows["observed"], np.mean(own, axis=0))
    won_common, won_rare, lost_common, lost_rare = rows["predicted"]
    assert won_common > won_rare and lost_rare > lost_common
    assert bayesrl.plot_staying(check).axes[0].patches[0].get_height() == rows["observed"].iloc[0]


def test_a_trial_with_two_stages_is_counted_once(planners):
    found = bayesrl.describe(planners)
    assert (found.n_trials, found.n_unshown) == (len(planners) // 2, 0)


def test_right_answers_are_found_from_the_rewards(set_sizes):
    paid = reward_source(set_sizes, None).draw(np.random.default_rng(1), slice(None), 1)[..., 0]
    assert (paid == np.eye(3)[set_sizes.table["key"].astype(int)]).all()


def test_accuracy_is_split_by_set_size_and_presentation(set_sizes):
    check = bayesrl.prior_predictive_check(set_sizes, "delta", seed=1)
    table = set_sizes.to_frame()
    table["met"] = table.groupby(["subject", "episode", "state"]).cumcount() + 1
    by_person = table.groupby(["set_size", "met", "subject"])["reward"].mean()
    rows = check.table.query("level == 'set_size' and statistic == 'accuracy curve'")
    np.testing.assert_allclose(rows["observed"], by_person.groupby(["set_size", "met"]).mean())
    assert abs(rows.query("trial == 1")["predicted"] - 1 / 3).max() < 0.04
    assert len(bayesrl.plot_accuracy(check, "set_size").axes[1].lines) == 2


def test_a_check_is_split_by_any_column_within_subjects(set_sizes):
    own = {"zeros": lambda table: (table["choice"] == "0").mean()}
    check = bayesrl.prior_predictive_check(
        set_sizes, "delta", by="key", statistics=own, draws=40, seed=1
    )
    table = set_sizes.to_frame().assign(zero=lambda x: x["choice"] == "0")
    expected = table.groupby(["key", "subject"])["zero"].mean().groupby("key").mean()
    rows = check.table.query("level == 'key' and statistic == 'zeros'")
    np.testing.assert_allclose(rows["observed"], expected)
    with pytest.raises(bayesrl.BayesrlError, match="cannot be split by 'reward'"):
        bayesrl.prior_predictive_check(set_sizes, "delta", by="reward")


def test_a_column_with_one_value_and_blanks_counts_only_its_own_trials(set_sizes):
    probe = np.where(np.arange(len(set_sizes)) % 4 == 0, 1, np.nan)
    check = bayesrl.prior_predictive_check(
        set_sizes.with_columns(probe=probe), "delta", by="probe", draws=40, seed=1
    )
    row = check.table.query("level == 'probe' and statistic == 'accuracy'")
    assert row["observed"].item() == pytest.approx(set_sizes.reward[probe == 1].mean())


def test_a_miss_within_conditions_fails_a_check_that_the_average_would_pass(set_sizes):
    easy = set_sizes.reward == 1
    check = bayesrl.prior_predictive_check(
        set_sizes.with_columns(easy=easy), "random", by="easy", seed=1
    )
    kept = replace(check, table=check.table[check.table["level"] == "easy"])
    assert not kept.passed and "accuracy at easy" in kept.verdict
