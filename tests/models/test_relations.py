"""How the models relate to each other, and to their published forms."""

import numpy as np
import pandas as pd
import pytest

import bayesrl
from bayesrl.engine.likelihood import Likelihood
from tests.oracles import irregular_table

TABLE = irregular_table(np.random.default_rng(0), [80, 50])
LINEAR = {"shape": 1, "loss_aversion": 1}
CURVED = {"alpha": 0.3, "shape": 0.6, "loss_aversion": 2}
# These keep the Kalman gain at 0.2 from the start.
STEADY = {"drift": 0.05**0.5, "prior_sd": 0.5}
NESTED = [
    ("delta_asymmetric", {"alpha_gain": 0.3, "alpha_loss": 0.3}, "delta", {"alpha": 0.3}),
    ("delta_forgetting", {"alpha": 0.3, "forgetting": 0}, "delta", {"alpha": 0.3}),
    ("delta_counterfactual", {"alpha": 0.3, "alpha_forgone": 0}, "delta", {"alpha": 0.3}),
    ("eligibility_trace", {"alpha": 0.3, "trace_decay": 0}, "delta", {"alpha": 0.3}),
    ("pvl_delta", {"alpha": 0.3, **LINEAR}, "delta", {"alpha": 0.3}),
    ("pvl_decay", {"decay": 0.8, **LINEAR}, "decay", {"decay": 0.8}),
    ("decay_kalman", STEADY, "decay", {"decay": 0.8}),
    ("kalman+bonus", {**STEADY, "bonus": 0}, "kalman", STEADY),
    ("instance_based", {"recency": 0}, "kalman", {"drift": 0, "prior_sd": 1}),
    ("vpp", {**CURVED, "stay_gain": 0, "stay_loss": 0, "persistence": 0.5}, "pvl_delta", CURVED),
    ("delta", {"alpha": 0}, "random", {}),
    (
        "delta_perseveration",
        {"alpha": 0.3, "stickiness": 0, "habit_rate": 0.5},
        "delta",
        {"alpha": 0.3},
    ),
    (
        "delta_perseveration",
        {"alpha": 0, "stickiness": 2 / 0.25, "habit_rate": 0.25},
        "decay_choice",
        {"decay": 0.75},
    ),
    (
        "orl",
        {"alpha_reward": 0.3, "alpha_punishment": 0.3, "k": 1}
        | {"beta_frequency": 0, "beta_perseverance": 0},
        "delta",
        {"alpha": 0.3},
    ),
]


def score(table, name, parameters, **settings):
    model = bayesrl.get_model(name, **{"initial_value": 1, **settings})
    theta = {"c": 1} if model.choice_rule == "softmax" else {}
    return bayesrl.log_likelihood(bayesrl.Trials.from_table(table), model, theta | parameters)


@pytest.mark.parametrize(("child", "special", "parent", "general"), NESTED)
def test_a_nested_model_reduces_to_its_parent(child, special, parent, general):
    table = TABLE.assign(reward_A=3.0)
    np.testing.assert_allclose(score(table, child, special), score(table, parent, general), 1e-10)


def test_the_categorical_rule_is_decay_on_wins_and_losses():
    wins = (TABLE["reward"] > 2).where(TABLE["reward"].notna()).astype(float)
    found = score(TABLE.assign(reward=wins), "decay_categorical", {"decay": 0.8}, initial_value=0.5)
    expected = score(TABLE.assign(reward=2 * wins - 1), "decay", {"decay": 0.8})
    np.testing.assert_allclose(found, expected, 1e-10)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("delta_asymmetric", {"alpha_gain": 0.6, "alpha_loss": 0.1}),
        ("delta_forgetting", {"alpha": 0.6, "forgetting": 0.1}),
        ("decay_categorical", {"decay": 0.8}),
        ("win_stay_lose_shift", {"win_stay": 0.9, "lose_shift": 0.3}),
    ],
)
def test_rules_that_compare_rewards_ignore_where_zero_is(name, parameters):
    first, second = (
        score(table, name, parameters, initial_value=None, reward_scale=10)
        for table in (TABLE, TABLE.assign(reward=TABLE["reward"] - 100))
    )
    np.testing.assert_allclose(first, second, 1e-9)


def test_the_unit_of_utility_trades_exactly_against_theta():
    c = np.log(1 + 2 * 4 ** CURVED["shape"]) / np.log(3)
    found = score(TABLE, "pvl_delta", CURVED | {"c": c}, reward_scale=40)
    np.testing.assert_allclose(found, score(TABLE, "pvl_delta", CURVED, reward_scale=10), 1e-10)


def long_episode(choice, reward):
    table = pd.DataFrame({"subject": 1, "offered": "A|B", "choice": choice, "reward": reward})
    return Likelihood(bayesrl.Trials.from_table(table), bayesrl.get_model("instance_based"))


def test_instance_values_stay_within_a_thousandth_of_the_exact_sum():
    # A's few outcomes grow old together, and B's are many and recent.
    n, rng = 10_000, np.random.default_rng(0)
    is_a = np.isin(np.arange(n), [0, 1, 5, 40, 300, 2000, 5000])
    reward = np.where(is_a, (-1.0) ** np.cumsum(is_a), rng.choice([-1.0, 1.0], n))
    exponents = np.array([0, 0.02, 0.1, 0.3, 0.5, 1, 1.5, 2, 2.5, 3])
    likelihood = long_episode(np.where(is_a, "A", "B"), reward)
    values = likelihood.latents(0, np.column_stack([exponents, exponents]))[:, :2]
    for t in np.unique(np.geomspace(1, n - 1, 150).astype(int)):
        for option, own in enumerate((is_a[:t], ~is_a[:t])):
            ages = np.append(t - np.flatnonzero(own), t + 1.0)
            weights = ages ** -exponents[:, None]
            exact = weights @ np.append(reward[:t][own], 0) / weights.sum(axis=1)
            np.testing.assert_allclose(values[t, option], exact, rtol=0, atol=1e-3)


def test_a_longer_episode_than_the_bank_covers_is_refused():
    with pytest.raises(bayesrl.ModelError, match="up to 10,000 choices"):
        long_episode(["A"] * 10_001, 1.0)


def test_td_lambda_with_a_discount_is_sarsa():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"subject": 1, "choice": rng.integers(2, size=40)})
    table["reward"] = rng.integers(2, size=40).astype(float)
    q, eligibility, expected = np.full(2, 0.5), np.zeros(2), 0.0
    for choice, reward in zip(table["choice"], table["reward"], strict=True):
        expected += 2 * q[choice] - np.logaddexp(*(2 * q))
        q = q + 0.3 * eligibility * 0.8 * q[choice]
        eligibility = np.where(np.arange(2) == choice, 1, 0.8 * 0.5 * eligibility)
        q = q + 0.3 * eligibility * (reward - q[choice])
    values = {"alpha": 0.3, "trace_decay": 0.5, "discount": 0.8, "c": 1}
    found = bayesrl.log_likelihood(table, "td_lambda+discount", values).iloc[0]
    assert found == pytest.approx(expected, abs=1e-8)
