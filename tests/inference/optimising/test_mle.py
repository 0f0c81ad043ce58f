import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

import bayesrl
from bayesrl.engine.likelihood import Likelihood
from tests.oracles import loop_log_probabilities, simulated_delta_learners

RNG = np.random.default_rng(0)
TABLE = simulated_delta_learners(RNG, RNG.uniform(0.2, 0.7, 5), RNG.uniform(1, 2, 5), 60)
TABLE.loc[[70, 71, 72], ["choice", "reward"]] = np.nan
ALPHAS, CS = np.linspace(0, 1, 201), np.linspace(0, 5, 201)


@pytest.fixture(scope="module")
def grid():
    """Negative log-likelihoods by a plain loop, [subject, alpha, c]."""
    return -np.array(
        [
            loop_log_probabilities(rows, "delta", ALPHAS[:, None], CS, 0.5, 1, "AB").sum(axis=0)
            for _, rows in TABLE.groupby("subject")
        ]
    )


def test_real_subjects_reach_the_reference_minima(worthy, reference):
    fits = {rule: bayesrl.fit_mle(worthy, rule) for rule in ("delta", "decay")}
    for rule, fit in fits.items():
        assert (fit["nll"].to_numpy() - reference[f"{rule}_nll_min"]).max() <= 0.001
        np.testing.assert_allclose(bayesrl.log_likelihood(worthy, rule, fit), -fit["nll"])
    gap = fits["delta"]["bic"] - fits["decay"]["bic"]
    assert ((gap > 0).sum(), len(gap)) == (97, 133)
    assert gap.mean() == pytest.approx(20.72, abs=0.005)


def test_each_subject_is_at_the_bottom_of_a_fine_grid(grid):
    fit = bayesrl.fit_mle(TABLE, "delta")
    gain = grid.min(axis=(1, 2)) - fit["nll"]
    assert gain.between(-1e-7, 0.01).all()
    assert list(fit["n_choices"]) == [60, 57, 60, 60, 60]
    np.testing.assert_allclose(fit["aic"], 2 * fit["nll"] + 4)
    np.testing.assert_allclose(fit["bic"], 2 * fit["nll"] + 2 * np.log(fit["n_choices"]))


@pytest.mark.parametrize("shared", [["alpha"], ["c"], ["alpha", "c"]])
def test_shared_parameters_are_fitted_jointly_and_counted_once(grid, shared):
    model = bayesrl.get_model("delta", shared=shared)
    fit = bayesrl.fit_mle(TABLE, model)
    own = tuple(axis for axis, name in enumerate(["alpha", "c"], 1) if name not in shared)
    nll = fit["nll"].sum()
    assert -1e-6 <= grid.min(axis=own).sum(axis=0).min() - nll < 0.02
    assert (fit[shared].nunique() == 1).all()
    np.testing.assert_allclose(bayesrl.log_likelihood(TABLE, model, fit), -fit["nll"])
    assert fit["aic"].sum() == pytest.approx(2 * nll + 2 * (5 * len(own) + len(shared)))
    penalty = len(own) * np.log(fit["n_choices"]).sum() + len(shared) * np.log(297)
    assert fit["bic"].sum() == pytest.approx(2 * nll + penalty)


@pytest.mark.parametrize("shared", [[], ["c"]])
def test_an_estimate_stops_exactly_on_a_changed_bound(shared):
    model = bayesrl.get_model("delta", ranges={"c": (0, 0.2)}, shared=shared)
    fit = bayesrl.fit_mle(TABLE, model)
    assert (fit["c"] == 0.2).all() and fit["on_bound"].all()


def test_fixed_parameters_cost_nothing(grid):
    fit = bayesrl.fit_mle(TABLE, bayesrl.get_model("delta", fixed={"alpha": 0.3, "c": 1}))
    np.testing.assert_allclose(fit["nll"], grid[:, 60, 40])
    np.testing.assert_allclose(fit["bic"], 2 * fit["nll"])


def test_results_do_not_depend_on_the_cores_or_the_other_subjects():
    together = bayesrl.fit_mle(TABLE, "delta_asymmetric", cores=2)
    alone = bayesrl.fit_mle(TABLE[TABLE["subject"] == 4], "delta_asymmetric", cores=1)
    pd.testing.assert_frame_equal(together.loc[[4]], alone, check_exact=True)


def test_epsilon_greedy_finds_the_best_of_its_steps():
    likelihood = Likelihood(bayesrl.read_trials(TABLE), bayesrl.get_model("delta+epsilon_greedy"))
    points = np.stack(np.meshgrid(np.linspace(0, 1, 1001), np.linspace(0.01, 1, 50)), -1)
    lowest = [-likelihood.total(s, points.reshape(-1, 2)).max() for s in range(5)]
    assert (bayesrl.fit_mle(TABLE, likelihood.model)["nll"] <= np.add(lowest, 1e-6)).all()


def test_epsilon_greedy_finds_an_optimum_that_exists_only_on_a_bound(worthy):
    # At a decay of exactly 0 most options tie, which suits this subject far better.
    trials = worthy.select(worthy.subjects[worthy.subject_index] == "3/26")
    model = bayesrl.get_model("decay+epsilon_greedy", reward_scale=1)
    on_bound = bayesrl.log_likelihood(trials, model, {"decay": 0, "epsilon": 0.04})
    assert (bayesrl.fit_mle(trials, model)["nll"] <= -on_bound).all()


def test_a_four_parameter_model_does_as_well_as_scipy_on_real_subjects(worthy):
    trials = worthy.select(worthy.subject_index % 40 == 21)
    likelihood = Likelihood(trials, bayesrl.get_model("delta_perseveration"))
    bounds = np.array([(p.lower, p.upper) for p in likelihood.model.free])
    starts = np.random.default_rng(0).uniform(*bounds.T, (10, 4))
    for subject, nll in enumerate(bayesrl.fit_mle(trials, likelihood.model)["nll"]):
        for start in starts:
            found = minimize(
                lambda x, s: -likelihood.total(s, x[None])[0], start, subject, bounds=bounds
            )
            assert nll <= found.fun + 0.001


def test_a_parameter_that_the_trials_cannot_inform_is_named():
    with pytest.warns(bayesrl.BayesrlWarning, match="nothing about shape or loss_aversion"):
        bayesrl.fit_mle(TABLE, "pvl_decay")
