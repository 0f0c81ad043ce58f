"""Every choice rule against probabilities worked out by hand, in each place where it runs."""

import math

import numpy as np
import pandas as pd
import pytensor
import pytensor.tensor as pt
import pytest

import bayesrl
from bayesrl.engine.likelihood import Likelihood
from bayesrl.engine.scan import scan_log_likelihood
from bayesrl.modeling.choice_library import CHOICE_RULES

# Forced trials, at a learning rate of 1, leave A and B worth ln 4, C ln 2 and D 0. With θ = 1 their
# weights are then 4, 4, 2 and 1, and with θ = 2 they are 16, 16, 4 and 1.
VALUES = {"A": math.log(4), "B": math.log(4), "C": math.log(2), "D": 0.0}
OFFERS = ["C|D", "A|C|D", "A|B|C|D"]
SHARPER = [[4 / 5, 1 / 5], [16 / 21, 4 / 21, 1 / 21], [16 / 37, 16 / 37, 4 / 37, 1 / 37]]
WORKED = {
    "softmax": ({"c": 1}, SHARPER),
    "softmax_beta": ({"beta": 2}, SHARPER),
    "softmax_plain": (
        {},
        [[2 / 3, 1 / 3], [4 / 7, 2 / 7, 1 / 7], [4 / 11, 4 / 11, 2 / 11, 1 / 11]],
    ),
    "softmax_lapse": (
        {"c": 1, "lapse": 0.3},
        [[0.71, 0.29], [19 / 30, 7 / 30, 4 / 30], np.array([559, 559, 223, 139]) / 1480],
    ),
    "softmax_plain_lapse": (
        {"lapse": 0.3},
        [[37 / 60, 23 / 60], [0.5, 0.3, 0.2], np.array([145, 145, 89, 61]) / 440],
    ),
    # The values themselves are as 2, 2, 1 and 0.
    "matching_lapse": (
        {"lapse": 0.4},
        [[0.8, 0.2], [8 / 15, 5 / 15, 2 / 15], [0.34, 0.34, 0.22, 0.1]],
    ),
    "epsilon_greedy": ({"epsilon": 0.6}, [[0.7, 0.3], [0.6, 0.2, 0.2], [0.35, 0.35, 0.15, 0.15]]),
    "greedy": ({}, [[1, 0], [1, 0, 0], [0.5, 0.5, 0, 0]]),
}
every_rule = pytest.mark.parametrize("rule", [x for x, r in CHOICE_RULES.items() if not r.timing])


def set_up(rule, choices):
    """Give trials that end with these offers and choices, the model, and its free values."""
    taught = [(f"{x}|{'D' if x == 'C' else 'C'}", x, value, 1) for x, value in VALUES.items()]
    rows = [*taught, *((offer, x, np.nan, 0) for offer, x in choices)]
    table = pd.DataFrame(rows, columns=["offered", "choice", "reward", "forced"]).assign(subject=1)
    model = bayesrl.get_model("delta", choice_rule=rule, fixed={"alpha": 1}, reward_scale=1)
    return bayesrl.Trials.from_table(table), model, WORKED[rule][0]


@every_rule
def test_the_compiled_likelihood_and_the_scan(rule):
    choices = [(offer, x) for offer in OFFERS for x in offer.split("|")]
    trials, model, values = set_up(rule, choices)
    likelihood, point = Likelihood(trials, model), np.array([[*values.values()]], float)
    expected, inputs = np.concatenate(WORKED[rule][1]), [pt.vector() for _ in values]
    np.testing.assert_allclose(np.exp(likelihood.pointwise(0, point)[4:, 0]), expected, atol=1e-12)
    assert np.exp(likelihood.total(0, point)[0]) == pytest.approx(expected.prod(), rel=1e-10, abs=0)
    with pytensor.config.change_flags(mode=pytensor.compile.Mode(linker="py", optimizer=None)):
        scan = pytensor.function(inputs, scan_log_likelihood(likelihood, inputs))
    with np.errstate(divide="ignore"):
        np.testing.assert_allclose(np.exp(scan(*point.T)[4:, 0]), expected, atol=1e-12)


@every_rule
@pytest.mark.parametrize("case", range(len(OFFERS)))
def test_simulation(rule, case):
    options, n = OFFERS[case].split("|"), 20_000
    trials, model, values = set_up(rule, [(OFFERS[case], options[0])] * n)
    payoffs = {x: bayesrl.Payoff(values=(value,)) for x, value in VALUES.items()}
    task = bayesrl.Task(payoffs, [bayesrl.Phase("all", 1)])
    chosen = bayesrl.simulate(trials, model, values, task=task, seed=1).table["choice"][4:]
    expected = np.array(WORKED[rule][1][case])
    found = chosen.value_counts(normalize=True)[options].to_numpy()
    assert (abs(found - expected) <= 4 * np.sqrt(expected * (1 - expected) / n)).all()
