from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import ndtr, ndtri

import bayesrl
from bayesrl import BayesrlError, Phase, Task, simulate
from bayesrl.inference.hierarchy import Draws, Structure, build_hierarchy
from bayesrl.inference.settings import Sampling
from bayesrl.simulation.populations import draw_groups

VALUES = {"alpha": 0.3, "c": 1.5}


def fit_at(hierarchy, group, effects):
    """A fit whose every draw is the same known point."""
    draws = Draws(np.tile(group, (2, 50, 1)), np.tile(effects, (2, 50, 1, 1)))
    return bayesrl.Fit.from_draws(hierarchy, Sampling.from_keywords(seed=1), draws, 1)


@pytest.mark.parametrize("task", bayesrl.list_tasks())
def test_a_simulation_is_seeded_labelled_and_readable(task):
    one = simulate(task, "delta", n_subjects=3)
    assert simulate(task, "delta", n_subjects=3, seed=one.seed).fingerprint == one.fingerprint
    assert simulate(task, "delta", n_subjects=3, seed=one.seed + 1).fingerprint != one.fingerprint
    assert one.notes[0].startswith("These trials are simulated")
    assert bayesrl.read_trials(one.to_frame()).fingerprint == one.fingerprint


def test_stated_values_come_back_from_a_fit_with_default_settings():
    task = Task(
        {
            "A": bayesrl.Payoff(values=(10, -30), p=(0.8, 0.2)),
            "B": bayesrl.Payoff(values=(10, -30)),
        },
        [Phase("p", 4000)],
    )
    played = simulate(task, "delta", {"alpha": [0.1, 0.5], "c": 1.2}, seed=1)
    assert (played.model.reward_scale, played.model.initial_value) == (40, -10)
    found = bayesrl.fit_mle(played, "delta")[["alpha", "c"]]
    np.testing.assert_allclose(found, played.parameters, rtol=0.2)


def test_trials_keep_their_offers_gaps_and_covariates_and_match_values_by_label():
    table = simulate("abcd", "random", n_subjects=3, seed=1).to_frame()
    table["subject"], table["age"] = table["subject"].map({1: 3, 2: 1, 3: 2}), table["subject"] * 9
    table.loc[::7, ["choice", "reward"]] = np.nan
    table.loc[::5, "reward"] = np.nan
    real = bayesrl.read_trials(table)
    values = pd.DataFrame(
        {"alpha": [0.1, 0.2, 0.3, 0.4], "c": 1}, pd.Index([1, 2, 3, 4], name="subject")
    )
    played = simulate(real, "delta", values, seed=1)
    assert played.parameters["alpha"].to_dict() == {3: 0.3, 1: 0.1, 2: 0.2}
    assert ((played.choice < 0) == (real.choice < 0)).all() and (
        played.offered_set == real.offered_set
    ).all()
    assert (np.isnan(played.reward) == np.isnan(real.reward)).all()
    more = simulate(real, "delta", VALUES, n_subjects=5, seed=1).table
    assert more.groupby("subject")["age"].first().tolist() == [9, 18, 27, 9, 18]


def test_subjects_from_the_prior_follow_the_recorded_group():
    played = simulate(bayesrl.get_task("bandit", trials=2), "delta", n_subjects=2000, seed=1)
    z = (ndtri(played.parameters["alpha"]) - played.group["mu_alpha"]) / played.group["sigma_alpha"]
    assert stats.kstest(z, "norm").pvalue > 0.001


@pytest.mark.parametrize(
    ("prior", "oracle"),
    [
        ("HalfNormal(2)", stats.halfnorm(0, 2)),
        ("HalfCauchy(2)", stats.halfcauchy(0, 2)),
        ("HalfStudentT(1, 2)", stats.halfcauchy(0, 2)),
        ("Exponential(rate=2)", stats.expon(0, 0.5)),
        ("Gamma(3, rate=2)", stats.gamma(3, 0, 0.5)),
        ("InverseGamma(3, 2)", stats.invgamma(3, 0, 2)),
        ("LogNormal(1, 2)", stats.lognorm(2, 0, np.e)),
        ("Uniform(1, 3)", stats.uniform(1, 2)),
        ("Normal(1, 2)", stats.norm(1, 2)),
        ("StudentT(4, 1, 2)", stats.t(4, 1, 2)),
        ("Cauchy(1, 2)", stats.cauchy(1, 2)),
    ],
)
def test_each_prior_is_drawn_from(prior, oracle):
    name = "mu_c" if oracle.support()[0] < 0 else "sigma_c"
    trials = simulate("bandit", bayesrl.get_model("delta", priors={name: prior}), seed=1)
    hierarchy = build_hierarchy(trials, trials.model)
    column = [term.name for term in hierarchy.terms].index(name)
    drawn = draw_groups(hierarchy, 3000, np.random.default_rng(0))[:, column]
    assert stats.kstest(drawn if name == "mu_c" else np.exp(drawn), oracle.cdf).pvalue > 0.001


def test_a_fit_gives_its_own_subjects_or_new_ones():
    table = simulate("bandit", "random", n_subjects=3, seed=1).to_frame()
    trials = bayesrl.read_trials(
        table.assign(subject=table["subject"].map({1: "z", 2: "y", 3: "x"}))
    )
    hierarchy = build_hierarchy(trials, bayesrl.get_model("delta").resolve(trials.reward))
    fit = fit_at(hierarchy, [1.0, -1, np.log(0.5), 0], [[-1.0, 0], [0, 0], [1, 0]])
    expected = pd.Series(ndtr([-1, 0, 1]), ["z", "y", "x"]).to_dict()
    assert simulate("abcd", fit).parameters["alpha"].to_dict() == expected
    part = simulate(trials.select(trials.subject_index == 2), fit, task="bandit")
    assert part.parameters["alpha"].to_dict() == {"x": expected["x"]}
    z = ndtri(simulate("bandit", fit, n_subjects=1000, seed=1).parameters["alpha"])
    assert (z.mean(), z.std()) == pytest.approx((1, 0.5), abs=0.06)


def test_a_condition_within_subjects_acts_trial_by_trial():
    task = bayesrl.get_task("bandit", p=(1, 0), trials=400)
    table = simulate(task, "random", n_subjects=6, seed=1).to_frame()
    trials = bayesrl.read_trials(table.assign(drug=np.where(table["trial"] % 2, "on", "off")))
    model = bayesrl.get_model("delta", fixed={"alpha": 1}).resolve(trials.reward)
    hierarchy = build_hierarchy(trials, model, Structure(formulas={"c": "drug"}))
    fit = fit_at(hierarchy, np.zeros(len(hierarchy.terms)), np.tile([-1.0, 1], (6, 1)))
    played = simulate(trials, fit, seed=1)
    for level, rows in played.table.query("trial > 20").groupby("drug"):
        theta = 3 ** played.parameters[f"c_by_condition[drug={level}]"].iloc[0] - 1
        assert (rows["choice"] == "1").mean() == pytest.approx(1 / (1 + np.exp(-theta)), abs=0.05)
    assert played.parameters.filter(like="condition").iloc[0].diff().abs().max() > 0.5
    with pytest.raises(BayesrlError, match="covariates"):
        simulate("bandit", fit)
    assert simulate(trials.to_frame(), fit, seed=1).fingerprint == played.fingerprint
    with pytest.raises(BayesrlError, match="covariates"):
        simulate(trials.to_frame().assign(drug="on"), fit)


def test_a_grid_matches_a_closed_form_and_whole_simulations(monkeypatch):
    task = Task(
        {"A": 1, "B": 0, "C": 0.5},
        [Phase("one", {"A": 1}), Phase("two", {"B|A": 1}), Phase("three", 20)],
    )
    values = {"alpha": np.linspace(0, 1, 11), "c": [0, 1, 2, 3]}
    table = bayesrl.simulate_grid(task, "delta", values, runs=4000, seed=1)
    second = table.query("phase == 'two' and option == 'A'")
    logit = (3.0 ** second["c"] - 1) * second["alpha"] / 2
    np.testing.assert_allclose(second["probability"], 1 / (1 + np.exp(-logit)), rtol=1e-10)
    grid = bayesrl.parameter_grid({"alpha": 1, "c": [2]}, repeats=4000)
    choices = simulate(task, "delta", grid, seed=2).table.query("phase == 'three'")["choice"]
    cell = table.query("phase == 'three' and alpha == 1 and c == 2")["probability"]
    np.testing.assert_allclose(cell, choices.value_counts(normalize=True, sort=False), atol=0.015)
    monkeypatch.setenv("BAYESRL_CORES", "1")
    test = [
        bayesrl.simulate_grid("abcd", "delta", values, phases=p, runs=50, seed=1)
        for p in (None, "test")
    ]
    np.testing.assert_allclose(
        test[0].query("phase == 'test'")["probability"], test[1]["probability"]
    )
    assert table.equals(bayesrl.simulate_grid(task, "delta", values, runs=4000, seed=1))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"parameters": {"alpha": 0.3}}, "needs a value for c"),
        ({"parameters": {"alpha": 3, "c": 1}}, "outside its range"),
        ({"parameters": {"alpha": [0.1, 0.2], "c": 1}, "n_subjects": 3}, "each of the 3"),
        ({"parameters": "posterior"}, "With a fit"),
        ({"n_subjects": 0}, "n_subjects"),
        ({"seed": -1}, "seed"),
        ({"task": "abcd"}, "a task already"),
    ],
)
def test_bad_requests_are_refused(arguments, message):
    with pytest.raises(BayesrlError, match=message):
        simulate("bandit", "delta", **arguments)


def test_a_rule_that_gives_nan_is_reported_and_greedy_is_not_fitted():
    broken = bayesrl.learning_rule()(lambda value, trial, p: bayesrl.maths.log(value - 2))
    with pytest.raises(bayesrl.ModelError, match="NaN"):
        simulate("bandit", broken, {"c": 1})
    played = simulate("bandit", "delta+greedy", seed=1)
    with pytest.raises(bayesrl.ModelError, match="epsilon_greedy"):
        bayesrl.fit(played, played.model)
    with pytest.raises(bayesrl.ModelError, match="gradient"):
        bayesrl.fit(played, replace(played.model, choice_rule="epsilon_greedy"), sampler="nuts")


def test_epsilon_is_recovered():
    played = simulate("abcd", "delta+epsilon_greedy", {"alpha": 0.3, "epsilon": 0.25}, seed=1)
    assert bayesrl.fit_mle(played, played.model)["epsilon"].mean() == pytest.approx(0.25, abs=0.03)
