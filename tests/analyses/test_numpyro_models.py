"""The NumPyro peers have the likelihoods and links of the models that they are timed on."""

import numpy as np
import pytest

import bayesrl
from analyses.benchmarks import states, times
from analyses.benchmarks.studies import STUDY
from bayesrl.engine.likelihood import resolve
from bayesrl.inference.hierarchy.builder import build_hierarchy

pytest.importorskip("numpyro")


@pytest.mark.parametrize(
    ("study", "name"),
    [*(case[:2] for case in states.CASES), ("ahn2014_igt", "pvl_delta"), (times.NAME, times.MODEL)],
)
def test_the_peers_fit_the_same_models(shared, study, name):
    from jax import enable_x64

    from analyses.benchmarks import numpyro_models

    trials = bayesrl.read_trials(STUDY.with_stem(study), data_dir=shared / "data" / study)
    model = bayesrl.get_model(name, reward_scale=np.nanmax(abs(trials.reward)))
    hierarchy = build_hierarchy(trials, resolve(model, trials))
    z = np.random.default_rng(0).normal(size=(len(model.free), trials.n_subjects))
    pairs = list(zip(model.free, z, strict=True))
    ours = bayesrl.log_likelihood(trials, model, {p.name: p.from_link(x) for p, x in pairs})
    with enable_x64():
        values = {p.name: numpyro_models.from_link(p, x) for p, x in pairs}
        fixed = {p.name: p.fixed for p in model.parameters}
        theirs = np.asarray(numpyro_models.likelihood_of(hierarchy)(fixed | values))
    np.testing.assert_allclose(theirs, ours, rtol=1e-10)
