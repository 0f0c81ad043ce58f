"""The compiled density is the PyMC model's."""

import numpy as np
import pymc as pm
import pytest

import bayesrl
from bayesrl.engine.likelihood import resolve
from bayesrl.inference.hierarchy import build_hierarchy
from bayesrl.inference.hierarchy.population import log_priors, population_of
from bayesrl.modeling.priors import FAMILIES
from tests.oracles import simulated_delta_learners

ARGUMENTS = {"mu": 0.4, "sigma": 0.7, "nu": 3, "alpha": 2.5, "beta": 1.5, "lam": 2}
ARGUMENTS |= {"lower": 0.2, "upper": 2}
TRIALS = bayesrl.read_trials(simulated_delta_learners(np.random.default_rng(0), [0.3], [1], 20))


@pytest.mark.parametrize("family", sorted(FAMILIES.keys() - {"LKJ"}))
def test_each_prior_is_pymcs_up_to_a_constant(family):
    prior = bayesrl.Prior(family, **{name: ARGUMENTS[name] for name in FAMILIES[family].arguments})
    x = np.array([0.9, -0.5, 0.1, 0.3, 1.7, 4.0])
    logp = pm.logp(getattr(pm, family).dist(**prior.arguments), x).eval(mode="FAST_COMPILE")
    shares = (
        pm.logcdf(getattr(pm, family).dist(**prior.arguments), prior.quantiles([0.1, 0.8]))
        if family != "HalfStudentT"
        else None
    )
    if shares is not None:  # PyMC has no distribution function for that one
        np.testing.assert_allclose(np.exp(shares.eval(mode="FAST_COMPILE")), [0.1, 0.8], rtol=1e-6)
    for name, entry in [("mu_c", 0), ("sigma_c", 1)][: 1 + (prior.support[0] >= 0)]:
        model = bayesrl.get_model("delta", fixed={"alpha": 0.3}, priors={name: prior})
        population = population_of(build_hierarchy(TRIALS, resolve(model, TRIALS)))
        used = x > 0 if entry else np.ones(len(x), bool)
        groups = np.full((used.sum(), 2), 0.5)
        groups[:, entry] = np.log(x[used]) if entry else x
        expected = logp[used] + entry * groups[:, entry]
        found = log_priors(population, groups)
        np.testing.assert_allclose(found - found[0], expected - expected[0], atol=1e-8)
