"""Priors as papers state them, in hierarchical and MAP fits of simulated people."""

import numpy as np
import pymc as pm
import pytest
from scipy import optimize, stats
from scipy.special import logsumexp, ndtr

import bayesrl
from bayesrl import Prior
from bayesrl.inference.hierarchy import build_hierarchy
from bayesrl.inference.hierarchy.population import log_prior, population_of
from tests.oracles import loop_log_probabilities, simulated_delta_learners

TABLE = simulated_delta_learners(np.random.default_rng(0), [0.2, 0.4, 0.7], [1.5, 1, 2], 150)
PAPER = {"alpha": "Beta(1.1, 1.1)", "beta": "Gamma(1.2, scale 5)"}
MODEL = bayesrl.get_model("delta+softmax_beta", priors=PAPER)
ALPHA, BETA = stats.beta(1.1, 1.1), stats.gamma(1.2, scale=5)
FAMILIES = {
    "Normal": {"mu": 1, "sigma": 2},
    "TruncatedNormal": {"mu": 1, "sigma": 2, "lower": 0.1},
    "StudentT": {"nu": 4, "mu": 1, "sigma": 2},
    "Cauchy": {"alpha": 1, "beta": 2},
    "Uniform": {"lower": 0.1, "upper": 2},
    "Beta": {"alpha": 2, "beta": 3},
    "HalfNormal": {"sigma": 2},
    "HalfStudentT": {"nu": 4, "sigma": 2},
    "HalfCauchy": {"beta": 2},
    "Exponential": {"lam": 4},
    "Gamma": {"alpha": 2, "beta": 4},
    "InverseGamma": {"alpha": 2, "beta": 4},
    "LogNormal": {"mu": 1, "sigma": 2},
}


@pytest.mark.parametrize("family", FAMILIES)
def test_pymcs_distributions_are_read_and_have_its_density(family):
    theirs = getattr(pm, family).dist(**FAMILIES[family])
    prior = Prior.parse(theirs)
    assert prior == Prior(family, **FAMILIES[family]) == Prior.parse(str(prior))
    x = np.array([0.2, 0.7])
    np.testing.assert_allclose(prior.log_density(x), pm.logp(theirs, x).eval(mode="FAST_COMPILE"))


@pytest.mark.parametrize("ends", [(0.1, 1), (0.1, None), (None, None)])
def test_the_samplers_prior_is_the_stated_one_on_the_median(ends):
    model = bayesrl.get_model("delta", ranges={"c": ends}, priors={"c": "Gamma(2, scale=0.5)"})
    hierarchy = build_hierarchy(bayesrl.read_trials(TABLE), model)
    population, z = population_of(hierarchy), np.linspace(0.01, 2, 2000)
    found, slopes = np.empty(len(z)), np.empty((len(z), 4))
    for i, mu in enumerate(z):
        found[i] = log_prior(population, np.array([0, mu, 0, 0]), slopes[i])
    own = z if ends[0] is None else 0.1 + (0.9 * ndtr(z) if ends[1] else np.exp(z))
    expected = stats.gamma.logpdf(own, 2, scale=0.5) + np.log(np.gradient(own, z))
    assert np.ptp((found - expected)[1:-1]) < 1e-5
    np.testing.assert_allclose(slopes[99:-1, 1], np.gradient(found, z)[99:-1], atol=1e-3)


def test_without_data_the_median_has_its_prior_and_a_saved_fit_keeps_it(tmp_path):
    with pytest.warns(bayesrl.BayesrlWarning, match="say nothing"):
        fit = bayesrl.fit(TABLE.assign(episode=range(len(TABLE))), MODEL, seed=1)
    again = bayesrl.load_fit(fit.save(tmp_path / "fit.nc"))
    assert "Gamma(1.2, rate=0.2), cut to [0, 50]" in str(again.model)
    medians = again.summary().loc[["group_alpha", "group_beta"]]
    np.testing.assert_allclose(medians["mean"], [ALPHA.mean(), BETA.mean()], rtol=0.1)
    np.testing.assert_allclose(medians["sd"], [ALPHA.std(), BETA.std()], rtol=0.1)


def test_a_rate_is_never_taken_for_a_scale_in_silence():
    with pytest.raises(bayesrl.ModelError, match="rate or a scale"):
        bayesrl.get_model("delta+softmax_beta", priors={"beta": "Gamma(1.2, 5)"})
    with pytest.warns(bayesrl.BayesrlWarning, match="read as a rate"):
        assert "rate=5" in str(bayesrl.get_model("delta", priors={"sigma_c": "Gamma(1.2, 5)"}))


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({"c": "Beta(2, 2)"}, "does not suit"),
        ({"alpha": "Normal(30, 5)"}, "does not suit"),
        ({"c": "Normal(1, 1)", "mu_c": "Normal(0, 1)"}, "Give one of them"),
        ({"alpha": "Beta(0.5, 2)"}, "no most probable"),
        ({"mu_c": "Normal(-1, 1)"}, "no most probable"),
    ],
)
def test_unsuitable_priors_are_refused(priors, message):
    with pytest.raises(bayesrl.ModelError, match=message):
        bayesrl.fit_map(TABLE, bayesrl.get_model("delta", priors=priors))


def test_a_mode_against_the_edge_of_a_prior_has_no_evidence():
    prior = {"c": "TruncatedNormal(0, 1, upper=0.3)"}
    model = bayesrl.get_model("delta", ranges={"c": (None, None)}, priors=prior)
    with pytest.warns(bayesrl.BayesrlWarning, match="not smooth"), np.errstate(invalid="ignore"):
        assert bayesrl.fit_map(TABLE, model, cores=1)["log_evidence"].isna().all()


def test_map_equals_scipy_on_a_plain_loop_and_its_evidence_is_near_quadrature():
    table = bayesrl.fit_map(TABLE, MODEL)
    for subject, own in TABLE.groupby("subject"):

        def height(alpha, beta, rows=own):
            c = np.log(1 + beta) / np.log(3)
            total = sum(loop_log_probabilities(rows, "delta", alpha, c, 0.5, 1, ["A", "B"]))
            return total + ALPHA.logpdf(alpha) + BETA.logpdf(beta) - np.log(BETA.cdf(50))

        bounds, options = [(1e-6, 1 - 1e-6), (1e-6, 50)], {"xatol": 1e-7, "fatol": 1e-10}
        best = optimize.minimize(
            lambda x: -height(*x), [0.5, 3], method="Nelder-Mead", bounds=bounds, options=options
        )
        row = table.loc[subject]
        np.testing.assert_allclose(row[["alpha", "beta"]], best.x, rtol=1e-3)
        assert row["log_prior"] - row["nll"] == pytest.approx(-best.fun, abs=1e-6)
        grid = height(*np.meshgrid(np.arange(0.02, 1, 0.04), np.arange(0.25, 20, 0.5)))
        assert row["log_evidence"] == pytest.approx(logsumexp(grid) + np.log(0.02), abs=0.2)
