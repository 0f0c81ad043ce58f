"""The default sampler against exact answers."""

import json

import arviz as az
import numpy as np
import pytest
from scipy import stats

import bayesrl
from analyses.mixed_samples import mixed_sample
from bayesrl.analysis.findings import Analysis
from bayesrl.reporting.sections.diagnostics import diagnostics
from tests.oracles import FIRST, Quadrature, simulated_delta_learners, simulated_learners


def varied(rng):
    return simulated_delta_learners(rng, rng.uniform(0.1, 0.7, 8), rng.uniform(0.5, 2, 8), 30)


CASES = {
    "8 subjects by 30 trials": (varied, {}),
    "no true spread": (lambda rng: simulated_delta_learners(rng, [0.3] * 12, [1.3] * 12, 60), {}),
    "one subject": (lambda rng: simulated_delta_learners(rng, [0.3], [1.5], 100), {}),
    "a user's priors": (
        varied,
        {
            "mu_alpha": ("Normal(1, 0.3)", stats.norm(1, 0.3)),
            "mu_c": ("Uniform(-3, -0.8)", stats.uniform(-3, 2.2)),
            "sigma_alpha": ("Gamma(6, rate=4)", stats.gamma(6, scale=1 / 4)),
            "sigma_c": ("Exponential(rate=4)", stats.expon(scale=1 / 4)),
        },
    ),
}


def assert_matches(fit, exact):
    """Every mean and mean square is within 4 Monte Carlo errors: 1 in 16,000 fails by chance."""
    assert fit.converged
    for power in (1, 2):
        draws = fit.posterior**power
        error = az.mcse(draws)
        for name in draws:
            gap = np.abs(draws[name].mean(("chain", "draw")) - exact.moment(name, power))
            assert (gap < 4 * error[name]).all(), (name, power)


@pytest.mark.parametrize("case", CASES)
def test_weak_data_match_quadrature(case):
    make, priors = CASES[case]
    table = make(np.random.default_rng(0))
    model = bayesrl.get_model("delta", priors={name: text for name, (text, _) in priors.items()})
    exact = Quadrature(table, {name: frozen for name, (_, frozen) in priors.items()})
    fit = bayesrl.fit(table, model, seed=0)
    assert_matches(fit, exact)
    scores = bayesrl.elpd(fit)
    assert scores["reliable"].all()
    trusted = ~scores["refitted"].to_numpy()
    assert trusted.mean() > 0.8 or case == "one subject"
    error = exact.leave_one_out_error(fit.convergence.table["ess_bulk"].min())
    allowed = np.minimum(4 * np.hypot(error, scores["integration_error"]), 0.3)
    assert ((scores["loo"] - exact.leave_one_out()).abs() < allowed).all()
    np.testing.assert_allclose(scores["waic"][trusted], exact.waic()[trusted], atol=0.1)


def test_an_outlier_is_scored_by_a_fit_without_them():
    rng = np.random.default_rng(0)
    table = simulated_delta_learners(rng, [0.4] * 7, [2] * 6 + [0.02], 150)
    scores, exact = bayesrl.elpd(bayesrl.fit(table, "delta", seed=0)), Quadrature(table)
    outlier = scores.iloc[-1]
    assert outlier["refitted"] and outlier["pareto_k"] > 0.7
    # Reweighting alone is 5 too high.
    gap = abs(outlier["loo"] - exact.leave_one_out()[-1])
    assert gap < min(4 * outlier["integration_error"], 1)


def test_guessers_give_two_modes_with_their_exact_shares():
    # Guessers are explained either by a c near 0 or by an alpha near 0.
    table = mixed_sample("delta", True, np.random.default_rng(1))
    exact = Quadrature(table, cells=30)
    narrow_c = exact.weight[:, exact.group["sigma_c"] < 0.25].sum()
    assert 0.1 < narrow_c < 0.9
    for seed in (1, 2):
        fit = bayesrl.fit(table, "delta", seed=seed)
        assert fit.converged
        for name in exact.group:
            draws = fit.posterior[name]
            assert abs(draws.mean() - exact.moment(name)) < 0.25 * draws.std()
        shares = fit.modes.sort_values("sigma_c")["share"]
        assert list(shares) == pytest.approx([narrow_c, 1 - narrow_c], abs=0.08)
    assert "2 separate modes" in repr(fit)
    assert "2 separate modes" in diagnostics(Analysis.of(fit)).remarks[-1]


def test_a_mode_that_chains_seldom_fall_into_gets_the_draws():
    table = simulated_delta_learners(
        np.random.default_rng(0), [0.4] * 20, [1.5] * 14 + [0] * 6, 160
    )
    exact = Quadrature(table, cells=30)
    for seed in range(3):
        fit = bayesrl.fit(table, "delta", seed=seed)
        assert fit.converged
        for name in exact.group:
            draws = fit.posterior[name]
            assert abs(draws.mean() - exact.moment(name)) < 0.25 * draws.std()


def test_rounding_does_not_decide_a_greedy_choice():
    # In exact arithmetic, the likelihood is constant this near the ends of alpha's range.
    table = simulated_delta_learners(np.random.default_rng(0), [0.4], [1.5], 60)
    likelihood = bayesrl.fit(table, "delta+epsilon_greedy", seed=0).hierarchy.likelihood()
    for sign in (1, -1):
        probits = sign * np.linspace(6, 12, 50)
        assert np.ptp(likelihood.total(0, np.column_stack([probits, 0 * probits]))) == 0


def test_nuts_matches_quadrature():
    table = simulated_delta_learners(np.random.default_rng(0), [0.2, 0.4, 0.6], [1, 1.5, 1.2], 20)
    fit = bayesrl.fit(table, "delta", sampler="nuts", seed=0)
    assert "diverging" in fit.idata["sample_stats"]
    assert_matches(fit, Quadrature(table))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("rule", FIRST)
def test_real_data_match_the_reference(rule, seed, worthy, reference, shared):
    group = json.loads((shared / "reference" / "worthy2018_group.json").read_text())[rule]
    fit = bayesrl.fit(worthy, rule, seed=seed)
    assert fit.converged
    means = fit.posterior.mean(("chain", "draw"))
    for name, expected in group["group_probit_scale"].items():
        assert abs(means[name] - expected["mean"]) < 0.25 * expected["sd"]
    for name in (FIRST[rule], "c"):
        gap = np.abs(means[name].values - reference[f"{rule}_{name}_mean"])
        assert (gap < 0.25 * reference[f"{rule}_{name}_sd"]).all()
    by_subject, by_trial = (bayesrl.compare([fit], unit).iloc[0] for unit in ("subject", "trial"))
    assert by_subject["elpd"] == pytest.approx(group["elpd_leave_subject_out"], abs=2)
    assert by_subject["integration_error"] < 0.2
    assert by_trial["elpd_waic"] == pytest.approx(group["elpd_waic_trial"], abs=5)


def test_decay_matches_quadrature():
    rng = np.random.default_rng(7)
    table = simulated_learners(rng, "decay", rng.uniform(0.5, 0.95, 8), rng.uniform(0.3, 1, 8), 80)
    assert_matches(bayesrl.fit(table, "decay", seed=1), Quadrature(table, rule="decay"))
