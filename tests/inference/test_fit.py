import subprocess
import sys

import arviz as az
import numpy as np
import pymc as pm
import pytest
import xarray as xr
from scipy.special import ndtr

import bayesrl
from tests.oracles import irregular_table, simulated_delta_learners

TABLE = simulated_delta_learners(np.random.default_rng(3), [0.2, 0.5, 0.3, 0.7], [1, 2, 1.5, 1], 50)


@pytest.fixture(scope="module")
def fit():
    return bayesrl.fit(TABLE, "delta", seed=1)


def test_arviz_sees_four_converged_chains(fit):
    assert dict(fit.posterior.sizes) == {"chain": 4, "draw": 1000, "subject": 4}
    assert set(fit.posterior) == {"alpha", "c", "mu_alpha", "mu_c", "sigma_alpha", "sigma_c"}
    theirs = az.summary(fit.idata, "~subject_effects", round_to="none")
    assert theirs["r_hat"].max() <= 1.01
    assert theirs[["ess_bulk", "ess_tail"]].min().min() >= 400
    ours = fit.convergence.table.loc[theirs.index]
    np.testing.assert_allclose(ours[["r_hat", "ess_bulk"]], theirs[["r_hat", "ess_bulk"]])


def test_summaries_are_on_the_stated_scales(fit):
    group = fit.summary()
    assert group.loc["group_c", "mean"] == pytest.approx(5 * ndtr(fit.posterior["mu_c"]).mean())
    assert group.loc["sigma_c", "upper"] == pytest.approx(fit.posterior["sigma_c"].quantile(0.975))
    assert list(fit.modes["share"]) == [1]
    assert fit.modes.loc[1, "group_c"] == pytest.approx(group.loc["group_c", "mean"])
    subject = fit.subject_summary().loc[("alpha", 3)]
    assert subject["mean"] == pytest.approx(fit.posterior["alpha"].sel(subject=3).mean())


def test_a_seed_fixes_the_draws_on_any_number_of_cores(fit):
    for cores in (1, 3):
        again = bayesrl.fit(TABLE, "delta", seed=1, cores=cores)
        xr.testing.assert_equal(again.posterior, fit.posterior)
    assert not bayesrl.fit(TABLE, "delta", seed=2).posterior.equals(fit.posterior)


def test_a_seed_that_was_drawn_is_recorded():
    first = bayesrl.fit(TABLE, "decay")
    again = bayesrl.fit(TABLE, "decay", seed=first.settings.seed)
    xr.testing.assert_equal(again.posterior, first.posterior)


def test_sampling_goes_on_until_it_converges():
    fit = bayesrl.fit(TABLE, "delta", seed=1, draws=50)
    assert fit.converged
    assert fit.idata.attrs["rounds"] > 1


def test_a_fit_that_reaches_the_cap_says_so_and_names_parameters():
    with pytest.warns(bayesrl.ConvergenceWarning, match=r"Not converged.*(alpha|c)\[\d\]"):
        fit = bayesrl.fit(TABLE, "delta", seed=1, draws=50, max_rounds=1)
    assert not fit.converged
    assert "mu_c" in fit.convergence.failures
    assert "Not converged" in repr(fit)
    with pytest.warns(bayesrl.ConvergenceWarning):
        assert not bayesrl.compare([fit])["converged"].any()


def test_the_progress_bar_changes_no_draw(fit, capsys):
    shown = bayesrl.fit(TABLE, "delta", seed=1, progressbar=True)
    assert "delta: sampling" in capsys.readouterr().err
    xr.testing.assert_equal(shown.posterior, fit.posterior)


def test_the_pymc_model_has_the_priors_and_the_compiled_likelihood(fit):
    model = fit.pymc_model
    assert isinstance(model, pm.Model)
    assert {"mu_alpha", "sigma_c"} <= {variable.name for variable in model.free_RVs}
    offsets = np.random.default_rng(0).normal(size=(4, 2))
    point = {"mu_alpha": -0.4, "mu_c": 0.2, "subject_effects_offsets__": offsets}
    point |= {"sigma_alpha_log__": np.log(0.5), "sigma_c_log__": np.log(0.3)}
    z = [-0.4, 0.2] + offsets * [0.5, 0.3]
    expected = bayesrl.log_likelihood(
        TABLE, "delta", {"alpha": ndtr(z[:, 0]), "c": 5 * ndtr(z[:, 1])}
    )
    found = model.compile_logp(model["choices"], mode="FAST_COMPILE")(point)
    np.testing.assert_allclose(found, expected.sum(), rtol=0, atol=1e-8)


@pytest.mark.parametrize("prior", ["InverseGamma(0.001, 0.001)", "Uniform(0, 1000)"])
def test_a_vague_prior_on_a_standard_deviation_fits(prior):
    table = simulated_delta_learners(np.random.default_rng(0), [0.3] * 8, [0.5, 2] * 4, 100)
    fit = bayesrl.fit(table, bayesrl.get_model("delta", priors={"sigma_c": prior}), seed=1)
    assert fit.converged
    assert 0.2 < fit.posterior["sigma_c"].median() < 1.5


def test_irregular_data_fit():
    table = irregular_table(np.random.default_rng(4), [1, 10, 97, 200])
    fit = bayesrl.fit(table, "decay", seed=1)
    assert fit.converged
    for unit in ("subject", "trial"):
        assert np.isfinite(bayesrl.compare([fit], unit)[["elpd", "se", "elpd_waic"]]).all(axis=None)
    assert (
        len(bayesrl.elpd(fit, "trial"))
        == (table["choice"].notna() & (table["offered"].str.len() > 1)).sum()
    )


def test_a_default_fit_does_not_import_pymc(tmp_path):
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    code = "import sys, bayesrl; bayesrl.fit('t.csv', 'delta'); print('pymc' in sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout.strip() == "False", done.stderr


@pytest.mark.parametrize(
    ("model", "settings", "message"),
    [
        ("delta", {"draw": 10}, "Did you mean 'draws'"),
        ("delta", {"chains": 1}, "2 or more"),
        ("delta", {"seed": -1}, "0 or more"),
        ("delta", {"sampler": "gibbs"}, "Unknown sampler"),
        ("delta+greedy", {}, "epsilon_greedy"),
        ("delta+epsilon_greedy", {"sampler": "nuts"}, "gradient"),
    ],
)
def test_bad_requests_are_refused(model, settings, message):
    with pytest.raises(bayesrl.BayesrlError, match=message):
        bayesrl.fit(TABLE, model, **settings)
