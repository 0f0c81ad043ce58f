"""Contrasts, and their Bayes factors against quadrature."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp, ndtr

import bayesrl
from bayesrl.effects.savage_dickey import log_density
from tests.oracles import loop_log_probabilities, simulated_delta_learners

Z = np.linspace(-4, 4, 801)
STEP = Z[1] - Z[0]
MODEL = bayesrl.get_model("delta", fixed={"alpha": 0.3})
SHARED = bayesrl.get_model(MODEL, shared="c")


def study(means, n, spread, column="group"):
    """Simulate n subjects at each mean; give the table and log-likelihoods [level, subject, Z]."""
    rng = np.random.default_rng(0)
    cs = 5 * ndtr(rng.normal(np.repeat(means, n), spread))
    table = simulated_delta_learners(rng, [0.3] * len(cs), cs, 100)
    table[column] = (table["subject"] - 1) // n + 1
    curves = [
        loop_log_probabilities(rows, "delta", 0.3, 5 * ndtr(Z), 0.5, 1, "AB").sum(axis=0)
        for _, rows in table.groupby("subject")
    ]
    return table, np.reshape(curves, (len(means), n, -1))


def exact_two_groups(curves, prior_sd=1):
    """The log Bayes factor, from each group's log-likelihood [group, mean, anything else]."""
    first, second = np.meshgrid(Z, Z, indexing="ij")
    prior = stats.norm.pdf((first + second) / 2) * stats.norm.pdf(second - first, 0, prior_sd)
    a, b = np.exp(curves - curves.max(axis=(1, 2), keepdims=True))
    return np.log((a * (prior @ b)).sum() * STEP / (stats.norm.pdf(Z) @ (a * b)).sum())


@pytest.mark.parametrize("gap", [0, 0.3, 1.2])
def test_bayes_factor_with_varying_subjects(gap):
    table, curves = study([-1.0, -1.0 + gap], 15, 0.2)
    sigmas = np.arange(0.01, 2, 0.02)
    likelihood, marginal = np.exp(curves - curves.max(axis=2, keepdims=True)), []
    for sigma in sigmas:
        bell = np.exp(-0.5 * (np.subtract.outer(Z, Z) / sigma) ** 2) / sigma
        # Each group carries half of sigma's log prior.
        marginal.append(np.log(likelihood @ bell + 1e-300).sum(axis=1) - sigma**2 / 4)
    expected = exact_two_groups(np.stack(marginal, axis=-1))
    fit = bayesrl.fit(table, MODEL, formulas={"c": "group"}, seed=1)
    found = bayesrl.contrasts(fit)["log_bf10"].iloc[-1]
    assert found == pytest.approx(expected, abs=0.3, rel=0.03)
    assert bayesrl.effect_tests(fit).to_numpy().tolist() == [["c", "group", found]]


# With the larger gap, a run that is held near zero finds a second mode.
@pytest.mark.parametrize("gap", [1.2, 1.6])
def test_bayes_factor_far_in_the_tail_of_a_shared_parameter(gap):
    table, curves = study([-gap, 0.0], 6, 0)
    model = bayesrl.get_model(SHARED, priors={"effect_c": "Normal(0, 0.5)"})
    fit = bayesrl.fit(table, model, formulas={"c": "group"}, seed=1)
    expected = exact_two_groups(curves.sum(axis=1)[..., None], 0.5)
    assert expected > 100
    assert bayesrl.effect_tests(fit)["log_bf10"].item() == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("experiments", ["separate", "partial"])
@pytest.mark.parametrize(("gap", "differ"), [(0, False), (0.5, True)])
def test_whether_experiments_differ(experiments, gap, differ):
    table, curves = study([-0.5 - gap, -0.5, -0.5 + gap], 2, 0, "experiment")
    curves = curves.sum(axis=1) - curves.sum(axis=1).max(axis=1, keepdims=True)
    null = logsumexp(curves.sum(axis=0) + stats.norm.logpdf(Z))
    # Sum-to-zero effects whose differences have SD 1 are independent ones of variance 1/2, about a
    # mean that has given up the variance of their average.
    taus = np.arange(0.01, 2, 0.02)
    weights, mu_sd = 0.02 * stats.halfnorm.pdf(taus, scale=0.5), 1
    if experiments == "separate":
        taus, weights, mu_sd = [np.sqrt(1 / 2)], [1], np.sqrt(1 - 1 / 6)
    evidence = [
        (np.exp(curves) @ stats.norm.pdf(Z[:, None], Z, tau) * STEP).prod(axis=0)
        @ stats.norm.pdf(Z, 0, mu_sd)
        for tau in taus
    ]
    found = bayesrl.experiments_differ(bayesrl.fit(table, SHARED, experiments=experiments, seed=1))
    expected = np.log(np.dot(weights, evidence)) - null
    assert found.loc["c", "log_bf10"] == pytest.approx(expected, abs=0.3, rel=0.03)
    assert (found.loc["c", "verdict"] == "differ") == differ


def test_contrasts_are_on_the_parameters_own_scale():
    table, _ = study([-0.8, -0.2], 4, 0.2)
    table = table.assign(half=np.where(table.index % 100 < 50, "a", "b"), age=table["subject"] * 9)
    fit = bayesrl.fit(table, SHARED, formulas={"c": "group * half + age"}, seed=1)
    found = bayesrl.contrasts(fit, bayes_factors=False).set_index("contrast")
    cell = {
        (group, half): 5 * ndtr(fit.posterior["mu_c_by_level"].sel(c_level=label).values)
        for group in (1, 2)
        for half in "ab"
        if (label := f"group={group}, half={half}")
    }
    slope = fit.posterior["effect_c"].sel(c_contrast="age: per unit").values
    expected = {
        "group=2, half=a": cell[2, "a"],
        "half: b - a at group=2": cell[2, "b"] - cell[2, "a"],
        "(group: 2 - 1) × (half: b - a)": cell[2, "b"] - cell[2, "a"] - cell[1, "b"] + cell[1, "a"],
        "age: per unit": 5 * stats.norm.pdf(fit.posterior["mu_c"]) * slope,
    }
    for label, draws in expected.items():
        summary = [draws.mean(), *np.quantile(draws, [0.025, 0.975])]
        assert list(found.loc[label, ["mean", "lower", "upper"]]) == pytest.approx(summary, 1e-5)
    assert list(found.loc[list(expected), "kind"]) == [
        "level",
        "difference",
        "interaction",
        "slope",
    ]
    share = (slope > 0).mean()
    assert found.loc["age: per unit", "p_direction"] == pytest.approx(max(share, 1 - share))
    assert found["log_bf10"].isna().all()


def test_a_plain_fit_has_no_contrasts():
    fit = bayesrl.fit(study([0], 3, 0.2)[0], MODEL, seed=1)
    assert bayesrl.contrasts(fit).empty and bayesrl.effect_tests(fit).empty
    with pytest.raises(bayesrl.BayesrlError, match="experiments='separate'"):
        bayesrl.experiments_differ(fit)


@pytest.mark.parametrize(
    ("distribution", "point"),
    [
        (stats.t(5), [2.5]),
        (stats.gamma(4), [1.0]),
        (stats.multivariate_normal([0, 1, 0], np.eye(3) + 1), [1.0, 0.0, 1.0]),
    ],
)
def test_log_density(distribution, point):
    draws = distribution.rvs(4000, random_state=0).reshape(4000, -1)
    assert log_density(draws, np.array(point)) == pytest.approx(distribution.logpdf(point), abs=0.2)
