"""The state forms of Delta and Decay, against plain loops."""

import numpy as np
import pytest
from scipy.special import log_softmax

import bayesrl
from analyses import dynamic_task


@pytest.mark.parametrize(("rule", "name"), [("delta_state", "alpha"), ("decay_state", "decay")])
def test_a_state_form_follows_its_equations(rule, name):
    trials = bayesrl.simulate("rising", "random", n_subjects=1, seed=0)
    rate, discount, share, total = 0.3, 0.9, 0.0, 0.0
    ends = np.zeros((2, 2))
    for choice, reward in zip(trials.choice, trials.reward / 30, strict=True):
        weights = np.array([1 - share, share])
        values = ends @ weights
        total += log_softmax(2 * values)[choice]
        share += 2 / 11 * (choice - share)
        ahead = discount * (ends @ [1 - share, share]).max()
        if name == "alpha":
            ends[choice] += rate * (reward + ahead - values[choice]) * weights
        else:
            ends *= rate
            ends[choice] += (reward + (1 - rate) * ahead) * weights
    model = bayesrl.get_model(getattr(dynamic_task, rule), reward_scale=30, initial_value=0)
    ours = bayesrl.log_likelihood(trials, model, {name: rate, "discount": discount, "c": 1})
    np.testing.assert_allclose(ours, total, rtol=1e-10)
