"""ArviZ's and PyMC's own calls, on fits of simulated people."""

import pickle
from pathlib import Path

import arviz as az
import cloudpickle
import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
from matplotlib import pyplot as plt
from scipy import stats

import bayesrl
from bayesrl.inference.results.coded import decoded
from tests.oracles import loop_log_probabilities, simulated_delta_learners

pytestmark = pytest.mark.filterwarnings(
    "ignore:Estimated shape parameter",
    "ignore:Numba will use",
    "ignore:Variables choices in",
    "ignore:DataTree.ds is",
    "ignore:Found chain dimension",
)
UNCOMPILED = pytensor.compile.Mode(linker="py", optimizer=None)
QUIET = {"progressbar": False}
TABLE = simulated_delta_learners(np.random.default_rng(0), [0.3] * 12, [1, 2] * 6, 30).assign(
    group=lambda x: x["subject"] % 2, side=lambda x: np.tile(["l", "r/l"], len(x) // 2)
)


@pytest.fixture(scope="module", params=["plain", "formulas", "two stages", "format 1"])
def fit(request):
    if request.param == "format 1":
        return bayesrl.load_fit(Path(__file__).with_name("results") / "format_1.nc")
    if request.param == "two stages":
        model = bayesrl.get_model("two_step", fixed={"alpha": 0.5, "trace_decay": 1, "beta2": 3})
        trials = bayesrl.simulate("two_step", model, n_subjects=8, seed=1)
        return bayesrl.fit(trials.select(trials.table["trial"] <= 20), model, seed=1)
    if request.param == "formulas":
        return bayesrl.fit(TABLE, "delta", formulas={"c": "group + side"}, correlated=True, seed=1)
    return bayesrl.fit(TABLE, bayesrl.get_model("delta", priors={"alpha": "Beta(2, 3)"}), seed=1)


def test_arviz_leaves_out_a_subject_in_memory_and_from_a_file(fit, tmp_path):
    ours = bayesrl.elpd(fit)
    kept = ~ours["refitted"].to_numpy()
    for idata in (fit.idata, az.from_netcdf(fit.save(tmp_path / "fit.nc"))):
        theirs = az.loo(idata, pointwise=True).elpd_i
        assert list(theirs["subject"].values) == list(ours.index)
        np.testing.assert_allclose(theirs.values[kept], ours["loo"][kept], atol=0.03)


def test_arviz_compares_with_a_model_whose_likelihood_is_constant():
    fits = {name: bayesrl.fit(TABLE, name, seed=1) for name in ("delta", "random")}
    assert "new_subjects" not in vars(fits["delta"])
    theirs = az.compare({name: fit.idata for name, fit in fits.items()}, round_to="none")
    np.testing.assert_allclose(theirs["elpd"], bayesrl.compare(fits)["elpd"], atol=1)
    assert az.loo(bayesrl.to_arviz(fits["random"])).elpd == pytest.approx(360 * np.log(0.5))
    again = pickle.loads(pickle.dumps(bayesrl.fit(TABLE, "delta", seed=1)))
    assert again.idata.identical(fits["delta"].idata)


def test_the_heavier_groups_serve_arviz(fit):
    tree = bayesrl.to_arviz(fit)
    assert az.loo(tree).elpd == pytest.approx(bayesrl.elpd(fit, "trial")["loo"].sum(), abs=2)
    name = f"mu_{fit.model.free[0].name}"
    assert 0 <= az.psense_summary(tree, var_names=[name]).loc[name, "prior"] < 1
    assert az.plot_prior_posterior(tree, var_names=[name]).viz["figure"].item().axes
    assert az.plot_ppc_rootogram(tree).viz["figure"].item().axes
    plt.close("all")


def test_pymc_scores_and_draws_the_fitted_subjects(fit):
    model, trials = fit.pymc_model, fit.trials
    for variable in [*model.free_RVs, *model.deterministics]:
        dims = model.named_vars_to_dims.get(variable.name) or ()
        assert fit.idata.posterior[variable.name].dims[2:] == tuple(dims)
    again = decoded(fit.hierarchy, fit.idata.posterior.to_dataset())
    np.testing.assert_allclose(again.effects, fit.draws.effects)
    np.testing.assert_allclose(again.group, fit.draws.group, atol=1e-9)

    few, effects = fit.idata.isel(draw=[0], missing_dims="ignore"), fit.draws.effects[:, 0]
    settings = {"model": model, "compile_kwargs": {"mode": UNCOMPILED}, **QUIET}
    scores = pm.stats.compute_log_likelihood(few, extend_inferencedata=False, **settings)["choices"]
    expected = fit.hierarchy.likelihood().totals(effects.swapaxes(0, 1)).sum(axis=0)
    np.testing.assert_allclose(scores.sum("choices_row")[:, 0], expected, atol=1e-8)
    name = fit.model.free[-1].name
    priors = pm.stats.compute_log_prior(few, extend_inferencedata=False, **settings)
    mu = few.posterior[f"mu_{name}"]
    np.testing.assert_allclose(priors[f"mu_{name}"], stats.norm.logpdf(mu))

    some = fit.idata.isel(draw=slice(50), missing_dims="ignore")
    drawn = pm.sample_posterior_predictive(
        some, var_names=["choices", name], random_seed=1, **settings
    ).posterior_predictive
    np.testing.assert_allclose(drawn[name], some.posterior[name])
    # The real choice comes up as often as its probability says.
    chance = np.exp(bayesrl.to_arviz(fit).log_likelihood["choices"]).mean()
    assert abs((drawn["choices"] == trials.choice[trials.scored]).mean() - chance) < 0.02
    assert "choices" in pm.model_to_graphviz(model).source


def test_a_saved_fit_keeps_the_subjects_scores_after_pymc_replaces_them(tmp_path):
    fit = bayesrl.fit(TABLE, "delta", seed=1)
    before = az.loo(fit.idata).elpd
    fit.idata["log_likelihood"] = bayesrl.to_arviz(fit)["log_likelihood"]
    assert az.loo(az.from_netcdf(fit.save(tmp_path / "fit.nc"))).elpd == pytest.approx(before)


def test_a_series_is_matched_to_subjects_by_label():
    c = pd.Series(np.linspace(0.1, 3, 12), range(12, 0, -1))
    with pm.Model() as model:
        bayesrl.pymc_choices("y", TABLE, "delta", {"alpha": 0.5, "c": c})
    expected = sum(plain_loop(own, 0.5, c[label]) for label, own in TABLE.groupby("subject"))
    assert model.logp().eval(mode=UNCOMPILED) == pytest.approx(expected)


def plain_loop(table, alpha, c):
    return sum(loop_log_probabilities(table, "delta", alpha, c, 0.5, 1, ["A", "B"]))


@pytest.mark.parametrize("scan", [False, True])
def test_a_users_own_model_has_the_likelihood_and_its_gradient(scan):
    with pm.Model() as model:
        alpha, c = pm.Flat("alpha", shape=12), pm.Flat("c")
        bayesrl.pymc_choices("y", TABLE, "delta", {"alpha": alpha, "c": c}, scan=scan)
    model = pickle.loads(cloudpickle.dumps(model))
    outputs = [model.logp(), model.dlogp(model["c"])]
    function = model.compile_fn(outputs, inputs=model.value_vars, mode=UNCOMPILED if scan else None)
    alphas, people = np.linspace(0.1, 0.9, 12), [own for _, own in TABLE.groupby("subject")]

    def expected(c):
        return sum(plain_loop(own, alpha, c) for own, alpha in zip(people, alphas, strict=True))

    value, slope = function({"alpha": alphas, "c": 1.3})
    assert value == pytest.approx(expected(1.3), abs=1e-8)
    assert slope[0] == pytest.approx((expected(1.3001) - expected(1.2999)) / 0.0002, rel=1e-6)
    assert function({"alpha": alphas + 0.2, "c": 1.3})[0] == -np.inf


def test_a_parameter_can_change_by_trial():
    table = pd.DataFrame({"subject": 1, "choice": list("AABA"), "reward": [1, 0, 1, 0]})
    values = {"alpha": [0.5, 0.2, 1, 0], "c": 1}
    with pm.Model() as model:
        y = bayesrl.pymc_choices("y", table, "delta", values, by_trial=["alpha"])
        with pytest.raises(bayesrl.ModelError, match="list it in by_trial"):
            bayesrl.pymc_choices("z", table, "delta", values)
    gaps = np.array([0, 0.75 - 0.5, 0.5 - 0.6, 0.6 - 1])
    scores = model.logp(sum=False)[0].eval(mode=UNCOMPILED)
    np.testing.assert_allclose(scores, -np.log1p(np.exp(-2 * gaps)))
    drawn = pm.draw(y, 400, random_seed=1, mode=UNCOMPILED)
    assert abs((drawn == [0, 0, 1, 0]).mean(axis=0) - np.exp(scores)).max() < 0.1
