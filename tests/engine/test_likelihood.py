import numpy as np
import pandas as pd
import pytensor
import pytensor.tensor as pt
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesrl
from bayesrl.engine.likelihood import Likelihood
from bayesrl.engine.scan import scan_log_likelihood
from tests.oracles import FIRST, irregular_table, loop_log_probabilities

START, SCALE = 1.5, 16


def model(rule):
    return bayesrl.get_model(rule, initial_value=START, reward_scale=SCALE)


def by_loop(table, rule, rates, cs):
    options = sorted(set("|".join(table["offered"]).split("|")))
    subjects = [rows for _, rows in table.groupby("subject", sort=False)]
    return [
        loop_log_probabilities(rows, rule, rate, c, START, SCALE, options).sum()
        for rows, rate, c in zip(subjects, rates, cs, strict=True)
    ]


def by_scan(trials, rule, rates, cs):
    inputs = [pt.vector(), pt.vector()]
    scan = scan_log_likelihood(Likelihood(trials, bayesrl.get_model(rule)), inputs)
    return pytensor.function(inputs, scan.sum(axis=0))(rates, cs)


@pytest.mark.parametrize("rule", FIRST)
@given(
    seed=st.integers(0, 2**32),
    lengths=st.lists(st.integers(1, 150), min_size=1, max_size=5),
    n_options=st.integers(2, 5),
)
def test_likelihood_equals_a_plain_loop(rule, seed, lengths, n_options):
    rng = np.random.default_rng(seed)
    table = irregular_table(rng, lengths, n_options)
    rates, cs = np.clip(rng.uniform(-0.1, 1.1, (2, len(lengths))), 0, 1) * [[1], [5]]
    trials = bayesrl.Trials.from_table(table)
    found = bayesrl.log_likelihood(trials, model(rule), {FIRST[rule]: rates, "c": cs})
    np.testing.assert_allclose(found, by_loop(table, rule, rates, cs), rtol=0, atol=1e-8)


@pytest.mark.parametrize("rule", FIRST)
def test_likelihood_scan_and_loop_agree_up_to_10000_trials_at_the_highest_c(rule):
    table = irregular_table(np.random.default_rng(1), [10_000, 1, 10, 97, 200, 64, 65])
    rates, cs = np.array([0.6, 0.5, 0, 1, 0.01, 0.99, 0.3]), np.array([5, 1, 2, 5, 5, 0.3, 0])
    trials, expected = bayesrl.read_trials(table), by_loop(table, rule, rates, cs)
    likelihood = bayesrl.log_likelihood(trials, model(rule), {FIRST[rule]: rates, "c": cs})
    np.testing.assert_allclose(likelihood, expected, rtol=0, atol=1e-8)
    np.testing.assert_allclose(by_scan(trials, model(rule), rates, cs), expected, rtol=0, atol=1e-8)


@pytest.mark.parametrize("rule", FIRST)
def test_likelihood_and_scan_match_the_reference(rule, worthy, reference):
    expected = -reference[f"{rule}_nll_at_0.3_1"]
    likelihood = bayesrl.log_likelihood(worthy, rule, {FIRST[rule]: 0.3, "c": 1})
    scan = by_scan(worthy, rule, np.full(133, 0.3), np.ones(133))
    # The reference is rounded to six decimals.
    np.testing.assert_allclose(likelihood, expected, rtol=0, atol=5.1e-7)
    np.testing.assert_allclose(scan, likelihood, rtol=0, atol=1e-8)


def test_pointwise_values_are_each_trials_own():
    rng = np.random.default_rng(2)
    table = irregular_table(rng, [40, 70])
    model = bayesrl.get_model("delta", initial_value=1, reward_scale=4)
    points = rng.random((11, 2))
    found = Likelihood(bayesrl.read_trials(table), model).pointwise(1, points)
    rows = table[table["subject"] == "s1"]
    expected = loop_log_probabilities(rows, "delta", *points.T, 1, 4, list("ABCD"))
    np.testing.assert_allclose(found[rows["choice"].notna()], expected, rtol=0, atol=1e-12)
    assert not found[rows["choice"].isna()].any()


TABLE = pd.DataFrame({"subject": [7, 7, 3, 3], "choice": list("ABBB"), "reward": [1, 0, 1, 1]})


def test_values_in_a_series_go_to_subjects_by_label():
    in_order = bayesrl.log_likelihood(TABLE, "delta", {"alpha": [0.2, 0.9], "c": 1})
    labelled = bayesrl.log_likelihood(
        TABLE, "delta", {"alpha": pd.Series({3: 0.9, 7: 0.2}), "c": 1}
    )
    assert list(in_order.index) == [7, 3]
    pd.testing.assert_series_equal(in_order, labelled)
    assert in_order[7] == pytest.approx(np.log(0.5) - np.log1p(np.exp(2 * 0.1)))


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ([0.5, 1], "by name"),
        (pd.Series({"alpha": 0.5}), "needs a value for c"),
        ({"alpha": 0.5}, "needs a value for c"),
        ({"alhpa": 0.5, "c": 1}, "Did you mean 'alpha'"),
        ({"alpha": 1.5, "c": 1}, r"outside its range \[0, 1\]"),
        ({"alpha": np.nan, "c": 1}, "outside its range"),
        ({"alpha": [0.1, 0.2, 0.3], "c": 1}, "one for each of the 2 subjects"),
    ],
)
def test_bad_parameter_values_are_refused(parameters, message):
    with pytest.raises(bayesrl.ModelError, match=message):
        bayesrl.log_likelihood(TABLE, "delta", parameters)
