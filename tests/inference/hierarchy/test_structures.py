"""Fits with groups, conditions, covariates, experiments and correlations."""

import json

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats
from scipy.special import ndtr, ndtri

import bayesrl
from bayesrl.engine.likelihood import resolve
from bayesrl.inference.hierarchy import Draws, Structure, build_hierarchy
from bayesrl.inference.hierarchy.population import log_priors, normals, population_of
from bayesrl.inference.results.coded import term_sets
from bayesrl.inference.results.posterior import name_draws
from tests.oracles import simulated_delta_learners

C_ONLY = bayesrl.get_model("delta", fixed={"alpha": 0.3})
DRUGS = ["off", "on/<b>"]


def simulated_study(n=24, trials=60):
    """Two visits. The drug raises c, and the last subject came only once."""
    rng = np.random.default_rng(0)
    z = rng.normal(-1, 0.2, n) + rng.normal(0, 0.25, (2, n))
    table = pd.concat(
        simulated_delta_learners(rng, [0.3] * n, 5 * ndtr(z[i] + 0.6 * i), trials).assign(
            drug=drug, episode=i
        )
        for i, drug in enumerate(DRUGS)
    ).sort_values("subject", kind="stable", ignore_index=True)
    s = table["subject"] - 1
    table = table.assign(
        group=np.where(s % 2, "patient", "control"),
        age=20.0 + s**2 / 4,
        experiment=s * 3 // n + 1,
        load=rng.normal(50, 10, len(table)),
    )
    table.loc[3, ["choice", "reward", "drug", "load"]] = None
    return table[(s < n - 1) | (table["episode"] == 0)]


TABLE, SMALL = simulated_study(), simulated_study(6, 5)


def hierarchy_of(table, formulas, shared=(), **structure):
    trials = bayesrl.read_trials(table)
    model = resolve(bayesrl.get_model("delta", shared=shared), trials)
    return build_hierarchy(trials, model, Structure(formulas, **structure))


def random_state(hierarchy, rng):
    """A group vector, standard normal offsets, and the effects that follow from them."""
    population, n = population_of(hierarchy), hierarchy.n_varying
    group = rng.normal(0, 0.5, len(hierarchy.terms))
    offsets = rng.normal(size=(hierarchy.trials.n_subjects, n))
    (means,), (factor,) = normals(population, group[None])
    effects = means[population.stratum]
    effects[:, :n] += offsets @ factor.T
    return group, offsets, effects


def total(hierarchy, effects):
    likelihood = hierarchy.likelihood()
    return sum(likelihood.total(s, row[None])[0] for s, row in enumerate(effects))


@pytest.mark.parametrize("correlated", [False, True])
@pytest.mark.parametrize("shared", [(), "c"])
def test_the_named_values_are_the_ones_that_the_likelihood_uses(correlated, shared):
    formulas = {"c": "group * drug", "alpha": "load + age"}
    hierarchy = hierarchy_of(SMALL, formulas, shared, correlated=correlated)
    group, _, effects = random_state(hierarchy, np.random.default_rng(1))
    named = name_draws(hierarchy, Draws(group[None, None], effects[None, None])).squeeze(
        ["chain", "draw"]
    )
    expected, played = 0.0, SMALL.dropna()
    for (subject, _), rows in played.groupby(["subject", "episode"]):
        own, values = named.sel(subject=subject), {"A": 0.5, "B": 0.5}
        for row in rows.itertuples():
            c = own["c_by_condition"].sel(c_condition=f"drug={row.drug}").item()
            shift = own["alpha_slope"].item() * (row.load - played["load"].mean())
            weights = {option: np.exp((3**c - 1) * value) for option, value in values.items()}
            expected += np.log(weights[row.choice] / sum(weights.values()))
            alpha = ndtr(ndtri(own["alpha"].item()) + shift)
            values[row.choice] += alpha * (row.reward - values[row.choice])
    assert total(hierarchy, effects) == pytest.approx(expected, abs=1e-6)
    probits = ndtri(named["c_by_condition"].values / 5)
    np.testing.assert_allclose(probits.mean(axis=1), ndtri(named["c"] / 5))
    if shared:
        cell = named["mu_c_by_level"].sel(c_level="group=patient, drug=off")
        assert probits[1, 0] == pytest.approx(cell.item())


@pytest.mark.parametrize("correlated", [False, True])
def test_the_named_group_is_the_one_that_subjects_come_from(correlated):
    hierarchy = hierarchy_of(SMALL, {"c": "group * drug", "alpha": "age"}, correlated=correlated)
    rng, population = np.random.default_rng(2), population_of(hierarchy)
    # Small enough that no subject is rounded to the end of the range.
    group = random_state(hierarchy, rng)[0] / 2 - [t.kind == "scale" for t in hierarchy.terms]
    (means,), (factor,) = normals(population, group[None])
    effects = means[population.stratum] + rng.normal(size=(40_000, 6, 3)) @ factor.T
    named = name_draws(hierarchy, Draws(np.tile(group, (1, 40_000, 1)), effects[None]))
    named, top = named.isel(chain=0), named.isel(chain=0, draw=0)
    c, alpha = ndtri(named["c_by_condition"].values / 5), ndtri(named["alpha"].values)
    change = c[..., 1] - c[..., 0]
    found = {
        "group: patient - control": (c[:, 1] - c[:, 0]).mean(),
        "drug: on/<b> - off": change.mean(),
        "(group: patient - control) × (drug: on/<b> - off)": (change[:, 1] - change[:, 0]).mean(),
    }
    np.testing.assert_allclose(
        top["effect_c"].sel(c_contrast=list(found)), list(found.values()), atol=0.04
    )
    slope = np.polyfit(20 + np.arange(6) ** 2 / 4, alpha.mean(axis=0), 1)[0]
    assert top["effect_alpha"].item() == pytest.approx(slope, abs=0.01)
    assert top["sigma_c"].item() == pytest.approx(c[:, 0].mean(axis=1).std(), rel=0.02)
    if correlated:
        np.testing.assert_allclose(top["sigma_c_by_condition"], c[:, 0].std(axis=0), rtol=0.02)
        observed = np.corrcoef([alpha[:, 0], *c[:, 0].T])[np.tril_indices(3, -1)]
        np.testing.assert_allclose(top["correlation"], observed, atol=0.02)
    else:
        assert top["sigma_effect_c"].item() == pytest.approx(change[:, 0].std(), rel=0.02)


def test_the_compiled_density_is_the_pymc_models():
    from bayesrl.inference.pymc.model import build_pymc_model

    formulas = {"c": "group * drug + load", "alpha": "drug"}
    hierarchy = hierarchy_of(SMALL, formulas, "alpha", experiments="partial", correlated=True)
    model, rng, gaps = build_pymc_model(hierarchy), np.random.default_rng(3), []
    logp = model.compile_fn(model.logp(sum=False), inputs=model.value_vars, mode="FAST_COMPILE")
    for _ in range(3):
        group, offsets, effects = random_state(hierarchy, rng)
        point, log_jacobian, free = {"subject_effects_offsets__": offsets}, 0.0, []
        for term, x in zip(hierarchy.terms, group, strict=True):
            if term.scaled_by is not None:
                x = x / np.exp(group[term.scaled_by])
                log_jacobian += group[term.scaled_by]
            # The log odds of (tanh(x) + 1) / 2 are 2x.
            free.append(2 * x if term.kind == "correlation" else x)
        for name, (dim, own) in term_sets(hierarchy).items():
            point[model.rvs_to_values[model[name]].name] = np.array(free)[own if dim else own[0]]
        ours = log_priors(population_of(hierarchy), group[None])[0] + log_jacobian
        ours += stats.norm.logpdf(offsets).sum() + total(hierarchy, effects)
        gaps.append(sum(map(np.sum, logp(point))) - ours)
    assert np.ptp(gaps) < 1e-6


def test_without_information_the_posterior_is_the_prior():
    priors = {"correlation": "LKJ(2)", "effect_c": "Normal(0, 0.3)"}
    model = bayesrl.get_model("delta", priors=priors | {"sigma_experiment_c": "HalfNormal(2)"})
    # Nothing is learned before the last choice, so the two options stay level.
    table = SMALL[SMALL["subject"].isin([1, 3])].assign(reward=np.nan)
    table.loc[table.index[-1], "reward"] = 1
    structure = {"formulas": {"c": "drug"}, "experiments": "partial", "correlated": True}
    with pytest.warns(bayesrl.BayesrlWarning, match="say nothing about alpha or c"):
        fit = bayesrl.fit(table, model, **structure, seed=1)
    posterior = fit.posterior
    assert fit.uninformed == ["alpha", "c"]
    # Each correlation of an n-by-n LKJ(eta) matrix has variance 1 / (2 eta + n - 1).
    for variable, mean_square in [
        (posterior["correlation"], 1 / 6),
        (posterior["effect_c"].sel(c_contrast="drug: on/<b> - off"), 0.3**2),
        (posterior["effect_c"].sel(c_contrast="experiment: 2 - 1"), 2 * 2**2),
        (posterior["sigma_experiment_c"], 2**2),
        (posterior["sigma_c_by_condition"], 1),
    ]:
        squares = (variable**2).to_dataset(name="x")
        error = abs(squares.mean(["chain", "draw"]) - mean_square) / az.mcse(squares)
        assert error["x"].max() < 4


@pytest.fixture(scope="module")
def fit():
    formulas = {"c": "group * drug + age"}
    return bayesrl.fit(TABLE, C_ONLY, formulas=formulas, correlated=True, seed=1)


def test_the_summary_is_readable_and_arviz_agrees(fit):
    summary, theirs = fit.summary(), az.summary(fit.idata, round_to="none")
    row = "effect_c[drug: on/<b> - off]"
    assert summary.loc[row, "lower"] > 0
    assert summary.loc[row, "mean"] == pytest.approx(theirs.loc[row, "mean"])
    level = fit.posterior["mu_c_by_level"].sel(c_level="group=patient, drug=off")
    natural = summary.loc["group_c[group=patient, drug=off]", "mean"]
    assert natural == pytest.approx(5 * ndtr(level).mean())
    assert "correlation[c[drug=off] ~ c[drug=on/<b>]]" in summary.index
    assert "varying within 23 of 24 subjects" in repr(fit)
    assert not fit.uninformed and not summary["uninformed"].any()


def test_a_saved_fit_keeps_its_meaning(fit, tmp_path):
    path = fit.save(tmp_path / "fit.nc")
    loaded = bayesrl.load_fit(path)
    assert loaded.structure == fit.structure
    pd.testing.assert_frame_equal(loaded.summary(), fit.summary())
    np.testing.assert_array_equal(loaded.hierarchy.design, fit.hierarchy.design)
    tree = xr.load_datatree(path)
    other = {"formulas": {"c": "age + group * drug"}, "correlated": True}
    tree.attrs["structure"] = json.dumps(other)
    tree.to_netcdf(tmp_path / "other.nc", engine="h5netcdf")
    with pytest.raises(bayesrl.BayesrlError, match="the draws do not match the model"):
        bayesrl.load_fit(tmp_path / "other.nc")


@pytest.mark.parametrize("unit", ["subject", "trial"])
def test_a_model_with_a_real_effect_beats_one_without(fit, unit):
    plain = bayesrl.fit(TABLE, C_ONLY, seed=1)
    assert bayesrl.compare({"plain": plain, "drug": fit}, unit).index[0] == "drug"


def test_simulated_subjects_keep_the_effect(fit):
    simulated = bayesrl.simulate(fit.trials, fit, n_subjects=240, seed=1)
    better = (simulated.table["choice"] == "A").groupby(simulated.table["drug"]).mean()
    assert better[DRUGS[1]] > better["off"] + 0.05


def test_a_learning_rate_is_flagged_when_everyone_chooses_at_random():
    table = simulated_delta_learners(np.random.default_rng(4), [0.3] * 12, [0] * 12, 60)
    fit = bayesrl.fit(table, "delta", seed=1)
    assert fit.uninformed == ["alpha"]
    summary = fit.summary()
    assert list(summary.index[summary["uninformed"]]) == ["group_alpha", "mu_alpha", "sigma_alpha"]
    assert "The data did not inform alpha" in repr(fit)


def test_latents_and_predictions_follow_the_condition(fit):
    latents = bayesrl.latents(fit)
    row = latents[(latents["subject"] == 2)].iloc[-1]
    c = fit.posterior["c_by_condition"].sel(subject=2, c_condition=f"drug={DRUGS[1]}").values
    odds = np.exp((3**c - 1) * (row["value_A_mean"] - row["value_B_mean"]))
    assert row["probability_A_mean"] == pytest.approx((odds / (1 + odds)).mean(), abs=0.01)
    table = bayesrl.predictive_check(fit, draws=100).table
    assert {"control", "patient"} <= set(table["unit"])
    assert not table.loc[table["level"] == "all", "misfit"].any()
