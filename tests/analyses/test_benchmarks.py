"""The benchmarks' peers and inputs are what they claim to be."""

import numpy as np
import pytest

import bayesrl
from analyses.benchmarks import measure, peers, studies

TRIALS = bayesrl.simulate("abcd", "decay", {"decay": 0.9, "c": 0.6}, n_subjects=2, seed=0)


@pytest.mark.parametrize(("rule", "name"), [("delta", "alpha"), ("decay", "decay")])
def test_the_peers_fit_the_same_models(rule, name):
    data = peers.Pairs.of(TRIALS)
    (sequences, contrast), value, total = data.masks(), np.full((2, 4), peers.START[rule]), 0
    for weights, *trial in zip(contrast, *sequences, strict=True):
        total -= np.logaddexp(0, -(3**0.8 - 1) * (value * weights).sum(axis=1))
        value = peers.learn(rule, *trial, value, 0.4)
    np.testing.assert_allclose(total, bayesrl.log_likelihood(TRIALS, rule, {name: 0.4, "c": 0.8}))
    costs = [peers.loop_cost([0.4, 0.8], rule, trials) for trials in data.by_subject()]
    np.testing.assert_allclose(costs, -total)
    assert (bayesrl.fit_mle(TRIALS, rule)["nll"] < peers.with_scipy(data, rule) + 1e-6).all()


def test_simulated_subjects_have_the_stated_lengths():
    assert list(studies.simulated([5, 40, 7]).n_choices) == [5, 40, 7]


def test_a_process_reports_its_memory_or_its_failure():
    program = "import time; x = b'1' * 10**8; time.sleep(0.3); print(1)"
    cost, printed = measure.in_process(["-c", program])
    assert printed == "1\n" and cost.gigabytes > 0.1
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        measure.in_process(["-c", "1 / 0"])
