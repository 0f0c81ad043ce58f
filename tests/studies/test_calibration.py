import pytest

import bayesrl
from bayesrl.inference.sampler import marginal

TASK = bayesrl.get_task("reversal", trials=20, reversals=1)
# One short round keeps this quick. It is too short to be called converged.
QUICK = {"n_subjects": 3, "draws": 200, "chains": 2, "max_rounds": 1, "cores": 1}


def calibrated():
    with pytest.warns(bayesrl.ConvergenceWarning, match="they are included"):
        return bayesrl.calibrate(TASK, "delta", replicates=60, **QUICK)


def test_the_sampler_is_calibrated(tmp_path):
    study = calibrated()
    summary = study.summary().loc["delta"]
    assert {"sigma_c", "alpha, first subject", "log-likelihood, all subjects"} < {*summary.index}
    assert (summary["ranks"] == 60).all()
    assert study.passed
    assert "pass as uniform" in bayesrl.write_study(study, tmp_path).findings[0]


def test_a_sampler_of_another_posterior_is_caught(monkeypatch):
    def narrowed(hierarchy, pack=marginal.population_of):
        # Every prior is now a third as wide as the one that studies are simulated from.
        population = pack(hierarchy)
        population.prior[:, 1] /= 3
        return population

    monkeypatch.setattr(marginal, "population_of", narrowed)
    study = calibrated()
    assert not study.passed
    assert study.summary()["p_adjusted"].min() < 1e-4


def test_only_the_prior_can_be_calibrated():
    with pytest.raises(bayesrl.BayesrlError, match="from the prior"):
        bayesrl.calibrate(TASK, "delta", group={"alpha": 0.3})
