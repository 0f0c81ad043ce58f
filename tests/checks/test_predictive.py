"""Predictive checks, latents, generalisation and sensitivity, mostly on simulated people."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesrl
from bayesrl import BayesrlError, get_model, predictive_check
from bayesrl.inference.hierarchy import Draws, Structure, build_hierarchy
from bayesrl.inference.settings import Sampling
from bayesrl.simulation.populations import draw_effects, draw_groups

RNG = np.random.default_rng(0)
LEARNERS = {"alpha": RNG.uniform(0.2, 0.8, 20), "c": RNG.uniform(1, 2.5, 20)}
REPEAT_LAST = get_model("decay_choice", fixed={"decay": 0}, name="repeat_last")


@pytest.fixture(scope="module")
def reversers():
    return bayesrl.simulate("reversal", "delta", LEARNERS, seed=1)


@pytest.fixture(scope="module")
def true_fit(reversers):
    return bayesrl.fit(reversers, "delta", seed=1)


@pytest.fixture(scope="module")
def untidy():
    """Two experiments, with missed trials, no test feedback and rows out of order."""
    task = bayesrl.get_task("abcd", test_feedback=False)
    table = bayesrl.simulate(
        task, "delta", {"alpha": 0.3, "c": 1.5}, n_subjects=4, seed=1
    ).to_frame()
    table.loc[::11, ["choice", "reward"]] = np.nan
    table = table.assign(experiment=np.where(table["subject"] > 1, "b", "a"))
    table = table.sample(frac=1, random_state=1).reset_index(drop=True)
    return table, bayesrl.fit(table, get_model("delta", fixed={"alpha": 0.3, "c": 1.5}), seed=1)


def test_the_true_model_passes_and_one_that_repeats_its_last_choice_fails(reversers, true_fit):
    assert predictive_check(true_fit, task="reversal").passed
    check = predictive_check(bayesrl.fit(reversers, REPEAT_LAST, seed=1), task="reversal")
    assert (check.method, check.rewards, check.passed) == ("free", "task", False)
    shares = check.overall.query("statistic == 'choice share'")
    assert shares["misfit"].all() and "repeat_last misses" in check.verdict
    np.testing.assert_allclose(shares["predicted"], 0.5, atol=0.02)
    assert (abs(shares["observed"] - 0.5) > 0.2).all()


def test_false_alarms_are_as_rare_as_stated():
    model, task = get_model("delta", fixed={"alpha": 0.3, "c": 1.5}), bayesrl.get_task("bandit")
    studies = (bayesrl.simulate(task, model, n_subjects=3, seed=seed) for seed in range(60))
    checks = [
        bayesrl.prior_predictive_check(s, model, task=task, seed=100 + s.seed) for s in studies
    ]
    assert sum(not check.passed for check in checks) <= stats.binom.ppf(0.999, 60, 0.05)
    rows = pd.concat(check.overall for check in checks)
    inside = rows["observed"].between(rows["lower"], rows["upper"])
    assert inside.mean() == pytest.approx(0.95, abs=0.03)


def test_drifting_rewards_without_a_task_give_the_one_step_check_and_say_so(true_fit):
    unlabelled = true_fit.trials.to_frame().drop(columns="phase")
    check = predictive_check(bayesrl.fit(unlabelled, true_fit.model, seed=1))
    assert (check.method, check.rewards) == ("one_step", None)
    assert "change over time" in check.description and check.verdict.startswith("One step ahead")
    bins = check.calibration
    assert bins["n"].sum() == len(true_fit.trials)
    assert (abs(bins["observed"] - bins["predicted"]) < bins["upper"] - bins["lower"]).all()


def test_observed_statistics_match_a_plain_loop(untidy):
    table, fit = untidy
    rows = (
        predictive_check(fit, task="abcd")
        .table.set_index(["level", "unit", "statistic"])
        .sort_index()
    )
    win_stay = {}
    for subject, own in table.dropna(subset="choice").sort_values("trial").groupby("subject"):
        last, stays, shifts = {}, [], []
        for t in own.itertuples():
            choice, reward = last.get(t.offered, (None, None))
            stays += [t.choice == choice] * (reward == 1)
            shifts += [t.choice != choice] * (reward == 0)
            last[t.offered] = t.choice, t.reward
        found, win_stay[subject] = rows.loc["subject", str(subject)], np.mean(stays)
        assert found.loc["win-stay", "observed"] == pytest.approx(np.mean(stays))
        assert found.loc["lose-shift", "observed"] == pytest.approx(np.mean(shifts))
        curve = found.loc["choice curve"].query("offered == 'A|B' and trial == 26")["observed"]
        block = own.query("26 <= trial <= 50")
        assert curve.item() == pytest.approx(
            (block.query("offered == 'A|B'")["choice"] == "A").mean()
        )
        earned = found.loc["reward curve"].query("trial == 26")["observed"]
        assert earned.item() == pytest.approx(block["reward"].mean())
    later = rows.loc["experiment", "b", "win-stay"]["observed"]
    assert later.item() == pytest.approx(np.mean([win_stay[s] for s in (2, 3, 4)]))


def test_a_users_statistic_sees_the_replicated_choices(untidy):
    def c_on_ca(table):
        return (table["choice"][table["offered"] == "C|A"].dropna() == "C").mean()

    rows = predictive_check(untidy[1], statistics={"mine": c_on_ca}, draws=40).overall
    mine, built_in = (
        rows.query("statistic == 'mine'"),
        rows.query("trial == 0 and offered == 'C|A'"),
    )
    columns = ["observed", "predicted", "lower", "upper"]
    np.testing.assert_allclose(mine[columns], built_in[columns])


def test_one_step_predictions_average_the_latent_probabilities(untidy):
    rows = predictive_check(untidy[1], method="one_step", draws=2000).overall
    latents = bayesrl.latents(untidy[1]).query("offered == 'C|A'").dropna(subset="choice")
    expected = latents.groupby("subject")["probability_C_mean"].mean().mean()
    predicted = rows.query("trial == 0 and offered == 'C|A'")["predicted"]
    assert predicted.item() == pytest.approx(expected, abs=0.004)


def test_results_depend_on_the_seed_and_not_on_the_cores(true_fit, monkeypatch):
    first = predictive_check(true_fit, task="reversal").table
    monkeypatch.setenv("BAYESRL_CORES", "1")
    assert first.equals(predictive_check(true_fit, task="reversal").table)
    assert not first.equals(predictive_check(true_fit, task="reversal", seed=2).table)


@pytest.mark.parametrize("trials", [1, 30])
def test_every_check_runs_on_one_subject_and_a_model_without_parameters(trials):
    played = bayesrl.simulate(
        bayesrl.get_task("bandit", trials=trials), "random", n_subjects=1, seed=1
    )
    fit = bayesrl.fit(played, "random", seed=1)
    assert "random is consistent" in predictive_check(fit).verdict
    assert "no free parameter" in bayesrl.prior_sensitivity(fit).verdict
    assert "one model" in bayesrl.bic_sensitivity(played, ["random"]).verdict
    # With one choice, BIC has no penalty.
    expected = "no starting value" if trials > 1 else "cannot tell"
    assert expected in bayesrl.bic_sensitivity(played, ["random", "decay"]).verdict


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "weather"}, "cannot be split by"),
        ({"method": "open"}, "one_step"),
        ({"draws": 3}, "40"),
        ({"draw": 100}, "Did you mean 'draws'"),
        ({"task": "bandit"}, "option A"),
    ],
)
def test_bad_requests_are_refused(untidy, options, message):
    with pytest.raises(BayesrlError, match=message):
        predictive_check(untidy[1], **options)


def test_latents_match_a_plain_loop_in_the_inputs_order(untidy):
    table, fit = untidy
    latents = bayesrl.latents(fit)
    assert latents[["subject", "trial"]].equals(table[["subject", "trial"]])
    values = dict.fromkeys("ABCD", 0.5)
    for t in table.query("subject == 2").sort_values("trial").itertuples():
        row, (first, second) = latents.loc[t.Index], t.offered.split("|")
        share = 1 / (1 + np.exp((3**1.5 - 1) * (values[second] - values[first])))
        error = t.reward - values.get(t.choice, np.nan)
        names = ["value_A_mean", f"probability_{first}_mean", "prediction_error_mean"]
        assert row[names].tolist() == pytest.approx([values["A"], share, error], nan_ok=True)
        if not np.isnan(error):
            values[t.choice] += 0.3 * error


def test_a_latents_sd_is_the_posteriors(true_fit):
    second = bayesrl.latents(true_fit, draws=4000).query("trial == 2")
    spread = second[["value_A_sd", "value_B_sd"]].max(axis=1)
    np.testing.assert_allclose(spread, true_fit.posterior["alpha"].std(["chain", "draw"]) / 2, 1e-3)


def test_generalisation_scores_the_test_choices_alone(untidy):
    table, fit = untidy
    for train, test in (
        ({"phase": "training"}, "phase == 'test'"),
        ({"experiment": "b"}, "subject == 1"),
    ):
        found = bayesrl.generalisation(table, ["random", fit.model], train, seed=1).table
        chosen = bayesrl.latents(fit).query(test)["chosen_probability_mean"]
        assert found.loc["delta", "log_score"] == pytest.approx(np.log(chosen).sum())
        assert found.loc["random", ["gain", "mean_probability"]].tolist() == pytest.approx([0, 0.5])
    for train, message in (({"phase": "test"}, "come first"), ({"phase": "x"}, "No trial has")):
        with pytest.raises(BayesrlError, match=message):
            bayesrl.generalisation(table, ["random"], train)


def test_generalisation_favours_the_true_model(reversers):
    found = bayesrl.generalisation(
        reversers, [REPEAT_LAST, "delta"], {"phase": ["block 1", "block 2"]}, seed=1
    )
    assert "delta is better than random" in found.verdict and "is a clear" in found.verdict
    assert len(found.fits["delta"].trials) == len(reversers) / 2


def test_power_scaling_finds_a_parameter_that_the_data_do_not_inform(reversers, true_fit):
    assert bayesrl.prior_sensitivity(true_fit).robust
    # At c = 0 choices say nothing of alpha, so the posterior is the prior, whose powers are known.
    few, blind = reversers.select(reversers.subject_index < 3), get_model("delta", fixed={"c": 0})
    with pytest.warns(bayesrl.BayesrlWarning, match="say nothing"):
        fit = bayesrl.fit(few, blind, seed=1)
    found = bayesrl.prior_sensitivity(fit)
    doubled = found.table.query("power == 2").set_index("quantity")
    np.testing.assert_allclose(doubled["sd_ratio"], 0.5**0.5, atol=0.04)
    assert doubled.loc["sigma_alpha", "mean"] == pytest.approx(np.pi**-0.5, abs=0.03)
    assert not found.robust and "mu_alpha, sigma_alpha depends" in found.verdict


def test_power_scaling_leaves_partially_pooled_experiments_to_their_own_level(untidy):
    fit, rng = untidy[1], np.random.default_rng(0)
    model = get_model("delta", fixed={"c": 0}).resolve(fit.trials.reward)
    hierarchy = build_hierarchy(fit.trials, model, Structure(experiments="partial"))
    group = draw_groups(hierarchy, 4000, rng)
    draws = Draws(group[None], draw_effects(hierarchy, group, rng)[None])
    prior = bayesrl.Fit.from_draws(hierarchy, Sampling.from_keywords(seed=1), draws, 1)
    doubled = bayesrl.prior_sensitivity(prior).table.query("power == 2").set_index("quantity")
    expected = stats.halfnorm.mean(scale=0.5 / 2**0.5)
    assert doubled.loc["sigma_experiment_alpha", "mean"] == pytest.approx(expected, abs=0.02)


def test_a_starting_value_that_breaks_a_rule_is_left_out_and_named(reversers):
    ratio = bayesrl.learning_rule()(lambda value, trial, p: value + trial.reward * value / value)
    found = bayesrl.bic_sensitivity(reversers, {"ratio": ratio, "random": "random"})
    assert set(found.table["start"]) == {"as fitted"} and "start of 0." in found.verdict
    assert found.table["phases"].unique().tolist() == ["all", "block 1", "block 1 to block 2"]
