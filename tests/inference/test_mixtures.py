"""Mixtures against quadrature, and through everything that takes a model."""

import arviz as az
import numpy as np
import pandas as pd
import pytensor
import pytest
from scipy.special import log_expit, logsumexp, ndtr
from scipy.stats import norm

import bayesrl

TASK = bayesrl.get_task("reversal", trials=30, reversals=1)
LEARNER = bayesrl.get_model("delta", fixed={"c": 1.2})
SMALL = bayesrl.mixture(LEARNER, "random")


def delta_scores(rows, alpha, theta):
    """Each choice's log probability, [trial, alpha]."""
    values, scores = np.full((2, len(alpha)), 0.5), []
    for choice, reward in zip(rows["choice"] == "B", rows["reward"], strict=True):
        c = int(choice)
        scores.append(log_expit(theta * (values[c] - values[1 - c])))
        values[c] += alpha * (reward - values[c])
    return np.array(scores)


@pytest.fixture(scope="module")
def table():
    truth = {"delta_alpha": 0.3, "share_delta": 0.6, "share_random": 0.4}
    return bayesrl.simulate(TASK, SMALL, truth, n_subjects=8, seed=1).to_frame()


@pytest.fixture(scope="module")
def fit(table):
    return bayesrl.fit(table, SMALL, seed=1)


@pytest.fixture(scope="module")
def exact(table):
    """The posterior on a grid [mu, sigma, share], and each subject's likelihoods on it."""
    z, mu = np.linspace(-12, 12, 961), np.linspace(-4, 4, 81)
    sigma, share = (np.arange(40) + 0.5) / 10, (np.arange(100) + 0.5) / 100
    weights = norm.pdf(z, mu[:, None, None], sigma[:, None])
    weights /= weights.sum(axis=-1, keepdims=True)
    ratios = [
        np.exp(delta_scores(rows, ndtr(z), 3**1.2 - 1).sum(axis=0) + len(rows) * np.log(2))
        for _, rows in table.groupby("subject")
    ]
    learning = np.array([weights @ ratio for ratio in ratios])[..., None] * share
    whole = learning + 1 - share
    posterior = whole.prod(axis=0) * norm.pdf(mu)[:, None, None] * norm.pdf(sigma)[:, None]
    return posterior / posterior.sum(), learning, whole, mu, share


def test_memberships_and_shares_match_quadrature(fit, exact):
    posterior, learning, whole, mu, share = exact
    expected = (posterior * learning / whole).sum(axis=(1, 2, 3))
    assert ((expected > 0.1) & (expected < 0.9)).any()
    np.testing.assert_allclose(fit.membership["delta"], expected, atol=0.02)
    np.testing.assert_allclose(fit.membership.sum(axis=1), 1)
    for name, grid in {"group_share_delta": share, "mu_delta_alpha": mu[:, None, None]}.items():
        mean, row = (posterior * grid).sum(), fit.summary().loc[name]
        sd = np.sqrt((posterior * (grid - mean) ** 2).sum())
        assert row["mean"] == pytest.approx(mean, abs=0.1 * sd)
        assert row["sd"] == pytest.approx(sd, rel=0.07)


def test_leaving_out_a_subject_matches_quadrature(fit, exact):
    posterior, _, whole, *_ = exact
    expected = -np.log((posterior / whole).sum(axis=(1, 2, 3))) - 60 * np.log(2)
    np.testing.assert_allclose(bayesrl.elpd(fit)["loo"], expected, atol=0.1)
    assert az.loo(fit.idata).elpd == pytest.approx(expected.sum(), abs=0.5)


def test_the_likelihood_is_the_weighted_sum_here_and_in_pymc(table):
    own = [delta_scores(x, np.array([0.4]), 3**1.2 - 1).sum() for _, x in table.groupby("subject")]
    expected = logsumexp([own, np.full(8, -60 * np.log(2))], axis=0, b=[[0.75], [0.25]])
    stated = {"delta_alpha": 0.4, "share_delta": 3, "share_random": 1}
    np.testing.assert_allclose(bayesrl.log_likelihood(table, SMALL, stated), expected)
    model = bayesrl.pymc_model(table, SMALL, scan=False)
    point = {x.name: np.zeros((8, 1) if x.ndim else ()) for x in model.value_vars}
    point |= {"mu_delta_alpha": np.array(norm.ppf(0.4)), "mu_share_delta": np.array(np.log(3))}
    settings = {"on_unused_input": "ignore", "mode": pytensor.compile.Mode("py", None)}
    found = model.compile_fn(model.observedlogp, inputs=model.value_vars, **settings)
    assert found(point) == pytest.approx(expected.sum())


def test_it_is_saved_checked_and_played_again(fit, tmp_path):
    opened = bayesrl.load_fit(fit.save(tmp_path / "fit.nc"))
    pd.testing.assert_frame_equal(opened.membership, fit.membership)
    for method in ("free", "one_step"):
        assert bayesrl.predictive_check(opened, task=TASK, method=method).passed
    learner, guesser = (fit.membership[name].idxmax() for name in ("delta", "random"))
    spread = bayesrl.latents(opened).groupby("subject")["chosen_probability_mean"].std()
    assert spread[learner] > 3 * spread[guesser]
    again = bayesrl.simulate(fit.trials, opened, task=TASK, seed=1).parameters
    assert again.loc[learner, "component"] == "delta" and again.loc[learner, "share_delta"] == 1
    new = bayesrl.simulate(TASK, opened, n_subjects=2000, seed=1)
    weights = np.exp(new.group[["mu_share_delta", "mu_share_random"]])
    assert new.parameters["share_delta"].mean() == pytest.approx(
        weights.iloc[0] / weights.sum(), abs=0.04
    )
    assert bayesrl.to_arviz(opened, 200)["log_likelihood"]["choices"].max() <= 0


def test_a_subjects_estimate_is_for_the_case_that_they_follow_the_model(table, fit, exact):
    subject = (fit.membership["delta"] - 0.5).abs().idxmin()
    posterior, learning, whole, mu, _ = exact
    z, sigma = np.linspace(-12, 12, 961), (np.arange(40) + 0.5) / 10
    weights = norm.pdf(z, mu[:, None, None], sigma[:, None])
    weights *= np.exp(delta_scores(table[table["subject"] == subject], ndtr(z), 3**1.2 - 1).sum(0))
    given = (posterior * learning[subject - 1] / whole[subject - 1]).sum(axis=2)
    expected = (given * (weights @ ndtr(z)) / weights.sum(axis=-1)).sum() / given.sum()
    assert fit.subject_summary().loc[("delta_alpha", subject), "mean"] == pytest.approx(
        expected, abs=0.02
    )


def test_shares_can_depend_on_a_group_and_a_component_can_go_unused():
    patient = np.arange(40) % 2
    truth = {"delta_alpha": 0.4, "delta_c": 2, "share_delta": 0.95 - 0.75 * patient}
    truth["share_random"] = 1 - truth["share_delta"]
    played = bayesrl.simulate(TASK, "delta|random", truth, seed=1)
    table = played.to_frame().assign(
        group=lambda t: np.where(t["subject"] % 2, "control", "patient")
    )
    stubborn = bayesrl.get_model("decay_choice", ranges={"c": (3, 5)})
    model = bayesrl.mixture(LEARNER, "random", stubborn, fixed={"delta_c": 2})
    fit = bayesrl.fit(table, model, formulas={"share": "group"}, seed=1)
    assert (fit.membership.idxmax(axis=1) == played.parameters["component"]).mean() > 0.9
    rows = bayesrl.contrasts(fit).set_index(["parameter", "contrast"])
    gap = played.parameters["share_delta"].groupby(patient).mean().diff().iloc[1]
    row = rows.loc["share_delta", "group: patient - control"]
    assert row["lower"] < gap < row["upper"] < 0
    assert rows.xs("group=patient", level="contrast")["mean"].sum() == pytest.approx(1)
    assert fit.membership["decay_choice"].sum() < 1 and "decay_choice_c" in fit.uninformed


def test_a_mixture_of_timed_models_plays_and_scores():
    played = bayesrl.simulate(TASK, "delta+ddm|random+lba", n_subjects=4, seed=1)
    assert played.table["rt"].gt(0).all()
    assert np.isfinite(bayesrl.log_likelihood(played, played.model, played.parameters)).all()


def test_recovery_and_calibration_take_it():
    settings = {"n_subjects": 6, "replicates": 2, "cores": 1, "draws": 200}
    found = bayesrl.recover_parameters(TASK, SMALL, **settings).table
    shares = found[found["quantity"].str.startswith("group_share")]
    np.testing.assert_allclose(shares.groupby("replicate")[["true", "hierarchical"]].sum(), 1)
    assert "share_delta" in set(bayesrl.calibrate(TASK, SMALL, **settings).table["quantity"])


def test_settings_reach_the_components():
    model = bayesrl.get_model(
        "delta|decay|random", fixed={"c": 1}, ranges={"delta_alpha": (0, 0.5)}
    )
    assert [p.name for p in model.free][:2] == ["delta_alpha", "decay_decay"]
    assert model.components[0].free[0].upper == 0.5
    pair = bayesrl.mixture("delta", "decay", fixed={"delta_c": 1, "c": 2})
    assert [part.fixed["c"] for part in pair.components] == [1, 2]
    habits = bayesrl.get_model(model, perseveration=True)
    assert [part.perseveration for part in habits.components] == [True, True, False]


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda t: bayesrl.mixture("delta"), "from 2 to 8"),
        (lambda t: bayesrl.mixture("delta", bayesrl.get_model("delta", name="b")), "has b twice"),
        (lambda t: bayesrl.get_model("delta|delta+side_bias", side_bias=True), "twice"),
        (lambda t: bayesrl.mixture("delta", LEARNER), "names that differ"),
        (lambda t: bayesrl.mixture("delta+ddm", "random"), "not models of the same data"),
        (lambda t: bayesrl.mixture("delta", "random", fixed={"beta": 1}), "cannot take 'beta'"),
        (lambda t: bayesrl.fit_mle(t, SMALL), "is a mixture"),
        (lambda t: bayesrl.fit_map(t, SMALL), "is a mixture"),
        (lambda t: bayesrl.fit(t, SMALL, correlated=True), "cannot have correlated"),
        (lambda t: bayesrl.fit(t, SMALL, formulas={"share": "phase"}), "varies within people"),
        (lambda t: bayesrl.fit(t, SMALL, formulas={"share_delta": "phase"}), "one formula"),
    ],
)
def test_what_has_no_answer_is_refused(table, attempt, message):
    with pytest.raises(bayesrl.ModelError, match=message):
        attempt(table)


def test_guessers_are_set_apart_in_the_hard_case(shared):
    fit = bayesrl.fit(shared / "cases/results/guessers.csv", "delta|random", seed=1)
    row = fit.summary().loc["group_delta_alpha"]
    assert row["lower"] < 0.4 < row["upper"]
    moved = bayesrl.prior_sensitivity(fit).table.query("sensitive")["quantity"]
    assert not moved.str.contains("share").any()
    assert ((fit.membership["random"] > 0.5) == (fit.trials.subjects > 100)).sum() >= 19
