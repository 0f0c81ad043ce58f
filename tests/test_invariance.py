"""What cannot matter changes no conclusion."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayesrl
from tests.oracles import irregular_table, simulated_delta_learners, table_maker


def jackpot(table):
    last = table.groupby("subject").tail(1).dropna(subset="reward").index
    return table.assign(reward=table["reward"].mask(table.index.isin(last), 1000))


def relabelled(table):
    swap = str.maketrans("ABCD", "zyxw")
    if "stage" in table:  # their order says where each first choice usually leads
        swap = str.maketrans("AB", "wz")
    labels = {x: table[x].str.translate(swap) for x in {"choice", "offered"} & {*table}}
    return table.assign(**labels).rename(columns=lambda name: name.translate(swap))


CHANGES = {
    "an outcome that no choice follows": jackpot,
    "the unit": lambda table: table.assign(reward=table["reward"] * 250),
    "labels": relabelled,
    "the order of people": lambda table: table.sort_values(
        "subject", ascending=False, kind="stable"
    ),
    "an unused column": lambda table: table.assign(mood=np.arange(len(table)) % 7),
}


def likelihoods(table, name):
    model = bayesrl.get_model(name)
    values = {p.name: p.from_unit(0.3) for p in model.free}
    return bayesrl.log_likelihood(bayesrl.Trials.from_table(table), model, values).sort_index()


@pytest.mark.parametrize("change", CHANGES)
@given(seed=st.integers(0, 2**32), name=st.sampled_from(bayesrl.list_models()))
def test_no_likelihood_changes(change, seed, name):
    table = table_maker(name)(np.random.default_rng(seed), [40, 60, 25])
    changed = CHANGES[change](table)
    pd.testing.assert_series_equal(likelihoods(changed, name), likelihoods(table, name), rtol=1e-9)


@given(seed=st.integers(0, 2**32), shift=st.floats(-1e4, 1e4))
def test_averaging_rules_do_not_care_where_zero_lies(seed, shift):
    table = irregular_table(np.random.default_rng(seed), [40, 60])
    moved = table.assign(reward=table["reward"] + shift)
    for name in ("delta", "delta_forgetting", "kalman", "win_stay_lose_shift"):
        pd.testing.assert_series_equal(
            likelihoods(moved, name), likelihoods(table, name), rtol=1e-7
        )


LEARNERS = simulated_delta_learners(np.random.default_rng(0), [0.3] * 15, [1.6] * 15, 100)


@pytest.fixture(scope="module")
def control():
    return bayesrl.analyse(LEARNERS, seed=1, quick=True)


@pytest.mark.parametrize("change", CHANGES)
def test_no_verdict_changes(change, control):
    report = bayesrl.analyse(CHANGES[change](LEARNERS), seed=1, quick=True)
    assert (
        report.page.headline
        == control.page.headline
        == "The delta model predicts the choices best."
    )
    assert len(report.page.cautions) == len(control.page.cautions)
    np.testing.assert_allclose(report.comparison["elpd"], control.comparison["elpd"], atol=0.5)


def test_rewards_far_from_zero_leave_delta_and_its_lead_as_they_were(control):
    report = bayesrl.analyse(
        LEARNERS.assign(reward=995 + 10 * LEARNERS["reward"]), seed=1, quick=True
    )
    assert report.page.headline == control.page.headline
    assert not any("specification" in caution for caution in report.page.cautions)
    found, expected = (r.fits["delta"].summary()["mean"] for r in (report, control))
    np.testing.assert_allclose(found, expected, atol=0.03)


@pytest.mark.parametrize("theta", [4, 0.04])
def test_both_small_and_large_stakes_are_within_reach(theta):
    small, large = (
        {
            x: bayesrl.Payoff(values=(stake, 0), p=(p, 1 - p))
            for x, p in zip(pair, (0.7, 0.3), strict=True)
        }
        for pair, stake in (("AB", 1), ("CD", 100))
    )
    task = bayesrl.Task(small | large, [bayesrl.Phase("all", {"A|B": 80, "C|D": 80})])
    truth = bayesrl.get_model("delta+softmax_beta", reward_scale=1)
    played = bayesrl.simulate(task, truth, {"alpha": 0.3, "beta": theta}, n_subjects=20, seed=1)
    fit = bayesrl.fit(played, "delta", seed=1)
    alpha, c = fit.summary().loc[["group_alpha", "group_c"], "mean"]
    assert (alpha, (3**c - 1) / fit.model.reward_scale) == pytest.approx((0.3, theta), rel=0.25)
    assert not fit.range_ends


def test_an_estimate_at_the_end_of_its_range_is_a_caution(control):
    report = bayesrl.analyse(
        LEARNERS, [{"model": "delta", "reward_scale": 1000}, "decay"], seed=1, quick=True
    )
    for text in (repr(report), repr(report.fits["delta"])):
        assert "presses against the upper end of its range [0, 5]" in text
    assert "presses" not in repr(control)


def test_a_loss_rate_without_losses_is_named():
    with pytest.warns(bayesrl.BayesrlWarning, match="no losses"):
        fit = bayesrl.fit(LEARNERS[:300], bayesrl.get_model("orl", shared=["k"]), seed=1)
    assert "alpha_punishment" in fit.uninformed and "no losses" in repr(fit)
